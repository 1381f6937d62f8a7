"""Plays a trial with any object that has `ask` and `tell`, or gest-api's `suggest` and `ingest`."""

import random
import sys
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from inspect import signature
from typing import Any, cast

import numpy as np

from labquota_base.arrays import Floats
from labquota_base.errors import InputError
from scheduler.campaigns.agent import Agent, Attempt, Brief
from scheduler.campaigns.designs.space import Design, Space
from simulations.agents.optimisers.table_space import TableSpace
from simulations.agents.roster import RECIPES

GIVEN = ("space", "pool", "brief", "rng", "seed", "vocs")
Result = Mapping[str, Any]  # A design's factors and readouts, and any `_id` that it was asked with.

_SEEDS = 2**31
_GLOBAL_GENERATORS = threading.RLock()


@dataclass(frozen=True)
class Factory:
    """An agent that calls a class or function for each trial, to get an optimiser or an `Agent`."""

    make: Callable[..., Any]
    options: Mapping[str, Any]

    def __post_init__(self) -> None:
        if not callable(self.make):
            problem = "it names an object, which would carry what it learnt from trial to trial"
            raise InputError(problem, "Name its class, or a function that makes one.")
        for name in self.options.keys() & GIVEN:
            raise InputError(f"each trial is given its own {name}", "Remove it from `options`.")

    def start(self, brief: Brief, rng: np.random.Generator) -> Attempt:
        attempt = AskAndTell(brief, rng)
        agent = attempt.make(self.make, self.options)
        return attempt if agent is None else agent.start(brief, rng)


def gains(brief: Brief, results: Sequence[Result]) -> Floats:
    """A row for each result and a column for each objective, turned so that higher is better."""
    values = np.array([[each[name] for name in brief.readouts] for each in results], dtype=float)
    if len(brief.directions) == 1:
        return brief.merit(values)[:, None]
    signs = [1.0 if direction == "max" else -1.0 for direction in brief.directions.values()]
    return np.asarray(values[:, : len(signs)] * signs)


class AskAndTell:
    """Orders the nearest allowed design to each that is asked for, and tells what was measured.

    Attributes:
        seed: An integer for optimisers that take no generator.
    """

    def __init__(self, brief: Brief, rng: np.random.Generator) -> None:
        self.brief, self.rng = brief, rng
        self._own_rng = rng.spawn(1)[0]  # What the optimiser draws must not change these draws.
        self.seed = int(self._own_rng.integers(_SEEDS))
        self._free = self._own_rng.permutation(brief.pool)  # Ties are settled at random.
        self._pending: list[tuple[Design, dict[str, Any]]] = []
        self._measured = [(brief.seed_rows, brief.seed_values)]
        self._seeds_told = False

    @cached_property
    def _table(self) -> TableSpace:
        return TableSpace(self.brief)

    @property
    def space(self) -> Space:
        return self.brief.space or self._table.space

    @property
    def pool(self) -> list[Design] | None:
        """The designs that may be ordered from a table, or None in a space."""
        return None if self.brief.space else self._table.designs(self.brief.pool)

    @property
    def vocs(self) -> object:
        from simulations.agents.optimisers.gest import vocs_of  # Needs gest-api.

        return vocs_of(self.space, self.brief)

    def make(self, factory: Callable[..., Any], options: Mapping[str, Any]) -> Agent | None:
        """Make the optimiser from what its parameters name. If it is an `Agent`, return it."""
        names = list(signature(factory).parameters)
        given = {name: getattr(self, name) for name in GIVEN if name in names}
        if hasattr(factory, "suggest") and "vocs" not in names:  # The standard leaves it unnamed.
            first = next(iter(signature(factory).parameters.values()))
            given["vocs" if first.kind is first.VAR_KEYWORD else first.name] = self.vocs
        with self._seeded():
            made = self._optimiser = factory(**given, **options)
        for ask, tell in (("suggest", "ingest"), ("ask", "tell")):
            if hasattr(made, ask) and hasattr(made, tell):
                self._ask, self._tell = getattr(made, ask), getattr(made, tell)
                if not _takes(self._ask, 1) or not (_takes(self._tell, 1) or _takes(self._tell, 2)):
                    remedy = "Define ask(self, n) and tell(self, designs, scores)."
                    raise InputError(f"its {ask} or {tell} takes the wrong arguments", remedy)
                if hasattr(made, "finalize"):
                    weakref.finalize(self, made.finalize)
                return None
        if not hasattr(made, "start"):
            remedy = "Give it ask(n) and tell(designs, scores), or start(brief, rng)."
            raise InputError(f"a {type(made).__name__} is not an agent or an optimiser", remedy)
        return cast(Agent, made)

    def choose(self, round_number: int, quota: int) -> Any:
        self._catch_up()
        count = quota if self.brief.space else min(quota, len(self._free))
        with self._seeded():
            asked = self._ask(count) if count else []
        if not isinstance(asked, Sequence) or not all(isinstance(a, Mapping) for a in asked):
            problem = f"it asked for {asked!r:.80}"
            raise InputError(problem, "Return a list of dicts from each factor to its value.")
        order: list[Any] = []
        for each in asked[:count]:
            design: Design
            factors = {name: value for name, value in each.items() if name != "_id"}
            if self.brief.space:
                order.append(design := self.space.nearest(factors))
            else:
                order.append(row := self._table.nearest(factors, self._free))
                self._free = self._free[self._free != row]
                (design,) = self._table.designs(np.array([row]))
            self._pending.append((design, {"_id": each["_id"]} if "_id" in each else {}))
        return order if self.brief.space else np.array(order, dtype=np.int64)

    def observe(self, rows: Any, values: Floats) -> None:
        if self.brief.space:
            designs = list(rows)
        else:
            designs = self._table.designs(rows)
            self._free = self._free[~np.isin(self._free, rows)]
            self._measured.append((rows, values))
        self._report(designs, values)

    def predict(self) -> Floats:
        """The optimiser's own predictions, or else those of a Gaussian process on its readings."""
        self._catch_up()
        if hasattr(self._optimiser, "predict"):
            with self._seeded():
                scores = self._optimiser.predict(self._table.designs(self.brief.holdout))
            return np.asarray(scores, dtype=float)
        model = RECIPES["gp-greedy"].start(self.brief, self._own_rng)
        for rows, values in self._measured[1:]:
            model.observe(rows, values)
        return model.predict()

    def _catch_up(self) -> None:
        """Tell of a round whose wells were all lost, or at first of the seed designs."""
        brief = self.brief
        if self._seeds_told:
            self._report([], brief.seed_values[:0])
        else:
            self._seeds_told = True
            seeds = brief.seed_designs if brief.space else self._table.designs(brief.seed_rows)
            self._report(seeds, brief.seed_values)

    def _report(self, designs: Sequence[Design], values: Floats) -> None:
        """Tell the usable readings, each with its `_id`. Any other pending design was lost."""
        finite = np.isfinite(values[:, : len(self.brief.directions)]).all(axis=1)
        usable = np.flatnonzero(finite).tolist()
        told = [(designs[row], values[row], dict[str, Any]()) for row in usable]
        unmatched, lost = list(told), []
        for design, tag in self._pending:
            same = next((n for n, each in enumerate(unmatched) if each[0] == design), None)
            if same is not None:
                unmatched.pop(same)[2].update(tag)
            elif shared := next((each for each in told if each[0] == design), None):
                told.append((design, shared[1], tag))  # Equal designs had one well.
            else:
                lost.append({**design, **tag})
        self._pending = []
        with self._seeded():
            if told and _takes(self._tell, 1):
                readouts = self.brief.readouts
                self._tell(
                    [{**d, **dict(zip(readouts, v.tolist(), strict=True)), **t} for d, v, t in told]
                )
            elif told:
                scores = self.brief.merit(np.array([each[1] for each in told]))
                self._tell([{**design, **tag} for design, _, tag in told], scores.tolist())
            if lost and hasattr(self._optimiser, "lost"):
                self._optimiser.lost(lost)

    @contextmanager
    def _seeded(self) -> Iterator[None]:
        """Seed the global generators, which many optimisers use, and lock out other trials."""
        seed = int(self._own_rng.integers(_SEEDS))
        with _GLOBAL_GENERATORS, ExitStack() as afterwards:
            afterwards.callback(random.setstate, random.getstate())
            afterwards.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
            random.seed(seed)
            np.random.seed(seed)  # noqa: NPY002
            if torch := sys.modules.get("torch"):
                afterwards.callback(torch.set_rng_state, torch.get_rng_state())
                torch.default_generator.manual_seed(seed)
            yield


def _takes(method: Callable[..., Any], arguments: int) -> bool:
    try:
        signature(method).bind(*range(arguments))
    except TypeError:
        return False
    return True
