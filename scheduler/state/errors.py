"""The two ways in which the state refuses an event. A refused event changes nothing."""

from labquota_base.errors import LabquotaError


class TransitionError(LabquotaError):
    """An event does not fit the study's state."""


class OrderRefusedError(LabquotaError):
    """An order breaks a rule. It costs nothing."""
