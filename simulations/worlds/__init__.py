"""The worlds in which policies are compared. Each is a file of campaigns, agents and splits.

Policies are tuned in the `tuning` worlds and judged in the `open` ones. The `sealed` one is kept
for a policy that is finished. Worlds with different roles share no table or split.
"""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from lab_adapters.bundled import bundled_path
from labquota_base.errors import InputError, suggest
from scheduler.campaigns.campaign import Campaign
from scheduler.campaigns.loading import load_campaign
from scheduler.campaigns.rules import Rules
from scheduler.campaigns.spec import CampaignSpec
from scheduler.campaigns.surrogates import stand_in, with_model
from simulations.agents import ROSTER, TUNING_ROSTER
from simulations.calibration import with_auto_gates

_FOLDER = Path(__file__).parent
OPEN_WORLDS = "benchmark", "small", "optimisers"
WORLDS = *OPEN_WORLDS, "tuning", "tuning-small", "tuning-optimisers", "sealed"
ENTRANTS = 8


@dataclass(frozen=True, eq=False)
class World:
    """Campaigns and the agents that attempt them.

    Attributes:
        agents: The names of its built-in agents, of which each study draws `entrants`.
        splits: The seeds of its splits.
        specs: Its campaigns' settings, before their needs are filled in.
        twins: For each space, the bundled `table` that its twin is fitted to, and its `noise`.
        needs: The frozen needs, by split and campaign. Without them, "auto" sets the gates.
        reference: The agent that the frozen needs were calibrated by.
        runs: How many runs are banked for each agent, campaign and split.
        rules: The version of the rules that its tables are read by.
    """

    name: str
    role: Literal["tuning", "open", "sealed"]
    agents: tuple[str, ...]
    splits: tuple[int, ...]
    specs: tuple[CampaignSpec, ...]
    twins: Mapping[str, Mapping[str, Any]]
    needs: Mapping[str, Mapping[str, Mapping[str, float]]] = field(default_factory=dict)
    reference: str = "gp-ucb"
    entrants: int = ENTRANTS
    runs: int = 100
    rules: int = 2

    def campaigns(self, split: int) -> tuple[Campaign, ...]:
        """The campaigns on one of the world's splits, with their gates set."""
        if split not in self.splits:
            raise InputError(
                f"The world {self.name!r} has no split {split}",
                f"Choose from {', '.join(map(str, self.splits))}.",
            )
        return tuple(self._campaign(spec, split) for spec in self.specs)

    def _campaign(self, spec: CampaignSpec, split: int) -> Campaign:
        twin = self.twins.get(spec.name)
        campaign = load_campaign(spec, _FOLDER, split, rules=Rules(self.rules), recorded=not twin)
        if twin:
            settings = {**twin, "table": str(bundled_path(twin["table"]))}
            return stand_in(with_model(campaign, "twin", settings, _FOLDER), _FOLDER).campaign
        if self.needs:
            return campaign.with_needs(**self.needs[str(split)][spec.name])
        return with_auto_gates(campaign)


def load_world(name: str) -> World:
    """One of `WORLDS`. The keys of its file's `every_campaign` go into each of its campaigns."""
    if name not in WORLDS:
        raise InputError(f"There is no world {name!r}", suggest(name, WORLDS))
    keys = tomllib.loads((_FOLDER / f"{name}.toml").read_text(encoding="utf-8"))
    common = keys.pop("every_campaign", {})
    tables = [common | table for table in keys.pop("campaigns")]
    twins = {table["name"]: table.pop("twin") for table in tables if "twin" in table}
    agents = keys.pop("agents", TUNING_ROSTER if keys["role"] == "tuning" else ROSTER)
    specs = tuple(map(CampaignSpec.model_validate, tables))
    splits = tuple(keys.pop("splits"))
    return World(name, agents=tuple(agents), splits=splits, specs=specs, twins=twins, **keys)
