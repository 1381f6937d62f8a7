"""What commands print: results on standard output, and everything else on standard error."""

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from textwrap import fill

import labquota
from labquota.cli.parsing import wants_json


def respond(document: object, *text: str | Iterable[str]) -> None:
    """Print a command's result: the document if --json was given, and else the lines of text."""
    if wants_json():
        print_json(document)
        return
    for part in text:
        for line in [part] if isinstance(part, str) else part:
            print(line)


def print_json(document: object) -> None:
    """Print strict JSON on standard output."""
    print(json.dumps(document, indent=2, allow_nan=False))


def notice(message: str) -> None:
    """Print a line on standard error, above any progress bar."""
    from tqdm import tqdm

    tqdm.write(message, file=sys.stderr, nolock=True)


def warn(*messages: str) -> None:
    """Print warnings on standard error."""
    for message in messages:
        notice(f"warning: {message}")


def table(header: Sequence[str], rows: Iterable[Sequence[object]], text: int = 1) -> str:
    """Aligned columns: the first `text` of them to the left, and the rest to the right."""
    from rich.console import Console
    from rich.table import Table

    grid = Table(box=None, pad_edge=False)
    for number, title in enumerate(header):
        grid.add_column(title, justify="left" if number < text else "right")
    for row in rows:
        grid.add_row(*map(str, row))
    # Cells hold users' text, which must not be interpreted, wrapped or cut.
    console = Console(markup=False, emoji=False, width=1_000_000, height=1, force_jupyter=False)
    with console.capture() as captured:
        console.print(grid)
    return "\n".join(line.rstrip() for line in captured.get().splitlines())


def paragraph(text: str) -> str:
    """Sentences after an empty line, wrapped so that no name is split."""
    return f"\n{fill(text, 96, break_on_hyphens=False, break_long_words=False)}"


def describe_verdict(verdict: "labquota.Verdict") -> Iterator[str]:
    """The agents from best to worst, then the recommendation."""
    from labquota_base.words import chance
    from scheduler.engine.scale import Scale

    scale, rows = verdict.scale or Scale(), []
    for agent in verdict.in_order:
        row = {
            "agent": agent.name,
            f"estimated {scale.label}" if scale.name else "estimate": scale.number(agent.estimate),
            "90% interval": scale.ends(*agent.interval),
            "Beta estimate": f"{agent.beta_estimate:.2f}",
            "P(best)": agent.unranked or chance(agent.p_best),
            "resolved": f"{agent.resolved} of {agent.outcomes}",
        }
        if verdict.scale:
            del row["Beta estimate"], row["resolved"]
            row["finished trials"] = str(agent.outcomes + agent.final_scores)
        rows.append(row)
    yield ""
    yield table(list(rows[0]), (list(row.values()) for row in rows))
    yield paragraph(verdict.sentence)


def describe_result(result: "labquota.StudyResult") -> Iterator[str]:
    """Each round's quotas, the verdict and the cost."""
    from scheduler.results.result import ENDINGS

    plan = result.plan
    yield f"Quotas of {plan.name!r} under the policy {plan.settings.policy!r}:\n"
    yield table(
        ("campaign", "wave", "round", *plan.agents),
        (
            (campaign, summary.wave, summary.round, *(quotas[agent] for agent in plan.agents))
            for summary in result.rounds
            for campaign, quotas in summary.quotas.items()
        ),
    )
    for rest in result.rests:
        why = "; ".join(dict.fromkeys(rest.reasons.values()))
        yield f"{rest.campaign} rested before wave {rest.wave}: {why}."
    yield from describe_verdict(result.verdict)
    yield paragraph(
        f"Agents ordered {result.ordered:,} designs. All-in, it took {result.all_in:,} wells, "
        f"{result.setup_wells:,} of them for seed, held-out and control designs. "
        f"{result.saving.sentence} {ENDINGS[result.ending].replace('It', 'The study', 1)}"
    )
    if result.rehearsals:
        yield f"Rehearsals on twins, which used no wells: {len(result.rehearsals):,}."
    if result.money_sentence:
        yield paragraph(result.money_sentence)
    for lab in result.labs:
        yield paragraph(lab.sentence)
    for correction in result.corrections:
        yield f"Correction: {correction.sentence}"
    for note in result.notes:
        yield f"Note: {note}"
