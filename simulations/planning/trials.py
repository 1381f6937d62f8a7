"""Invents the orders and scores of a study's trials, to fit one possible truth."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import filterfalse, islice
from typing import NamedTuple

import numpy as np

from priors.record.margins import REACH
from scheduler.state import events as ev
from scheduler.state.rehearsals import next_key
from scheduler.state.study_state import StudyState
from scheduler.state.tasks import CollectOrders, Release
from scheduler.state.transitions import apply
from scheduler.state.trials import TrialKey
from simulations.planning.truths import Truth
from simulations.sources.lockstep import Scripted

# These were set on the tuning worlds. Agreement is the correlation between two trials' liking for
# a design. The first of each pair is for fixed starts, and the second for fresh ones.
POOL_AGREEMENT = 0.7, 0.45
HOLDOUT_AGREEMENT = 0.8, 0.7
AGREEMENT_DOUBT = 0.15  # Each possible study moves all of them by up to so much.
LEARNING_IS_WEAKER = 0.4  # How often a trial does worse at its learning gate than at discovery.
GAP_BETWEEN_GATES = 0.25
INTERIM_NOISE = 1.5  # Early rounds say less of the end than independent rounds would.
TWIN_ERROR = 0.75  # Times the spread between agents. A twin then ranks them at about 0.8.
_MOST_CANDIDATES = 50  # For each design chosen. A larger pool adds time and hardly any overlap.


class _Choices:
    """Trials choose among the same designs and partly agree on them, so they can share wells.

    Args:
        known: Designs that have been ordered already. They are taken to be the best liked.
    """

    def __init__(
        self, size: int, chosen: int, agreement: float, rng: np.random.Generator, known: list[str]
    ) -> None:
        size = min(size, _MOST_CANDIDATES * chosen + len(known))
        self._appeal = np.sort(rng.standard_normal(size)) * math.sqrt(agreement / (1 - agreement))
        self._chosen, self._known = min(chosen, size), known

    def draw(self, rng: np.random.Generator) -> list[str]:
        ranks = self._appeal + rng.standard_normal(len(self._appeal))
        rows = rng.permutation(ranks.argpartition(self._chosen - 1)[: self._chosen]).tolist()
        known = self._known
        return [known[row] if row < len(known) else f"design {row}" for row in rows]


class _Trial(NamedTuple):
    """What a trial would do with a full budget.

    Attributes:
        result: Its score, or its normalised discovery score.
        luck: How far ahead it is in its early rounds, in standard deviations.
    """

    designs: list[str]
    top: list[str]
    result: float
    learning: float | None
    luck: float


class InventedTrials(Scripted):
    """An agent's nth new trial on a campaign is the same under any policy and settings.

    Args:
        state: The study, which may be under way.
        pools: How many designs each campaign offers, or 0 in a space.
    """

    def __init__(self, state: StudyState, truth: Truth, pools: Sequence[int], seed: int) -> None:
        self._state, self._truth, self._seed = state, truth, seed
        self._trials: dict[tuple[int, int, int], _Trial] = {}
        self._counts: defaultdict[tuple[int, int], int] = defaultdict(int)
        self._pools, self._holdouts, self._judged = {}, {}, {}
        shift = np.random.default_rng(seed).uniform(-AGREEMENT_DOUBT, AGREEMENT_DOUBT)
        for campaign, pool in zip(state.campaigns, pools, strict=True):
            number, shape = campaign.number, campaign.shape
            rng, fresh = np.random.default_rng([seed, number]), shape.fresh_seeds > 0
            on_pool, on_holdout = POOL_AGREEMENT[fresh] + shift, HOLDOUT_AGREEMENT[fresh] + shift
            if pool and shape.sharing:
                trials = (t for key, t in state.trials.items() if key.campaign == shape.name)
                known = list(dict.fromkeys(d for trial in trials for d in sorted(trial.designs)))
                self._pools[number] = _Choices(pool, shape.full_budget, on_pool, rng, known)
            if shape.deferred:
                known = list(dict(state.own_readings(shape.name, None, "holdout")))
                size = shape.deferred // shape.replicates
                self._holdouts[number] = _Choices(size, shape.confirmations, on_holdout, rng, known)
                self._judged[number] = set(known)

    @property
    def trials(self) -> Iterable[tuple[int, int, int]]:
        """The agent, campaign and wave of each trial that it has played."""
        return self._trials.keys()

    def order(self, task: CollectOrders, agent: int) -> tuple[str, ...]:
        ordered = self._state.campaigns[task.campaign].trials[agent].designs
        designs = self._trial(agent, task.campaign, task.wave).designs
        return tuple(islice(filterfalse(ordered.__contains__, designs), task.quotas[agent]))

    def judging(self, task: Release, state: StudyState, wells: int) -> tuple[str, ...]:
        if (judged := self._judged.get(task.campaign)) is None:
            return super().judging(task, state, wells)
        trials = [self._trial(agent, task.campaign, task.wave) for agent in task.finishing]
        wanted = dict.fromkeys(d for trial in trials for d in trial.top if d not in judged)
        designs = tuple(wanted)[:wells]
        judged.update(designs)
        return designs

    def release(self, task: Release, state: StudyState) -> dict[str, ev.Progress]:
        return {state.plan.agents[agent]: self._progress(task, agent) for agent in task.agents}

    def rehearse(self, opening: Sequence[int]) -> None:
        """Give the policy the rehearsals that it wants before these campaigns open."""
        state, evidence = self._state, self._state.scheduler.evidence
        for number in opening:
            campaign, twin = state.campaigns[number], evidence.twins.get(number)
            wells = campaign.measured + campaign.shape.given - campaign.own_wells["holdout"]
            readings = wells // campaign.shape.replicates
            if not state.clocks[number].opened and readings > (twin.readings if twin else 0):
                apply(state, ev.TwinFitted(campaign.name, readings))
        while ordered := state.decide_rehearsals(opening):
            apply(state, ordered)
            for name, counts in ordered.counts.items():
                for agent in Counter(counts).elements():
                    key = next_key(state, agent, name)
                    apply(state, ev.RehearsalEnded(name, agent, key.wave, self._rehearsal(key)))

    def _rehearsal(self, key: TrialKey) -> ev.Progress:
        agent, campaign, wave = self._state.numbered(key)
        means, noise = self._truth.means[:, campaign], self._truth.noise[campaign]
        errors = np.random.default_rng([self._seed, campaign, agent, 0, 1]).standard_normal(
            wave + 1
        )
        value = means[agent] + TWIN_ERROR * means.std() * errors[0] + noise * errors[wave]
        if (shape := self._state.plan.campaigns[campaign]).scored:
            return ev.Progress(0, None, score=min(max(value, 0.0), 1.0), final=True)
        weaker = _weaker_score(value)
        return ev.Progress(int(weaker * shape.hits_needed), weaker, None, weaker >= 1)

    def _progress(self, task: Release, agent: int) -> ev.Progress:
        campaign = self._state.campaigns[task.campaign]
        shape, trial = campaign.shape, self._trial(agent, task.campaign, task.wave)
        so_far, finishing = trial.result, agent in task.finishing
        if (done := campaign.trials[agent].offered / shape.full_budget) < 1:
            noise = INTERIM_NOISE * self._truth.noise[task.campaign] * math.sqrt(1 / done - 1)
            # Hits mount up evenly, and a score comes mostly in the first rounds.
            reached = done ** (0.3 if shape.scored else 1)
            so_far = min(max(reached * (so_far + noise * trial.luck), 0.0), so_far)
        if shape.scored:
            return ev.Progress(0, None, score=so_far, final=finishing)
        hits = int(so_far * shape.hits_needed)
        if not finishing:
            return ev.Progress(hits, so_far)
        unjudged = trial.top and not self._judged[task.campaign].issuperset(trial.top)
        if unjudged and not self._state.affords(1, shape):
            return ev.Progress(hits, so_far)
        passed = so_far >= 1 and (trial.learning is None or trial.learning >= 1)
        return ev.Progress(hits, so_far, trial.learning, passed)

    def _trial(self, agent: int, campaign: int, wave: int) -> _Trial:
        if (agent, campaign, wave) not in self._trials:
            self._counts[agent, campaign] += 1
            words = [self._seed, campaign, agent, self._counts[agent, campaign]]
            self._trials[agent, campaign, wave] = self._invent(agent, campaign, words)
        return self._trials[agent, campaign, wave]

    def _invent(self, agent: int, campaign: int, words: list[int]) -> _Trial:
        rng, shape = np.random.default_rng(words), self._state.plan.campaigns[campaign]
        value = float(rng.normal(self._truth.means[agent, campaign], self._truth.noise[campaign]))
        luck, gap = rng.standard_normal(), rng.exponential(GAP_BETWEEN_GATES)
        learning_is_weaker = rng.random() < LEARNING_IS_WEAKER
        if pool := self._pools.get(campaign):
            designs = pool.draw(rng)
        else:
            designs = [f"{words} {number}" for number in range(shape.full_budget)]
        if shape.scored:
            return _Trial(designs, [], min(max(value, 0.0), 1.0), None, luck)
        weaker = _weaker_score(value)
        if campaign not in self._holdouts:
            return _Trial(designs, [], weaker, None, luck)
        discovery, learning = (
            (weaker + gap, weaker) if learning_is_weaker else (weaker, weaker + gap)
        )
        if discovery < 1 and not self._state.scheduler.policy.wants_every_score:
            return _Trial(designs, [], discovery, None, luck)
        return _Trial(designs, self._holdouts[campaign].draw(rng), discovery, learning, luck)


def _weaker_score(margin: float) -> float:
    """The normalised gate score that has this margin."""
    return max(1 + REACH * math.sinh(min(max(margin / REACH, -3), 3)), 0.0)
