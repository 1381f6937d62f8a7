"""What an outside verifier may ask and do, without the HTTP."""

from collections.abc import Mapping
from typing import Any

from labquota_base.errors import InputError
from scheduler.grading import verifier
from scheduler.runner.grades import Grader
from scheduler.runner.live import LiveStudy
from scheduler.service.agents.lab_api import LabApi
from scheduler.service.errors import RefusedError
from scheduler.state import events as ev
from scheduler.state.study_state import StudyState
from scheduler.state.trials import Trial, TrialKey


class VerifierApi:
    """Hands out finished trials, and takes their outcomes."""

    def __init__(self, live: LiveStudy, lab_api: LabApi, grader: Grader) -> None:
        self._live, self._lab_api, self._grader = live, lab_api, grader

    def awaiting(self) -> list[dict[str, object]]:
        """The finished trials that have no posted outcome, and whose agents are not revising."""
        with self._live.reading() as state:
            return [
                key._asdict() | {"delivered": bool(trial.deliveries)}
                for key, trial in state.trials.items()
                if trial.finished and not trial.posted and not state.is_void(key)
                if self._live.setup.is_verified_outside(state, key)
                if self._lab_api.standing(state, key).state != "revise"
            ]

    def trial_ledger(self, key: TrialKey) -> dict[str, Any]:
        """A trial's ledger in the verifier's format, and the files that it lists."""
        with self._live.reading() as state:
            deliveries = list(_trial(state, key).deliveries)
        sources = [(each.kind, self._live.deliverable(each.sha256)) for each in deliveries]
        name, backend = key.campaign, self._live.study.lab_specs[key.campaign].kind
        if (task := self._live.campaigns[name].task) and task.decides:
            name, backend = task.contract.campaign_id, task.contract.backend.kind
        return {
            "ledger": verifier.trial_ledger(name, backend, self._lab_api.jobs(key), sources),
            "files": {
                verifier.deliverable_filename(seq, kind): source
                for seq, (kind, source) in enumerate(sources, start=1)
            },
        }

    def post_outcome(self, key: TrialKey, metrics: Mapping[str, object]) -> dict[str, object]:
        """Take a verifier's metrics for a trial, and judge them by the campaign's rule."""
        with self._live.writing() as writer:
            trial = _trial(writer.state, key)
            if not self._live.setup.is_verified_outside(writer.state, key):
                raise RefusedError(409, "This trial is graded here: see [service] verifiers.")
            if not trial.finished or writer.state.is_void(key):
                raise RefusedError(409, "Only a finished full-budget trial has an outcome.")
            try:
                verdict = verifier.posted_outcome(
                    metrics, self._live.study.service.verifiers[key.campaign]
                )
            except InputError as error:
                raise RefusedError(400, str(error)) from None
            event = ev.OutcomePosted(
                key.campaign,
                key.agent,
                key.wave,
                verdict.resolved,
                verdict.discovery,
                verdict.learning,
            )
            if event != trial.posted:
                writer.record(event)
                if trial.scored == trial.funded:
                    self._grader.regrade(writer, trial)
        return {"resolved": verdict.resolved}


def _trial(state: StudyState, key: TrialKey) -> Trial:
    if key not in state.trials:
        raise RefusedError(404, "No trial of that agent, campaign and wave has had a quota.")
    return state.trials[key]
