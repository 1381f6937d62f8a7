"""Turns a job's results files into readings, in three steps that can be called separately."""

from collections.abc import Mapping
from pathlib import Path

from lab_adapters.inbox.layout import Layout
from lab_adapters.inbox.results.block import Block
from lab_adapters.inbox.results.choosing import choose_blocks
from lab_adapters.inbox.results.finding import find_blocks, may_be_cut_short
from lab_adapters.inbox.results.readings import IncompleteError, to_report
from lab_adapters.inbox.settings import Format
from lab_adapters.lab import JobReport

__all__ = [
    "Block",
    "IncompleteError",
    "choose_blocks",
    "find_blocks",
    "may_be_cut_short",
    "read_results",
    "to_report",
]


def read_results(
    files: Mapping[Path, bytes], layout: Layout, form: Format, abandoned: bool = False
) -> JobReport:
    """Returns the report of a completed job. If it was `abandoned`, absent wells have failed.

    Raises:
        InputError: The files cannot be read, or can be read in more than one way.
    """
    blocks = [
        block
        for path, data in files.items()
        for block in find_blocks(path, data, form, layout.id_column, abandoned)
    ]
    return to_report(choose_blocks(blocks, layout, form), layout, form, abandoned)
