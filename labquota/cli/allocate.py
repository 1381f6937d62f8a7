"""`labquota allocate`: the next round's quotas, for a lab that runs rounds itself."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from labquota.cli.output import print_json, warn

if TYPE_CHECKING:
    from scheduler.history.advice import NextRound

EXAMPLE = "labquota allocate study.toml --history history.csv"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("study", type=Path, metavar="STUDY", help="the study file")
    parser.add_argument(
        "--history",
        type=Path,
        metavar="FILE",
        help="a table with a row for each trial and round so far: agent, campaign, wave, round, "
        "quota, ordered, hits, and optionally discovery, learning, resolved, measured "
        "(default: none, so round 1)",
    )
    parser.add_argument("--policy", metavar="P", help="in place of the file's policy")


def run(args: argparse.Namespace) -> int:
    from labquota._api.studies import allocate
    from labquota.cli.results import print_paragraph, print_verdict
    from scheduler.results.result import ENDINGS

    advice = allocate(args.study, args.history, policy=args.policy)
    for warning in advice.warnings:
        warn(warning)
    if args.json:
        print_json(advice.to_json())
        return 0
    print(f"Policy: {advice.policy}")
    if advice.budget_left is not None:
        print(f"Budget left before these rounds: {advice.budget_left:,.10g}")
    for next_round in advice.rounds:
        _print_round(next_round)
    if advice.ending:
        print_paragraph(f"The study is finished. {ENDINGS[advice.ending]}")
    if any(agent.trials for agent in advice.verdict.agents):
        print_verdict(advice.verdict)
    return 0


def _print_round(advised: "NextRound") -> None:
    if advised.status != "open":
        state = "is finished" if advised.status == "finished" else "starts no wave for now"
        print(f"\n{advised.campaign} {state}: {'; '.join(dict.fromkeys(advised.reasons.values()))}")
        return
    print(f"\n{advised.campaign}, wave {advised.wave}, round {advised.round}")
    width = max(map(len, advised.quotas))
    for agent, quota in advised.quotas.items():
        print(f"  {agent:<{width}}  {quota:>4}  {advised.reasons[agent]}")
    if not any(advised.quotas.values()):
        print("  Nobody is funded. Add this round to the history as a row with quota 0.")
