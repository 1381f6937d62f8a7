"""The worlds in which policies are compared: campaigns, agents and splits, with frozen gates.

Policies are tuned in `tuning` and judged in `benchmark`. The two share no table, agent or split.
"""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from labquota_base.errors import InputError, suggest
from scheduler.campaigns.campaign import Campaign
from scheduler.campaigns.loading import load_campaign
from scheduler.campaigns.rules import Rules
from scheduler.campaigns.spec import CampaignSpec
from simulations.agents import ROSTER, TUNING_ROSTER

_FOLDER = Path(__file__).parent
_RULES = Rules.TABLE_ORDER  # The frozen gates were calibrated under these.
_ROSTERS = {"tuning": TUNING_ROSTER, "benchmark": ROSTER}
WORLDS = tuple(_ROSTERS)


@dataclass(frozen=True, eq=False)
class World:
    """Campaigns and the agents that attempt them.

    Attributes:
        name: The world's name.
        agents: The names of its built-in agents.
        splits: The seeds of its splits.
        runs: How many runs are banked for each agent, campaign and split.
        reference: The agent that its gates were calibrated by.
        specs: Its campaigns' settings, before their needs are filled in.
        needs: The frozen discovery and learning needs, by split and campaign.
    """

    name: str
    agents: tuple[str, ...]
    splits: tuple[int, ...]
    runs: int
    reference: str
    specs: tuple[CampaignSpec, ...]
    needs: Mapping[int, Mapping[str, Mapping[str, float]]]

    def campaigns(self, split: int) -> tuple[Campaign, ...]:
        """The campaigns on one of the world's splits, with their frozen gates."""
        if split not in self.splits:
            raise InputError(
                f"The world {self.name!r} has no split {split}",
                f"Choose from {', '.join(map(str, self.splits))}.",
            )
        return tuple(
            load_campaign(spec, _FOLDER, split, rules=_RULES).with_needs(
                **self.needs[split][spec.name]
            )
            for spec in self.specs
        )


def load_world(name: str) -> World:
    """One of `WORLDS`."""
    if name not in WORLDS:
        raise InputError(f"There is no world {name!r}", suggest(name, WORLDS))
    keys = tomllib.loads((_FOLDER / f"{name}.toml").read_text(encoding="utf-8"))
    needs = {int(split): by_campaign for split, by_campaign in keys["needs"].items()}
    specs = tuple(CampaignSpec.model_validate(table) for table in keys["campaigns"])
    return World(name, _ROSTERS[name], tuple(needs), keys["runs"], keys["reference"], specs, needs)
