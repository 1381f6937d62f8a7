"""Makes sources of simulated studies from a world."""

from priors.outcome.model import default_outcome_model
from scheduler.engine.plan import Plan, SchedulerSettings
from scheduler.studyfile.shapes import shape_of
from simulations.sources.tables import TableSource, banked
from simulations.worlds import World


def world_sources(world: World, jobs: int = -1) -> list[TableSource]:
    """A source for each split. Its records come from the next split, or its own if it is alone."""
    splits = [world.campaigns(split) for split in world.splits]
    banks = [banked(campaigns, world.agents, world.runs, jobs) for campaigns in splits]
    sources = []
    for campaigns, bank, record_bank in zip(splits, banks, [*banks[1:], banks[0]], strict=True):
        shapes = tuple(shape_of(each, "round" if each.space else "study") for each in campaigns)
        plan = Plan(
            world.name, 0, world.agents, shapes, SchedulerSettings(), default_outcome_model()
        )
        sources.append(
            TableSource(plan, campaigns, world.agents, bank, record_bank, world.entrants)
        )
    return sources
