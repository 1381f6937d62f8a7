"""Tries an instrument's file as an inbox would read it, without a study that depends on it."""

import tomllib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from lab_adapters.inbox.layout import PLATE_SHAPES, Layout
from lab_adapters.inbox.results import Block, IncompleteError, choose_blocks, find_blocks, to_report
from lab_adapters.inbox.results.block import parse_well
from lab_adapters.inbox.settings import InboxSettings
from labquota_base.errors import InputError, suggest
from labquota_base.tables import read_bytes
from scheduler.studyfile.study import load_study


def try_file(
    path: Path,
    study: Path | None = None,
    campaign: str | None = None,
    readouts: Sequence[str] = (),
    settings: Sequence[str] = (),
) -> dict[str, Any]:
    """Returns a file's blocks, and the readings of a job that has its wells, or else the problem.

    Args:
        path: The instrument's file.
        study, campaign: The campaign whose readouts and lab settings to use.
        readouts: The readouts to look for, in place of the campaign's.
        settings: Lines of TOML that replace keys of the lab.
    """
    keys, layout = _from_study(study, campaign) if study else ({}, Layout([], [], [], "id", 96))
    try:
        lab = InboxSettings.read("inbox", keys | tomllib.loads("\n".join(settings)))
    except tomllib.TOMLDecodeError as error:
        remedy = "Write it as in a study file, such as --set 'reduce = \"max\"'."
        raise InputError(f"a setting is not TOML: {error}", remedy) from None
    found = find_blocks(path, read_bytes(path), lab, layout.id_column)
    blocks = [block for block in found if block.values]
    facts: dict[str, Any] = {"blocks": list(map(_describe, blocks)), "chosen": {}, "readings": []}
    facts |= {"problem": None, "warnings": []}
    layout = replace(
        layout,
        readouts=list(readouts) or layout.readouts or [*lab.blocks] or ["reading"],
        plate=lab.plate or (None if study else _smallest_plate(blocks)),
    )
    try:
        chosen = choose_blocks(found, _job_for(blocks, layout, lab), lab)
        facts["chosen"] = {name: [it.number for it in own] for name, own in chosen.items()}
        layout = _job_for([block for own in chosen.values() for block in own], layout, lab)
        try:
            report = to_report(chosen, layout, lab)
        except IncompleteError as error:
            facts["warnings"].append(f"A job with these wells would wait. {error}")
            report = to_report(chosen, layout, lab, abandoned=True)
    except InputError as error:
        return facts | {"problem": str(error)}
    facts["readings"] = [
        {
            "id": name.removeprefix("well "),
            "status": it.status,
            "values": it.values,
            "note": it.note,
        }
        for name, it in zip(layout.designs, report.readings, strict=True)
    ]
    return facts


def _from_study(path: Path, name: str | None) -> tuple[dict[str, Any], Layout]:
    study = load_study(path, measures_itself=True)
    campaigns = {it.name: it for it in study.campaigns if study.lab_specs[it.name].kind == "inbox"}
    if not campaigns:
        raise InputError("no campaign uses an inbox", "Use --readout and --set instead.", path)
    if name is None and len(campaigns) == 1:
        name = next(iter(campaigns))
    if name not in campaigns:
        problem = "--campaign must name a campaign that uses an inbox"
        raise InputError(problem, suggest(name or "", campaigns), path)
    campaign = campaigns[name]
    layout = Layout(
        [], [], list(campaign.readouts), campaign.spec.id or "id", None, list(campaign.spec.factors)
    )
    return dict(study.lab_specs[name].adapter_settings), layout


def _wells(blocks: Sequence[Block]) -> list[tuple[str, int]]:
    keys = (key for block in blocks if block.well_columns for key, _ in block.values)
    return [well for key in keys if (well := parse_well(key))]


def _smallest_plate(blocks: Sequence[Block]) -> int:
    return 384 if any(row > "H" or column > 12 for row, column in _wells(blocks)) else 96


def _job_for(blocks: Sequence[Block], layout: Layout, lab: InboxSettings) -> Layout:
    """Makes up a job that fills the plate as far as the blocks do, or else has their ids."""
    by_well = [block for block in blocks if set(block.well_columns) - set(block.id_columns)]
    if layout.plate and (wells := _wells(by_well)):
        width = PLATE_SHAPES[layout.plate][1]
        count = max((ord(row) - ord("A")) * width + column for row, column in wells)
        full = replace(layout, batch=[""] * min(count, layout.plate))
        designs = [f"well {position.well}" for position in full.positions]
        return replace(layout, designs=designs, batch=designs)
    ids = (
        key for block in blocks if block.id_columns for key in block.table.text(block.id_columns[0])
    )
    designs = list(dict.fromkeys(filter(None, ids)))
    return replace(layout, designs=designs, batch=designs * lab.replicates, plate=None)


def _describe(block: Block) -> dict[str, Any]:
    return {
        "number": block.number,
        "label": block.label.text,
        "kind": block.kind,
        "sheet": block.sheet.name or None,
        "line": None if block.kind == "ASM" else block.line,
        "count": len(block.values),
        "first": block.values[:3],
    }
