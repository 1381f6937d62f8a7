"""`labquota check`: validate a study and reach its labs."""

import argparse
from pathlib import Path
from typing import Any

from labquota.cli.output import print_json, print_table, warn

EXAMPLE = "labquota check study.toml"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("study", type=Path, metavar="STUDY", help="the study file")


def run(args: argparse.Namespace) -> int:
    from labquota._api.check import check_study

    facts = check_study(args.study)
    for warning in facts["warnings"]:
        warn(warning)
    if args.json:
        print_json(facts)
    else:
        _print(facts)
    return 0 if facts["ok"] else 1


def _print(facts: dict[str, Any]) -> None:
    from labquota._api.check import SIZES
    from labquota._api.prepare import costs_in_words

    print(f"Study {facts['study']!r}: policy {facts['policy']!r}, seed {facts['seed']}")
    print(f"Agents: {', '.join(facts['agents']) or 'none'}")
    print(f"Recorded trials: {facts['recorded_trials']:,}")
    for note in facts["notes"]:
        print(f"  {note}")
    print()
    print_table(
        ("campaign", *(size.replace("_", " ") for size in SIZES)),
        ((each["name"], *(f"{each[size]:,}" for size in SIZES)) for each in facts["campaigns"]),
    )
    for each in facts["campaigns"]:
        gate, learning, lab = each["discovery"], each["learning"], each["lab"]
        print(f"\n{each['name']}")
        print(f"  discovery: {gate['rule']}, need {gate['need']:g}; {_reach(gate, each['pool'])}")
        if learning:
            relevant = learning["relevant"]
            known = "" if relevant is None else f"; {relevant:,} held-out designs are relevant"
            print(f"  learning: NDCG@{learning['k']}, need {learning['need']:g}{known}")
        if each["controls"]:
            print(f"  controls: {len(each['controls']):,} in each wave")
        print(f"  lab: {lab['kind']}, {'ready' if lab['ready'] else 'NOT READY'}; {lab['message']}")
    if facts["prepare"]["measured"] or facts["prepare"]["to_measure"]:
        print(f"\n{costs_in_words(facts['prepare'])}")
    print("\nThe study is valid" + ("." if facts["ok"] else ", but a lab is not ready."))


def _reach(gate: dict[str, Any], pool: int) -> str:
    known = pool - gate["unmeasured"]
    if not known:
        return "the lab's readings will show which designs qualify"
    if known < pool:
        return f"{gate['qualifying']:,} of the {known:,} designs in the pool with a value qualify"
    return f"{gate['qualifying']:,} designs in the pool qualify"
