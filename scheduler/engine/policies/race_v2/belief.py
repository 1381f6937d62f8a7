"""The belief of `race`: one table of skills, for gates and scores, from every kind of trial."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from labquota_base.arrays import Floats
from scheduler.engine.belief import Belief, Outlook
from scheduler.engine.beliefs.beta import factor_of
from scheduler.engine.beliefs.interim import projected_scores
from scheduler.engine.beliefs.projection import project
from scheduler.engine.beliefs.tallies import broke_down
from scheduler.engine.evidence import Rehearsal, Trace
from scheduler.engine.plan import CampaignShape, Plan
from scheduler.engine.policies.race_v2.assumptions import SCORE_SLOPE, Assumptions, Columns
from scheduler.engine.policies.race_v2.fitting import blank_prior, fit, sites_of
from scheduler.engine.policies.race_v2.hints import hint_of, with_hints, with_levels
from scheduler.engine.policies.race_v2.rates import Rates, rates_of
from scheduler.engine.policies.race_v2.results import (
    LOG_FAIL,
    LOG_PASS,
    PASS_MARK,
    Entry,
    noise_of,
    results_of,
    score_reading,
)
from scheduler.engine.policies.race_v2.starts import luck_of
from scheduler.engine.policies.race_v2.table import Prior, Sites, Table, mixed

# One agent's unfinished trials all mislead in the same way if it is a late bloomer.
UNFINISHED_OVERLAP = 0.3
PROJECTION_SPREAD = 0.25  # How far a projected score may be off, if a whole budget is missing.
HINTED_NOISE = 0.35  # How much a hint's scatter counts towards the noise of live trials.
DRAW_SHARE = 0.4  # The share of the variance between rehearsals that a twin's draw accounts for.
MOST_DRAWS = 1000  # The most that the setting `rehearsals` allows.


class _Hinted(NamedTuple):
    """All that does not depend on the live trials. `unhinted` is None if there is no hint."""

    columns: Columns
    prior: Prior
    unhinted: Prior | None
    scatter: Floats


class _Solved(NamedTuple):
    rates: Rates
    slopes: Floats


class SkillBelief(Belief):
    """A skill is a column's level + an agent's general skill + their interaction."""

    def __init__(self, plan: Plan, assumptions: Assumptions | None = None) -> None:
        super().__init__(plan)
        self.assumptions = assumptions or Assumptions()
        self._traces: dict[tuple[int, int, int], Trace] = {}
        self._rehearsals: list[Entry] = []
        self._hinted: dict[frozenset[int], _Hinted] = {}
        self._solved: _Solved | None = None
        self._normals: dict[int, Floats] = {}

    def rates(self) -> Rates:
        """The belief now, in the form that says what further trials would tell."""
        return self._solve().rates

    def rehearsal_slopes(self) -> Floats:
        """How far each agent's rehearsals predict its live trials: 1 as usual, 0 not at all."""
        return self._solve().slopes if self._rehearsals else np.ones(len(self.plan.agents))

    def _absorb(self, trace: Trace) -> bool:
        self._traces[trace[:3]], self._solved = trace, None
        return True

    def _absorb_rehearsal(self, rehearsal: Rehearsal) -> bool:
        if rehearsal.result is None:
            return False
        start = rehearsal.fit * MOST_DRAWS + rehearsal.draw
        self._rehearsals.append(Entry(*rehearsal[:2], start, rehearsal.result, *rehearsal[5:7]))
        self._hinted, self._solved = {}, None
        return True

    @cached_property
    def _record(self) -> tuple[list[Entry], list[CampaignShape]]:
        """The record's trials, and the study's campaigns followed by the record's others."""
        plan, entries = self.plan, []
        shapes = {(shape.name, shape.scored): shape for shape in plan.campaigns}
        numbers = {key: number for number, key in enumerate(shapes)}
        for each in plan.records:
            if each.agent in plan.agent_numbers and each.trials * each.weight:
                if (key := (each.campaign, each.scored)) not in shapes:
                    shapes[key] = CampaignShape(each.campaign, 1, 1, 1, 1, scored=each.scored)
                    numbers[key] = len(numbers)
                scores = each.successes, each.discovery, each.learning, each.trials, each.weight
                entries.append(Entry(plan.agent_numbers[each.agent], numbers[key], 0, *scores))
        return entries, list(shapes.values())

    def _with_hints(self, learning: frozenset[int]) -> _Hinted:
        """The prior. `learning` has the campaigns in which a live trial has a learning score."""
        plan, assumptions, (record, shapes) = self.plan, self.assumptions, self._record
        agents, campaigns = plan.shape
        learning |= {each.campaign for each in (*record, *self._rehearsals) if each.learning}
        learning |= {number for number, shape in enumerate(shapes) if shape.deferred}
        columns = assumptions.columns(shapes, sorted(learning), plan.is_wide)
        blank, hints = blank_prior(agents, columns), []
        scatter, fresh = np.zeros((2, *blank.mean.shape)), columns.start_share > 0
        if record:
            results = results_of(record, agents, columns)
            apart = columns._replace(start_share=np.zeros(len(fresh)))
            hints.append(hint_of(results, apart, columns.usual.like_record))
            blank = with_levels(blank, hints[0])
            scatter += HINTED_NOISE * results.scatter
        if self._rehearsals:
            results = results_of(self._rehearsals, agents, columns)
            drawn = columns._replace(start_share=np.full(len(fresh), DRAW_SHARE))
            hints.append(hint_of(results, drawn, columns.usual.like_twin))
            # From a fixed start, rehearsals differ by their draws far more than live trials do.
            scatter += HINTED_NOISE * results.scatter * fresh
        # The record's other campaigns have now said all that they can.
        own = np.flatnonzero(columns.campaign < campaigns)
        prior = with_hints(blank, hints, assumptions).of_columns(own)
        gates = sorted(number for number in learning if number < campaigns)
        columns = assumptions.columns(plan.campaigns, gates, plan.is_wide)
        return _Hinted(columns, prior, blank.of_columns(own) if hints else None, scatter[..., own])

    def _solve(self) -> _Solved:
        self._solved = self._solved or self._fit()
        return self._solved

    def _fit(self) -> _Solved:
        plan, traces, assumptions = self.plan, self._traces.values(), self.assumptions
        entries = [self._entry(trace) for trace in traces if trace.result is not None]
        learning = frozenset(each.campaign for each in entries if each.learning)
        if learning not in self._hinted:
            self._hinted = {learning: self._with_hints(learning)}
        columns, prior, unhinted, scatter = self._hinted[learning]
        live = results_of(entries, len(plan.agents), columns)
        noise = noise_of(live, columns, scatter)
        sites = sites_of(live, noise * columns.usual.caution, columns)
        outcomes = live.log_likelihoods()
        if len(entries) < len(traces):
            self._add_interim_scores(sites, noise, columns)
            for cell, row in self._unfinished_under_gates():
                outcomes[cell] = outcomes.get(cell, 0) + row
        luck = luck_of(live.readings, columns.start_share, noise)
        table = fit(luck.added_to(prior), sites, outcomes)
        skills, slopes = table.skills(less=luck.features), np.ones(len(plan.agents))
        if unhinted:
            # The hints may all be useless, and the live trials say how likely that is.
            other = Table(luck.added_to(unhinted), table.sites)
            useless = expit(logit(assumptions.doubt) + other.log_evidence() - table.log_evidence())
            skills = mixed(skills, other.skills(less=luck.features), useless)
            slopes = (1 - useless) * (1 + table.effects[: len(prior.effects)][-len(slopes) :])
        skills = skills._replace(means=skills.means - luck.mean)
        rates = rates_of(plan, live, skills, columns, noise, assumptions.model_trials)
        return _Solved(rates, slopes)

    def _entry(self, trace: Trace) -> Entry:
        """A trial that broke down gives only its outcome. One ended as lost is extrapolated."""
        assert trace.result is not None
        if trace.discovery is None or broke_down(trace):
            return Entry(*trace[:3], trace.result)
        if trace.discovery >= PASS_MARK:
            return Entry(*trace[:3], trace.result, trace.discovery, trace.learning)
        # The learning column is of the trials that pass discovery, as only those are always judged.
        shape = self.plan.campaigns[trace.campaign]
        projected = trace.discovery * shape.rounds / trace.round
        just_short = max(trace.discovery, 1 - 1 / max(shape.hits_needed, 1))
        return Entry(*trace[:3], trace.result, min(projected, just_short))

    def _add_interim_scores(self, sites: Sites, noise: Floats, columns: Columns) -> None:
        for number in np.flatnonzero(columns.scored):
            traces = (trace for trace in self._traces.values() if trace.campaign == number)
            projected = projected_scores(traces, self.plan.campaigns[number])
            counts, unit = Counter(each.trace.agent for each in projected), columns.unit[number]
            for trace, score, missing in projected:
                bias = PROJECTION_SPREAD * missing / (SCORE_SLOPE * unit)
                weight = 1 / (noise[trace[:2]] + counts[trace.agent] * bias**2)
                sites.precision[trace[:2]] += weight
                sites.pull[trace[:2]] += weight * score_reading(score, unit)

    def _unfinished_under_gates(self) -> Iterator[tuple[tuple[int, int], Floats]]:
        """Each such trial's cell and log likelihood.

        To ignore the trials that were cut short would flatter the others, so each counts as its
        projected chance of a pass. The rest count through the outcome model.
        """
        gated = [t for t in self._traces.values() if not self.plan.campaigns[t.campaign].scored]
        chances = {each.trace: each.chance for each in project(gated, self.plan.campaigns)}
        for trace, chance in chances.items():
            yield trace[:2], chance * LOG_PASS + (1 - chance) * LOG_FAIL
        rest = [trace for trace in gated if trace.outcome is None and trace not in chances]
        counts = Counter(trace.agent for trace in rest)
        for trace in rest:
            if_passed, if_failed = np.log(np.clip(factor_of(trace, self.plan), 1e-4, 1))
            row = np.logaddexp(LOG_PASS + if_passed, LOG_FAIL + if_failed)
            yield trace[:2], row / (1 + UNFINISHED_OVERLAP * (counts[trace.agent] - 1))

    def _look(self, draws: int) -> Outlook:
        if draws not in self._normals:
            half = self.plan.rng("belief").standard_normal(((draws + 1) // 2, self.plan.shape[0]))
            self._normals[draws] = np.concatenate([half, -half])[:draws]
        rates = self.rates()
        return Outlook(rates.estimates, rates.draw(self._normals[draws]))
