"""The sources of the tuning and benchmark worlds."""

from priors.outcome.model import default_outcome_model
from scheduler.engine.plan import Plan, SchedulerSettings
from scheduler.studyfile.shapes import shape_of
from simulations.sources.tables import TableSource, banked
from simulations.worlds import World

ENTRANTS = 8


def world_sources(world: World, jobs: int = -1) -> list[TableSource]:
    """A source for each split. Its records come from the next split."""
    splits = [world.campaigns(split) for split in world.splits]
    banks = [banked(campaigns, world.agents, world.runs, jobs) for campaigns in splits]
    sources = []
    for campaigns, bank, record_bank in zip(splits, banks, [*banks[1:], banks[0]], strict=True):
        shapes = tuple(shape_of(campaign, "study") for campaign in campaigns)
        plan = Plan(
            world.name, 0, world.agents, shapes, SchedulerSettings(), default_outcome_model()
        )
        sources.append(TableSource(plan, campaigns, world.agents, bank, record_bank, ENTRANTS))
    return sources
