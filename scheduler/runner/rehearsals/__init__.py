"""Rehearsals. Each is a study of one trial on a twin, which the ordinary runner plays."""
