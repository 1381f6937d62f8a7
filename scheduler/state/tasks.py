"""The things that a campaign's open round can be waiting for."""

from typing import NamedTuple


class DrawSeeds(NamedTuple):
    """Order a wave's fresh seed designs, which are measured before its agents may order."""

    campaign: int
    wave: int


class CollectOrders(NamedTuple):
    """Get up to `quotas` designs from each agent, then close the orders.

    A round asks a second time if the lab lost wells, for their replacements.
    """

    campaign: int
    wave: int
    round: int
    quotas: dict[int, int]


class Measure(NamedTuple):
    """Have the lab measure a well for each of `designs`."""

    campaign: int
    key: str
    designs: tuple[str, ...]
    wave: int = 0


class Release(NamedTuple):
    """Give `agents` their results and score them. Those in `finishing` also get an outcome."""

    campaign: int
    wave: int
    round: int
    agents: tuple[int, ...]
    finishing: tuple[int, ...]


Task = DrawSeeds | CollectOrders | Measure | Release
