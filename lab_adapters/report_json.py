"""A job's report as JSON values, for keeping in a journal."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from pydantic import TypeAdapter

from lab_adapters.lab import JobReport


@cache
def _codec() -> TypeAdapter[JobReport]:
    return TypeAdapter(JobReport)


def report_to_json(report: JobReport) -> dict[str, Any]:
    """All of a report that is not a default."""
    return dict(_codec().dump_python(report, mode="json", exclude_defaults=True))


def report_from(entry: Mapping[str, Any]) -> JobReport:
    """The report that `report_to_json` was given."""
    return _codec().validate_python(dict(entry))
