"""The summary that each benchmark publishes, with posterior intervals."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from priors.record.records import Record
from priors.record.rules import Gates, Rubric, Rule, StateOfTheArt, TwoTracks
from priors.summaries import intervals
from priors.summaries.intervals import Figure

Figures = dict[str, Figure]

_UNSCORED_GAIN = -1.0


@dataclass(frozen=True)
class Row:
    """The figures of one agent (None for all), overall or within one domain or task type."""

    agent: str | None
    by: str | None
    group: str | None
    rank: int | None
    figures: Figures


def figure_title(name: str) -> str:
    """What to call a figure. A trial that failed both gates is counted under neither alone."""
    return re.sub("failed_(?=discovery|learning)", "failed_only_", name).replace("_", " ")


def summarise(rule: Rule, records: Sequence[Record]) -> list[Row]:
    """Leaderboards, overall and for each group of trials. The records' weights are ignored."""
    parts: dict[tuple[str, str], list[Record]] = defaultdict(list)
    for record in records:
        for pair in record.groups:
            parts[pair].append(record)
    rows = _leaderboard(rule, records, None, None)
    for by, group in sorted(parts):
        rows += _leaderboard(rule, parts[by, group], by, group)
    return rows


def _leaderboard(
    rule: Rule, records: Sequence[Record], by: str | None, group: str | None
) -> list[Row]:
    by_agent = defaultdict(list)
    for record in records:
        by_agent[record.agent].append(record)
    figures = {agent: _figures(rule, own) for agent, own in by_agent.items()}
    order = ("surpass", "match") if isinstance(rule, StateOfTheArt) else ("resolved",)
    if isinstance(rule, Rubric):
        order = ("overall",)
    elif any(record.scored for record in records):
        order = ("mean_score",)
    merits = {
        agent: [-(own[name].value or 0) if name in own else 0 for name in order]
        for agent, own in figures.items()
    }
    rows = [Row(None, by, group, None, _figures(rule, records))]
    ranks: dict[tuple[float, ...], int] = {}
    for place, agent in enumerate(sorted(merits, key=lambda agent: (merits[agent], agent)), 1):
        rank = ranks.setdefault(tuple(merits[agent]), place)  # Equals share a rank.
        rows.append(Row(agent, by, group, rank, figures[agent]))
    return rows


def _figures(rule: Rule, records: Sequence[Record]) -> Figures:
    if any(record.scored for record in records):
        costs = _cost_figures(records)
        costs.pop("cost_per_success", None)
        return {"mean_score": intervals.mean_share([r.successes for r in records]), **costs}
    successes = int(sum(record.successes for record in records))
    figures = {"resolved": intervals.rate(successes, sum(record.trials for record in records))}
    if isinstance(rule, Gates):
        figures |= _gate_figures(records)
    elif isinstance(rule, StateOfTheArt):
        gains = [_UNSCORED_GAIN if record.score is None else record.score for record in records]
        figures |= _rates(records, "surpass", "match")
        figures["median_g"] = intervals.median(gains)
        figures |= _rates(records, "completion", "scored")
    elif isinstance(rule, TwoTracks):
        figures |= _rates(records, "strict_pass", "both_tracks", "report_only")
        marks = _marks(records)
        tracks = [name for name in ("programmatic", "judge", "combined") if name in marks]
        figures |= {name: intervals.mean_share(marks[name]) for name in tracks}
    elif isinstance(rule, Rubric):
        stages = {name: intervals.mean_share(rates) for name, rates in _marks(records).items()}
        figures = figures | stages | figures
    return figures | _cost_figures(records)


def _marks(records: Sequence[Record]) -> dict[str, list[float]]:
    marks = defaultdict(list)
    for record in records:
        for name, value in record.marks:
            marks[name].append(value)
    return marks


def _rates(records: Sequence[Record], *names: str) -> Figures:
    """The share of all trials that have each mark. A trial that lacks it counts as a miss."""
    marks = _marks(records)
    return {name: intervals.rate(int(sum(marks[name])), len(records)) for name in names}


def _gate_figures(records: Sequence[Record]) -> Figures:
    causes: Counter[str] = Counter()
    for marks, count in Counter(record.marks for record in records if not record.successes).items():
        missed = [gate for gate, passed in marks if not passed]
        causes[missed[0] if len(missed) == 1 else "both" if missed else "otherwise"] += count
    names = ["discovery", "learning", "both", *(["otherwise"] if causes["otherwise"] else [])]
    figures = {f"failed_{name}": intervals.rate(causes[name], len(records)) for name in names}
    discovery, learning = [], []
    for record in records:
        if record.discovery is not None and record.learning is not None:
            discovery.append(record.discovery)
            learning.append(record.learning)
    if discovery:
        figures["spearman"] = intervals.spearman(discovery, learning)
    return figures


def _cost_figures(records: Sequence[Record]) -> Figures:
    """The cost of a trial and of a success, over the trials that have a recorded cost."""
    priced = [record for record in records if record.cost is not None]
    if not priced:
        return {}
    cost = sum(record.cost or 0 for record in priced)
    trials = sum(record.trials for record in priced)
    successes = sum(record.successes for record in priced)
    return {
        "cost_per_trial": Figure(cost / trials, None, None, trials),
        "cost_per_success": intervals.cost_per_success(cost, successes, trials),
    }
