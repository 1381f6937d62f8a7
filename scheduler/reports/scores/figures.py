"""Builds the charts of a campaign with a score from the report's JSON."""

from collections.abc import Sequence

from scheduler.campaigns.judging.scores import Score
from scheduler.reports.charts import Chart, Series, axis, counting_axis
from scheduler.reports.replay import Document


def curves_chart(score: Document, coloured: Sequence[str]) -> Chart:
    """Each agent's median best-so-far curve, in a band from its worst to its best trial."""
    series, (first, *others) = [], Score.from_json(score).objectives
    for row in score["curves"]:
        line, low, high = (list(enumerate(row[key], 1)) for key in ("median", "low", "high"))
        faint = row["agent"] not in coloured
        series.append(Series(row["agent"], line, line, faint, () if faint else low + high[::-1]))
    values = [value for row in score["curves"] for value in (*row["low"], *row["high"])]
    designs = score["curves"][0]["designs"]
    rounds = counting_axis("Designs ordered", 1, len(designs))
    ticks = {number: f"{designs[int(number) - 1]:,}" for number in rounds.ticks}
    title = "Hypervolume so far" if others else f"Best {first.label} so far"
    return Chart(rounds._replace(ticks=ticks), axis(title, min(values), max(values)), series)


def fronts_chart(score: Document, coloured: Sequence[str]) -> Chart:
    """Each agent's Pareto front on the first two objectives. With more, no line joins them."""
    first, second, *others = Score.from_json(score).objectives
    series = []
    for agent, front in score["fronts"].items():
        dots = [(each["readings"][first.name], each["readings"][second.name]) for each in front]
        series.append(Series(agent, () if others else dots, dots, agent not in coloured))
    values = zip(*(dot for each in series for dot in each.dots), strict=True)
    x, y = (
        axis(f"{each.label}, {each.better} is better", min(own), max(own))
        for each, own in zip((first, second), values, strict=True)
    )
    return Chart(x, y, series)
