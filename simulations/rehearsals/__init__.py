"""Rehearsals in banked studies. Exact studies rehearse on the runner, as live ones do."""
