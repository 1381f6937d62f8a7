"""The commands that compare policies offline: `simulate` and `benchmark`."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import labquota
from labquota.cli.options import PATH
from labquota.cli.output import notice, paragraph, print_json, respond, table, warn
from labquota.cli.parsing import ListOption, command, wants_json
from labquota_base.errors import InputError, explaining_os_errors, suggest
from labquota_base.files import write_file

if TYPE_CHECKING:
    from simulations.sweeps.comparison import Comparison, Performance

# Each part of the benchmark is a function of that name, in this module of simulations.benchmark.
PARTS = {
    "throughput": "speed",
    "savings": "savings",
    "twins": "claims",
    "noisy": "claims",
    "identical": "claims",
    "small": "claims",
    "ablations": "sensitivity",
    "thrift": "sensitivity",
    "hints": "hints",
    "sizes": "sensitivity",
    "exact": "sensitivity",
    "replays": "replays",
    "speed": "speed",
}
PARTS_OVER_WORLDS = "savings", "ablations", "thrift", "hints"
PEERS = "optuna", "ocba", "pybandits"

_repeatable = partial(click.option, multiple=True)
_results = partial(_repeatable, "--results", cls=ListOption, type=PATH, metavar="FILE...")
_jobs = click.option("--jobs", default=-1, metavar="N", help="The cores to use, or -1 for all.")
_cluster = click.option("--cluster", metavar="ADDRESS", help="Use this Dask scheduler instead.")


@command(example="simulate study.toml --policy race --policy paper --scenario honest --out sim")
@click.argument("study", type=PATH, required=False, help="The study file.")
@_results(help="Replay these recorded runs instead of a study.")
@click.option("--success", metavar="RULE", help="How those runs are judged, as for `priors`.")
@_repeatable("--policy", help="A policy to compare. Default: the study's, and paper.")
@_repeatable(
    "--scenario",
    help="The record that policies start from. own (the default): the study's own, if it has one. "
    "honest: a true record, made on another split. memorised: an agent that is not the best has "
    "the best one's record. cold: no record. late-bloomer: a true record, and the best agent "
    "finds its hits in the last rounds. all: those four. informed: no record, and the best agent "
    "starts with a noisy view of the true values.",
)
@_repeatable("--capacity", "capacities", help="Designs a round, batches (3b) or a multiple (2x).")
@_repeatable("--budget", "budgets", type=float, help="A budget, in physical measurements.")
@_repeatable("--waves", type=int, help="The most trials of an agent on a campaign.")
@click.option(
    "--repeats",
    type=int,
    help="The studies of each kind. Default: 500, or 100 with --results, or 30 with --exact.",
)
@click.option("--runs", default=100, help="The real runs to bank for each agent and campaign.")
@click.option("--exact", is_flag=True, help="Run the agents afresh under their real quotas.")
@click.option("--seed", type=int, help="The seed that chooses the studies. Default: the study's.")
@click.option("--tolerance", default=0.02, help="The regret that you accept.")
@click.option("--confidence", default=0.9, help="How often regret must be within the tolerance.")
@click.option("--no-curves", is_flag=True, help="Skip the runs that find the setting to advise.")
@click.option("--out", type=PATH, metavar="DIR", help="Write a report, JSON, CSV and a plot here.")
@_jobs
@_cluster
def simulate(
    study: Path | None,
    policy: list[str],
    scenario: list[str],
    repeats: int | None,
    no_curves: bool,
    out: Path | None,
    **sweep: Any,
) -> None:
    """Compare policies offline, on your tables or on recorded runs.

    Repeat --policy, --scenario, --capacity, --budget or --waves to compare several values.
    """
    from scheduler.reports.page import render_simulation
    from simulations.sources.source import PROTOCOL_SCENARIOS

    if out:
        with explaining_os_errors("make this folder", "Choose another --out.", out):
            out.mkdir(parents=True, exist_ok=True)
    # Recorded runs have no rounds in which to bloom late.
    every = [s for s in PROTOCOL_SCENARIOS if not (sweep["results"] and s == "late-bloomer")]
    scenarios = [name for given in scenario for name in (every if given == "all" else [given])]
    if repeats is None:
        repeats = 30 if sweep["exact"] else 100 if sweep["results"] else 500
    comparison = labquota.simulate(
        study,
        policy,
        scenarios=scenarios or ["own"],
        repeats=repeats,
        curves=not no_curves,
        **sweep,
    )
    for note in comparison.notes:
        notice(note)
    respond(comparison.to_json(), _describe_comparison(comparison))
    if out:
        report = out / "simulation.html"
        write_file(report, render_simulation(comparison.to_json(), comparison.unit))
        notice(
            f"Wrote {', '.join(map(str, [report, *labquota.write_comparison(comparison, out)]))}"
        )


def _describe_comparison(comparison: Comparison) -> Iterator[str]:
    from simulations.sweeps.comparison import STUDIES_FOR_A_SAVING
    from simulations.sweeps.statistics import REGRET_ALLOWANCE

    priced = any(each["spent"] != each["measured"] for each in comparison.policies)
    header = [
        "policy",
        "regret",
        "claimed",
        "right pick",
        "ordered",
        "set-up",
        "all-in",
        *["price"] * priced,
    ]
    for reference in comparison.references:
        yield f"Scenario {reference.scenario}: {comparison.repeats:,} studies, with 95% intervals"
        rivals = [each for each in comparison.policies if each.scenario == reference.scenario]
        rows = [_row(each, priced) for each in (reference, *rivals)]
        yield table([*header, "saving"], rows)
        for each in rivals:
            if periods := each.figures["periods"]:
                yield f"{each.name} takes {periods.text(0)} of the lab's periods."
        yield from filter(None, (each.saving_in_words() for each in rivals))
        yield ""
    yield paragraph(
        "The reference is a full evaluation without sharing. A saving is in all-in wells, against "
        "that reference with any holdout measured first. It is shown only where regret is surely "
        f"less than {REGRET_ALLOWANCE} above the reference's, which takes "
        f"{STUDIES_FOR_A_SAVING} or more repeats."
    )
    for answer, each in zip(comparison.answers(), comparison.advised(), strict=True):
        yield paragraph(answer)
        if each.setting:
            yield f"\n{each.setting.paste}"


def _row(each: Performance, priced: bool) -> list[str]:
    right = each["p_correct"]
    saving = each.figures["saving_all_in"]
    return [
        each.name,
        each["regret"].text(3),
        each["claimed_regret"].text(3),
        f"{right.value:.0%} ({right.low:.0%}-{right.high:.0%})",
        *(each[cost].text(0) for cost in ("ordered", "setup_wells", "all_in", *["spent"] * priced)),
        saving.text(1, "x") if saving else "-",
    ]


@command(example="benchmark --part savings --update docs/method/benchmark.md")
@click.option("--quick", is_flag=True, help="Shrink everything, to show only that it runs.")
@_repeatable("--part", type=click.Choice(list(PARTS)), help="Run only this part. Repeatable.")
@_results(help="Recorded matrices for the part `replays`.")
@_repeatable(
    "--fewer",
    metavar="NAME=N",
    help="In `savings`, play only N studies on each split for this policy or scenario.",
)
@_repeatable("--world", help="A world for --tune, or for the parts that take several.")
@click.option("--unseal", is_flag=True, help="Allow the world `sealed`, for a finished policy.")
@_repeatable("--policy", help="A policy to compare with race and the reference. Default: all.")
@click.option(
    "--studies",
    type=click.IntRange(6),
    default=6000,
    help="The most studies of a policy in one world and scenario.",
)
@click.option("--runs", type=click.IntRange(1), help="Bank so many runs. Default: each world's.")
@click.option(
    "--update",
    type=PATH,
    metavar="FILE",
    help="Write the figures into this document, and into a JSON file and a plot beside it.",
)
@click.option("--tune", type=PATH, help="Instead, tune the rivals and write their settings here.")
@click.option(
    "--work", type=PATH, metavar="DIR", help="Keep finished studies here, to resume from."
)
@_jobs
@_cluster
def benchmark(
    quick: bool,
    part: list[str],
    results: list[Path],
    fewer: list[str],
    world: list[str],
    unseal: bool,
    policy: list[str],
    studies: int,
    runs: int | None,
    update: Path | None,
    tune: Path | None,
    work: Path | None,
    jobs: int,
    cluster: str | None,
) -> None:
    """Measure every policy to the benchmark's protocol."""
    from simulations.benchmark import tuning
    from simulations.benchmark.arms import POLICIES
    from simulations.benchmark.publishing import publish
    from simulations.benchmark.runner import BenchmarkRunner
    from simulations.benchmark.tables import Tables
    from simulations.sources.cache import cache_dir
    from simulations.sweeps.sweep import Sweeper
    from simulations.worlds import OPEN_WORLDS

    if update and (quick or not update.is_file()):
        remedy = "Name an existing document, and leave out --quick, whose figures mean nothing."
        raise InputError("this cannot be updated", remedy, update)
    if jobs == 0:
        raise InputError("--jobs is 0", "Give a number of cores, or -1 for all.")
    sweeper = Sweeper(jobs, cluster, work or cache_dir() / "benchmark")
    wanted = {"reference", "race", *map(_known_policy, policy or POLICIES)}
    without = (*(name for name in POLICIES if name not in wanted), *_missing_peers(wanted))
    sizes = dict(map(_fewer, fewer))
    runner = BenchmarkRunner("benchmark", sweeper, quick, sizes, without, runs, unseal, studies)
    names = dict.fromkeys(world or (["tuning"] if tune else OPEN_WORLDS))
    runners = [
        runner if name == "benchmark" else replace(runner, world_name=name) for name in names
    ]
    roles = [each.world.role for each in runners]
    if tune:
        if roles != ["tuning"]:
            raise InputError("policies are tuned on one tuning world", "Try --world tuning-small.")
        policies = [name for name in tuning.CANDIDATES if name not in without]
        settings = tuning.tune(runners[0], policies)
        write_file(tune, json.dumps(settings, indent=2) + "\n")
        print_json(settings)
        return
    figures: Tables = {}
    for name in part or PARTS:
        measure = getattr(import_module(f"simulations.benchmark.{PARTS[name]}"), name)
        arguments = (runner, results) if name == "replays" else (runner,)
        made = measure(runners) if name in PARTS_OVER_WORLDS else measure(*arguments)
        figures |= made
        if update:
            publish(update, made)
        if not wants_json():
            for title, figure in made.items():
                print(f"## {title}\n\n{figure.markdown()}\n")
    respond({name: figure._asdict() for name, figure in figures.items()})


def _known_policy(policy: str) -> str:
    from simulations.benchmark.arms import POLICIES

    if policy not in POLICIES:
        raise InputError(f"the benchmark has no policy {policy!r}", suggest(policy, POLICIES))
    return policy


def _fewer(text: str) -> tuple[str, int]:
    from simulations.benchmark.arms import SCENARIOS

    name, _, count = text.partition("=")
    if name not in SCENARIOS:
        _known_policy(name)
    if not count.isdecimal() or int(count) < 2:
        raise InputError(f"--fewer is {text!r}", f"Write it like {name}=500.")
    return name, int(count)


def _missing_peers(wanted: set[str]) -> tuple[str, ...]:
    from simulations.sweeps.arms import Arm

    missing = []
    for peer in filter(wanted.__contains__, PEERS):
        try:
            Arm(peer).factory()()
        except InputError as error:
            warn(f"{peer} is left out: {error}")
            missing.append(peer)
    return tuple(missing)
