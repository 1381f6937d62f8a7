"""Builds a campaign from its settings and its files."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from lab_adapters.bundled import bundled_path
from lab_adapters.campaign_folder import CampaignFolder, card_at
from labquota_base.errors import InputError, suggest
from labquota_base.tables import Table
from scheduler.campaigns.campaign import Campaign
from scheduler.campaigns.deliverable import MAX_BYTES, DeliverableSpec
from scheduler.campaigns.designs.cleanup import read_cleaned
from scheduler.campaigns.designs.selections import Selector, controls_of, existing_file
from scheduler.campaigns.designs.space_table import sample_of
from scheduler.campaigns.designs.splits import split_seed_for
from scheduler.campaigns.designs.table import Designs, read_designs
from scheduler.campaigns.judging.feasibility import check_gradable
from scheduler.campaigns.rules import LATEST_RULES, Rules
from scheduler.campaigns.spec import BUNDLED, CampaignSpec
from scheduler.campaigns.tasks.designs import designs_of
from scheduler.campaigns.tasks.task import read_task

# The keys that decide which designs a table yields, besides its readouts.
_DESIGN_KEYS = {
    *("decimal", "delimiter", "encoding", "sheet", "where", "sample", "sample_seed"),
    *("id", "factors", "categorical", "exact_text", "sequence", "wild_type", "group_by"),
}
# The keys that a study may give beside `task`. The task settles the rest.
_KEYS_BESIDE_TASK = {
    *("task", "name", "seed_designs", "holdout_measured", "controls", "split_seed", "unit"),
    *("capacity", "cost", "lab", "round_deadline", "turnaround"),
}


def load_campaign(
    spec: CampaignSpec,
    folder: Path,
    seed: int,
    *,
    rules: Rules = LATEST_RULES,
    recorded: bool = True,
    prepare: Callable[[Campaign], Campaign] | None = None,
) -> Campaign:
    """Read, split and check a campaign.

    Args:
        spec: Its settings.
        folder: What its paths are relative to.
        seed: The study's seed. It decides the split, unless `split_seed` is set.
        rules: The version of the rules to read and judge it by.
        recorded: Whether the table holds every reading.
        prepare: Adds what its lab has measured so far, before the gates are checked.

    Raises:
        InputError: If a setting is at fault, the error has no file, and its place is the key.
    """
    spec, task = spec if spec.task else _with_deliverable(spec, folder, rules), None
    split_seed = split_seed_for(seed, spec.name) if spec.split_seed is None else spec.split_seed
    if spec.task:
        task = read_task(folder / Path(spec.task).expanduser(), spec.seed_designs)
        task = replace(task, decides=recorded)
        designs, plan = designs_of(task, spec, rules)
        catalog = replace(designs, of_table_row=np.arange(len(task.catalog)))
        controls = Selector(spec, folder, task.catalog, catalog).controls(split_seed)
    elif spec.space is None:
        table, designs = _table_and_designs(spec, _locate(spec, folder), recorded, rules)
        selector = Selector(spec, folder, table, designs)
        plan, controls = selector.split_plan(), selector.controls(split_seed)
    elif recorded:
        raise InputError(
            "A space has no recorded values to replay",
            'Name a lab, such as lab = { kind = "twin", table = "past.csv" }.',
            place="space",
        )
    else:
        designs, plan, chosen = sample_of(spec, folder, rules)
        controls = controls_of(designs, chosen, split_seed)
    if spec.fresh_seeds:
        plan = replace(plan, seed_designs=0)  # Each wave draws its own from the pool.
    split = plan.draw(split_seed)
    campaign = Campaign(spec, designs, plan, split, controls, task=task, recorded=recorded)
    if spec.fresh_seeds >= len(campaign.pool):
        problem = f"The seed designs leave none of the {len(campaign.pool):,} designs to order"
        raise InputError(problem, "Make `seed_designs` smaller.", place="seed_designs")
    campaign = prepare(campaign) if prepare else campaign
    check_gradable(campaign)
    return campaign


def with_folder_settings(keys: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """A campaign's keys as written, over those of the task or campaign folder that it may name."""
    if isinstance(task := keys.get("task"), str):
        for key in keys:
            if key in CampaignSpec.model_fields and key not in _KEYS_BESIDE_TASK:
                problem = f"a task is run as it was published, so {key} cannot be set"
                raise InputError(problem, "Remove the key.", place=key)
        settings = read_task(folder / Path(task).expanduser(), keys.get("seed_designs")).settings
        return {**settings, "designs": task, **keys}
    name = keys.get("designs")
    card = card_at(folder / Path(name).expanduser()) if isinstance(name, str) else None
    given = CampaignFolder.open(card).settings(keys.get("objective")) if card else {}
    if "directions" in given:
        readouts = keys.get("readouts", given["readouts"])
        kept = readouts if isinstance(readouts, list) and "objectives" not in keys else []
        given["directions"] = {
            name: way for name, way in given["directions"].items() if name in kept
        }
    return given | dict(keys)


def resplit(campaign: Campaign, seed: int) -> Campaign:
    """The campaign as a study with this seed would split it if `split_seed` were not set.

    Its gates are not checked again: on an unlucky split every trial simply fails.
    """
    return replace(campaign, split=campaign.plan.draw(split_seed_for(seed, campaign.name)))


def _with_deliverable(spec: CampaignSpec, folder: Path, rules: Rules) -> CampaignSpec:
    """Add what a campaign folder says of its predictors, and check the `input_field`."""
    keys = spec.deliverable.model_dump(exclude_unset=True)
    if rules >= Rules.SHUFFLED and spec.space is None and (card := card_at(_locate(spec, folder))):
        keys = CampaignFolder.open(card).predictor_settings() | keys
    if (size := keys.get("max_bytes", 0)) > MAX_BYTES:
        problem = f"the folder allows a predictor of {size:,} bytes, which is too many"
        raise InputError(problem, f"Add deliverable.max_bytes = {MAX_BYTES}.", place="designs")
    shown = [*filter(None, [spec.id]), *spec.factors]
    if (column := keys.get("input_field")) and column not in shown:
        problem = f"the predictor's input_field {column!r} is neither the id nor a factor"
        raise InputError(problem, suggest(column, shown), place="deliverable.input_field")
    return spec.model_copy(update={"deliverable": DeliverableSpec(**keys)}) if keys else spec


@dataclass(frozen=True)
class _Request:
    """Equal to another when both would give the same designs."""

    path: Path
    recorded: bool
    rules: Rules
    version: tuple[object, ...]
    spec: CampaignSpec = field(compare=False)


def _table_and_designs(
    spec: CampaignSpec, path: Path, recorded: bool, rules: Rules
) -> tuple[Table, Designs]:
    if card := card_at(path):
        table = CampaignFolder.open(card).table()
        return table, read_designs(table, spec, recorded, rules)
    stat, settings = path.stat(), spec.model_dump_json(include=_DESIGN_KEYS)
    version = (path.resolve(), stat.st_mtime_ns, stat.st_size, settings, spec.all_readouts)
    return _read(_Request(path, recorded, rules, version, spec))


@lru_cache(maxsize=8)
def _read(request: _Request) -> tuple[Table, Designs]:
    spec = request.spec
    expected = (*spec.factors, spec.objective) if request.recorded else spec.factors
    measured = spec.all_readouts if request.recorded else ()
    required = (*filter(None, [spec.id]), *spec.factors, *measured)
    table = read_cleaned(request.path, spec, expected, required)
    return table, read_designs(table, spec, request.recorded, request.rules)


def _locate(spec: CampaignSpec, folder: Path) -> Path:
    if not spec.designs.startswith(BUNDLED):
        card = card_at(folder / Path(spec.designs).expanduser())
        return card or existing_file(folder, spec.designs, "designs", spec.source)
    try:
        return bundled_path(spec.designs.removeprefix(BUNDLED))
    except InputError as error:
        raise error.at(None, "designs") from None
