"""One page of a long list."""

from collections.abc import Iterable
from itertools import islice
from typing import Annotated, Any, NamedTuple

from fastapi import Query

PageNumber = Annotated[int, Query(ge=1, le=10**6)]


class Paged(NamedTuple):
    """Some rows. The list is never counted, so that a long one takes no longer than a short one."""

    rows: list[Any]
    number: int
    more: bool


def paged(rows: Iterable[Any], number: int, size: int = 50) -> Paged:
    taken = list(islice(rows, (number - 1) * size, number * size + 1))
    return Paged(taken[:size], number, len(taken) > size)
