"""What a study has cost, compared with the cost of a full evaluation."""

from dataclasses import asdict

from scheduler.reports.replay import Document, Replay
from scheduler.results.result import StudyResult

_SUMMED = (
    "offered",
    "ordered",
    "measured",
    "shared",
    "failed",
    "setup_wells",
    "all_in",
    "unused",
    "spent",
    "resolved",
)


def campaign_costs(result: StudyResult, replay: Replay) -> list[Document]:
    """Each campaign's designs, wells and price."""
    rows = []
    for number, costs in enumerate(result.costs):
        resolved = sum(trace.campaign == number and bool(trace.outcome) for trace in result.trials)
        rows.append(
            asdict(costs)
            | {
                "unused": replay.unused[costs.name],
                "resolved": resolved,
                "cost_per_success": _per(costs.spent, resolved),
            }
        )
    return rows


def total_costs(result: StudyResult, campaigns: list[Document]) -> Document:
    """The sums over campaigns, the budget and the time."""
    plan, times = result.plan, result.times
    totals = {key: sum(row[key] for row in campaigns) for key in _SUMMED}
    full = result.saving.full_evaluation
    return totals | {
        "cost_per_success": _per(totals["spent"], totals["resolved"]),
        "priced": any(shape.well_cost != 1 for shape in plan.campaigns),
        "money_sentence": result.money_sentence,
        "budget": plan.settings.budget,
        "full_evaluation": full,
        "share_of_full_evaluation": result.all_in / full,
        "started_at": times[0].isoformat(timespec="seconds") if times else None,
        "last_event_at": times[-1].isoformat(timespec="seconds") if times else None,
        "elapsed_seconds": (times[-1] - times[0]).total_seconds() if times else None,
    }


def agent_costs(result: StudyResult, agent: int) -> Document:
    """The cost of an agent's orders at their campaigns' prices, and of its recorded runs."""
    plan = result.plan
    own = [trace for trace in result.trials if trace.agent == agent]
    price = sum(trace.ordered * plan.campaigns[trace.campaign].cost for trace in own)
    name = plan.agents[agent]
    priced = [
        each
        for each in plan.records
        if each.agent == name and each.cost is not None and not each.scored
    ]
    return {
        "ordered": sum(trace.ordered for trace in own),
        "cost_per_success": _per(price, sum(bool(trace.outcome) for trace in own)),
        "recorded_cost_per_success": _per(
            sum(each.cost or 0 for each in priced), sum(each.successes for each in priced)
        ),
    }


def _per(cost: float, successes: float) -> float | None:
    return cost / successes if successes else None
