"""What the people at the bench see and do, without the HTTP."""
