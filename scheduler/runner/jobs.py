"""Hands a job to a lab and asks about it. Every job goes through here, those of `prepare` too."""

from collections.abc import Mapping
from typing import NamedTuple

from lab_adapters.lab import ENDED, Job, JobReport, JobState, Lab, LabUnreachableError
from labquota_base.errors import LabquotaError
from scheduler.campaigns.campaign import Campaign
from scheduler.campaigns.designs.space import Design, as_text
from scheduler.runner.readings import checked
from scheduler.state.trials import LabJob
from scheduler.store.database import StoreError

UNREACHABLE = "unreachable"
HELD = "held"


class JobNews(NamedTuple):
    """What asking a lab about a job brought.

    Attributes:
        wells: The job's physical wells.
        error: What the adapter raised in place of a report.
    """

    job: Job
    wells: int
    report: JobReport
    error: Exception | None = None

    @property
    def ended(self) -> bool:
        return self.report.state in ENDED

    @property
    def state(self) -> str:
        """The lab's word for the job, or else `UNREACHABLE` or `HELD`."""
        return UNREACHABLE if self.error else HELD if self.report.held else self.report.state.value


class JobFollower:
    """Submits each job once in a process, and polls it from then on."""

    def __init__(self) -> None:
        self._submitted: set[str] = set()

    def ask(self, lab: Lab, job: Job, replicates: int, cancel: bool = False) -> JobNews:
        """A lab's checked report on a job whose intent has been stored."""
        wells = len(job.designs) * replicates
        try:
            if cancel:
                report = lab.cancel(job.key)
            elif job.key in self._submitted:
                report = lab.poll(job.key)
            else:
                # After a restart nobody knows whether the lab heard, and this is safe to repeat.
                report = lab.submit(job)
                self._submitted.add(job.key)
            return JobNews(job, wells, checked(report, job))
        except StoreError:
            raise
        except Exception as error:
            return JobNews(job, wells, JobReport(JobState.UNKNOWN, message=describe(error)), error)


def describe(error: Exception) -> str:
    """An error for the status or the ledger. Another package's message may hold a credential."""
    return str(error) if isinstance(error, LabquotaError) else f"{type(error).__name__} was raised"


def check_ready(lab: Lab, campaign: str) -> None:
    """Raise a LabUnreachableError unless a lab can take a job."""
    if not (health := lab.health()).ready:
        raise LabUnreachableError(
            f"The lab of {campaign} is not ready: {health.message}. "
            "Give the same command again once it is."
        )


def factors_of(campaign: Campaign, design: str, values: Mapping[str, Design]) -> dict[str, str]:
    """A design's factors as text. `values` has the ledger's designs."""
    if design in values:
        return as_text(values[design])
    row = campaign.rows[design]
    return {name: levels[row] for name, levels in campaign.designs.factors.items()}


def job_of(campaign: Campaign, job: LabJob, key: str, values: Mapping[str, Design]) -> Job:
    """What a lab is told of a job that it knows by `key`. `values` has the ledger's designs."""
    factors = {design: factors_of(campaign, design, values) for design in job.designs}
    readouts = campaign.readouts
    if job.purpose == "holdout" and campaign.task and campaign.recorded:
        readouts = tuple(campaign.task.held_out.values)  # A task may keep only the objective.
    return Job(key, campaign.name, job.designs, factors, readouts, job.wave, job.key)
