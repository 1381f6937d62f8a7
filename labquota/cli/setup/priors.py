"""`labquota priors`: recorded results to smoothed priors."""

import argparse
import math
import sys
from collections.abc import Sequence
from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from typing import Any

from labquota._api.files import report_path
from labquota.cli.output import print_json, print_table, warn
from labquota_base.errors import InputError
from labquota_base.files import write_file
from priors.record.loading import load_records
from priors.record.settings import Aliases, Source
from priors.summaries.benchmarks import Row, summarise
from priors.summaries.estimates import AgentPrior, estimate_priors
from priors.summaries.intervals import Figure

EXAMPLE = "labquota priors examples/asb-v0.1-trials.csv --pooling 2 --success gates:learning=0.9"

_CAMPAIGNS_SHOWN = 8


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    add = parser.add_argument
    add(
        "files", nargs="+", type=Path, metavar="FILE", help="a table, JSON file, log or jobs folder"
    )
    add("--prior-strength", type=_positive, default=2.0, help="kappa, in trials (default 2)")
    add("--pooling", type=_not_negative, default=2.0, help="lambda, in trials (default 2)")
    add(
        "--success",
        metavar="RULE",
        help="recorded, gates[:NAME=NEED,...], 'NAME>=NEED', surpass, match, strict-pass, "
        "both-tracks or rubric:pass=NEED (default: as the results were published)",
    )
    add("--weight", type=_not_negative, action="append", help="of each FILE in turn (default 1)")
    for kind in ("agent", "campaign"):
        add(
            f"--{kind}-alias",
            type=_pair,
            action="append",
            default=[],
            metavar="OLD=NEW",
            help=f"rename a recorded {kind}",
        )
    add(
        "--column",
        type=_pair,
        action="append",
        default=[],
        metavar="ROLE=NAME",
        help="the file's own name for a column, as in agent=Team",
    )
    add("--breakdown", action="store_true", help="show each agent by domain and task type")
    add("--report", type=Path, metavar="FILE", help="also write the priors as an HTML report")
    add("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark: . or ,")
    add("--delimiter", help="the character between cells, or tab")
    add("--encoding", help="the text encoding, such as cp1250")
    add("--sheet", help="the sheet of a workbook")


def run(args: argparse.Namespace) -> None:
    """Print the priors, the account of what was read, and each benchmark's summary."""
    aliases = Aliases(agents=dict(args.agent_alias), campaigns=dict(args.campaign_alias))
    loaded = load_records(_sources(args), success=args.success, aliases=aliases)
    priors = estimate_priors(loaded.records, args.prior_strength, args.pooling)
    summaries = {str(rule): summarise(rule, records) for rule, records in loaded.by_rule}
    for warning in loaded.warnings:
        warn(warning)
    if args.json or args.report:
        facts = {
            "prior_strength": args.prior_strength,
            "pooling": args.pooling,
            "agents": [asdict(prior) for prior in priors],
            "summaries": [
                {"rule": rule, "rows": [asdict(row) for row in rows]}
                for rule, rows in summaries.items()
            ],
            "notes": loaded.notes,
            "warnings": loaded.warnings,
        }
        if args.report:
            facts = _write_report(facts, priors, report_path(args.report))
        if args.json:
            print_json(facts)
            return
    print(*loaded.notes, sep="\n")
    print(f"\nPrior means, with strength {args.prior_strength:g} and pooling {args.pooling:g}")
    _print_priors(priors)
    for rule, rows in summaries.items():
        _print_summary(rule, rows, args.breakdown)


def _write_report(
    facts: dict[str, Any], priors: Sequence[AgentPrior], path: Path
) -> dict[str, Any]:
    """Write the report, and return the JSON with the numbers that it adds."""
    from scheduler.reports.page import render_priors
    from scheduler.reports.prior_standings import prior_standings

    facts = facts | {"agents": prior_standings(priors), "report": str(path)}
    write_file(path, render_priors(facts))
    print(f"The report is {path}", file=sys.stderr)
    return facts


def _sources(args: argparse.Namespace) -> list[Source]:
    weights = args.weight or [1.0] * len(args.files)
    if len(weights) != len(args.files):
        problem = f"there are {len(args.files)} files but {len(weights)} weights"
        raise InputError(problem, "Give --weight once for each file, in the same order.")
    reading = {name: getattr(args, name) for name in ("decimal", "delimiter", "encoding", "sheet")}
    return [
        Source(path=path, weight=weight, columns=dict(args.column), **reading)
        for path, weight in zip(args.files, weights, strict=True)
    ]


def _print_priors(priors: Sequence[AgentPrior]) -> None:
    campaigns = list(priors[0].campaigns)
    shown = campaigns if len(campaigns) <= _CAMPAIGNS_SHOWN else []
    rows = []
    for prior in priors:
        own = prior.campaigns.values()
        record = f"{sum(cell.successes for cell in own)} of {sum(cell.trials for cell in own)}"
        means = (f"{prior.campaigns[name].mean:.3f}" for name in shown)
        rows.append([prior.name, f"{prior.estimate:.3f}", record, *means])
    print_table(["agent", "estimate", "resolved", *shown], rows)
    if not shown:
        print(f"--json gives each of the {len(campaigns):,} campaigns.")


def _print_summary(rule: str, rows: Sequence[Row], breakdown: bool) -> None:
    for by, grouped in groupby(rows, key=lambda row: row.by):
        shown = [row for row in grouped if by is None or breakdown or row.agent is None]
        names = list(dict.fromkeys(name for row in shown for name in row.figures))
        if rule.partition(":")[0].replace("-", "_") in names:
            names.remove("resolved")  # The rule's own figure says the same.
        print(f"\nUnder '{rule}'{f', by {by}' if by else ''}, with 95% intervals")
        labels = [by] if by else []
        lines = [
            [
                *([row.group] if by else []),
                "all agents" if row.agent is None else f"{row.rank}. {row.agent}",
                *(_format(row.figures.get(name)) for name in names),
            ]
            for row in shown
        ]
        header = [name.replace("_", " ") for name in (*labels, "agent", *names)]
        print_table(header, lines, text=len(labels) + 1)


def _format(figure: Figure | None) -> str:
    if figure is None or figure.value is None:
        return "-"
    share = figure.unit == "share"
    text = f"{figure.value:.1%}" if share else f"{figure.value:.2f}"
    if figure.count is not None:
        text = f"{figure.count} = {text}"
    if figure.low is None or figure.high is None:
        return text
    if share:
        return f"{text} [{100 * figure.low:.0f}, {100 * figure.high:.0f}]"
    return f"{text} [{figure.low:.2f}, {figure.high:.2f}]"


def _not_negative(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 0 <= value <= 1e9:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from 0 to 1e9")
    return value


def _positive(text: str) -> float:
    if (value := _not_negative(text)) < 1e-9:
        raise argparse.ArgumentTypeError("it must be above 0")
    return value


def _pair(text: str) -> tuple[str, str]:
    left, _, right = (part.strip() for part in text.partition("="))
    if not (left and right):
        raise argparse.ArgumentTypeError(f"{text!r} is not two names joined by =")
    return left, right
