"""Best-so-far curves, and how they compare with a baseline agent's.

The acceleration and enhancement factors are those of Adesiji et al., Benchmarking Self-Driving
Labs (arXiv 2508.06642), taken on the median curves.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from labquota_base.arrays import Floats
from scheduler.campaigns.judging.scores import Score
from scheduler.engine.plan import CampaignShape
from scheduler.reports.replay import Document, Replay
from scheduler.state.trials import Trial


def curves(replay: Replay, shape: CampaignShape, rule: Score) -> list[Document]:
    """Each agent's median, lowest and highest curve, over its trials with a final score."""
    by_agent = defaultdict(list)
    for trial in replay.trials:
        key = trial.key
        if key.campaign == shape.name and trial.progress and replay.state.trace(key).final:
            by_agent[key.agent].append(_best_so_far(trial, rule, shape.rounds))
    return [
        {
            "agent": agent,
            "trials": len(own),
            "designs": [shape.batch * number for number in range(1, shape.rounds + 1)],
            "median": np.median(own, axis=0).tolist(),
            "low": np.min(own, axis=0).tolist(),
            "high": np.max(own, axis=0).tolist(),
        }
        for agent in replay.state.plan.agents
        if (own := by_agent.get(agent))
    ]


def _best_so_far(trial: Trial, rule: Score, rounds: int) -> Floats:
    """The best reading after each round, or the hypervolume. Without one it is the worse end."""
    curve = []
    for number in range(1, rounds + 1):
        points = rule.points(list(trial.readings(number).values()))
        if rule.rule == "hypervolume":
            curve.append(rule.of(points, np.ones(len(points), dtype=np.int64), 1))
        else:
            curve.append(rule.objectives[0].in_units(points.max() if len(points) else 0.0))
    return np.array(curve)


def against_baseline(rows: Sequence[Document], baseline: str | None, sign: int) -> list[Document]:
    """Each other agent's factors. `sign` is 1 if a higher curve is better, and else -1.

    The target of the acceleration factor is the value at which the baseline's curve ends.
    """
    reference = next((row for row in rows if row["agent"] == baseline), None)
    if reference is None:
        return []
    target = reference["median"][-1]

    def designs_needed(row: Document) -> int | None:
        steps = zip(row["designs"], row["median"], strict=True)
        return next((designs for designs, value in steps if sign * value >= sign * target), None)

    factors, reference_needs = [], designs_needed(reference) or 0
    for row in rows:
        if row is not reference:
            needs = designs_needed(row)
            # A ratio means nothing unless both values are above zero.
            ratios = [
                (own / other) ** sign if min(own, other) > 0 else None
                for own, other in zip(row["median"], reference["median"], strict=True)
            ]
            factors.append(
                {
                    "agent": row["agent"],
                    "target": target,
                    "designs": needs,
                    "baseline_designs": reference_needs,
                    "acceleration": needs and reference_needs / needs,
                    "enhancement": ratios[-1],
                    "enhancement_by_round": ratios,
                }
            )
    return factors
