"""Lab API v1 without the HTTP: all that a trial may ask and do."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from labquota_base.errors import InputError
from scheduler.campaigns.campaign import Campaign
from scheduler.campaigns.designs.orders import Ordered, read_order
from scheduler.campaigns.tasks.task import Task
from scheduler.grading import deliverables
from scheduler.runner.live import LiveStudy, Writer
from scheduler.service.access.keys import Keyring
from scheduler.service.agents.cards import API_VERSION, BUDGET_UNIT, Card
from scheduler.service.agents.jobs import job_id, job_reply, why_no_order
from scheduler.service.agents.task_card import TaskCard
from scheduler.service.agents.trial_status import (
    OVER,
    TrialStatus,
    announced_quotas,
    is_ahead,
    status_of,
)
from scheduler.service.errors import RefusedError, TooEarlyError, quoted
from scheduler.state import events as ev
from scheduler.state.errors import OrderRefusedError
from scheduler.state.study_state import StudyState
from scheduler.state.trials import Trial, TrialKey
from scheduler.store.deliverables import store_source

MOST_DELIVERIES = 1000  # This only keeps a runaway loop from filling the disk.
REHEARSAL = (
    "This trial is a rehearsal: its readings come from a model of the lab. It counts, so work as "
    "you would in the lab, and keep nothing from it."
)

Reply = dict[str, Any]


class LabApi:
    """Answers for one trial at a time, from that trial's own record and the campaign's card."""

    def __init__(self, live: LiveStudy, keyring: Keyring) -> None:
        self._live = live
        self._keyring = keyring
        self._wave_cards: WeakKeyDictionary[Campaign, Card] = WeakKeyDictionary()
        self.cards = {
            name: TaskCard(campaign, campaign.task)
            if campaign.task
            else Card(campaign, live.setup.needs_deliverable(name))
            for name, campaign in live.campaigns.items()
        }

    def card_of(self, key: TrialKey) -> Card:
        """The card of a trial's wave. Under fresh starts, each wave has its own catalog."""
        with self._live.reading(key) as state:
            return self._card_of(state, key)

    def seed(self, key: TrialKey) -> list[dict[str, str]]:
        """The designs that a trial starts with, and their readings."""
        with self._live.reading(key) as state:
            campaign = state.campaign(key.campaign)
            if campaign.shape.fresh_seeds and key.wave not in campaign.seeds:
                if (standing := self.standing(state, key)).state in OVER:
                    raise RefusedError(409, standing.message)
                message = "The seed designs are measured when this trial's wave starts. Ask again."
                raise TooEarlyError(409, message)
            card = self._card_of(state, key)
        return card.seed

    def _card_of(self, state: StudyState, key: TrialKey) -> Card:
        seen, card = self._live.setup.as_seen(state, key), self.cards[key.campaign]
        if seen is self._live.campaigns[key.campaign]:
            return card
        if seen not in self._wave_cards:
            self._wave_cards[seen] = Card(seen, card.needs_deliverable)
        return self._wave_cards[seen]

    def standing(
        self, state: StudyState, key: TrialKey, now: datetime | None = None
    ) -> TrialStatus:
        needs_deliverable = self.cards[key.campaign].needs_deliverable
        return status_of(state, key, needs_deliverable, now or datetime.now(UTC))

    def card(self, key: TrialKey) -> Reply:
        with self._live.reading(key) as state:
            quotas = announced_quotas(state, key)
        card = self.card_of(key).document(quotas)
        if rehearsal := self._is_rehearsal(key):
            card["objective"] += f" {REHEARSAL}"
        return card | {"rehearsal": rehearsal}

    def _is_rehearsal(self, key: TrialKey) -> bool:
        return self._live.ledger.started.plan.is_rehearsal(key.wave)

    def holdout(self, key: TrialKey) -> list[dict[str, str]]:
        """The designs that a predictor must score, without their values."""
        if self._hides_holdout(key):
            raise RefusedError(404, "This task hides its held-out designs. Deliver a js-predictor.")
        return self.cards[key.campaign].holdout

    def is_task(self, key: TrialKey) -> bool:
        return self._live.campaigns[key.campaign].task is not None

    def _hides_holdout(self, key: TrialKey) -> bool:
        task = self._live.campaigns[key.campaign].task
        return task is not None and task.shown is None

    def task(self, key: TrialKey) -> Task:
        """The benchmark's task that a trial works on."""
        if (task := self._live.campaigns[key.campaign].task) is None:
            raise RefusedError(404, "This campaign is not a task. Its card says all there is.")
        return task

    def status(self, key: TrialKey) -> Reply:
        campaign = self._live.campaigns[key.campaign]
        with self._live.reading(key) as state:
            standing, trial = self.standing(state, key), state.trial(key)
            quotas, paused = announced_quotas(state, key), state.paused
            spent = sum(
                order.results is None or design in order.results
                for order in trial.orders
                for design in order.designs
            )
            # As in plain Lab API v1, a completed job completes its stage, replacements or not.
            completed = max(standing.completed, trial.answered_round)
            active = job_id(len(trial.submitted)) if standing.state == "measuring" else None
            delivered = bool(trial.deliveries)
        total = sum(quotas.get(stage + 1, campaign.batch) for stage in range(campaign.rounds))
        more = completed < campaign.rounds and standing.state not in OVER
        return {
            "api_version": API_VERSION,
            "campaign_id": campaign.task.contract.campaign_id if campaign.task else key.campaign,
            "stages_total": campaign.rounds,
            "stages_completed": completed,
            "next_stage": completed + 1 if more else None,
            "active_job": active,
            "budget": {
                "unit": BUDGET_UNIT,
                "total": total,
                "spent": spent,
                "remaining": total - spent,
            },
            "deliverable_submitted": delivered,
            "state": standing.public_state,
            "revising": standing.state == "revise",
            "quota": standing.quota,
            "deadline": standing.deadline and standing.deadline.isoformat(timespec="seconds"),
            "message": standing.message,
            "wave": key.wave,
            "rehearsal": self._is_rehearsal(key),
            "paused": paused,
        }

    def order(
        self,
        key: TrialKey,
        entries: Sequence[str | Mapping[str, Any]],
        stage: int | None = None,
        waits: bool = False,
    ) -> Reply:
        """Accept an order of ids or values, or answer a repeat of the latest one with its job.

        Args:
            stage: The stage that the order is for. In a space it tells a request that was sent
                twice from the same designs ordered again.
            waits: Whether the client can wait for a quota itself, and so expects a refusal if
                it is early.
        """
        designs, values = self._read(key, entries)
        with self._live.writing(key) as writer:
            state, trial = writer.state, writer.state.trial(key)
            standing = self.standing(state, key, writer.now)
            if trial.submitted and sorted(trial.submitted[-1].designs) == sorted(designs):
                job = self._job(state, trial, len(trial.submitted))
                is_new = job["status"] == "failed" and standing.state in ("order", "waiting")
                if values and job["status"] == "completed" and stage != job["stage"]:
                    is_new = standing.state in ("order", "waiting")
                if not is_new:
                    return {"replayed": True, "job": job}
            ahead = is_ahead(state, trial, standing, len(designs))
            if not (self._may_queue(state, key, waits) if ahead else standing.state == "order"):
                refusal = TooEarlyError if ahead and not state.paused else RefusedError
                raise refusal(409, why_no_order(state, key, standing))
            pool = self._card_of(state, key).pool
            strangers = (design for design in designs if design not in pool and not values)
            if (stranger := next(strangers, None)) is not None:
                raise RefusedError(400, f"The design {quoted(stranger)} is not in the catalog.")
            campaign = self._live.campaigns[key.campaign]
            # A task's verifier would fail the trial for a short batch, so its lab refuses one.
            due = campaign.batch if ahead else standing.quota
            if campaign.task and len(designs) < due:
                raise RefusedError(400, f"This stage takes exactly {due} designs.")
            kind = partial(ev.OrderQueued, wave=key.wave) if ahead else ev.OrderPlaced
            new = state.campaign(key.campaign).unrecorded(values)
            try:
                writer.record(kind(key.campaign, key.agent, designs, values=new))
            except OrderRefusedError as error:
                hint = f" {standing.message}" if 0 < standing.quota < len(designs) else ""
                raise RefusedError(400, f"{error}{hint}") from None
            # Past its deadline too, or the open round would take this for the replacements.
            if ahead and state.awaits_order(key):
                _forgo_quota(writer, key, standing)
            trial = state.trial(key)
            return {"replayed": False, "job": self._job(state, trial, len(trial.submitted))}

    def forfeit(self, key: TrialKey) -> Reply:
        """Give up the open quota, so that the round need not wait."""
        with self._live.writing(key) as writer:
            standing = self.standing(writer.state, key, writer.now)
            if standing.state != "order":
                raise RefusedError(409, why_no_order(writer.state, key, standing))
            note = f"It passed in round {standing.completed + 1}."
            writer.record(ev.AgentForfeited(key.campaign, key.agent, note))
        return {"stage": standing.completed + 1}

    def jobs(self, key: TrialKey) -> list[Reply]:
        """A trial's jobs, with their designs and results."""
        with self._live.reading(key) as state:
            trial = state.trial(key)
            return [self._job(state, trial, number + 1) for number in range(len(trial.submitted))]

    def deliver(
        self, key: TrialKey, kind: str, format_version: int, source: str, done: bool | None = None
    ) -> Reply:
        """Take a predictor. The latest one before the deadline is scored.

        Args:
            done: Whether the round may go on without waiting for a better one. By default it waits
                only for an agent that labquota started, since only then is its exit seen.
        """
        with self._live.reading(key) as state:
            self._may_deliver(state, key, datetime.now(UTC))
        if kind == deliverables.SCORE_TABLE and self._hides_holdout(key):
            # Checking the table would name the designs that it lacks.
            raise RefusedError(400, "This task hides its held-out designs. Send a js-predictor.")
        card = self.cards[key.campaign]
        try:
            deliverables.check(kind, format_version, source, card.inputs, card.limits)
        except deliverables.DeliverableError as fault:
            raise RefusedError(400, str(fault)) from None
        content = source.encode()
        with self._live.writing(key) as writer:
            trial = self._may_deliver(writer.state, key, writer.now)
            assert writer.connection
            digest = store_source(writer.connection, content)
            if done is None:
                done = not self._live.setup.agent(writer.state, key.agent).is_launched
            provisional = card.needs_deliverable and not done
            event = ev.DeliverableReceived(
                key.campaign, key.agent, key.wave, kind, len(content), digest, provisional
            )
            if trial.deliveries[-1:] != [event]:
                if len(trial.deliveries) >= MOST_DELIVERIES:
                    raise RefusedError(409, f"A trial may deliver {MOST_DELIVERIES} times at most.")
                writer.record(event)
            if (standing := self.standing(writer.state, key, writer.now)).state == "order":
                _forgo_quota(writer, key, standing)
            receipt = {"status": "received", "seq": len(trial.deliveries), "sha256": digest}
        warning = deliverables.warning(kind, source, card.example_input, card.limits)
        return receipt | ({"warning": warning} if warning else {})

    def finish(self, key: TrialKey) -> Reply:
        """Stop waiting for a better deliverable than a trial's latest. A repeat does no harm."""
        with self._live.writing(key) as writer:
            standing, trial = self.standing(writer.state, key), writer.state.trials.get(key)
            if standing.state not in OVER:
                if not (trial and trial.deliveries):
                    raise RefusedError(409, f"Nothing has been delivered. {standing.message}")
                if trial.is_revising:
                    note = "It said that it was done."
                    writer.record(ev.DeliveryForfeited(key.campaign, key.agent, key.wave, note))
            return {"deliveries": len(trial.deliveries) if trial else 0}

    def open_trials(self, agent: str) -> list[Reply]:
        """An agent's trials that have had a quota and are not over, with their links."""
        with self._live.reading() as state:
            plan, clocks = state.plan, state.clocks
            keys = [
                TrialKey(agent, name, clock.wave)
                for name, clock in zip(plan.campaign_names, clocks, strict=True)
            ]
            keys += [key for key in state.rehearsals if key.agent == agent]
            held = ((key, state.holding(key)) for key in keys)
            states = {k: self.standing(own, k).public_state for k, own in held if k in own.trials}
        self._keyring.update()  # A rehearsal's link must work as soon as it is known.
        return [
            {
                "campaign": key.campaign,
                "wave": key.wave,
                "url": self._keyring.link(key),
                "state": state,
                "rehearsal": self._is_rehearsal(key),
            }
            for key, state in states.items()
            if state not in OVER
        ]

    def _read(self, key: TrialKey, entries: Sequence[str | Mapping[str, Any]]) -> Ordered:
        """An order's ids, and in a space their values. It rounds them without a lock."""
        campaign = self._live.campaigns[key.campaign]
        if campaign.space is None:
            if len(ids := tuple(each for each in entries if isinstance(each, str))) < len(entries):
                raise RefusedError(400, "This campaign has a catalog, so order its designs by id.")
            return Ordered(ids, {})
        if len(entries) > campaign.batch:
            size = f"The order has {len(entries)} designs; a batch has {campaign.batch} at most."
            raise RefusedError(400, size)
        with self._live.reading(key) as state:
            known, trial = state.campaign(key.campaign).values, state.trial(key)
            own = {design: known[design] for order in trial.submitted for design in order.designs}
        try:
            return read_order(campaign.designs, entries, own)
        except InputError as error:
            raise RefusedError(400, str(error)) from None

    def _may_queue(self, state: StudyState, key: TrialKey, waits: bool) -> bool:
        """A wait for replacements is the lab's doing, so it gets no agent a refusal."""
        open_round = state.campaign(key.campaign).round
        if open_round and open_round.replacing and state.trial(key).answered_round:
            return True
        spec = self._live.setup.agent(state, key.agent)
        return (spec.is_launched or not waits) if spec.queue_orders is None else spec.queue_orders

    def _may_deliver(self, state: StudyState, key: TrialKey, now: datetime) -> Trial:
        standing, trial = self.standing(state, key, now), state.trial(key)
        rounds = self._live.campaigns[key.campaign].rounds
        only_replacements_left = standing.completed < rounds == trial.answered_round
        may = ("order", "waiting") if only_replacements_left else ("deliver", "revise", "done")
        if standing.state not in may:
            is_early = standing.state != "dropped" and standing.completed < rounds
            early = "Deliver once every stage is over. " * is_early
            raise RefusedError(409, early + standing.message)
        if trial.ranking:
            raise RefusedError(409, "The last delivery is being judged, and is final. Exit.")
        if state.stopping:
            raise RefusedError(409, "The study has been stopped. Exit.")
        if standing.state == "done" and trial.deliver_by and now >= trial.deliver_by:
            raise RefusedError(409, "The deadline for delivery has passed. Exit.")
        return trial

    def _job(self, state: StudyState, trial: Trial, number: int) -> Reply:
        card, standing = self.cards[trial.key.campaign], self.standing(state, trial.key)
        return job_reply(state, trial, number, standing, card)


def needs_agent(status: Reply) -> bool:
    """Whether a trial with this status has something to do, if only to exit."""
    return status["state"] not in ("waiting", "measuring")


def _forgo_quota(writer: Writer, key: TrialKey, standing: TrialStatus) -> None:
    number = standing.completed + 1
    note = f"It went on without replacing the wells lost in round {number}."
    if number not in writer.state.trials[key].quotas:
        note = f"No order arrived in time in round {number}."
    writer.record(ev.AgentForfeited(key.campaign, key.agent, note))
