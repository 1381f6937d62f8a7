"""The command line. Each group of commands in `labquota --help` has a module or a folder.

Every command's module is imported at start-up. To keep that quick, a command calls the public API,
which loads on first use, and imports anything else that is heavy inside its function.
"""
