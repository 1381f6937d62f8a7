"""Labs that answer from a model: a fit to measured designs, or a user's function."""

from lab_adapters.twin.lab import TwinLab, make
from lab_adapters.twin.surrogate import Accuracy, Surrogate

__all__ = ["Accuracy", "Surrogate", "TwinLab", "make"]
