"""Running a study to its end, in this process."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from os import PathLike
from pathlib import Path

from labquota._api.alerts import job_watch
from labquota._api.studies import load_stored, load_study, under_rules
from labquota_base.errors import InputError, LabquotaError
from scheduler.campaigns.rules import Rules
from scheduler.results.result import StudyResult, result_of
from scheduler.runner.due import need_of_operator
from scheduler.runner.foreground import JobWatch, work_through
from scheduler.runner.jobs import check_ready
from scheduler.runner.labs import Labs
from scheduler.runner.live import LiveStudy
from scheduler.runner.runner import Runner
from scheduler.runner.work import Work
from scheduler.state.defaults import as_started, rules_of
from scheduler.state.events import Event, StudyStarted
from scheduler.state.identity import start_of, version_of
from scheduler.state.transitions import replay
from scheduler.store.database import Database
from scheduler.store.leadership import Leadership
from scheduler.store.ledger import Ledger, SecondWriterError, study_names
from scheduler.store.resuming import ledger_for
from scheduler.studyfile.schema import WITHOUT_REAGENTS
from scheduler.studyfile.study import Study
from simulations.study_roster import StudyRoster

logger = logging.getLogger(__name__)


def opening_of(study: Study) -> StudyStarted:
    """A study's first event, with the version of each agent."""
    roster = StudyRoster(study)
    return start_of(study, {each.name: version_of(each, roster.version) for each in study.agents})


def named(study: Study, name: str | None) -> Study:
    """The study under another name, if one is given."""
    if name is not None and not name.strip():
        raise InputError("the study's name is blank", "Give a name, or leave it out.")
    return study if name is None else replace(study, name=name)


def default_database(study: Study) -> Path:
    """The SQLite file beside a study file."""
    return study.path.with_suffix(".db")


def load_to_run(
    path: str | PathLike[str],
    db: str | PathLike[str] | None,
    policy: str | None = None,
    seed: int | None = None,
) -> Study:
    """As `load_study`, but a file that a new study may not have can still resume a stored one."""
    try:
        return load_study(path, policy=policy, seed=seed)
    except InputError:
        file = Path(path)
        with suppress(InputError), Database(db or file.parent / f"{file.stem}.db") as database:
            for name in reversed(study_names(database)):
                started = Ledger.read(database, name).started
                if started.source.get("file") == file.name:
                    return load_stored(path, rules_of(started), policy, seed)
        raise


def find_ledger(
    study: Study, database: Database, leave_unfinished: bool = False, live: bool = False
) -> tuple[Study, Ledger, str]:
    """The study under its ledger's rules, that ledger or a new one, and what to tell the user."""
    under = cache(lambda rules: under_rules(study, rules))

    def opening(rules: Rules | None) -> StudyStarted:
        try:
            return opening_of(under(rules))
        except InputError:
            if rules is None:
                raise
            return opening_of(study)  # The file cannot be the one that ran under those rules.

    ledger, notice = ledger_for(database, opening, study.name, leave_unfinished, live)
    return under(rules_of(ledger.started)), ledger, notice


def run_study(
    study: Study | str | PathLike[str],
    db: str | PathLike[str] | None = None,
    *,
    policy: str | None = None,
    name: str | None = None,
    leave_unfinished: bool = False,
    on_event: Callable[[Event], object] | None = None,
    on_notice: Callable[[str], object] = logger.info,
) -> StudyResult:
    """Run a study, resume it if it was interrupted, or give its result if it has finished.

    Args:
        study: A study or its file. Every agent must have `builtin`, `python` or `command`.
        db: A SQLAlchemy URL or the path of a SQLite file; by default, one beside the study.
        policy: Replaces the study's policy.
        name: Replaces the study's name in the database.
        leave_unfinished: Start afresh even if a different, unfinished study has that name.
        on_event: Hears each event once it is stored; on resuming, the earlier ones first.
        on_notice: Hears that the study was resumed, had finished or got another name, and of
            jobs that take a while.
    """
    study = study if isinstance(study, Study) else load_to_run(study, db)
    study = named(study.with_policy(policy), name)
    _refuse_outside_agents(study)
    opening_of(study)  # A study that cannot start must leave no database behind.
    hear = on_event or (lambda _: None)
    with Database(default_database(study) if db is None else db, writable=True) as database:
        study, ledger, notice = find_ledger(study, database, leave_unfinished)
        if notice:
            on_notice(notice)
        if not ledger.finished:
            study = as_started(study, ledger.started)
            for campaign, lab in zip(study.campaigns, study.labs(), strict=True):
                check_ready(lab, campaign.name)
            _check_periods(study, ledger, on_notice)
            settings = study.settings.model_copy(update={"lockstep": True})
            study = replace(study, settings=settings, timed=False)
            if any(agent.is_launched for agent in study.agents):
                _run_served(study, ledger, hear)
            else:
                _run_here(LiveStudy(study, ledger), hear, job_watch(study, on_notice))
        return result_of(ledger.events, times=ledger.times)


def _refuse_outside_agents(study: Study) -> None:
    for number, agent in enumerate(study.agents):
        if not (agent.in_process or agent.is_launched):
            raise study.document.mistake(
                "this agent is not built in and has no command, so `run` cannot start it",
                'Use `labquota serve`, give it a command or builtin = "gp-ucb", or run its rounds '
                "yourself and get the quotas from `labquota allocate`.",
                "agents",
                number,
            )
        if agent.is_launched and study.service.verifiers:
            problem = "an outside verifier cannot reach a study under `run`"
            raise study.document.mistake(problem, "Use `labquota serve`.", "service", "verifiers")


def _check_periods(study: Study, ledger: Ledger, on_notice: Callable[[str], object]) -> None:
    """Warn that `run` paces a physical lab by steps, and never cut short a period of `serve`."""
    physical = {
        campaign.lab.name
        for campaign in study.campaigns
        if campaign.lab and study.lab_specs[campaign.name].kind not in WITHOUT_REAGENTS
    }
    if not physical:
        return
    for name, lab in replay(ledger.events, times=ledger.times).labs.items():
        if name not in physical:
            continue
        if lab.timed and lab.used and not lab.is_over(datetime.now(UTC)):
            raise LabquotaError(
                f"`labquota serve` has sent {lab.used:,} wells to {name} in a period that lasts "
                f"until {lab.ends:%Y-%m-%d %H:%M:%S} UTC. Serve the study, or run it after that."
            )
        on_notice(
            f"{name} is sent up to {lab.limit.capacity:,} more wells as soon as it has measured "
            "the last ones. To keep to its `period` by the clock, use `labquota serve`."
        )


def _run_here(live: LiveStudy, hear: Callable[[Event], object], watch: JobWatch) -> None:
    runner = Runner(live, StudyRoster(live.study).agent, Labs.of(live))
    leadership = Leadership(live.ledger)
    tell = _teller(live, hear)

    def step() -> list[Work]:
        due = runner.step()
        with live.reading() as state:
            _stop_for(None if state.ended else need_of_operator(state, live.setup))
        return due

    try:
        if not leadership.claim():
            raise SecondWriterError(live.ledger.database, live.ledger.name)
        tell()
        live.listeners.append(tell)
        work_through(step, watch)
    finally:
        leadership.release()


def _run_served(study: Study, ledger: Ledger, hear: Callable[[Event], object]) -> None:
    """Serve the study on loopback for its `command` agents, until it ends or needs an operator."""
    from scheduler.service.http.server import served_on_loopback  # Brings in FastAPI.

    with served_on_loopback(study, ledger, StudyRoster(study)) as service:
        tell, ended = _teller(service.live, hear), False
        while not ended:
            time.sleep(0.1)
            ended = service.ended
            tell()
            _stop_for(service.overview.need_of_operator())


def _teller(live: LiveStudy, hear: Callable[[Event], object]) -> Callable[[], None]:
    """A function that passes on the events which have been stored since it was last called."""
    heard = 0

    def tell() -> None:
        nonlocal heard
        for entry in live.entries(after=heard):
            heard += 1
            hear(entry.event)

    return tell


def _stop_for(need: str | None) -> None:
    if need:
        raise LabquotaError(f"{need} `labquota serve` lets an operator see to it.")
