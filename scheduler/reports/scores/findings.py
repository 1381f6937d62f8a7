"""What a study found on a campaign with a score, for the report's JSON."""

from collections.abc import Sequence

import moocore
import numpy as np

from scheduler.campaigns.judging.scores import Score
from scheduler.reports.observed import measured_designs, with_factors
from scheduler.reports.replay import Document, Replay
from scheduler.reports.scores.curves import against_baseline, curves


def findings(replay: Replay, name: str, about: Document) -> Document | None:
    """A campaign's score rule, curves, factors and Pareto fronts. Under gates there are none.

    Args:
        about: What the ledger's first event says of the campaign.
    """
    if "score" not in about:
        return None
    rule, state = Score.from_json(about["score"]), replay.state
    rows = curves(replay, state.campaign(name).shape, rule)
    single = len(rule.objectives) == 1
    sign = -1 if single and rule.objectives[0].direction == "min" else 1
    designs = [] if single else measured_designs(replay, name)
    fronts = {
        agent: _front([each for each in designs if agent in each["found_by"]], rule)
        for agent in state.plan.agents
    }
    return {
        **about["score"],
        "curves": rows,
        "against_baseline": against_baseline(rows, state.started.source.get("baseline"), sign),
        "front": with_factors(replay, name, about, _front(designs, rule)),
        "fronts": {agent: front for agent, front in fronts.items() if front},
    }


def _front(designs: Sequence[Document], rule: Score) -> list[Document]:
    """The designs that no other beats on every objective, from the best on the first."""
    names = [each.name for each in rule.objectives]
    whole = [each for each in designs if each["readings"].keys() >= set(names)]
    if not whole:
        return []
    points = rule.scaled(np.array([[each["readings"][name] for name in names] for each in whole]))
    kept = moocore.is_nondominated(points, maximise=True, keep_weakly=True)
    return [whole[row] for row in np.argsort(-points[:, 0], kind="stable") if kept[row]]
