"""Compares policies on the same studies, and says what a good verdict costs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from simulations.sources.source import StudySource
from simulations.sweeps import statistics as st
from simulations.sweeps.advice import Goal, Setting, cheapest_setting
from simulations.sweeps.arms import SIMULATION_ONLY, Arm, reference_arm
from simulations.sweeps.play import EQUAL, Played
from simulations.sweeps.statistics import CurvePoint, Estimate
from simulations.sweeps.sweep import Sweeper

# Fewer studies may all pick right by luck, and the interval for their regret then has no width.
STUDIES_FOR_A_SAVING = 30
FRESH_SEEDS = 1_000_003  # Advice is tried on the studies of a seed that is so much higher.
# A policy's all-in wells are set against a full evaluation that measures its whole holdout first,
# against one that judges on demand, and against one that also shares wells.
_ALL_IN_SAVINGS = {
    "saving_all_in": "all_in_first",
    "saving_after_on_demand": "all_in",
    "saving_from_allocation": "all_in_shared",
}


@dataclass(frozen=True, eq=False)
class Performance:
    """How one arm did in one scenario.

    Attributes:
        figures: Means over the studies. A saving is None where it is not valid.
        curve: Regret against measurements, when the policy is never stopped early.
        setting: The setting with which it reaches the goal, if one was found.
    """

    scenario: str
    arm: Arm
    figures: dict[str, Estimate | None]
    curve: list[CurvePoint]
    setting: Setting | None = None

    @property
    def name(self) -> str:
        return self.arm.name

    def __getitem__(self, figure: str) -> Estimate:
        """A figure that is always there: any but a saving."""
        estimate = self.figures[figure]
        assert estimate is not None
        return estimate

    def needed(self, goal: Goal) -> CurvePoint | None:
        """Where its curve reaches a goal, if it does. To reach it in a study, use `setting`."""
        good = [point.within.value >= goal.confidence for point in self.curve]
        return st.first_lasting(self.curve, good)

    def saving_in_words(self) -> str | None:
        """The factors of its all-in saving, if that is valid."""
        whole, on_demand, shared = (self.figures[name] for name in _ALL_IN_SAVINGS)
        if not (whole and on_demand and shared):
            return None
        return (
            f"{self.name} saves {whole.value:.1f}x: {whole.value / on_demand.value:.1f}x from "
            f"judging on demand, {on_demand.value / shared.value:.1f}x from sharing and "
            f"{shared.value:.1f}x from the allocation."
        )

    def to_json(self) -> dict[str, Any]:
        """Each figure under its name, with NAME_interval beside it."""
        keys: dict[str, Any] = {
            "name": self.name,
            "policy": self.arm.policy_name,
            "scenario": self.scenario,
            "capacity": self.arm.capacity,
            "batches": self.arm.batches,
            "budget": self.arm.settings.get("budget"),
            "waves": self.arm.settings.get("waves"),
            "saving_sentence": self.saving_in_words(),
            "regret_se": self["regret"].error,
        }
        for name, estimate in self.figures.items():
            keys[name] = estimate and estimate.value
            keys[f"{name}_interval"] = estimate and [estimate.low, estimate.high]
        return keys


def figures_of(played: Played, reference: Played, tolerance: float) -> dict[str, Estimate | None]:
    """Every statistic that is reported for an arm."""
    enough = len(played) >= STUDIES_FOR_A_SAVING
    return {
        "regret": st.mean(played["regret"]),
        "claimed_regret": st.mean(played["claimed"]),
        "regret_before": st.mean(played["blind_regret"]),
        "excess_regret": st.excess_regret(played, reference),
        "p_correct": st.share(played["regret"] <= EQUAL),
        "p_within": st.share(played["regret"] <= tolerance + EQUAL),
        **{cost: st.mean(played[cost]) for cost in ("ordered", "measured", "spent", "rounds")},
        "periods": st.mean(played["periods"]) if played["periods"].any() else None,
        **{cost: st.mean(played[cost]) for cost in ("setup_wells", "all_in", "all_in_first")},
        **{
            name: st.saving(played, reference, "all_in", against) if enough else None
            for name, against in _ALL_IN_SAVINGS.items()
        },
        "measured_by_round": st.mean(played["by_round"]),
        "measured_by_study": st.mean(played["by_study"]),
        **{
            f"saving_{cost}": st.saving(played, reference, cost) if enough else None
            for cost in ("ordered", "measured", "spent")
        },
        "coverage": st.share(played["covered"]),
        "lead_coverage": st.share(played["lead_covered"]),
    }


@dataclass(frozen=True, eq=False)
class Comparison:
    """The result of a simulation.

    Attributes:
        references: How the full evaluation did, in each scenario.
        unit: What is counted: measurements, or the runs of a recorded matrix.
        notes: What a reader should know about the data.
    """

    repeats: int
    goal: Goal
    references: tuple[Performance, ...]
    policies: tuple[Performance, ...]
    unit: str = "measurements"
    notes: tuple[str, ...] = ()

    def answers(self) -> list[str]:
        """For each scenario, a sentence on how to reach the goal."""
        return [
            f"{each.scenario}: " * (len(self.references) > 1) + self._answer(each)
            for each in self.advised()
        ]

    def advised(self) -> list[Performance]:
        """For each scenario, the cheapest arm that reaches the goal, or else the nearest."""

        def rank(each: Performance) -> tuple[bool, bool, float]:
            cost = each.setting.all_in if each.setting else -each.curve[-1].within.value
            return each.arm.policy_name in SIMULATION_ONLY, each.setting is None, cost

        return [
            min(rivals, key=rank)
            for reference in self.references
            if (
                rivals := [p for p in self.policies if p.scenario == reference.scenario and p.curve]
            )
        ]

    def _answer(self, best: Performance) -> str:
        if setting := best.setting:
            within = setting.within
            return (
                f"To {self.goal}, run {best.name} with stop_regret = {setting.stop_regret:g}. "
                f"That did so in {within.value:.0%} ({within.low:.0%} to {within.high:.0%}) of "
                f"fresh studies, and took {setting.all_in:,.0f} {self.unit} all-in on average."
            )
        end = best.curve[-1]
        remedy = "Allow more waves, capacity or budget, or a wider tolerance."
        if end.within.high >= self.goal.confidence:
            remedy = f"More --repeats may show that it does. {remedy}"
        return (
            f"Nothing tried here is sure to {self.goal}: {best.name} comes closest, at "
            f"{end.within.value:.0%} ({end.within.low:.0%} to {end.within.high:.0%}) with about "
            f"{end.measured:,.0f} {self.unit}. {remedy}"
        )

    def to_json(self) -> dict[str, Any]:
        """The JSON of `labquota simulate`. `reference` is that of the first scenario."""
        references = [reference.to_json() for reference in self.references]
        policies = []
        for each in self.policies:
            curve = [
                {**vars(p), "regret": p.regret.value, "within": p.within.value} for p in each.curve
            ]
            point, found = each.needed(self.goal), each.setting
            advice = {
                "needed": point and point.limit,
                "paste": found and found.paste,
                "all_in_with_paste": found and found.all_in,
            }
            policies.append({**each.to_json(), **advice, "curve": curve})
        return {
            "repeats": self.repeats,
            "tolerance": self.goal.tolerance,
            "confidence": self.goal.confidence,
            "reference": references[0],
            "references": references,
            "policies": policies,
            "answers": self.answers(),
            "paste": [each.setting and each.setting.paste for each in self.advised()],
            "notes": list(self.notes),
        }


def compare(
    source: StudySource,
    arms: Sequence[Arm],
    scenarios: Sequence[str],
    repeats: int,
    *,
    seed: int = 0,
    goal: Goal | None = None,
    curves: bool = True,
    sweeper: Sweeper | None = None,
) -> Comparison:
    """Play the reference and every arm on the same studies. Curves and advice take further runs."""
    goal = goal or Goal()
    # A matrix has fewer runs to replay in a scenario that sets some aside as the record.
    full = {scenario: reference_arm(source.draw(scenario, 0).plan) for scenario in scenarios}
    endless = [replace(arm.changed(stop_regret=0.0), label="") for arm in arms] if curves else []
    cases = [(name, arm) for name in scenarios for arm in (full[name], *arms, *endless)]
    sweeper = sweeper or Sweeper()
    played = iter(sweeper.play(source, cases, repeats, seed))

    def afresh(scenario: str, arm: Arm) -> Played:
        return sweeper.play(source, [(scenario, arm)], repeats, seed + FRESH_SEEDS)[0]

    references, policies = [], []
    for scenario in scenarios:
        base, *own = (next(played) for _ in range(1 + len(arms)))
        references.append(
            Performance(scenario, full[scenario], figures_of(base, base, goal.tolerance), [])
        )
        for arm, each in zip(arms, own, strict=True):
            found = Performance(scenario, arm, figures_of(each, base, goal.tolerance), [])
            if curves:
                longest, plan = next(played), source.draw(scenario, 0).plan
                setting = cheapest_setting(arm, plan, longest, goal, partial(afresh, scenario))
                curve = st.regret_curve(longest, goal.tolerance)
                found = replace(found, curve=curve, setting=setting)
            policies.append(found)
    return Comparison(repeats, goal, tuple(references), tuple(policies))
