"""The links and tokens that give access to a study."""
