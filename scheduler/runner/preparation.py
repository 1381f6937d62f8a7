"""Has live labs measure the seed and held-out designs, before a study begins.

These jobs belong to a campaign and not to one study of it, so they are kept in a folder beside the
study file and not in a ledger. They are sent and followed like any others.
"""

import time
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from lab_adapters.lab import JobReport, JobState
from labquota_base.errors import InputError, LabquotaError, suggest
from scheduler.campaigns.campaign import Campaign
from scheduler.campaigns.prepared import (
    PreparedJob,
    PreparedJobs,
    journal_in,
    prepared_periods,
    room_to_prepare,
)
from scheduler.runner.foreground import POLL_SECONDS
from scheduler.runner.jobs import JobFollower, JobNews, check_ready
from scheduler.runner.setup import Setup
from scheduler.runner.work import Work
from scheduler.studyfile.study import Study, load_study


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


class Preparer:
    """The runner of a study's preparation. What is stored decides each step."""

    def __init__(self, path: Path, on_notice: Callable[[str], object] = lambda _: None) -> None:
        self._path, self._on_notice = path, on_notice
        self._said: set[str] = set()
        self._load()

    def step(self) -> list[Work]:
        """Store the jobs for which labs have room, and return the work of following them."""
        setup = Setup.of(self.study)
        waiting = [name for name, each in setup.campaigns.items() if each.wells_to_prepare]
        rooms = {name: self._room(setup.campaigns[name]) for name in waiting}
        able = [name for name, (most, _) in rooms.items() if most != 0]
        for name in setup.with_room(able, [name for name, _ in self._open]):
            check_budget(self.study)
            check_ready(self._labs[name], name)
            kind = self.study.lab_specs[name].kind
            self._jobs(name).begin(setup.campaigns[name], kind, *rooms[name])
            self._load()
            return self.step()
        if waiting and not self._open:
            for name in waiting:
                self._say_what_waits(setup.campaigns[name], rooms[name][1])
            return [Work("waiting for the next period", partial(time.sleep, POLL_SECONDS))]
        return [
            Work(f"following job {job.key}", partial(self._follow, name, job))
            for name, job in self._open
        ]

    def resolve(self, states: Mapping[str, JobState]) -> None:
        """Take the operator's word on jobs that their labs know nothing of."""
        open_jobs = {job.key: (name, job) for name, job in self._open}
        for key, state in states.items():
            if key not in open_jobs:
                remedy = suggest(key, open_jobs) if open_jobs else "Leave out --resolve."
                raise InputError(f"there is no open job {key!r}", remedy)
            name, job = open_jobs[key]
            report = self._at_another_lab(name, job) or self._labs[name].poll(key)
            if report.state is not JobState.UNKNOWN:
                problem = f"the lab knows job {key!r}, and says that it is {report.state.value}"
                raise InputError(problem, "End it at the lab, and leave out --resolve.")
            self._jobs(name).end(job, JobReport(state, message="the operator said so"))
            self._load()

    def _room(self, campaign: Campaign) -> tuple[int | None, str]:
        """How many designs a campaign's lab can take now, and when that period began."""
        if (lab := campaign.lab) is None:
            return None, ""
        periods = prepared_periods(self._path.parent, self.study.campaigns).get(lab.name, {})
        left, began = room_to_prepare(lab, periods, datetime.now(UTC))
        return left // campaign.replicates, began.isoformat(timespec="microseconds")

    def _say_what_waits(self, campaign: Campaign, began: str) -> None:
        assert campaign.lab
        ends = datetime.fromisoformat(began) + campaign.lab.period
        notice = (
            f"{campaign.name}: {campaign.wells_to_prepare:,} wells wait for the next period of "
            f"{campaign.lab.name}, at {ends:%Y-%m-%d %H:%M:%S} UTC. You may stop this command, "
            "and give it again later."
        )
        if notice not in self._said:
            self._said.add(notice)
            self._on_notice(notice)

    def _load(self) -> None:
        self.study = study = load_study(self._path)
        labs = study.labs(journal_in(study.path.parent))
        self._labs = dict(zip(study.lab_specs, labs, strict=True))
        self._follower = JobFollower()
        under_way = [each.name for each in study.campaigns if each.preparation.under_way]
        self._open = [(name, job) for name in under_way for job in self._jobs(name) if not job.end]

    def _jobs(self, campaign: str) -> PreparedJobs:
        return PreparedJobs(self._path.parent, campaign)

    def _follow(self, campaign: str, job: PreparedJob) -> JobNews:
        if doubt := self._at_another_lab(campaign, job):
            return JobNews(job.for_lab(campaign), 0, doubt)
        news = self._follower.ask(self._labs[campaign], job.for_lab(campaign), job.replicates)
        if news.ended:
            self._jobs(campaign).end(job, news.report)
            if news.report.state is not JobState.COMPLETED:
                raise LabquotaError(
                    f"Job {job.key} of {campaign} gave no readings ({news.report.message}). "
                    "Prepare the study again to send a new job."
                )
            self._load()
        return news

    def _at_another_lab(self, campaign: str, job: PreparedJob) -> JobReport | None:
        """Another kind of adapter has never heard of the key, and would run the job again."""
        if job.lab == (kind := self.study.lab_specs[campaign].kind):
            return None
        message = f"it went to a lab of kind {job.lab!r}, and the study now names {kind!r}"
        return JobReport(JobState.UNKNOWN, message=message)
