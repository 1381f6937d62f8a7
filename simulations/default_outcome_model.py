"""Trains the outcome model that ships with labquota."""

from collections.abc import Sequence

from priors.outcome.evaluation import Evaluation, evaluate
from priors.outcome.model import OutcomeModel
from priors.outcome.pairs import PairedRun
from priors.outcome.training import fit_outcome_model
from simulations.agents import builtin_agent
from simulations.paired_runs import make_paired_runs
from simulations.worlds import load_world

# None of these is a split on which policies are tuned or judged.
TRAINING_SPLITS = range(1000, 1070)
CALIBRATION_SPLITS = range(2000, 2040)
UNSEEN_SPLITS = range(3000, 3030)
UNSEEN_WORLD_SPLITS = range(4000, 4024)


def train_default_model() -> tuple[OutcomeModel, dict[str, Evaluation]]:
    """Train on the tuning world, and evaluate on unseen splits and on the benchmark world."""
    model = fit_outcome_model(
        world_pairs("tuning", TRAINING_SPLITS), world_pairs("tuning", CALIBRATION_SPLITS)
    )
    return model, {
        "unseen splits": evaluate(model, world_pairs("tuning", UNSEEN_SPLITS)),
        "unseen tables and agents": evaluate(model, world_pairs("benchmark", UNSEEN_WORLD_SPLITS)),
    }


def world_pairs(name: str, splits: Sequence[int]) -> list[PairedRun]:
    """Paired runs of a world's agents on fresh splits of its campaigns."""
    world = load_world(name)
    campaigns = []
    for campaign in world.campaigns(world.splits[0]):
        # An unlucky split has its gates lowered. The strictest are those meant for any split.
        frozen = [needs[campaign.name] for needs in world.needs.values()]
        strictest = {gate: max(needs[gate] for needs in frozen) for gate in frozen[0]}
        campaigns.append(campaign.with_needs(**strictest))
    return make_paired_runs(campaigns, {a: builtin_agent(a) for a in world.agents}, splits)
