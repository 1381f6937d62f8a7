"""`race@2`. Once it is released, stored studies are resumed and audited with it as it is."""
