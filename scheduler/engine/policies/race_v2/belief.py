"""The belief of `race`: one table of skills, for gates and scores, from every kind of trial."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from labquota_base.arrays import Floats
from priors.record.tallies import Tallies
from scheduler.engine.belief import Belief, Outlook
from scheduler.engine.beliefs.beta import factor_of
from scheduler.engine.beliefs.interim import projected_scores
from scheduler.engine.beliefs.projection import project
from scheduler.engine.beliefs.tallies import broke_down
from scheduler.engine.evidence import Rehearsal, Trace
from scheduler.engine.plan import CampaignShape, Plan
from scheduler.engine.policies.race_v2.assumptions import Assumptions
from scheduler.engine.policies.race_v2.fitting import blank_prior, fit
from scheduler.engine.policies.race_v2.hints import Hint, hint_of, with_hints, with_levels
from scheduler.engine.policies.race_v2.rates import Rates, rates_of
from scheduler.engine.policies.race_v2.results import (
    LOG_FAIL,
    LOG_PASS,
    MIDDLE,
    Entry,
    Results,
    results_of,
    with_half_a_hit,
)
from scheduler.engine.policies.race_v2.starts import luck_of
from scheduler.engine.policies.race_v2.table import Prior

# One agent's unfinished trials all mislead in the same way if it is a late bloomer.
UNFINISHED_OVERLAP = 0.3
PROJECTION_SPREAD = 0.25  # How far a projected score may be off, if a whole budget is missing.


class _Solved(NamedTuple):
    rates: Rates
    effects: Floats


class SkillBelief(Belief):
    """A skill is a campaign's level + an agent's general skill + their interaction + hints."""

    def __init__(self, plan: Plan, assumptions: Assumptions | None = None) -> None:
        super().__init__(plan)
        self.assumptions = assumptions or Assumptions()
        if plan.is_wide and not plan.has_scores:
            self.assumptions = self.assumptions.for_many_tasks()
        self._columns = self.assumptions.columns(plan.campaigns)
        self._traces: dict[tuple[int, int, int], Trace] = {}
        self._rehearsals: list[Entry] = []
        self._prior: Prior | None = None
        self._solved: _Solved | None = None
        self._normals: dict[int, Floats] = {}

    def rates(self) -> Rates:
        """The belief now, in the form that says what further trials would tell."""
        return self._solve().rates

    def rehearsal_slopes(self) -> Floats:
        """How far each agent's rehearsals predict its live trials: 1 as usual, 0 not at all."""
        agents = len(self.plan.agents)
        if not self._rehearsals:
            return np.ones(agents)
        effects = self._solve().effects
        return np.asarray(1 + effects[-agents - 2 : -agents].mean() + effects[-agents:])

    def _absorb(self, trace: Trace) -> bool:
        self._traces[trace[:3]], self._solved = trace, None
        return True

    def _absorb_rehearsal(self, rehearsal: Rehearsal) -> bool:
        if rehearsal.result is None:
            return False
        scores = rehearsal.discovery, rehearsal.learning
        self._rehearsals.append(Entry(*rehearsal[:2], 1, 1, rehearsal.result, *scores))
        self._prior = self._solved = None
        return True

    @cached_property
    def _record(self) -> Hint | None:
        """The record's hint. It may have campaigns that the study has not, or of another kind."""
        plan = self.plan
        records = [r for r in plan.records if r.agent in plan.agent_numbers and r.trials * r.weight]
        if not records:
            return None
        scored = {record.campaign for record in records if record.scored}
        shapes = {shape.name: shape for shape in plan.campaigns}
        for name in dict.fromkeys(record.campaign for record in records):
            shape = shapes.get(name) or CampaignShape(name, 1, 1, 1, 1)
            shapes[name] = replace(shape, scored=name in scored)
        tallies = Tallies.of_records(records, plan.agents, plan.campaign_names)
        columns, holds = self.assumptions.columns([*shapes.values()]), self.assumptions.record_holds
        return hint_of(tallies, columns, len(plan.campaigns), holds, self.assumptions)

    def _hinted_prior(self) -> Prior:
        plan, assumptions = self.plan, self.assumptions
        blank = blank_prior(len(plan.agents), self._columns, assumptions)
        hints = []
        if self._record:
            hints.append(self._record)
            blank = with_levels(blank, self._record.levels)
        if self._rehearsals:
            tallies, holds = self._tally(self._rehearsals), assumptions.rehearsals_hold
            hints.append(hint_of(tallies, self._columns, plan.shape[1], holds, assumptions))
        return with_hints(blank, hints, assumptions)

    def _tally(self, entries: list[Entry]) -> Tallies:
        return Tallies.of_entries(with_half_a_hit(entries, self.plan.campaigns), self.plan.shape)

    def _solve(self) -> _Solved:
        if self._solved is None:
            plan, columns, assumptions = self.plan, self._columns, self.assumptions
            prior = self._prior = self._prior or self._hinted_prior()
            finished = [trace for trace in self._traces.values() if trace.result is not None]
            live = self._tally(list(map(self._entry, finished)))
            results = results_of(live, columns, assumptions)
            if len(finished) < len(self._traces):
                results = self._with_unfinished(results)
            unit = assumptions.score_unit
            luck = luck_of(finished, columns, results.noise, unit)
            table = fit(luck.added_to(prior), results, assumptions.spread_weight)
            skills = table.skills(less=luck.features)
            skills = skills._replace(means=skills.means - luck.mean)
            rates = rates_of(plan, live, skills, columns, results.noise, unit)
            self._solved = _Solved(rates, table.effects[: len(prior.effects)])
        return self._solved

    def _entry(self, trace: Trace) -> Entry:
        """A trial that broke down, or was ended as lost, gives only its outcome."""
        assert trace.result is not None
        if broke_down(trace) or trace.round < self.plan.campaigns[trace.campaign].rounds:
            return Entry(*trace[:2], 1, 1, trace.result)
        return Entry(*trace[:2], 1, 1, trace.result, trace.discovery, trace.learning)

    def _with_unfinished(self, results: Results) -> Results:
        """Add the trials that are still running, or were cut short."""
        rows = dict(zip(zip(*results.gated.nonzero(), strict=True), results[2], strict=True))
        for cell, row in self._unfinished_under_gates():
            rows[cell], results.gated[cell] = rows.get(cell, 0) + row, True
        unit = self.assumptions.score_unit
        for number in np.flatnonzero(self._columns.scored):
            traces = (trace for trace in self._traces.values() if trace.campaign == number)
            projected = projected_scores(traces, self.plan.campaigns[number])
            counts = Counter(each.trace.agent for each in projected)
            for trace, score, missing in projected:
                bias = counts[trace.agent] * (PROJECTION_SPREAD * missing) ** 2
                weight = unit / (results.noise[trace[:2]] + bias)
                results.sites.precision[trace[:2]] += weight * unit
                results.sites.pull[trace[:2]] += weight * (score - MIDDLE)
        logs = np.reshape([rows[cell] for cell in sorted(rows)], (-1, len(LOG_PASS)))
        return results._replace(log_likelihood=logs)

    def _unfinished_under_gates(self) -> Iterator[tuple[tuple[int, int], Floats]]:
        """Each such trial's cell and log likelihood.

        To ignore the trials that were cut short would flatter the others, so each counts as its
        projected chance of a pass. The rest count through the outcome model.
        """
        gated = [t for t in self._traces.values() if not self._columns.scored[t.campaign]]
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
