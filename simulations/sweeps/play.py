"""Plays simulated studies on the real study state, and scores them against the true rates."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from labquota_base.arrays import Floats
from scheduler.engine.belief import QUICK_DRAWS, Outlook
from scheduler.engine.policy import Policy
from scheduler.state import events as ev
from scheduler.state.study_state import StudyState
from simulations.oracle import Oracle
from simulations.sources.lockstep import Scripted
from simulations.sources.source import Draw, StudySource
from simulations.sweeps.arms import Arm

EQUAL = 1e-9


class StudyMetrics(NamedTuple):
    """The metrics of one simulated study.

    Attributes:
        regret: What the answer loses, such as the best agent's true rate less the chosen one's.
        claimed: The expected regret that the study itself gave.
        blind_regret: The regret of recommending before any measurement.
        by_round: The measurements needed if they are shared within rounds.
        by_study: The same, shared across the study.
        spent: Measurements at their prices.
        rounds: How many rounds passed, one after another.
        early: Whether it stopped before its waves or its budget ran out.
        covered: Whether the 90% interval for the recommended agent's rate held the truth.
        lead_covered: The same for its lead over the runner-up.
        error: The mean over agents of estimate less truth.
        periods: How many periods it took at its slowest lab. 0 if no lab has a capacity.
        setup_wells: The wells of seed, held-out and control designs.
        all_in: Those, and the wells that the trials had measured.
        all_in_first: The same if the whole holdout had been measured first.
        all_in_shared: `all_in` if the trials' wells had been shared as the campaigns' labs allow.
        probability: The chance of a right answer that the study itself gave.
    """

    regret: float
    claimed: float
    blind_regret: float
    ordered: float
    measured: float
    by_round: float
    by_study: float
    spent: float
    rounds: float
    early: float
    covered: float
    width: float
    lead_covered: float
    lead_width: float
    error: float
    periods: float
    setup_wells: float
    all_in: float
    all_in_first: float
    all_in_shared: float
    probability: float


class Checkpoint(NamedTuple):
    """The cost and regret that a study would have had if it had stopped between two waves.

    Attributes:
        may_stop: Whether it had the live trials without which no study stops.
    """

    study: float
    ordered: float
    measured: float
    regret: float
    claimed: float
    may_stop: float


@dataclass(frozen=True, eq=False)
class Played:
    """Many studies: a row of `StudyMetrics` for each study, and a row for each checkpoint."""

    metrics: Floats
    checkpoints: Floats

    def __len__(self) -> int:
        return len(self.metrics)

    def __getitem__(self, metric: str) -> Floats:
        return self.metrics[:, StudyMetrics._fields.index(metric)]

    def at_checkpoints(self, field: str) -> Floats:
        """One field of every checkpoint, in order."""
        return self.checkpoints[:, Checkpoint._fields.index(field)]

    def first(self, studies: int) -> "Played":
        """Only the first studies."""
        return Played(
            self.metrics[:studies], self.checkpoints[self.at_checkpoints("study") < studies]
        )

    @classmethod
    def joined(cls, parts: Sequence["Played"]) -> "Played":
        """Concatenate several sets of studies, and renumber the studies."""
        starts = np.cumsum([0, *map(len, parts)])
        shift = np.eye(len(Checkpoint._fields))[0]
        checkpoints = [
            part.checkpoints + start * shift for part, start in zip(parts, starts, strict=False)
        ]
        return cls(np.concatenate([part.metrics for part in parts]), np.concatenate(checkpoints))


def play_many(source: StudySource, scenario: str, arm: Arm, seeds: Sequence[int]) -> Played:
    """One study for each seed."""
    make_policy = arm.factory()
    metrics, checkpoints = [], []
    for number, seed in enumerate(seeds):
        study = _SimulatedStudy(source.draw(scenario, seed), arm, make_policy())
        metrics.append(study.play())
        checkpoints += [Checkpoint(number, *point) for point in study.checkpoints]
    return Played(np.array(metrics, dtype=float), np.array(checkpoints, dtype=float))


class _SimulatedStudy:
    def __init__(self, draw: Draw, arm: Arm, policy: Policy) -> None:
        if isinstance(policy, Oracle):
            policy.truth = draw.truth
        self._draw = draw
        plan, self._twins = arm.adjust(draw.plan), None
        rehearses = arm.twins == "record" or policy.rehearses
        if draw.twins and plan.settings.rehearsals and rehearses:
            self._twins = draw.twins(plan, arm.twins)
            plan = self._twins.with_record(plan)
        started = ev.StudyStarted(plan, policy.version)
        self._performer = draw.performer(started.plan)
        is_banked = isinstance(self._performer, Scripted)
        self._state = StudyState(started, policy, keeps_orders=not is_banked)
        self._rounds = self._updates = 0
        self.checkpoints: list[tuple[float, float, float, float, bool]] = []

    def play(self) -> StudyMetrics:
        state, truth = self._state, self._draw.truth
        in_round: dict[str, set[str]] = {name: set() for name in state.plan.campaign_names}
        in_study: dict[str, set[str]] = {name: set() for name in in_round}
        by_round = dict.fromkeys(in_round, 0)
        for paid in self._twins.pay(state) if self._twins else ():
            in_study[paid.campaign].update(paid.readings)
            by_round[paid.campaign] += paid.ordered
            self._rounds = max(self._rounds, state.campaign(paid.campaign).shape.rounds)
        for event in self._performer.drive(state, self._pick):
            if type(event) is ev.OrderPlaced:
                in_round[event.campaign].update(event.designs)
            elif type(event) is ev.OrdersClosed:
                by_round[event.campaign] += len(in_round[event.campaign])
                in_study[event.campaign] |= in_round[event.campaign]
                in_round[event.campaign] = set()
        outlook = state.scheduler.belief.outlook()
        self._count_round()
        leader, rival = outlook.leader, outlook.runner_up
        self._checkpoint(outlook)
        low, high = outlook.interval(leader)
        lead_low, lead_high = outlook.interval(leader, over=leader if rival is None else rival)
        lead = 0.0 if rival is None else truth[leader] - truth[rival]
        deferred = shared = 0
        for campaign, allowed in zip(state.campaigns, self._draw.plan.campaigns, strict=True):
            name, shape = campaign.name, campaign.shape
            deferred += shape.deferred - campaign.own_wells["holdout"]
            if allowed.sharing and not shape.sharing:
                needed = len(in_study[name]) if allowed.sharing == "study" else by_round[name]
                shared += (campaign.ordered - needed) * shape.replicates
        return StudyMetrics(
            regret=self.checkpoints[-1][2],
            claimed=outlook.regret,
            blind_regret=self.checkpoints[0][2],
            ordered=state.ordered,
            measured=state.measured,
            by_round=sum(by_round.values()),
            by_study=sum(map(len, in_study.values())),
            spent=self._draw.price() if self._draw.price else state.spent,
            rounds=self._rounds,
            early=state.ended in ("confident", "nothing_to_gain"),
            covered=low - EQUAL <= truth[leader] <= high + EQUAL,
            width=high - low,
            lead_covered=lead_low - EQUAL <= lead <= lead_high + EQUAL,
            lead_width=lead_high - lead_low,
            error=float((outlook.estimates - truth).mean()),
            periods=max((lab.count for lab in state.labs.values()), default=0),
            setup_wells=state.setup_wells,
            all_in=state.all_in,
            all_in_first=state.all_in + deferred,
            all_in_shared=state.all_in - shared,
            probability=outlook.probability,
        )

    def _checkpoint(self, outlook: Outlook) -> None:
        regret = outlook.goal.losses(self._draw.truth[None], outlook.answer)[0]
        state, may_stop = self._state, self._state.scheduler.may_stop()
        self.checkpoints.append((state.ordered, state.measured, regret, outlook.regret, may_stop))

    def _count_round(self) -> bool:
        updates = self._state.scheduler.evidence.updates
        news, self._updates = updates != self._updates, updates
        self._rounds += news
        return news

    def _pick(self, ready: tuple[int, ...]) -> Sequence[int]:
        state = self._state
        news = self._count_round()
        if not self.checkpoints or (news and any(state.clocks[c].opened == 0 for c in ready)):
            self._checkpoint(state.scheduler.belief.outlook(QUICK_DRAWS))
        if self._twins and self._twins.rehearse(state, ready):
            self._checkpoint(state.scheduler.belief.outlook(QUICK_DRAWS))
        return self._draw.pick(ready) if self._draw.pick else ready
