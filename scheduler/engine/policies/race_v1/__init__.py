"""`race@1`, frozen. Stored studies are resumed and audited with it, so it must decide as it does.

A later version gets a package of its own, and its own copy of any belief code that it changes.
"""
