"""Formats the benchmark's tables, and inserts them into a Markdown document."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from simulations.sweeps.statistics import Estimate


class Table(NamedTuple):
    """A table of text."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    def markdown(self) -> str:
        lines = [self.header, ["---"] * len(self.header), *self.rows]
        return "\n".join(f"| {' | '.join(line)} |" for line in lines)


Tables = dict[str, Table]


def times(estimate: Estimate | None) -> str:
    """A ratio with its interval."""
    return estimate.text(2 if estimate.value < 10 else 1, "x") if estimate else "none"


def span(estimate: Estimate) -> str:
    """A ratio whose interval is not symmetric."""
    return "{:.2f}x ({:.2f} to {:.2f})".format(*estimate)


def percent(estimate: Estimate) -> str:
    """A share with its interval."""
    return Estimate(*(100 * part for part in estimate)).text(1, "%")


def filled(document: str, tables: Mapping[str, Table]) -> str:
    """Put each table between its `<!-- NAME -->` and the next `<!-- end -->` in the document."""

    def fill(match: re.Match[str]) -> str:
        name = match[1]
        return (
            f"<!-- {name} -->\n{tables[name].markdown()}\n<!-- end -->"
            if name in tables
            else match[0]
        )

    return re.sub(r"<!-- ([\w+-]+) -->.*?<!-- end -->", fill, document, flags=re.DOTALL)
