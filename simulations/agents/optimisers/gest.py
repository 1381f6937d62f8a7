"""Describes a campaign to a gest-api generator."""

from collections.abc import Iterator

from gest_api.vocs import VOCS, DiscreteVariable

from scheduler.campaigns.agent import Brief
from scheduler.campaigns.designs.space import Space
from scheduler.campaigns.designs.space_spec import Range


class _SortedSet(set[str | float]):
    """A plain set of text has another order in each process, so no trial could be replayed."""

    def __iter__(self) -> Iterator[str | float]:
        return iter(sorted(super().__iter__(), key=lambda each: (isinstance(each, str), each)))


def vocs_of(space: Space, brief: Brief) -> object:
    """The variables, objectives and observables. A table's numeric factors become ranges."""
    variables: dict[str, object] = {}
    for name, factor in space.factors.items():
        if isinstance(factor, Range):
            variables[name] = [factor.low, factor.high]
        elif name in brief.numeric and not brief.space and len(factor) > 1:
            variables[name] = [factor[0], factor[-1]]
        else:
            variables[name] = DiscreteVariable.model_construct(values=_SortedSet(factor))
    objectives = {name: f"{way.upper()}IMIZE" for name, way in brief.directions.items()}
    observables = [name for name in brief.readouts if name not in objectives]
    return VOCS(variables=variables, objectives=objectives, observables=observables)
