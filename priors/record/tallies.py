"""Sums of trial results by agent and campaign, which the pooling beliefs and the fit work from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from labquota_base.arrays import Floats
from priors.record.margins import margin
from priors.record.records import Record


@dataclass(frozen=True, eq=False)
class Tallies:
    """Weighted counts and sums. Each is an array of agents by campaigns.

    Attributes:
        trials: All trials with an outcome, of which `resolved` passed. A score counts in part.
        scored: Those that also have gate scores, of which `scored_resolved` passed.
        margins: The sum of those trials' margins, and `squares` of their squares.
        result_squares: The sum of the squares of all trials' outcomes or scores.
    """

    trials: Floats
    resolved: Floats
    scored: Floats
    scored_resolved: Floats
    margins: Floats
    squares: Floats
    result_squares: Floats

    @classmethod
    def of_records(
        cls, records: Sequence[Record], agents: Sequence[str], campaigns: Sequence[str]
    ) -> "Tallies":
        """Sum the agents' records. Campaigns outside `campaigns` get columns after those."""
        rows = {name: row for row, name in enumerate(agents)}
        known = [record for record in records if record.agent in rows and record.trials]
        names = dict.fromkeys([*campaigns, *(record.campaign for record in known)])
        columns = {name: column for column, name in enumerate(names)}
        entries = (
            (
                rows[r.agent],
                columns[r.campaign],
                r.weight,
                r.trials,
                r.successes,
                r.discovery,
                r.learning,
            )
            for r in known
        )
        return cls.of_entries(entries, (len(agents), len(columns)))

    @classmethod
    def of_entries(
        cls,
        entries: Iterable[tuple[int, int, float, int, float, float | None, float | None]],
        shape: tuple[int, int],
    ) -> "Tallies":
        """Each entry is agent, campaign, weight, trials, resolved, discovery and learning."""
        cells, terms = [], []
        for agent, campaign, weight, trials, resolved, discovery, learning in entries:
            value = margin(discovery, learning) if trials == 1 else None
            scored = weight * (value is not None)
            # Where a rounded or incomplete score disagrees with the outcome, the outcome holds.
            value = 0.0 if value is None or (value >= 0) != bool(resolved) else value
            cells.append(agent * shape[1] + campaign)
            counts = weight * trials, weight * resolved, scored, scored * resolved
            result_squares = weight * resolved * (resolved if trials == 1 else 1)
            terms.append((*counts, scored * value, scored * value * value, result_squares))
        sums = np.zeros((shape[0] * shape[1], 7))
        if cells:
            np.add.at(sums, cells, terms)
        return cls(*sums.T.reshape(7, *shape))

    def without_scores(self) -> "Tallies":
        """The same trials with only their outcomes."""
        none = np.zeros_like(self.trials)
        return Tallies(self.trials, self.resolved, none, none, none, none, self.result_squares)

    def scatter(self) -> Floats:
        """Each campaign's within-cell sum of squares (row 0) and degrees of freedom (row 1)."""
        of_means = self.margins**2 / np.maximum(self.scored, 1e-9)
        return np.asarray(np.maximum([self.squares - of_means, self.scored - 1], 0).sum(axis=1))
