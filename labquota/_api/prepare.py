"""Having live labs measure the seed and held-out designs, before a study begins."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from os import PathLike
from typing import Any

from lab_adapters.lab import JobReport, JobState, Lab
from labquota._api.alerts import listeners_of
from labquota_base.errors import InputError, LabquotaError, suggest
from scheduler.campaigns.campaign import Campaign
from scheduler.campaigns.prepared import PreparedJob, PreparedJobs, journal_in
from scheduler.runner import lab_jobs
from scheduler.studyfile.study import Study, load_study

logger = logging.getLogger(__name__)

Notice = Callable[[str], object]
_OpenJob = tuple[Campaign, Lab, PreparedJob]


def check_budget(study: Study) -> None:
    """Raise an InputError unless the budget pays for all that is yet to be prepared."""
    price = sum(each.wells_before_start * each.cost for each in study.campaigns)
    if (budget := study.settings.budget) is not None and price > budget * (1 + 1e-12):
        raise study.document.mistake(
            f"measuring the seed and held-out designs comes to {price:,g}, "
            f"and the budget is {budget:,g}",
            "Raise the budget, or make `seed_designs` or `holdout` smaller.",
            "scheduler",
            "budget",
        )


def costs_of(study: Study) -> dict[str, Any]:
    """What preparing a study has cost and will cost, in physical measurements and in budget."""
    campaigns: list[dict[str, Any]] = [
        {
            "name": each.name,
            "measured": each.preparation.wells,
            "spent": each.preparation.wells * each.cost,
            "to_measure": each.wells_to_prepare,
            "to_spend": each.wells_to_prepare * each.cost,
            "under_way": each.preparation.under_way,
            "lost": list(each.preparation.lost),
        }
        for each in study.campaigns
    ]
    keys = ("measured", "spent", "to_measure", "to_spend")
    totals = {key: sum(each[key] for each in campaigns) for key in keys}
    budget = study.settings.budget
    return {
        "prepared": not any(each["to_measure"] or each["under_way"] for each in campaigns),
        **totals,
        "budget_left": None if budget is None else budget - totals["spent"] - totals["to_spend"],
        "campaigns": campaigns,
    }


def costs_in_words(costs: dict[str, Any]) -> str:
    """A sentence or two for what `costs_of` gave."""
    if costs["to_measure"]:
        words = (
            f"`labquota prepare` will make {costs['to_measure']:,} measurements of seed and "
            f"held-out designs, at a cost of {costs['to_spend']:,g}, and more if wells fail."
        )
    elif not costs["prepared"]:
        words = "A job of `labquota prepare` is at the lab. Run that again to take its results."
    elif costs["measured"]:
        words = (
            f"The study is prepared, with {costs['measured']:,} measurements at a cost of "
            f"{costs['spent']:,g}."
        )
    else:
        return "The tables hold every value that the study needs, so there is nothing to prepare."
    left = costs["budget_left"]
    return words if left is None else f"{words} That leaves {left:,g} of the budget."


def prepare_study(
    path: str | PathLike[str],
    *,
    resolve: Mapping[str, JobState] | None = None,
    on_notice: Notice = logger.info,
) -> Study:
    """Measure what a study lacks, or go on waiting for that, and give the study with its values.

    Args:
        path: The study file.
        resolve: What became of jobs that their lab knows nothing of: `NOT_RUN` or `FAILED`.
        on_notice: Hears what is sent, and what each lab says of it.
    """
    if resolve:
        _resolve(load_study(path), resolve)
    while True:
        study = load_study(path)  # What is stored decides each step, so a kill loses nothing.
        if open_jobs := _open_jobs(study):
            _wait_for_an_end(study, open_jobs, on_notice)
        elif any(each.wells_to_prepare for each in study.campaigns):
            _begin_jobs(study)
        else:
            return study


def _jobs(study: Study, campaign: Campaign) -> PreparedJobs:
    return PreparedJobs(study.path.parent, campaign.name)


def _open_jobs(study: Study) -> list[_OpenJob]:
    labs = study.labs(journal_in(study.path.parent))
    return [
        (campaign, lab, job)
        for campaign, lab in zip(study.campaigns, labs, strict=True)
        if campaign.preparation.under_way
        for job in _jobs(study, campaign)
        if job.end is None
    ]


def _begin_jobs(study: Study) -> None:
    """Store a job for each campaign that needs one, as far as shared labs have room."""
    check_budget(study)
    load = Counter[tuple[str, str]]()
    for campaign, lab in zip(study.campaigns, study.labs(), strict=True):
        spec = study.lab_specs[campaign.name]
        robot = study.robot(campaign.name)
        if not campaign.wells_to_prepare or load[robot] >= spec.max_jobs:
            continue
        lab_jobs.check_ready(lab, campaign.name)
        _jobs(study, campaign).begin(campaign, spec.kind)
        load[robot] += 1


def _wait_for_an_end(study: Study, open_jobs: list[_OpenJob], on_notice: Notice) -> None:
    listeners, asked = listeners_of(study, on_notice), False
    watches = [
        lab_jobs.JobWatch(campaign.name, job.key, len(job.designs) * job.replicates, listeners)
        for campaign, _, job in open_jobs
    ]
    while True:
        for (campaign, lab, job), watch in zip(open_jobs, watches, strict=True):
            report = _ask(study, campaign, lab, job, first=not asked)
            watch.hear(report)
            if report.state not in lab_jobs.UNDER_WAY:
                _take_end(study, campaign, job, report)
                return
        asked = True
        time.sleep(lab_jobs.POLL_SECONDS)


def _ask(study: Study, campaign: Campaign, lab: Lab, job: PreparedJob, first: bool) -> JobReport:
    if job.lab != (kind := study.lab_specs[campaign.name].kind):
        # This adapter has never heard of the key, and would run the job a second time.
        message = f"it went to a lab of kind {job.lab!r}, and the study now names {kind!r}"
        return JobReport(JobState.UNKNOWN, message=message)
    ask = partial(lab.submit, job.for_lab(campaign.name)) if first else partial(lab.poll, job.key)
    return lab_jobs.patiently(ask, campaign.name)


def _take_end(study: Study, campaign: Campaign, job: PreparedJob, report: JobReport) -> None:
    if report.state is JobState.UNKNOWN:
        raise lab_jobs.UnknownJobError(
            f"Nobody can tell whether job {job.key} of {campaign.name} ran ({report.message}). "
            "It has not been sent again. Prepare the study again once the lab knows, or say what "
            f"happened with --resolve {job.key}=not-run or --resolve {job.key}=failed."
        )
    _jobs(study, campaign).end(job, report)
    if report.state is not JobState.COMPLETED:
        raise LabquotaError(
            f"Job {job.key} of {campaign.name} gave no readings ({report.message}). "
            "Prepare the study again to send a new job."
        )


def _resolve(study: Study, states: Mapping[str, JobState]) -> None:
    open_jobs = {job.key: (campaign, lab, job) for campaign, lab, job in _open_jobs(study)}
    for key, state in states.items():
        if key not in open_jobs:
            remedy = suggest(key, open_jobs) if open_jobs else "Leave out --resolve."
            raise InputError(f"there is no open job {key!r}", remedy)
        campaign, lab, job = open_jobs[key]
        if (known := _ask(study, campaign, lab, job, first=False).state) is not JobState.UNKNOWN:
            problem = f"the lab knows job {key!r}, and says that it is {known.value}"
            raise InputError(problem, "End it at the lab, and leave out --resolve.")
        _jobs(study, campaign).end(job, JobReport(state, message="the operator said so"))
