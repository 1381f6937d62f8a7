"""Builds each report's charts from its JSON."""

from collections.abc import Sequence

from scheduler.reports.charts import Chart, Series, axis, counting_axis
from scheduler.reports.formats import percent
from scheduler.reports.replay import Document

MOST_COLOURED = 8  # More lines than this cannot be followed, so the rest are grey.
MOST_DOTS = 12
HIGHEST_SCORE = 3.0


def chances_chart(facts: Document, coloured: Sequence[str]) -> Chart:
    """Each agent's chance of being the best, step by step."""
    steps, series = facts["p_best_by_step"], []
    every = -(-len(steps) // MOST_DOTS)
    for agent in facts["agents"]:
        name = agent["name"]
        line = [(step["step"], step["p_best"][name]) for step in steps if name in step["p_best"]]
        series.append(Series(name, line, line[::-every], name not in coloured))
    highest = max(max(step["p_best"].values()) for step in steps)
    return Chart(
        counting_axis("Rounds of results (0 is the prior)", 0, len(steps) - 1),
        axis("Chance of being the best", 0, highest, percent),
        series,
    )


def gates_chart(facts: Document, coloured: Sequence[str]) -> Chart | None:
    """Each finished trial's two scores, if any has both."""
    dots: dict[str, list[tuple[float, float]]] = {}
    for trial in facts["trials"]:
        if None not in (trial["outcome"], trial["discovery"], trial["learning"]):
            dots.setdefault(trial["agent"], []).append((trial["discovery"], trial["learning"]))
    if not dots:
        return None
    scores = zip(*(dot for own in dots.values() for dot in own), strict=True)
    x, y = (
        axis(title, max(min(*values, 0.8), 0), min(max(*values, 1.2), HIGHEST_SCORE), percent)
        for title, values in zip(
            ("Discovery score, as a share of its gate", "Learning score, as a share of its gate"),
            scores,
            strict=True,
        )
    )
    series = [Series(name, (), own, name not in coloured) for name, own in dots.items()]
    return Chart(x, y, series, [1], [1])


def hits_chart(facts: Document, campaign: Document, coloured: Sequence[str]) -> Chart | None:
    """Each agent's hit rate by round, if the campaign has results."""
    lines: dict[str, list[tuple[float, float]]] = {}
    for row in facts["hit_rates"]:
        if row["campaign"] == campaign["name"]:
            lines.setdefault(row["agent"], []).append((row["round"], row["rate"]))
    if not lines:
        return None
    highest = max(rate for line in lines.values() for _, rate in line)
    return Chart(
        counting_axis("Round", 1, campaign["rounds"]),
        axis(campaign["name"], 0, max(highest, 0.05), percent),
        [Series(name, line, line, name not in coloured) for name, line in lines.items()],
    )


def regret_ceiling(reference: Document, policies: Sequence[Document]) -> float:
    """The most regret to draw. It cuts off the high start of a curve, but never its later half."""
    later = (point for each in policies for point in each["curve"][(len(each["curve"]) - 1) // 2 :])
    stops = (4 * each["regret"] for each in (reference, *policies))
    return float(max(0.04, *stops, *(point["regret"] for point in later)))


def regret_chart(reference: Document, policies: Sequence[Document], unit: str) -> Chart:
    """Each simulated policy's regret against its cost, with a dot where it stops."""
    ceiling = regret_ceiling(reference, policies)
    series = []
    for each in policies:
        curve = [(point["measured"], point["regret"]) for point in each["curve"]]
        start = max((n + 1 for n, point in enumerate(curve) if point[1] > ceiling), default=0)
        series.append(Series(each["name"], curve[start:], [(each["measured"], each["regret"])]))
    costs, regrets = zip(*(p for each in series for p in (*each.line, *each.dots)), strict=True)
    return Chart(
        axis(f"Mean {unit}", 0, max(costs)),
        axis("Mean regret", 0, max(*regrets, reference["regret"], 0.01)),
        series,
        y_rules=[reference["regret"]],
    )
