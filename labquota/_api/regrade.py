"""Grading a stored study's trials again, from its readings, its deliverables and its file."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from os import PathLike

from labquota._api.run import opening_of
from labquota._api.studies import load_stored
from labquota_base.errors import InputError
from scheduler.grading.javascript import passed_a_limit
from scheduler.runner.grades import Grader
from scheduler.runner.live import LiveStudy
from scheduler.runner.scoring import learned_in
from scheduler.state import events as ev
from scheduler.state.defaults import as_started, on_stored_defaults, rules_of
from scheduler.state.identity import campaign_changes
from scheduler.state.study_state import StudyState
from scheduler.state.tasks import Release
from scheduler.state.transitions import apply
from scheduler.state.trials import Trial, TrialKey
from scheduler.store.database import Database
from scheduler.store.ledger import Ledger


@dataclass(frozen=True)
class Regrading:
    """How many of a ledger's scores were worked out again, and each that does not agree."""

    scores: int
    problems: tuple[str, ...]


def regrade(
    study_file: str | PathLike[str], db: str | PathLike[str], name: str | None = None
) -> Regrading:
    """Work out every score and outcome again, as things stood when it was recorded.

    A built-in agent delivers nothing, so its learning score is taken as recorded. So are the
    outcomes that a verifier posted or the operator set, and a predictor's failure for want of time
    or memory, which depends on the machine.

    Raises:
        InputError: The file's campaigns are not those that the stored study ran on.
    """
    with Database(db) as database:
        ledger = Ledger.read(database, name)
        started = ledger.started
        study = load_stored(study_file, rules_of(started), seed=started.plan.seed)
        if found := campaign_changes(started, on_stored_defaults(started, opening_of(study))):
            problem = f"this is not what {ledger.name!r} ran on: {'; '.join(found)}"
            raise InputError(problem, "Give its own study file and tables.", study.path)
        live = LiveStudy(as_started(study, started), ledger)
        state = live.new_state()
        scores, problems = 0, []
        for entry in ledger.entries[1:]:
            for trial, last_round, stored in _gradings(state, entry.event):
                scores += 1
                if difference := _difference(live, state, trial, last_round, stored):
                    agent, campaign, wave = trial.key
                    place = f"event {entry.sequence}: {agent} on {campaign}, wave {wave}"
                    problems.append(f"{place}: {difference}")
            if isinstance(event := entry.event, ev.PredictorRanked) and _misranks(
                live, state, event
            ):
                place = (
                    f"event {entry.sequence}: {event.agent} on {event.campaign}, wave {event.wave}"
                )
                problems.append(f"{place}: its predictor ranks other designs first")
            apply(state, entry.event, entry.at)
    return Regrading(scores, tuple(problems))


def _gradings(state: StudyState, event: ev.Event) -> Iterator[tuple[Trial, int, ev.Progress]]:
    """Each trial that an event scores, with the last round that counts and the scores."""
    if isinstance(event, ev.TrialRegraded):
        trial = state.trials[TrialKey(event.agent, event.campaign, event.wave)]
        yield trial, trial.scored, event.progress
    elif isinstance(event, ev.RoundReleased):
        task = state.task(event.campaign)
        assert isinstance(task, Release)
        for agent, progress in event.progress.items():
            yield state.trials[TrialKey(agent, event.campaign, task.wave)], task.round, progress


def _misranks(live: LiveStudy, state: StudyState, event: ev.PredictorRanked) -> bool:
    trial = state.trials[TrialKey(event.agent, event.campaign, event.wave)]
    if live.setup.is_builtin(state, trial.key) or passed_a_limit(event.fault):
        return False
    campaign = live.campaigns[trial.key.campaign]
    learned = Grader(live).learned(trial, trial.latest_delivery, campaign)
    return learned is not None and learned.top != event.top


def _difference(
    live: LiveStudy, state: StudyState, trial: Trial, last_round: int, stored: ev.Progress
) -> str:
    names, learned = ["hits", "discovery", "learning", "outcome", "score", "final"], None
    grader = Grader(live)
    if trial.finished and last_round == trial.funded:
        recorded = learned_in(stored)
        if live.setup.is_builtin(state, trial.key) or (recorded and passed_a_limit(recorded.fault)):
            learned = recorded
        elif state.stopped_at and not trial.deliveries:
            # Whether it still had time depends on a deadline that the file may since have changed.
            names = names[:2]
        else:
            seen = live.setup.as_seen(state, trial.key)
            learned = grader.learned(trial, trial.latest_delivery, seen)
    if learned and stored.verified and stored.verified.get("error"):
        learned = learned._replace(verified=stored.verified)  # It may have been the machine's.
    again = grader.scores(state, trial, last_round, learned)
    differences = [
        f"{name} was stored as {getattr(stored, name)}, and comes to {getattr(again, name)}"
        for name in names
        if not _agree(getattr(stored, name), getattr(again, name))
    ]
    fault = again.note if again.alert else learned and learned.fault
    return "; ".join(differences) + (f" ({fault})" if differences and fault else "")


def _agree(stored: float | None, again: float | None) -> bool:
    if stored is None or again is None:
        return stored is again
    return math.isclose(stored, again, rel_tol=1e-9, abs_tol=1e-12)
