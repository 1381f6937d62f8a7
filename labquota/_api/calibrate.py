"""Sets a study's gates by the published calibration rules."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from os import PathLike
from typing import Any

from labquota_base.errors import InputError, suggest
from scheduler.campaigns.surrogates import StandIn
from scheduler.studyfile.study import load_study
from simulations.calibration import Calibration, calibrate


@dataclass(frozen=True)
class CalibratedCampaign:
    """A campaign's calibrated gates, and the table that they were calibrated on."""

    table: StandIn
    found: Calibration

    @property
    def toml(self) -> list[str]:
        """The lines for its `[[campaigns]]` table."""
        needs = {"discovery": self.found.discovery, "learning": self.found.learning}
        spec = self.table.campaign.with_needs(**needs).spec
        gates = {"discovery": spec.discovery, "learning": spec.learning}
        return [
            f"{key} = {inline_toml(gate.model_dump(exclude_unset=True, exclude_none=True))}"
            for key, gate in gates.items()
            if gate is not None and not spec.task
        ]

    def to_json(self) -> dict[str, Any]:
        """Its entry in the JSON of `labquota calibrate`."""
        table = self.table
        twin = {"predicted": table.predicted, "accuracy": [asdict(each) for each in table.accuracy]}
        return asdict(self.found) | {
            "all_met": not self.found.unmet,
            "toml": self.toml,
            "surrogate": twin if table.predicted else None,
        }


def calibrate_study(
    path: str | PathLike[str],
    names: Sequence[str],
    reference: str,
    splits: int,
    keep_needs: bool,
    track: Callable[[Sequence[StandIn]], Iterable[StandIn]] = iter,
) -> list[CalibratedCampaign]:
    """Calibrate the named campaigns, or else all. `track` wraps them, to show progress."""
    study = load_study(path)
    numbers = {campaign.name: number for number, campaign in enumerate(study.campaigns)}
    for name in names:
        if name not in numbers:
            raise InputError(f"There is no campaign {name!r}", suggest(name, numbers), path)
    tables = []
    gated = [campaign.name for campaign in study.campaigns if not campaign.score]
    for name in dict.fromkeys(names or gated or numbers):
        with study.document.blaming("campaigns", numbers[name]):
            if name not in gated:
                raise InputError(
                    f"{name} has a score", "It has no gates, and needs no calibration."
                )
            if study.campaigns[numbers[name]].space:
                remedy = "Give its need as a number, or name only campaigns that have a table."
                raise InputError("calibrating replays a whole table, and this is a space", remedy)
            tables.append(study.stand_in(numbers[name]))
    calibrated = []
    for table in track(tables):
        keep = keep_needs or table.campaign.task is not None  # A task's gates are as published.
        found = calibrate(table.campaign, reference, splits=splits, keep_needs=keep)
        calibrated.append(CalibratedCampaign(table, found))
    return calibrated


def inline_toml(value: object) -> str:
    """A value in TOML. A gate's `rule` comes first, and a whole number has no point."""
    if isinstance(value, dict):
        keys = sorted(value, key=lambda key: key != "rule")
        pairs = (f"{_toml_key(key)} = {inline_toml(value[key])}" for key in keys)
        return f"{{ {', '.join(pairs)} }}"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return json.dumps(value, ensure_ascii=False)


def _toml_key(key: str) -> str:
    return key if key.isascii() and key.isidentifier() else inline_toml(key)
