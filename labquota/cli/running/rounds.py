"""`run` plays every round of a study, and `allocate` plans one for a lab that runs it itself."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

import labquota
from labquota.cli import options
from labquota.cli.output import describe_result, describe_verdict, notice, paragraph, respond, warn
from labquota.cli.parsing import command

if TYPE_CHECKING:
    from scheduler.history.advice import Advice, NextRound


@command(example="run study.toml --policy paper --db sqlite:///study.db")
@options.study_file
@options.policy
@options.db
@options.study_name
@options.seed
def run(
    file: Path, policy: str | None, db: str | None, study: str | None, seed: int | None
) -> None:
    """Run a study to its end."""
    from labquota._api.run import default_database, load_to_run
    from labquota.cli.running.progress import study_progress
    from scheduler.store.address import Address

    loaded = load_to_run(file, db, policy, seed)
    warn(*loaded.warnings)
    database = default_database(loaded) if db is None else db
    with study_progress(loaded.plan()) as progress:
        try:
            result = labquota.run_study(
                loaded, database, name=study, on_event=progress, on_notice=notice
            )
        except KeyboardInterrupt:
            notice("The same command resumes the study.")
            raise
    ledger = f"\nThe ledger is in {Address.of(database)}, as {result.plan.name!r}."
    respond(result.to_json(), describe_result(result), ledger)


@command(example="allocate study.toml --history history.csv")
@options.study_file
@click.option(
    "--history",
    type=options.PATH,
    metavar="FILE",
    help="A table with a row for each trial and round so far: agent, campaign, wave, round, quota, "
    "ordered, hits, and optionally discovery, learning, resolved, measured. With a score, "
    "the column score takes the place of hits. Omit it for round 1.",
)
@options.policy
def allocate(file: Path, history: Path | None, policy: str | None) -> None:
    """Give the next round's quotas, for a lab that runs rounds itself."""
    advice = labquota.allocate(file, history, policy=policy)
    warn(*advice.warnings)
    respond(advice.to_json(), _describe_advice(advice))


def _describe_advice(advice: "Advice") -> Iterator[str]:
    from scheduler.results.result import ENDINGS

    yield f"Policy: {advice.policy}"
    if advice.budget_left is not None:
        yield f"Budget left before these rounds: {advice.budget_left:,.10g}"
    for next_round in advice.rounds:
        yield from _describe_round(next_round)
    if advice.ending:
        yield paragraph(f"The study is finished. {ENDINGS[advice.ending]}")
    if any(agent.trials for agent in advice.verdict.agents):
        yield from describe_verdict(advice.verdict)


def _describe_round(advised: "NextRound") -> Iterator[str]:
    if advised.status != "open":
        state = "is finished" if advised.status == "finished" else "starts no wave for now"
        yield f"\n{advised.campaign} {state}: {'; '.join(dict.fromkeys(advised.reasons.values()))}"
        return
    yield f"\n{advised.campaign}, wave {advised.wave}, round {advised.round}"
    width = max(map(len, advised.quotas))
    for agent, quota in advised.quotas.items():
        yield f"  {agent:<{width}}  {quota:>4}  {advised.reasons[agent]}"
    if not any(advised.quotas.values()):
        yield "  Nobody is funded. Add this round to the history as a row with quota 0."
