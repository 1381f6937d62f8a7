"""`labquota benchmark`: every figure of docs/benchmark.md."""

import argparse
import json
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from labquota.cli.output import print_json, warn
from labquota_base.errors import InputError, suggest
from labquota_base.files import write_file
from simulations.benchmark import replays, savings, small, speed, stress, tuning, variations
from simulations.benchmark.bench import Bench
from simulations.benchmark.figures import Figures, filled
from simulations.sources.cache import cache_dir
from simulations.sweeps.arms import Arm
from simulations.sweeps.sweep import Sweeper

EXAMPLE = "labquota benchmark --part savings --update docs/benchmark.md"
PARTS: dict[str, Callable[..., Figures]] = {
    "throughput": speed.throughput,
    "savings": savings.savings,
    "noisy": stress.noisy,
    "identical": stress.identical,
    "small": small.small,
    "ablations": variations.ablations,
    "sizes": variations.sizes,
    "exact": variations.exact,
    "replays": replays.replays,
    "speed": speed.speed,
}
PEERS = "optuna", "ocba", "pybandits"


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--quick", action="store_true", help="shrink everything, to show only that it runs")
    add("--part", action="append", choices=PARTS, help="run only these parts")
    add(
        "--results",
        nargs="+",
        action="extend",
        default=[],
        type=Path,
        metavar="FILE",
        help="recorded matrices for the part `replays`",
    )
    add(
        "--fewer",
        action="append",
        default=[],
        metavar="POLICY=N",
        help="play only N studies of a policy on each split, in the part `savings`",
    )
    add("--update", type=Path, metavar="FILE", help="write the figures into this document")
    add(
        "--tune",
        type=Path,
        metavar="FILE",
        help="instead, tune the rivals and write their settings",
    )
    add("--work", type=Path, metavar="DIR", help="where finished studies are kept, to resume from")
    add("--jobs", type=int, default=-1, metavar="N", help="cores to use (default: all)")
    add("--cluster", metavar="ADDRESS", help="use this Dask scheduler instead")


def run(args: argparse.Namespace) -> None:
    if args.update and (args.quick or not args.update.is_file()):
        remedy = "Name an existing document, and leave out --quick, whose figures mean nothing."
        raise InputError("this cannot be updated", remedy, args.update)
    if args.jobs == 0:
        raise InputError("--jobs is 0", "Give a number of cores, or -1 for all.")
    sweeper = Sweeper(args.jobs, args.cluster, args.work or cache_dir() / "benchmark")
    bench = Bench("benchmark", sweeper, args.quick, dict(map(_fewer, args.fewer)), _missing_peers())
    if args.tune:
        policies = [policy for policy in tuning.CANDIDATES if policy not in bench.without]
        settings = tuning.tune(replace(bench, world_name="tuning"), policies)
        write_file(args.tune, json.dumps(settings, indent=2) + "\n")
        print_json(settings)
        return
    parts = PARTS | {"replays": partial(replays.replays, results=args.results)}
    figures: Figures = {}
    for name in args.part or parts:
        made = parts[name](bench)
        figures |= made
        if args.update:
            write_file(args.update, filled(args.update.read_text(encoding="utf-8"), made))
        if not args.json:
            for title, figure in made.items():
                print(f"## {title}\n\n{figure.markdown()}\n")
    if args.json:
        print_json({name: figure._asdict() for name, figure in figures.items()})


def _fewer(text: str) -> tuple[str, int]:
    policy, _, count = text.partition("=")
    if policy not in savings.POLICIES:
        raise InputError(
            f"the benchmark has no policy {policy!r}", suggest(policy, savings.POLICIES)
        )
    if not count.isdecimal() or int(count) < 2:
        raise InputError(f"--fewer is {text!r}", f"Write it like {policy}=500.")
    return policy, int(count)


def _missing_peers() -> tuple[str, ...]:
    missing = []
    for peer in PEERS:
        try:
            Arm(peer).factory()()
        except InputError as error:
            warn(f"{peer} is left out: {error}")
            missing.append(peer)
    return tuple(missing)
