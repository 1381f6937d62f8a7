"""A task's designs as a campaign holds them: its catalog, its seed data, its evaluation set."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from labquota_base.errors import InputError
from scheduler.campaigns.designs.cleanup import without_summaries
from scheduler.campaigns.designs.features import Levels, encode, numbered
from scheduler.campaigns.designs.sequences import read_sites
from scheduler.campaigns.designs.splits import SplitPlan
from scheduler.campaigns.designs.table import Designs
from scheduler.campaigns.judging.gate_specs import StandoutsSpec
from scheduler.campaigns.rules import Rules
from scheduler.campaigns.spec import CampaignSpec
from scheduler.campaigns.tasks.task import Task, rows_of

_NO_SEEDS = "The task has no seed data: no table in its data has rows under the columns {}."
_NUMBER = r"(?:\d+\.?\d*|\.\d+)"
_AMOUNT = rf"([A-Z][a-z]?)-?({_NUMBER})"


def designs_of(task: Task, spec: CampaignSpec, rules: Rules) -> tuple[Designs, SplitPlan]:
    """The designs with the task's own ids, cells and order, and its split of them."""
    id_field, input_field = task.contract.design_id_field, task.contract.deliverable.input_field
    by_input = spec.model_copy(update={"id": None, "factors": (input_field,)})
    seed = task.seed and without_summaries(task.seed, by_input)
    pool, seeds = rows_of(task.catalog), rows_of(seed) if seed else []
    shown = {row[input_field]: row for row in rows_of(task.shown)} if task.shown else {}
    held_out = [
        {id_field: design, input_field: text} | shown.get(text, {})
        for design, text in zip(task.held_out.ids, task.held_out.inputs, strict=True)
    ]
    taken = {row[id_field] for row in (*pool, *held_out)}
    if len(taken) < len(pool) + len(held_out):
        problem = "an id stands twice among the task's catalog and its held-out designs"
        raise InputError(problem, "Give each design an id of its own.", task.folder)
    ids = [row[id_field] for row in pool]
    for number, row in enumerate(seeds, 1):  # Seed data may lack ids, or repeat a design.
        ids.append(row[id_field] if row.get(id_field, ids[0]) not in taken else f"seed {number}")
        taken.add(ids[-1])
    ids += [row[id_field] for row in held_out]

    rows, first_held_out = [*pool, *seeds, *held_out], len(pool) + len(seeds)
    values = np.full((len(rows), len(spec.all_readouts)), np.nan)
    values[: len(pool)] = task.readings
    if seed:
        columns = [seed.numbers(name, missing=True) for name in spec.all_readouts]
        values[len(pool) : first_held_out] = np.column_stack(columns)
    for name, recorded in task.held_out.values.items():
        values[first_held_out:, spec.all_readouts.index(name)] = recorded
    inputs, keys = [row[input_field] for row in rows], [*ids[:first_held_out], *task.held_out.ids]
    # Which peak a design is on is hidden, but its substrate pair or library is public.
    public = task.gates.groups if isinstance(spec.discovery, StandoutsSpec) else {}
    everything = np.arange(len(rows))
    designs = Designs(
        ids=tuple(ids),
        lines=np.array([*task.catalog.lines, *[0] * (len(rows) - len(pool))]),
        of_table_row=everything,
        factors={name: tuple(row.get(name, "") for row in rows) for name in spec.factors},
        numeric={},
        features=encode({f"{input_field} {n}": part for n, part in enumerate(_parts(inputs), 1)}),
        groups=numbered(map(public.get, keys)),
        sites=read_sites(inputs, lambda _: "task", spec.wild_type) if spec.sequence else None,
        values=values,
        notes=seed.notes
        if seed
        else (_NO_SEEDS.format(", ".join((input_field, *spec.all_readouts))),),
        rules=rules,
    )
    plan = SplitPlan(
        everything, everything[len(pool) : first_held_out], everything[first_held_out:]
    )
    return designs, plan


def _parts(inputs: Sequence[str]) -> Iterator[Levels]:
    """What built-in agents model. As for a predictor, it comes from a design's input alone.

    An input is split at each `|`. A part is a number, a sequence, a formula such as `Co0.4Fe0.6`,
    or else a category.
    """
    split = [text.split("|") for text in inputs]
    for cells in zip(*split, strict=True) if len(set(map(len, split))) == 1 else [inputs]:
        if all(re.fullmatch(rf"-?{_NUMBER}", cell) for cell in cells):
            yield np.array(cells, dtype=float)
        elif all(re.fullmatch(rf"[A-Z]{{{len(cells[0]) or 1}}}", cell) for cell in cells):
            yield read_sites(cells, str).residues
        elif all(re.fullmatch(rf"(?:{_AMOUNT}-?)+", cell) for cell in cells):
            formulas = [dict(re.findall(_AMOUNT, cell)) for cell in cells]
            for element in sorted(set().union(*formulas)):
                yield np.array([formula.get(element, 0) for formula in formulas], dtype=float)
        else:
            yield numbered(cells)
