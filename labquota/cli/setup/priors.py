"""`labquota priors`: turn recorded results into smoothed priors."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from labquota.cli.options import PATH, number
from labquota.cli.output import notice, respond, table, warn
from labquota.cli.parsing import command
from labquota_base.errors import InputError

if TYPE_CHECKING:
    from priors.record.settings import Source
    from priors.summaries.benchmarks import Row
    from priors.summaries.estimates import AgentPrior
    from priors.summaries.intervals import Figure

_CAMPAIGNS_SHOWN = 8
_WEIGHT = number(1e9)


def _pair(text: str) -> tuple[str, str]:
    left, _, right = (part.strip() for part in text.partition("="))
    if not (left and right):
        raise click.BadParameter(f"{text!r} is not two names joined by =")
    return left, right


def _name(text: str) -> str:
    if not text.strip():
        raise click.BadParameter("the name is empty")
    return text


_pairs = partial(click.option, type=_pair, multiple=True, metavar="OLD=NEW")


@command(example="priors examples/asb-v0.1-trials.csv --pooling 2 --success gates:learning=0.9")
@click.argument(
    "files", nargs=-1, required=True, type=PATH, help="Tables, JSON files, logs or jobs folders."
)
@click.option(
    "--prior-strength",
    type=number(1e9, positive=True),
    default=2.0,
    help="How many trials the record counts for (kappa).",
)
@click.option(
    "--pooling",
    type=_WEIGHT,
    default=2.0,
    help="How many trials an agent's overall rate counts for on each campaign (lambda).",
)
@click.option(
    "--success",
    metavar="RULE",
    help="What counts as a success: recorded, gates[:NAME=NEED,...], 'NAME>=NEED', surpass, match, "
    "strict-pass, both-tracks, rubric:pass=NEED, or scores[:column=NAME,worst=LOW,best=HIGH] to "
    "keep each trial's score. Default: as the results were published.",
)
@click.option(
    "--weight", type=_WEIGHT, multiple=True, help="Each file's weight, in turn. Default: 1."
)
@click.option("--agent", type=_name, metavar="NAME", help="The agent of files without one.")
@click.option("--campaign", type=_name, metavar="NAME", help="The campaign of files without one.")
@_pairs("--agent-alias", help="Rename a recorded agent. Repeatable.")
@_pairs("--campaign-alias", help="Rename a recorded campaign. Repeatable.")
@_pairs("--column", metavar="ROLE=NAME", help="The file's own name for a column, as in agent=Team.")
@click.option("--breakdown", is_flag=True, help="Show each agent by domain and task type.")
@click.option("--report", type=PATH, metavar="FILE", help="Also write an HTML report.")
@click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark.")
@click.option("--delimiter", help="The character between cells, or `tab`.")
@click.option("--encoding", help="The text encoding, such as cp1250.")
@click.option("--sheet", help="The sheet of a workbook.")
def priors(
    prior_strength: float,
    pooling: float,
    success: str | None,
    agent_alias: list[tuple[str, str]],
    campaign_alias: list[tuple[str, str]],
    breakdown: bool,
    report: Path | None,
    **reading: Any,
) -> None:
    """Turn recorded results into smoothed priors."""
    from priors.record.loading import load_records
    from priors.record.settings import Aliases
    from priors.summaries.benchmarks import summarise
    from priors.summaries.estimates import estimate_priors

    aliases = Aliases(agents=dict(agent_alias), campaigns=dict(campaign_alias))
    loaded = load_records(_sources(**reading), success=success, aliases=aliases)
    estimates = estimate_priors(loaded.records, prior_strength, pooling)
    summaries = {str(rule): summarise(rule, records) for rule, records in loaded.by_rule}
    scored = any(record.scored for record in loaded.records)
    warn(*loaded.warnings)
    facts = {
        "prior_strength": prior_strength,
        "pooling": pooling,
        "scored": scored,
        "agents": [asdict(prior) for prior in estimates],
        "summaries": [
            {"rule": rule, "rows": [asdict(row) for row in rows]}
            for rule, rows in summaries.items()
        ],
        "notes": loaded.notes,
        "warnings": loaded.warnings,
    }
    respond(
        _write_report(facts, estimates, report) if report else facts,
        loaded.notes,
        f"\nPrior means, with strength {prior_strength:g} and pooling {pooling:g}",
        _describe_priors(estimates, scored),
        *(_describe_summary(rule, rows, breakdown) for rule, rows in summaries.items()),
    )


def _write_report(facts: dict[str, Any], priors: Sequence[AgentPrior], out: Path) -> dict[str, Any]:
    """Write the report, and return the JSON with the numbers that it adds."""
    from labquota._api.files import report_path
    from labquota_base.files import write_file
    from scheduler.reports.page import render_priors
    from scheduler.reports.prior_standings import prior_standings

    facts = facts | {"agents": prior_standings(priors), "report": str(out)}
    write_file(report_path(out), render_priors(facts))
    notice(f"The report is {out}")
    return facts


def _sources(
    files: list[Path], weight: list[float], column: list[tuple[str, str]], **layout: Any
) -> list[Source]:
    from priors.record.settings import Source

    if weight and len(weight) != len(files):
        problem = f"there are {len(files)} files but {len(weight)} weights"
        raise InputError(problem, "Give --weight once for each file, in the same order.")
    weighted = zip(files, weight or [1.0] * len(files), strict=True)
    return [Source(path=path, weight=w, columns=dict(column), **layout) for path, w in weighted]


def _describe_priors(priors: Sequence[AgentPrior], scored: bool) -> Iterator[str]:
    campaigns = list(priors[0].campaigns)
    shown = campaigns if len(campaigns) <= _CAMPAIGNS_SHOWN else []
    rows = []
    for prior in priors:
        own = prior.campaigns.values()
        total, trials = sum(cell.successes for cell in own), sum(cell.trials for cell in own)
        record = f"{total / max(trials, 1):.3f} in {trials}" if scored else f"{total} of {trials}"
        means = (f"{prior.campaigns[name].mean:.3f}" for name in shown)
        rows.append([prior.name, f"{prior.estimate:.3f}", record, *means])
    yield table(["agent", "estimate", "mean score" if scored else "resolved", *shown], rows)
    if not shown:
        yield f"--json gives each of the {len(campaigns):,} campaigns."


def _describe_summary(rule: str, rows: Sequence[Row], breakdown: bool) -> Iterator[str]:
    from priors.summaries.benchmarks import figure_title

    for by, grouped in groupby(rows, key=lambda row: row.by):
        shown = [row for row in grouped if by is None or breakdown or row.agent is None]
        names = list(dict.fromkeys(name for row in shown for name in row.figures))
        if rule.partition(":")[0].replace("-", "_") in names:
            names.remove("resolved")  # The rule's own figure says the same.
        yield f"\nUnder '{rule}'{f', by {by}' if by else ''}, with 95% intervals"
        labels = [by] if by else []
        lines = [
            [
                *([row.group] if by else []),
                "all agents" if row.agent is None else f"{row.rank}. {row.agent}",
                *(_format(row.figures.get(name)) for name in names),
            ]
            for row in shown
        ]
        header = list(map(figure_title, (*labels, "agent", *names)))
        yield table(header, lines, text=len(labels) + 1)


def _format(figure: Figure | None) -> str:
    if figure is None or figure.value is None:
        return "-"
    share = figure.unit == "share"
    text = f"{figure.value:.1%}" if share else f"{figure.value:.2f}"
    if figure.count is not None:
        text = f"{figure.count} of {figure.trials} = {text}"
    if figure.low is None or figure.high is None:
        return text
    if share:
        return f"{text} [{100 * figure.low:.0f}, {100 * figure.high:.0f}]"
    return f"{text} [{figure.low:.2f}, {figure.high:.2f}]"
