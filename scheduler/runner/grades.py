"""Scores the trials of a study, by a score rule, their gates or a verifier."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from labquota_base.arrays import Floats
from scheduler.campaigns.campaign import Campaign
from scheduler.campaigns.catalog import Catalog
from scheduler.campaigns.judging.gates import passes
from scheduler.campaigns.judging.on_demand import lacking, learning_on
from scheduler.grading import deliverables
from scheduler.grading.javascript import limits_of
from scheduler.grading.task_check import scores_in
from scheduler.grading.task_verifier import run_verifier
from scheduler.grading.verifier import trial_ledger
from scheduler.runner.live import Store, Writer
from scheduler.runner.scoring import (
    Learned,
    arrays_of,
    conclude,
    learned_in,
    progress_of,
    score_trial,
    usable,
)
from scheduler.state import events as ev
from scheduler.state.study_state import StudyState
from scheduler.state.tasks import Release
from scheduler.state.trials import Trial, TrialKey

_NO_SCORE_TABLES = "it takes a js-predictor, and the trial delivered a score table"


class Grader:
    """Turns a trial's readings and deliverable into its scores."""

    def __init__(self, store: Store) -> None:
        self._store, self._setup = store, store.setup

    def learned(
        self, trial: Trial, delivery: ev.DeliverableReceived | None, seen: Campaign
    ) -> Learned | None:
        """Run and score a deliverable, and run its task's verifier. It is slow, so hold no lock.

        Args:
            seen: The trial's campaign, from `Setup.as_seen`.
        """
        if trial.ranking:
            learned: Learned | None = Learned(0.0, trial.ranking.fault)
        else:
            learned = self._predicted(seen, delivery)
        task, is_final = seen.task, trial.ranking or not seen.spec.judging_wells
        if not (learned and delivery and task and task.decides and is_final):
            return learned
        if delivery.kind != deliverables.JS_PREDICTOR:
            return learned._replace(verified={"passed": False, "error": _NO_SCORE_TABLES})
        ledger = task_ledger(task.summary(), trial, self._store.deliverable)
        source = self._store.deliverable(delivery.sha256)
        return learned._replace(verified=run_verifier(task, ledger, source))

    def _predicted(self, seen: Campaign, delivery: ev.DeliverableReceived | None) -> Learned | None:
        if not self._runs_predictor(seen.name):
            return None
        if delivery is None:
            return Learned(0.0, "nothing was delivered")
        try:
            return Learned.of(seen, self.predictions(delivery))
        except deliverables.DeliverableError as fault:
            return Learned(0.0, str(fault))

    def predictions(self, delivery: ev.DeliverableReceived) -> Floats:
        """A deliverable's score for each held-out design, or a DeliverableError."""
        campaign = self._setup.campaigns[delivery.campaign]
        source, inputs = self._store.deliverable(delivery.sha256), Catalog(campaign).inputs
        return deliverables.predictions(delivery.kind, source, inputs, limits_of(campaign))

    def scores(
        self,
        state: StudyState,
        trial: Trial,
        last_round: int,
        learned: Learned | None,
        fault: str = "",
    ) -> ev.Progress:
        """A trial's scores up to a round, with its outcome if that ended a full budget."""
        campaign = self._setup.campaigns[trial.key.campaign]
        if campaign.score:
            best = campaign.score.to_confirm(trial.readings(last_round))
            fresh = state.own_readings(campaign.name, trial.key.wave, "confirm") if best else []
            confirmed = [reading for design, reading in fresh if design == best]
            return score_trial(campaign.score, trial, last_round, campaign.rounds, fault, confirmed)
        shown = trial.readings(last_round)
        readings = usable(campaign, shown)
        scores = progress_of(campaign, readings, fault or trial.note)
        if not trial.finished or last_round < campaign.rounds:
            return scores
        if self._setup.is_verified_outside(state, trial.key):
            scores = _as_posted(scores, trial)
        else:
            judged, in_doubt = self._judged(state, trial.ranking) if trial.ranking else (learned, 0)
            conclude(scores, campaign, judged, trial.lost + len(shown) - len(readings), readings)
            if in_doubt and passes(scores.discovery or 0) and not passes(scores.learning or 0):
                note = f"No outcome: {in_doubt} of its top held-out designs have no exact reading."
                scores = replace(scores, learning=None, outcome=None, note=note)
                # A task's verifier would judge by values that the study has not paid for.
                scores.verified, learned = learned.verified if learned else None, None
        if learned and learned.verified:
            scores = _as_verified(scores, campaign, trial, learned)
        if self._was_cut_short(state, trial):
            scores = replace(scores, learning=None, outcome=None, note="Stopped before delivery.")
        return replace(scores, outcome=trial.ruling.outcome) if trial.ruling else scores

    def order_judging(self, writer: Writer, learned: Mapping[TrialKey, Learned]) -> None:
        """Record what some predictors rank first, and order those designs that have no reading."""
        state, name = writer.state, next(iter(learned)).campaign
        campaign, wanted = self._setup.campaigns[name], list[str]()
        for key, (_, fault, top, _) in learned.items():
            trial = state.trials[key]
            outcomes = {
                self.scores(state, trial, campaign.rounds, Learned(score)).outcome
                for score in (0.0, 1.0)
            }
            judged = len(outcomes) > 1 or state.scheduler.policy.wants_every_score
            writer.record(ev.PredictorRanked(name, key.agent, key.wave, top, fault, judged))
            wanted += top if judged else ()
        designs = tuple(lacking(campaign, wanted, dict(state.own_readings(name, None, "holdout"))))
        room = 0 if state.stopping else state.campaign(name).awaiting(Release)[0].confirmations
        writer.record(ev.WellsOrdered(name, "holdout", designs[:room]))

    def _judged(self, state: StudyState, ranking: ev.PredictorRanked) -> tuple[Learned | None, int]:
        """A ranked predictor's score, and how many of the designs behind it are in doubt."""
        if ranking.fault:
            return Learned(0.0, ranking.fault), 0
        if not ranking.judged:
            return None, len(ranking.top)
        readings = dict(state.own_readings(ranking.campaign, None, "holdout"))
        score, in_doubt = learning_on(
            self._setup.campaigns[ranking.campaign], ranking.top, readings
        )
        return Learned(score), in_doubt

    def regrade(self, writer: Writer, trial: Trial, learned: Learned | None = None) -> None:
        """Score a trial again, keeping its learning score unless there is a new one."""
        if trial.progress is None or writer.state.is_void(trial.key):
            return
        if (
            learned is None
            and trial.key in writer.state.ungraded
            and self._runs_predictor(trial.key.campaign)
        ):
            return  # Its new deliverable is being graded, and that takes in the rest.
        scores = self.scores(
            writer.state, trial, trial.scored, learned or learned_in(trial.progress)
        )
        key = trial.key
        writer.record(ev.TrialRegraded(key.campaign, key.agent, key.wave, scores))

    def _was_cut_short(self, state: StudyState, trial: Trial) -> bool:
        """Whether the operator stopped the study while the trial still had time to deliver."""
        stopped, due = state.stopped_at, trial.deliver_by
        if (
            not (stopped and due and stopped < due + trial.delay_at(stopped))
            or trial.deliveries
            or trial.gave_up
            or trial.posted
        ):
            return False
        outside = not self._setup.is_builtin(state, trial.key)
        return outside and self._setup.needs_deliverable(trial.key.campaign)

    def _runs_predictor(self, campaign: str) -> bool:
        has_gate = self._setup.campaigns[campaign].learning is not None
        return has_gate and campaign not in self._setup.service.verifiers


def task_ledger(
    task: Mapping[str, Any], trial: Trial, source_of: Callable[[str], str]
) -> dict[str, Any]:
    """A finished trial's ledger, for the verifier of the task that has this `Task.summary`."""
    jobs = [
        {
            "job_id": f"job-{number:04d}",
            "stage": order.round,
            "designs": list(order.designs),
            "status": "completed" if order.results else "failed",
            "results": order.results
            and [
                {task["id_field"]: design, **well.values} for design, well in order.results.items()
            ],
        }
        for number, order in enumerate(trial.submitted, 1)
    ]
    deliveries = [(each.kind, source_of(each.sha256)) for each in list(trial.deliveries)]
    return trial_ledger(task["campaign_id"], task["backend"], jobs, deliveries)


def _as_verified(
    own: ev.Progress, campaign: Campaign, trial: Trial, learned: Learned
) -> ev.Progress:
    """The scores once a task's verifier has spoken, given those from labquota's own gates.

    A verifier reports its own faults just as it reports an agent's. So its error counts against
    the agent only if labquota has found the agent at fault too.
    """
    report = learned.verified
    assert campaign.task and report
    scores, error = replace(own, verified=report), report.get("error")
    rows, values = arrays_of(campaign, trial.readings(campaign.rounds))
    if trial.lost or not np.array_equal(values, campaign.values[rows]):
        why = "accepts no lost wells and no corrected readings"
        return replace(scores, outcome=None, note=f"No outcome: the task's verifier {why}.")
    if error and learned.fault:
        return scores
    if error and len(rows) < (wanted := campaign.rounds * campaign.batch):
        note = f"It ordered {len(rows)} designs, and the task demands {wanted}."
        return replace(scores, outcome=False, note=note)
    if error:
        note = f"No outcome: the task's verifier could not judge it ({str(error)[:300]})."
        return replace(scores, outcome=None, note=note, alert=True)
    passed = report["passed"]
    scores.discovery, learning = scores_in(campaign.task, report)
    if not trial.ranking or trial.ranking.judged:  # A policy gets no score whose wells it saved.
        scores.learning = learning
    # labquota's gates cannot tell that a trial has missed one which only the verifier applies.
    if own.outcome is None:
        scores.note = ""
    elif passed != own.outcome and (passed or not campaign.task.gates.others):
        said, ours = ("passed", "failed") if passed else ("failed", "passed")
        note = f"The task's verifier {said} it, and labquota's own gates {ours} it. {own.note}"
        scores.note, scores.alert = note.strip(), True
    return replace(scores, outcome=passed)


def _as_posted(scores: ev.Progress, trial: Trial) -> ev.Progress:
    if (posted := trial.posted) is None:
        if not trial.deliveries:
            return replace(scores, outcome=False, note="It delivered nothing.")
        return replace(scores, note="No outcome: the verifier has not posted one.")
    if trial.lost and trial.deliveries and not posted.outcome:
        # The verifier's gates are not known here, so any lost well may have decided it.
        return replace(scores, note=f"No outcome: it failed after the lab lost {trial.lost} wells.")
    return replace(
        scores, discovery=posted.discovery, learning=posted.learning, outcome=posted.outcome
    )
