"""Scores the trials of a live study, by its gates or by an outside verifier."""

from dataclasses import replace

from scheduler.grading import deliverables
from scheduler.runner.live import LiveStudy, Writer
from scheduler.state import events as ev
from scheduler.state.scoring import Learned, conclude, learned_in, progress_of
from scheduler.state.study_state import Casebook, Trial, TrialKey
from scheduler.store.deliverables import read_source


class Grader:
    """Turns a trial's record into its scores."""

    def __init__(self, live: LiveStudy) -> None:
        self._live = live

    def is_builtin(self, book: Casebook, key: TrialKey) -> bool:
        return self._live.spec(book, key.agent).builtin is not None

    def is_verified_outside(self, book: Casebook, key: TrialKey) -> bool:
        """Whether its outcome is posted. A built-in agent delivers nothing for a verifier."""
        has_verifier = key.campaign in self._live.study.service.verifiers
        return has_verifier and not self.is_builtin(book, key)

    def learned(self, campaign: str, delivery: ev.DeliverableReceived | None) -> Learned | None:
        """Run and score a deliverable. It is slow, so hold no lock."""
        gate = self._live.campaigns[campaign].learning
        if gate is None or not self._runs_predictor(campaign):
            return None
        if delivery is None:
            return Learned(0.0, "nothing was delivered")
        source = read_source(self._live.ledger.database, delivery.sha256)
        inputs = self._live.cards[campaign].inputs
        try:
            return Learned(
                float(gate.score(deliverables.predictions(delivery.kind, source, inputs)))
            )
        except deliverables.DeliverableError as fault:
            return Learned(0.0, str(fault))

    def scores(
        self, book: Casebook, trial: Trial, last_round: int, learned: Learned | None
    ) -> ev.Progress:
        """A trial's scores up to a round, with its outcome if that ended a full budget."""
        campaign = self._live.campaigns[trial.key.campaign]
        scores = progress_of(campaign, trial.readings(last_round), trial.note)
        if not trial.finished or last_round < campaign.rounds:
            return scores
        if self.is_verified_outside(book, trial.key):
            scores = _as_posted(scores, trial)
        else:
            conclude(scores, campaign, learned, trial.lost, trial.readings(last_round))
        if self._was_cut_short(book, trial):
            scores = replace(scores, learning=None, outcome=None, note="Stopped before delivery.")
        return replace(scores, outcome=trial.ruling.outcome) if trial.ruling else scores

    def regrade(self, writer: Writer, trial: Trial, learned: Learned | None = None) -> None:
        """Score a trial again, keeping its learning score unless there is a new one."""
        if trial.progress is None or writer.book.is_void(trial.key):
            return
        if (
            learned is None
            and trial.key in writer.book.ungraded
            and self._runs_predictor(trial.key.campaign)
        ):
            return  # Its new deliverable is being graded, and that takes in the rest.
        scores = self.scores(
            writer.book, trial, trial.scored, learned or learned_in(trial.progress)
        )
        key = trial.key
        writer.record(ev.TrialRegraded(key.campaign, key.agent, key.wave, scores))

    def _was_cut_short(self, book: Casebook, trial: Trial) -> bool:
        """Whether the operator stopped the study while the trial still had time to deliver."""
        stopped, due = book.stopped_at, trial.deliver_by
        if (
            not (stopped and due and stopped < due)
            or trial.deliveries
            or trial.gave_up
            or trial.posted
        ):
            return False
        outside = not self.is_builtin(book, trial.key)
        return outside and self._live.cards[trial.key.campaign].needs_deliverable

    def _runs_predictor(self, campaign: str) -> bool:
        has_gate = self._live.campaigns[campaign].learning is not None
        return has_gate and campaign not in self._live.study.service.verifiers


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
