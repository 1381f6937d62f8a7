"""What an importer hands back."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from priors.record.records import Record
from priors.record.rules import Recorded, Rule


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

    def omissions(self) -> list[str]:
        """A line for each reason that left something out."""
        return [f"left out {count:,}: {reason}" for reason, count in self.left_out.items() if count]
