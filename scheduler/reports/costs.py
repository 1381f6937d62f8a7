"""What a study has cost, compared with the cost of a full evaluation."""

from dataclasses import asdict

from scheduler.reports.replay import Document, Replay
from scheduler.results.result import StudyResult
from scheduler.state.study_state import StudyState
from scheduler.state.trials import Trial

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


def agent_costs(result: StudyResult, replay: Replay, agent: int) -> Document:
    """An agent's orders, their cost at their campaigns' prices, and that of its recorded runs."""
    plan, state = result.plan, replay.state
    name = plan.agents[agent]
    orders = [_orders(state, trial) for key, trial in state.trials.items() if key.agent == name]
    price = sum(each["ordered"] * state.campaign(each["campaign"]).shape.cost for each in orders)
    priced = [
        each
        for each in plan.records
        if each.agent == name and each.cost is not None and not each.scored
    ]
    return {
        "orders": orders,
        "ordered": sum(each["ordered"] for each in orders),
        "cost_per_success": _per(price, result.verdict.agents[agent].resolved),
        "recorded_cost_per_success": _per(
            sum(each.cost or 0 for each in priced), sum(each.successes for each in priced)
        ),
    }


def _orders(state: StudyState, trial: Trial) -> Document:
    """What one trial ordered, even if it is void or its agent was withdrawn before any result."""
    return {
        "campaign": trial.key.campaign,
        "wave": trial.key.wave,
        "ordered": sum(len(order.designs) for order in trial.orders),
        "unanswered": sum(len(order.designs) for order in trial.orders if order.results is None),
        "void": state.is_void(trial.key),
    }


def _per(cost: float, successes: float) -> float | None:
    return cost / successes if successes else None
