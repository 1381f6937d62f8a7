"""Checks what a lab adapter reports, once, before any of it is stored."""

from dataclasses import replace

from lab_adapters.lab import Job, JobReport, JobState

_LONGEST_MESSAGE = 1000


def checked(report: JobReport, job: Job) -> JobReport:
    """A report that may be stored. One that cannot be made sense of leaves its job unknown."""
    if report.state is not JobState.COMPLETED:
        return replace(report, readings=(), message=report.message[:_LONGEST_MESSAGE])
    if len(report.readings) != len(job.designs):
        message = f"the lab gave {len(report.readings)} readings for {len(job.designs)} wells"
        return JobReport(JobState.UNKNOWN, message=message)
    # A correction finds a well by its reading, so no two wells may share the object.
    readings = tuple(replace(reading) for reading in report.readings)
    return replace(report, readings=readings, message=report.message[:_LONGEST_MESSAGE])
