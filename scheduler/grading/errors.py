"""Whose fault it is when a deliverable gives no predictions."""

from labquota_base.errors import LabquotaError


class DeliverableError(LabquotaError):
    """The agent's fault. The message is written for its author."""


class GraderError(LabquotaError):
    """Our fault: it says nothing about the agent, and grading may be tried again."""
