"""The errors of grading, which tell the agent's faults from the grader's."""

from labquota_base.errors import LabquotaError


class DeliverableError(LabquotaError):
    """The deliverable is at fault. The message is written for the agent's author."""


class GraderError(LabquotaError):
    """The grader failed. This does not count against the agent, and it may be tried again."""
