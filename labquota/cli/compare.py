"""`labquota simulate`: compare policies offline."""

import argparse
import sys
from pathlib import Path

from labquota._api.simulate import simulate
from labquota.cli.output import print_json, print_table
from labquota_base.errors import InputError
from labquota_base.files import write_file
from scheduler.reports.page import render_simulation
from simulations.sources.source import PROTOCOL_SCENARIOS, SCENARIOS
from simulations.sweeps.comparison import STUDIES_FOR_A_SAVING, Comparison, Performance
from simulations.sweeps.files import write_comparison
from simulations.sweeps.statistics import REGRET_ALLOWANCE

EXAMPLE = "labquota simulate study.toml --policy race --policy paper --scenario honest --out sim"


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("study", nargs="?", metavar="STUDY", help="the study file")
    add(
        "--results",
        nargs="+",
        action="extend",
        default=[],
        metavar="FILE",
        help="replay these recorded runs in place of a study",
    )
    add("--success", metavar="RULE", help="how those runs are judged, as for `priors`")
    sweep = parser.add_argument_group(
        "what to sweep (give a flag again for more values)"
    ).add_argument
    sweep("--policy", action="append", default=[], help="default: the study's, and paper")
    sweep(
        "--scenario",
        action="append",
        default=[],
        help="; ".join(f"{name}: {text}" for name, text in SCENARIOS.items())
        + "; all: the last four. Default: own",
    )
    sweep("--capacity", action="append", default=[], help="designs a round, or batches such as 3b")
    sweep("--budget", action="append", default=[], type=float, help="in physical measurements")
    sweep(
        "--waves",
        action="append",
        default=[],
        type=int,
        help="the most trials of an agent on a campaign",
    )
    add(
        "--repeats",
        type=int,
        metavar="N",
        help="studies of each kind (default: 500; 100 with --results; 30 with --exact)",
    )
    add(
        "--runs",
        type=int,
        default=100,
        metavar="N",
        help="real runs to bank for each agent and campaign (default: 100)",
    )
    add("--exact", action="store_true", help="run the agents afresh under their real quotas")
    add("--seed", type=int, help="chooses the studies (default: the study's seed)")
    add("--tolerance", type=float, default=0.02, help="the regret that you accept (default: 0.02)")
    add("--confidence", type=float, default=0.9, help="how often to be within it (default: 0.9)")
    add(
        "--no-curves", action="store_true", help="skip the runs without stopping, and so the answer"
    )
    add("--out", type=Path, metavar="DIR", help="write a report, JSON, CSV and a plot here")
    add("--jobs", type=int, default=-1, metavar="N", help="cores to use (default: all)")
    add("--cluster", metavar="ADDRESS", help="use this Dask scheduler instead")


def run(args: argparse.Namespace) -> None:
    if args.out:
        _make_folder(args.out)
    # Recorded runs have no rounds in which to bloom late.
    every = [name for name in PROTOCOL_SCENARIOS if not (args.results and name == "late-bloomer")]
    scenarios = [name for given in args.scenario for name in (every if given == "all" else [given])]
    usual = 30 if args.exact else 100 if args.results else 500
    comparison = simulate(
        args.study,
        args.policy,
        results=args.results,
        success=args.success,
        scenarios=scenarios or ["own"],
        capacities=args.capacity,
        budgets=args.budget,
        waves=args.waves,
        repeats=usual if args.repeats is None else args.repeats,
        runs=args.runs,
        exact=args.exact,
        seed=args.seed,
        tolerance=args.tolerance,
        confidence=args.confidence,
        curves=not args.no_curves,
        jobs=args.jobs,
        cluster=args.cluster,
    )
    for note in comparison.notes:
        print(note, file=sys.stderr)
    if args.json:
        print_json(comparison.to_json())
    else:
        _print(comparison)
    if args.out:
        report = args.out / "simulation.html"
        write_file(report, render_simulation(comparison.to_json(), comparison.unit))
        paths = [report, *write_comparison(comparison, args.out)]
        print("Wrote", ", ".join(map(str, paths)), file=sys.stderr)


def _make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"cannot make this folder ({error.strerror})", "Choose another --out.", folder
        ) from error


def _print(comparison: Comparison) -> None:
    priced = any(each["spent"] != each["measured"] for each in comparison.policies)
    header = [
        "policy",
        "regret",
        "claimed",
        "right pick",
        "ordered",
        "measured",
        *["price"] * priced,
    ]
    for reference in comparison.references:
        print(f"Scenario {reference.scenario}: {comparison.repeats:,} studies, with 95% intervals")
        rivals = [each for each in comparison.policies if each.scenario == reference.scenario]
        rows = [_row(each, priced) for each in (reference, *rivals)]
        print_table([*header, "saving: ordered", "measured"], rows)
        print()
    print(
        "The reference is a full evaluation without sharing. A saving is shown only where regret\n"
        f"is surely less than {REGRET_ALLOWANCE} above the reference's, which takes "
        f"{STUDIES_FOR_A_SAVING} or more repeats."
    )
    for answer in comparison.answers():
        print(f"\n{answer}")


def _row(each: Performance, priced: bool) -> list[str]:
    right = each["p_correct"]
    savings = (each.figures[f"saving_{cost}"] for cost in ("ordered", "measured"))
    return [
        each.name,
        each["regret"].text(3),
        each["claimed_regret"].text(3),
        f"{right.value:.0%} ({right.low:.0%}-{right.high:.0%})",
        *(each[cost].text(0) for cost in ("ordered", "measured", *["spent"] * priced)),
        *(saving.text(1, "x") if saving else "-" for saving in savings),
    ]
