"""A twin of a campaign, fitted to a study's own readings, on which agents rehearse."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from lab_adapters.twin.models import FittedModel
from lab_adapters.twin.surrogate import MIN_MEASURED, SmoothSurrogate, Surrogate
from labquota_base.arrays import Floats
from scheduler.campaigns.campaign import Campaign, Preparation
from scheduler.campaigns.designs.space import Design


class CampaignTwin:
    """It knows the campaign's seed designs and the readings that it is given, and no other value.

    Args:
        wells: Designs with a value for each readout. They replace a seed design's own values.
            Held-out designs are left out.
        designs: In a space, the factors of those designs that are not rows of its table.

    Attributes:
        readings: The mean reading of each design that it is fitted to.
    """

    def __init__(
        self,
        campaign: Campaign,
        wells: Sequence[tuple[str, Sequence[float]]],
        designs: Mapping[str, Design] | None = None,
    ) -> None:
        self._campaign, self._designs = campaign, designs or {}
        ids, known = campaign.ids, campaign.values
        seeds = {ids[row]: known[row].tolist() for row in campaign.seed_rows.tolist()}
        for design, _ in wells:
            seeds.pop(design, None)
        held_out, repeats = (
            {ids[row] for row in campaign.holdout.tolist()},
            dict[str, list[Floats]](),
        )
        for design, values in (*seeds.items(), *wells):
            if design not in held_out and np.isfinite(values).all():
                repeats.setdefault(design, []).append(np.array(values))
        self.readings = {design: np.mean(each, axis=0) for design, each in repeats.items()}

    @property
    def has_enough(self) -> bool:
        """Whether it has at least half as many readings as one trial makes."""
        trial = self._campaign.rounds * self._campaign.batch
        return len(self.readings) >= max(trial / 2, MIN_MEASURED)

    def draw(self, seed: int) -> Campaign:
        """The campaign with one set of values that the readings allow, and judged by those.

        In a space that is one smooth fit, and only its noise is drawn.
        Its score keeps the campaign's range. Its gates keep their needs.
        """
        campaign, fit, model = self._campaign, self._surrogate, None
        if campaign.space and isinstance(fit, SmoothSurrogate):
            model = FittedModel("readings", fit, campaign.space.encode, fit.noise)
            values = np.random.default_rng(seed).normal(
                fit.at(campaign.designs.features), fit.noise
            )
            values[campaign.seed_rows] = campaign.values[campaign.seed_rows]
        else:
            values = fit.drawn(seed)
        spec, score = campaign.spec, campaign.score
        changes: dict[str, object] = {"holdout_measured": "first"}
        if spec.score and score:
            changes["score"] = spec.score.model_copy(update={"confirm": None})
            score = replace(score, confirm=0)
        drawn = replace(
            campaign,
            spec=spec.model_copy(update=changes),
            designs=replace(campaign.designs, values=values),
            preparation=Preparation(),
            task=campaign.task and replace(campaign.task, decides=False),
            replicates=1,
            recorded=True,
            model=model,
            rehearsal=True,
        )
        vars(drawn)["score"] = score
        return drawn

    @cached_property
    def _surrogate(self) -> Surrogate:
        campaign, table = self._campaign, self._campaign.designs
        readings = np.array(list(self.readings.values()))
        if campaign.space:
            designs = [self._designs.get(d) or table.design(table.rows[d]) for d in self.readings]
            return SmoothSurrogate(campaign.space.encode(designs), readings, campaign.readouts)
        values = np.full(campaign.values.shape, np.nan)
        values[[table.rows[design] for design in self.readings]] = readings
        return Surrogate(table.features, values, campaign.readouts)
