"""Optimisers with an ask-and-tell interface, and the adapter that makes agents of them."""
