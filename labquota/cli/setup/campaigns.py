"""The commands that get a study's campaigns ready: `check`, `prepare` and `calibrate`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import labquota
from labquota.cli import options
from labquota.cli.output import notice, respond, table, warn
from labquota.cli.parsing import command

if TYPE_CHECKING:
    from labquota._api.calibrate import CalibratedCampaign


@command(example="check study.toml")
@options.study_file
def check(file: Path) -> int:
    """Validate a study and reach its labs."""
    from labquota._api.check import check_study

    facts = check_study(file)
    warn(*facts["warnings"])
    respond(facts, _describe_check(facts))
    return 0 if facts["ok"] else 1


def _describe_check(facts: dict[str, Any]) -> Iterator[str]:
    from labquota._api.check import SIZES
    from labquota._api.prepare import costs_in_words

    yield f"Study {facts['study']!r}: policy {facts['policy']!r}, seed {facts['seed']}"
    yield f"Agents: {', '.join(facts['agents']) or 'none'}"
    yield f"Goal: {_describe_goal(facts['goal'])}"
    yield f"Recorded trials: {facts['recorded_trials']:,}"
    for note in facts["notes"]:
        yield f"  {note}"
    yield ""
    yield table(
        ("campaign", *(size.replace("_", " ") for size in SIZES)),
        ((each["name"], *(_size(each, size) for size in SIZES)) for each in facts["campaigns"]),
    )
    for each in facts["campaigns"]:
        gate, learning, lab = each["discovery"], each["learning"], each["lab"]
        yield f"\n{each['name']}"
        if "space" in each:
            factors, constraints = ", ".join(each["space"]), len(each["constraints"])
            yield f"  space: {factors}; constraints: {constraints}"
        if gate:
            reach = _reach(gate, each["pool"])
            yield f"  discovery: {gate['rule']}, need {gate['need']:g}; {reach}"
        else:
            yield f"  score: {each['score']['description']}"
        if learning:
            relevant = learning["relevant"]
            known = "" if relevant is None else f"; {relevant:,} held-out designs are relevant"
            yield f"  learning: NDCG@{learning['k']}, need {learning['need']:g}{known}"
        if "task" in each:
            yield from _describe_task(each["task"], each["verifier"])
        if each["controls"]:
            yield f"  controls: {len(each['controls']):,} in each wave"
        yield f"  lab: {lab['kind']}, {'ready' if lab['ready'] else 'NOT READY'}; {lab['message']}"
        if "simulate_on" in each:
            yield f"  simulated on: {each['simulate_on']['message']}"
    for lab in facts["labs"]:
        yield f"\n{lab['name']} takes {lab['capacity']:,} wells every {lab['period']}"
        yield f"  campaigns: {', '.join(lab['campaigns'])}"
        if lab["periods_to_prepare"]:
            yield f"  periods to prepare: {lab['periods_to_prepare']:,}"
        if lab["waiting_wells"] and lab["period_ends"]:
            yield f"  wells that wait until {lab['period_ends']}: {lab['waiting_wells']:,}"
        each = lab["periods_for_a_trial_of_each"]
        yield f"  periods for one trial of each agent on each campaign: about {each:,}"
    if facts["prepare"]["measured"] or facts["prepare"]["to_measure"]:
        yield f"\n{costs_in_words(facts['prepare'])}"
    yield "\nThe study is valid" + (
        "." if facts["ok"] else ", but a lab or a verifier is not ready."
    )


def _describe_goal(goal: dict[str, Any]) -> str:
    if goal["kind"] == "challenge":
        newcomers = " or ".join(goal["newcomers"])
        return f"whether {newcomers} beats {goal['champion']} by {goal['margin']:g}"
    return f"the top {goal['k']} agents" if goal["kind"] == "top" else "the best agent"


def _describe_task(task: dict[str, Any], verifier: dict[str, Any] | None) -> Iterator[str]:
    seed = f"seed data from {task['seed_data']}" if task["seed_data"] else "no seed data"
    holdout = "shown" if task["holdout_shown"] else "hidden"
    yield f"  task: {task['name']}; {seed}; held-out designs are {holdout}"
    if task["backend"] == "twin":
        yield "  twin: not run; its readings come from the verifier, which accepts no others"
    if others := task["gates_of_verifier_only"]:
        yield f"  gates without interim scores: {', '.join(others)}"
    if verifier:
        yield f"  verifier: {'ready' if verifier['ready'] else 'NOT READY'}; {verifier['message']}"
    else:
        yield "  verifier: not used; labquota applies the task's gates to the lab's readings"


def _size(campaign: dict[str, Any], size: str) -> str:
    if size == "seed_designs" and campaign["fresh_seed_designs"]:
        return f"{campaign['fresh_seed_designs']:,} a wave"
    is_sample = "space" in campaign and size in ("designs", "pool")
    return "space" if is_sample else f"{campaign[size]:,}"


def _reach(gate: dict[str, Any], pool: int) -> str:
    known = pool - gate["unmeasured"]
    if not known:
        return "the lab's readings will show which designs qualify"
    if known < pool:
        return f"{gate['qualifying']:,} of the {known:,} designs in the pool with a value qualify"
    return f"{gate['qualifying']:,} designs in the pool qualify"


def _resolution(text: str) -> tuple[str, str]:
    key, _, end = text.rpartition("=")
    if not key or end not in ("not-run", "failed"):
        raise click.BadParameter("write KEY=not-run or KEY=failed")
    return key, end


@command(example="prepare study.toml", at_most_one=("dry_run", "resolve"))
@options.study_file
@click.option("--dry-run", is_flag=True, help="Say what it will cost, and send nothing.")
@click.option(
    "--resolve",
    type=_resolution,
    multiple=True,
    metavar="KEY=END",
    help="End a job that its lab knows nothing of, as not-run (refunded) or failed (charged).",
)
def prepare(file: Path, dry_run: bool, resolve: list[tuple[str, str]]) -> None:
    """Have a live lab measure the seed and held-out designs."""
    from lab_adapters.lab import JobState
    from labquota._api.prepare import costs_in_words, costs_of
    from scheduler.runner.preparation import check_budget
    from scheduler.studyfile.study import load_study

    if dry_run:
        study = load_study(file)
        check_budget(study)
    else:
        ends = {key: JobState(end.replace("-", "_")) for key, end in resolve}
        study = labquota.prepare_study(file, resolve=ends, on_notice=notice)
    warn(*study.warnings)
    facts = costs_of(study)
    rows = ((c["name"], f"{c['measured']:,}", f"{c['to_measure']:,}") for c in facts["campaigns"])
    sizes = table(("campaign", "measured", "to measure"), rows)
    respond({"study": study.name, **facts}, sizes, "", costs_in_words(facts))


@command(example="calibrate study.toml")
@options.study_file
@click.option("--campaign", multiple=True, help="Calibrate only this campaign. Repeatable.")
@click.option("--reference", default="gp-ucb", help="The built-in agent that must pass.")
@click.option("--splits", default=30, metavar="N", help="How many other splits to try.")
@click.option("--keep", is_flag=True, help='Judge the needs in the file, and set only "auto" ones.')
def calibrate(file: Path, campaign: list[str], reference: str, splits: int, keep: bool) -> None:
    """Set a study's gates by the published rules."""
    from labquota._api.calibrate import calibrate_study
    from labquota.cli.running.progress import track

    results = calibrate_study(file, campaign, reference, splits, keep, track)
    respond({"campaigns": [each.to_json() for each in results]}, *map(_describe_gates, results))
    for found in (each.found for each in results):
        if found.unmet:
            subject = "these gates miss" if keep else "the best gates found miss"
            missed = ", ".join(rule.name for rule in found.unmet)
            warn(f"{found.campaign}: {subject} {len(found.unmet)} of the rules ({missed}).")


def _describe_gates(calibrated: "CalibratedCampaign") -> Iterator[str]:
    found = calibrated.found
    if calibrated.table.predicted:
        yield f"{calibrated.table.label}\n"
    yield f"{found.campaign}, over {found.splits} splits\n"
    rows = (
        [
            "met" if rule.met else "NOT MET",
            rule.description,
            f"{rule.bound} {rule.limit:g}",
            f"{round(rule.figure, 2):g}",
        ]
        for rule in found.rules
    )
    yield table(["", "Rule", "Should be", "Is"], rows, text=3)
    if calibrated.toml:
        yield f"\nIn the [[campaigns]] table of {found.campaign}:\n"
    yield from (*calibrated.toml, "")
