"""The events of a study, and the one state that follows from them."""
