"""The built-in agents, by name."""

from simulations.agents.acquisition import (
    AtRandom,
    Breed,
    ExpectedImprovement,
    Greedy,
    SpaceFilling,
    Thompson,
    UpperBound,
)
from simulations.agents.models import (
    Boosting,
    Forest,
    GaussianProcess,
    Linear,
    Neighbours,
    Polynomial,
)
from simulations.agents.recipe import Recipe

# Banked runs are keyed by this. Raise it when any recipe behaves differently at equal settings.
BEHAVIOUR_VERSION = 1

_SURVEY = UpperBound(optimism=8, crowding=2)

BENCHMARK_RECIPES = {
    "random": Recipe(Linear(), AtRandom()),
    "space-filling": Recipe(GaussianProcess(), SpaceFilling()),
    "ridge-greedy": Recipe(Linear(), Greedy()),
    "ridge-epsilon": Recipe(Linear(), Greedy(0.2), ranks=True),
    "linear-thompson": Recipe(GaussianProcess("linear", 1.0, 0.3), Thompson()),
    "quadratic-greedy": Recipe(Polynomial(), Greedy()),
    "gp-greedy": Recipe(GaussianProcess(), Greedy()),
    "gp-ucb": Recipe(GaussianProcess(), UpperBound(1.5), ranks=True),
    "gp-ei": Recipe(GaussianProcess(), ExpectedImprovement()),
    "gp-thompson": Recipe(GaussianProcess(), Thompson(), ranks=True),
    "matern-ucb": Recipe(GaussianProcess("matern", 0.8), UpperBound(), ranks=True),
    "rational-diverse": Recipe(GaussianProcess("rational"), UpperBound(0.5, crowding=0.3)),
    "forest-thompson": Recipe(Forest(), Thompson()),
    "extra-trees-ucb": Recipe(Forest("random"), UpperBound(0.5), ranks=True),
    "boosting-greedy": Recipe(Boosting(), Greedy(), ranks=True),
    "neighbours-greedy": Recipe(Neighbours(), Greedy()),
    "cubic-epsilon": Recipe(Polynomial(3, 0.5), Greedy(0.1), ranks=True),
    "local-search": Recipe(Neighbours(), Breed()),
    "evolution": Recipe(Linear(), Breed(10, crossover=True)),
    "gp-late": Recipe(GaussianProcess(), Greedy(), explore=_SURVEY, shortlist=3000),
    "gp-rank-late": Recipe(
        GaussianProcess(), Greedy(), ranks=True, explore=_SURVEY, shortlist=3000
    ),
    "cubic-late": Recipe(
        Polynomial(3, 0.5), Greedy(), ranks=True, explore=SpaceFilling(), shortlist=3000
    ),
    "ridge-late": Recipe(Linear(), Greedy(), ranks=True, explore=AtRandom(), shortlist=3000),
    "extra-trees-late": Recipe(Forest("random"), Greedy(), explore=SpaceFilling(), shortlist=3000),
}

TUNING_RECIPES = {
    "random-neighbours": Recipe(Neighbours(8), AtRandom()),
    "stiff-ridge-greedy": Recipe(Linear(0.5), Greedy(), ranks=True),
    "linear-ucb": Recipe(GaussianProcess("linear", 0.7, 0.5), UpperBound()),
    "quadratic-epsilon": Recipe(Polynomial(2, 0.6), Greedy(0.15)),
    "short-gp-ucb": Recipe(GaussianProcess("rbf", 0.5, 0.2), UpperBound(0.7)),
    "matern-ei": Recipe(GaussianProcess("matern", 1.0, 0.05), ExpectedImprovement(0.8)),
    "exponential-greedy": Recipe(GaussianProcess("exponential", 1.5), Greedy(), ranks=True),
    "rational-thompson": Recipe(GaussianProcess("rational", 0.9, 0.05), Thompson(150)),
    "forest-greedy": Recipe(Forest(trees=8, features=0.7), Greedy(), ranks=True),
    "neighbours-ucb": Recipe(Neighbours(7), UpperBound(0.5), ranks=True),
    "small-evolution": Recipe(Polynomial(2, 1.0), Breed(5, crossover=True)),
    "matern-late": Recipe(
        GaussianProcess("matern", 0.9), Greedy(), explore=UpperBound(10, 2), shortlist=3000
    ),
    "rational-late": Recipe(
        GaussianProcess("rational", 0.6),
        Greedy(),
        ranks=True,
        explore=UpperBound(7, 2.5),
        shortlist=3000,
    ),
    "quadratic-late": Recipe(Polynomial(2, 0.2), Greedy(), explore=SpaceFilling(4), shortlist=3000),
}

# Too slow to bank by the thousand, but better where there are many seed designs or sharp peaks.
THOROUGH_RECIPES = {
    "big-forest-ucb": Recipe(Forest("random", 60), UpperBound(0.5), shortlist=5000),
    "big-forest-diverse": Recipe(Forest("random", 60), UpperBound(1, 0.3), shortlist=5000),
}

RECIPES = BENCHMARK_RECIPES | TUNING_RECIPES | THOROUGH_RECIPES
ROSTER = tuple(BENCHMARK_RECIPES)
TUNING_ROSTER = tuple(TUNING_RECIPES)
LATE_BLOOMERS = tuple(name for name, recipe in RECIPES.items() if recipe.explore)
