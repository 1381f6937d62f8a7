"""The command line. Each group of commands in `labquota --help` has a module or a folder.

Every command's module is imported at start-up, so it imports the rest of labquota inside its
functions.
"""
