"""Turns the rows of a lab's history into an event for each round."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from labquota_base.errors import InputError
from scheduler.campaigns.campaign import Campaign
from scheduler.campaigns.judging.gates import normalised, passes
from scheduler.campaigns.judging.hits import Hits
from scheduler.campaigns.judging.standouts import Standouts
from scheduler.engine.evidence import Clock, Trace
from scheduler.engine.plan import Plan
from scheduler.history.rows import HistoryRow, read_rows
from scheduler.state.events import RoundReported

_ROUNDING = 0.01  # Scores are typed with two or three digits.


class LabHistory:
    """What a lab that runs its own rounds has done so far. With no file, that is nothing.

    Attributes:
        rounds: Each campaign's rounds, oldest first.
    """

    def __init__(self, plan: Plan, campaigns: Sequence[Campaign], path: Path | None) -> None:
        self.rounds: list[list[RoundReported]] = [[] for _ in campaigns]
        self._clocks = [Clock()] * len(campaigns)
        self._plan, self._campaigns, self._path = plan, campaigns, path
        self._latest: dict[tuple[int, int, int], Trace] = {}
        self._doubts: dict[str, list[int]] = {}
        rows, self._file_warnings = read_rows(path, plan) if path else ([], [])
        for _, same_round in groupby(rows, key=lambda row: row[:3]):
            self._take_round(list(same_round))
        for rounds, clock in zip(self.rounds, self._clocks, strict=True):
            if clock.opened == 1 and not any(rounds[-1].quotas):
                rounds.pop()  # Funding nobody in round 1 does not use up the wave.

    @property
    def warnings(self) -> list[str]:
        """What was ignored or looks wrong, each with its lines."""
        doubts = []
        for text, lines in self._doubts.items():
            shown = ", ".join(map(str, sorted(lines)[:5]))
            more = f" and {len(lines) - 5} more" if lines[5:] else ""
            doubts.append(f"{self._path}, line{'s' * (len(lines) > 1)} {shown}{more}: {text}")
        return [*self._file_warnings, *doubts]

    def _doubt(self, row: HistoryRow, text: str) -> None:
        self._doubts.setdefault(text, []).append(row.line)

    def _take_round(self, rows: Sequence[HistoryRow]) -> None:
        first = min(rows, key=lambda row: row.line)
        shape, clock = self._plan.campaigns[first.campaign], self._clocks[first.campaign]
        if clock.opened and (first.wave, first.round) == (clock.wave + 1, 1):
            if clock.on_track:
                self._doubt(first, "a wave starts before the last one has had all its rounds.")
            clock = Clock(first.wave)
        if (first.wave, first.round) != (clock.wave, clock.opened + 1):
            wave, missing = (clock.wave, clock.opened + 1)
            if clock.opened and first.wave > clock.wave:
                wave, missing = clock.wave + 1, 1
            raise InputError(
                f"{shape.name} has wave {first.wave}, round {first.round}, but no row for "
                f"wave {wave}, round {missing}",
                "List every round so far. For one in which nobody was funded, add a row with "
                "quota 0.",
                self._path,
                f"line {first.line}",
            )
        quotas = [0] * len(self._plan.agents)
        for row in rows:
            quotas[row.agent] = row.quota
        if sum(quotas) > shape.capacity:
            limit = f"the capacity of {shape.name} ({shape.capacity})"
            self._doubt(first, f"this round's quotas add up to more than {limit}.")
        clock, traces = clock.after_opening(quotas, shape), []
        for row in rows:
            finishing = row.round == shape.rounds and row.agent in clock.on_track
            if not finishing and (row.resolved is not None or row.learning is not None):
                self._doubt(
                    row,
                    "`resolved` and `learning` are ignored: only the last round of a trial that "
                    "had the full batch in every round has them.",
                )
            if row.quota:
                traces.append(self._trace(row, finishing))
        measured = sum(row.measured for row in rows)
        if first.round == 1 and any(quotas):
            measured += len(shape.controls) * shape.replicates
        self.rounds[first.campaign].append(
            RoundReported(shape.name, first.wave, first.round, quotas, traces, measured)
        )
        self._clocks[first.campaign] = clock.after_closing(shape) if clock.quotas else clock

    def _trace(self, row: HistoryRow, finishing: bool) -> Trace:
        key = row.agent, row.campaign, row.wave
        before = self._latest.get(key, Trace(*key, 0, 0, 0, 0, None))
        campaign, hits = self._campaigns[row.campaign], before.hits + row.hits
        offered, ordered = before.offered + row.quota, before.ordered + row.ordered
        discovery = None if campaign.score else self._discovery(row, campaign, hits)
        shared = max(row.ordered - row.measured // self._plan.campaigns[row.campaign].replicates, 0)
        trace = Trace(*key, row.round, offered, ordered, hits, discovery)
        trace = trace._replace(shared=before.shared + shared)
        if campaign.score:
            trace = trace._replace(score=row.score, final=finishing and row.score is not None)
            if finishing and row.score is None:
                self._doubt(row, "a finished trial has no `score`, so it is not counted.")
        elif finishing:
            learning = row.learning if campaign.learning else None
            trace = trace._replace(learning=learning)
            trace = trace._replace(outcome=self._outcome(row, campaign, trace))
            if campaign.learning and (learning or 0) * campaign.learning.need > 1 + _ROUNDING:
                self._doubt(row, "`learning` is higher than a perfect predictor would score.")
        self._latest[key] = trace
        return trace

    def _discovery(self, row: HistoryRow, campaign: Campaign, hits: int) -> float | None:
        """The score as given, or else from the hits where the gate simply counts them."""
        gate = campaign.discovery
        by_count = normalised(hits, gate.hits_needed)
        counts_hits = (isinstance(gate, Hits) and gate.families is None) or (
            isinstance(gate, Standouts) and gate.cap is None
        )
        if row.discovery is None:
            return by_count if counts_hits else None
        # No rule scores above its count of hits.
        gap = row.discovery - by_count
        if gap > _ROUNDING or (counts_hits and gap < -_ROUNDING):
            self._doubt(
                row,
                "`discovery` does not fit the hits, and is taken as given. It is the trial's "
                "score so far divided by its gate; `hits` is the round's own.",
            )
        return row.discovery

    def _outcome(self, row: HistoryRow, campaign: Campaign, trace: Trace) -> bool | None:
        gates = [None if trace.discovery is None else passes(trace.discovery)]
        too_few = not passes(trace.hits / campaign.discovery.hits_needed)
        if trace.discovery is None and too_few:
            gates = [False]
        if campaign.learning:
            gates.append(None if trace.learning is None else passes(trace.learning))
        decided = False if False in gates else None if None in gates else True
        if row.resolved is None and decided is None:
            self._doubt(row, "a finished trial has no outcome. Add `resolved`, or both scores.")
        elif None not in (row.resolved, decided) and row.resolved != decided:
            self._doubt(row, "`resolved` disagrees with the scores, and is taken as given.")
        return decided if row.resolved is None else row.resolved
