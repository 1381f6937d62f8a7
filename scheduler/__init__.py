"""Everything that runs a study, from its file to its report."""
