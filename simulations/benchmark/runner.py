"""Runs the benchmark's studies on every split of a world."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from labquota_base.errors import InputError
from simulations.agents.roster import RECIPES
from simulations.sources.source import StudySource
from simulations.sources.tables import TableSource
from simulations.sources.worlds import world_sources
from simulations.sweeps.arms import Arm, reference_arm
from simulations.sweeps.play import Played
from simulations.sweeps.sweep import Sweeper
from simulations.worlds import World, load_world

QUICK_STUDIES = 2


@dataclass(frozen=True)
class BenchmarkRunner:
    """Plays the same studies for every arm, on each split of a world.

    Attributes:
        quick: Shrink everything, to show only that the benchmark runs.
        fewer: The policies and scenarios that have fewer studies on each split, and how many.
        without: The policies to leave out, such as peers that are not installed.
        runs: How many runs to bank, in place of the world's own number.
        unseal: Whether it may run the sealed world.
        studies: The most studies of an arm in a world. They are divided among its splits.
    """

    world_name: str
    sweeper: Sweeper
    quick: bool = False
    fewer: Mapping[str, int] = field(default_factory=dict)
    without: tuple[str, ...] = ()
    runs: int | None = None
    unseal: bool = False
    studies: int = 6000

    @cached_property
    def world(self) -> World:
        world = load_world(self.world_name)
        if world.role == "sealed" and not self.unseal:
            raise InputError(
                f"the world {world.name!r} is sealed, so that no policy is tuned on it",
                "Add --unseal once the policy is finished, and report whatever it gives.",
            )
        if self.quick:
            agents = tuple(name for name in world.agents if name in RECIPES)
            agents = tuple(dict.fromkeys(agents[:5] + agents[-4:]))
            return replace(
                world, agents=agents, splits=world.splits[:1], runs=4, specs=world.specs[1:3]
            )
        return replace(world, runs=self.runs or world.runs)

    @cached_property
    def sources(self) -> list[TableSource]:
        return world_sources(self.world, self.sweeper.jobs)

    @property
    def reference(self) -> Arm:
        return reference_arm(self.sources[0].draw("cold", 0).plan)

    def size(self, studies: int) -> int:
        """How many studies to play where the protocol asks for `studies`."""
        most = -(-self.studies // len(self.world.splits))
        return QUICK_STUDIES if self.quick else min(studies, most)

    def by_split(
        self,
        cases: Sequence[tuple[str, Arm]],
        studies: int,
        sources: Sequence[StudySource] | None = None,
    ) -> list[tuple[Played, ...]]:
        """Play `studies` studies of each scenario and arm on each split, keeping splits apart."""
        splits = [
            self.sweeper.play(source, cases, self.size(studies), seed)
            for source, seed in zip(sources or self.sources, self.world.splits, strict=True)
        ]
        return list(zip(*splits, strict=True))

    def play(
        self,
        cases: Sequence[tuple[str, Arm]],
        studies: int,
        sources: Sequence[StudySource] | None = None,
    ) -> list[Played]:
        """Like `by_split`, but with the studies of all splits joined."""
        return [Played.joined(splits) for splits in self.by_split(cases, studies, sources)]
