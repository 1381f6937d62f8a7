"""A stand-in for a campaign that is not fully measured, to rehearse, calibrate and simulate on."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lab_adapters.twin import Accuracy, Surrogate
from lab_adapters.twin.lab import FunctionSettings, TwinSettings, by_readout
from lab_adapters.twin.models import FittedModel, FunctionModel
from labquota_base.arrays import Floats
from labquota_base.errors import InputError
from labquota_base.plugins import load_named
from scheduler.campaigns.campaign import Campaign, Preparation
from scheduler.campaigns.designs.past import fit_past
from scheduler.campaigns.designs.selections import existing_file
from scheduler.campaigns.judging.feasibility import check_gradable
from scheduler.campaigns.prepared import modelled

_WEAK_R2 = 0.3


class StandIn(NamedTuple):
    """A campaign with a value for every design, of which `predicted` come from a twin."""

    campaign: Campaign
    predicted: int = 0
    accuracy: tuple[Accuracy, ...] = ()

    @property
    def source(self) -> str:
        """What its values come from."""
        fit = f"a twin of its table ({'; '.join(map(str, self.accuracy))})"
        return str(self.campaign.model or (fit if self.predicted else "its recorded values"))

    @property
    def label(self) -> str:
        """What to say beside any result that rests on it."""
        is_weak = any(each.r2 < _WEAK_R2 for each in self.accuracy[:1])
        weak = " It predicts little, so trust them little." * is_weak
        if model := self.campaign.model:
            return f"{self.campaign.name}: These are surrogate results, from {model}.{weak}"
        return (
            f"{self.campaign.name}: These are surrogate results. A twin predicts "
            f"{self.predicted:,} of {len(self.campaign.ids):,} designs "
            f"({'; '.join(map(str, self.accuracy))}).{weak}"
        )


def with_model(
    campaign: Campaign, kind: str, settings: Mapping[str, Any], folder: Path
) -> Campaign:
    """The campaign with the model that a lab of this kind answers from, if it has one."""
    readouts = campaign.readouts
    if kind == "function":
        function = FunctionSettings.read(kind, settings)
        if not callable(load_named(function.call, folder)):
            raise InputError(f"{function.call} is not a function", "Name one.")
        noise = by_readout("noise", function.noise, readouts)
        return replace(
            campaign, model=FunctionModel(function.call, folder.absolute(), readouts, noise)
        )
    if kind != "twin":
        return campaign
    twin = TwinSettings.read(kind, settings)
    if campaign.space is None:
        if twin.table:
            problem = "`table` is for a space, and a twin of a table is fitted to its own values"
            raise InputError(problem, "Remove `table`.")
        return replace(campaign, model=None)
    if not twin.table:
        raise InputError("a twin of a space needs past measurements", 'Add table = "past.csv".')
    path = existing_file(folder, twin.table, "table")
    fit, notes = fit_past(campaign.designs, campaign.spec, path)
    noise = by_readout("noise", twin.noise, readouts)
    designs = replace(campaign.designs, notes=(*campaign.designs.notes, *notes))
    model = FittedModel(twin.table, fit, campaign.space.encode, noise)
    return replace(campaign, designs=designs, model=model)


def stand_in(campaign: Campaign, folder: Path) -> StandIn:
    """The campaign with its gaps filled by its model or a twin. One without gaps stands for itself.

    Args:
        folder: The study's folder, which keeps the answers of a function that has noise.
    """
    recorded = campaign.recorded_values
    if campaign.model:
        unknown = np.flatnonzero(np.isnan(recorded[:, 0]))
        values = recorded.copy()
        values[unknown] = modelled(campaign, unknown, folder) if len(unknown) else np.nan
        return StandIn(_filled(campaign, values), len(values), campaign.model.accuracy)
    if campaign.space:
        raise InputError(
            "a space is simulated on a twin or a function, and this campaign names neither",
            'Add simulate_on = { kind = "twin", table = "past.csv" }, or '
            '{ kind = "function", call = "model.py:measure" }.',
        )
    if campaign.task:
        return StandIn(replace(campaign, recorded=True))
    if not (gaps := int(np.count_nonzero(np.isnan(recorded[:, 0])))):
        return StandIn(campaign)
    twin = Surrogate(campaign.designs.features, recorded, campaign.readouts)
    filled = _filled(campaign, twin.scattered(seed=0))
    try:
        check_gradable(filled)
    except InputError as error:
        problem = f"On its twin, which stays within the measured values: {error.problem}"
        raise InputError(problem, error.remedy) from None
    return StandIn(filled, gaps, twin.accuracy)


def _filled(campaign: Campaign, values: Floats) -> Campaign:
    designs = replace(campaign.designs, values=values)
    preparation = Preparation(campaign.preparation.wells)
    return replace(campaign, designs=designs, preparation=preparation, recorded=True)
