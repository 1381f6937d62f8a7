"""What an importer hands back."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from priors.record.records import Record
from priors.record.rules import Recorded, Rule

# Raise this when an importer begins to read the same file differently, and mark the batches that
# may be affected. Studies stored before then go on with the record in their ledger.
REVISION = 1


@dataclass
class Batch:
    """The records of one table, and the account of how they were made.

    Attributes:
        path: The file or folder.
        kind: What it was recognised as.
        weight: How much each of its trials counts.
        rule: The success rule that judged it.
        records: The trials that count.
        ids: For each record, the cells that identify its trial. Empty if the table has none.
        left_out: How many trials or rows were left out, by reason.
        notes: What was inferred.
        warnings: What is probably a mistake.
        default_rule: The rule to use if the user gives none, where the columns would mislead.
        revision: The latest revision of the importers that may have changed these records.
        run: The `eval` object of an Inspect log, which says what was run and when.
    """

    path: Path
    kind: str
    weight: float = 1.0
    rule: Rule = field(default_factory=Recorded)
    records: list[Record] = field(default_factory=list)
    ids: list[tuple[str, ...]] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    default_rule: Rule | None = None
    revision: int = 0
    run: dict[str, Any] = field(default_factory=dict)

    def omissions(self) -> list[str]:
        """A line for each reason that left something out."""
        return [f"left out {count:,}: {reason}" for reason, count in self.left_out.items() if count]
