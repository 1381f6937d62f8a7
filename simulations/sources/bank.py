"""The bank: a cache of the agents' full-budget runs, from which simulations draw."""

import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray

from labquota_base.arrays import Bools, Floats, Ints
from scheduler.campaigns.campaign import Campaign
from scheduler.campaigns.judging.gates import normalised, passes
from simulations.agents import StudyAgent
from simulations.agents.roster import RECIPES
from simulations.progress import progress_bar
from simulations.sources.cache import cache_dir, digest, read_arrays, write_arrays
from simulations.sources.commands import CommandAgent
from simulations.sources.runs import Run, full_quotas, run_trial

FORMAT_VERSION = 2
NO_ORDER = -1
_SEED = 0  # Changing it changes every banked run, and so every figure of the benchmark.
_RUNS_BETWEEN_SAVES = 50

Bankable = str | StudyAgent | CommandAgent  # Text is the name of a built-in agent.


@dataclass(frozen=True, eq=False)
class BankedRuns:
    """One agent's runs on one campaign, scored by its present gates. Each array has a row a run.

    Attributes:
        orders: The rows ordered: `batch` columns for each round, in the agent's order of
            preference. A round that is not full ends in `NO_ORDER`.
        learning: The normalised learning score; NaN without a learning gate.
        discovery: The final normalised discovery score.
        resolved: Whether the run passed the gates.
        ids, values: The id and the readings of each row. On a table they are the campaign's own.
            In a space each place in each run is a row, with NaN for a repeat or a failed well.
        scores: On a campaign with a score, each run's. It then has no discovery score.
        tops: The held-out rows that its predictor ranks in the top k.
    """

    orders: Ints
    learning: Floats
    discovery: Floats
    resolved: Bools
    ids: Sequence[str]
    values: Floats
    scores: Floats | None = None
    tops: Ints | None = None

    @property
    def pass_rate(self) -> float:
        """The share of runs that passed, or else their mean score."""
        return float((self.resolved if self.scores is None else self.scores).mean())


class _Saved(NamedTuple):
    """A cache file's arrays. On a table, `ids` and `values` are empty."""

    orders: Ints
    learning: Floats
    ids: NDArray[np.str_]
    values: Floats


class _Batch(NamedTuple):
    """Some runs that are made and saved together."""

    path: Path
    campaign: Campaign
    agent: StudyAgent | CommandAgent
    numbers: range


def run_rng(campaign: Campaign, agent_name: str, run: int) -> np.random.Generator:
    """The random generator of one banked run, which is independent of all other runs."""
    return np.random.default_rng(int(digest(campaign.fingerprint, agent_name, _SEED, run), 16))


def run_start(campaign: Campaign, run: int) -> Campaign:
    """The campaign as a run sees it. Under fresh starts, every agent's nth run has the same."""
    if not campaign.spec.fresh_seeds:
        return campaign
    return campaign.started(campaign.draw_start(run_rng(campaign, "", run)))


def bank_path(campaign: Campaign, agent: Bankable) -> Path:
    """The cache file of these runs. Its name is a hash of everything that affects them."""
    agent = resolved_agent(agent)
    key = digest(FORMAT_VERSION, campaign.fingerprint, agent.name, agent.key, _SEED)
    if campaign.space and campaign.model:
        key = digest(key, campaign.model.version, campaign.model.noise.tolist())
    return cache_dir() / "bank" / f"{key}.npz"


def load_bank(campaign: Campaign, agent: Bankable, runs: int) -> BankedRuns:
    """The first `runs` runs. Those that are not in the cache are made first."""
    if runs < 1:
        raise ValueError(f"a bank needs at least one run, not {runs}")
    if campaign.uncalibrated:
        raise ValueError(f"{campaign.name} has a gate that is not set: use with_auto_gates")
    path = bank_path(campaign, agent)
    if len((saved := _read(path, campaign)).orders) < runs:
        build_banks([campaign], [agent], runs, jobs=1, progress=False)
        saved = _read(path, campaign)
    table = (saved.ids.tolist(), saved.values) if campaign.space else None
    tops = saved.learning[:runs, 1:].astype(np.int64)
    return replace(
        graded(campaign, saved.orders[:runs], saved.learning[:runs, 0], table), tops=tops
    )


def build_banks(
    campaigns: Iterable[Campaign],
    agents: Sequence[Bankable],
    runs: int,
    jobs: int = -1,
    progress: bool = True,
) -> int:
    """Make every missing run on `jobs` cores (-1 for all), and return how many were made.

    After an interruption, calling this again goes on from what was saved.
    """
    batches: dict[Path, list[_Batch]] = {}
    for campaign, agent in product(campaigns, map(resolved_agent, agents)):
        path = bank_path(campaign, agent)
        is_quick = isinstance(agent, StudyAgent) and agent.name in RECIPES
        size = _RUNS_BETWEEN_SAVES if is_quick else 1
        firsts = range(len(_read(path, campaign).orders), runs, size)
        batches[path] = [
            _Batch(path, campaign, agent, range(first, min(first + size, runs))) for first in firsts
        ]
    due = list(chain(*batches.values()))
    served = [batch for batch in due if isinstance(batch.agent, CommandAgent)]
    local = [batch for batch in due if not isinstance(batch.agent, CommandAgent)]
    for name, count in Counter(batch.agent.name for batch in served).items():
        times = f"{count:,} time{'s' * (count != 1)}"
        notice = f"The command of {name!r} will be started {times}, for one full trial each."
        print(notice, "Lower --runs for fewer. Ctrl-C keeps the finished runs.", file=sys.stderr)
    missing = sum(len(batch.numbers) for batch in due)
    with progress_bar("Banking runs", "run", missing, shown=progress and missing > 0) as bar:
        made = Parallel(jobs, return_as="generator")(map(delayed(_make), local)) if local else ()
        # Commands run in this process, so that an interruption also ends the one under way.
        for batch, new in zip(local + served, chain(made, map(_make, served)), strict=True):
            _save(batch, new)
            bar.update(len(new))
    return missing


def resolved_agent(agent: Bankable) -> StudyAgent | CommandAgent:
    """The agent itself, or the built-in one of that name."""
    return StudyAgent.of(agent) if isinstance(agent, str) else agent


def _make(batch: _Batch) -> list[Run]:
    _, campaign, agent, numbers = batch
    return [
        full_run(agent, run_start(campaign, n), run_rng(campaign, agent.name, n)) for n in numbers
    ]


def full_run(agent: StudyAgent | CommandAgent, start: Campaign, rng: np.random.Generator) -> Run:
    """One full-budget trial from a campaign's present seed designs."""
    if isinstance(agent, CommandAgent):
        return agent.run(start, rng)
    with agent.explaining_faults():
        return run_trial(start, agent, full_quotas(start), rng)


def scores_of(campaign: Campaign, run: Run) -> Floats:
    """A run's outcome or score, and its normalised discovery and learning scores."""
    table = None if run.values is None else (run.ids, run.values)
    runs = graded(campaign, _slots(campaign, run)[None], np.array([run.learning]), table)
    return np.array([runs.pass_rate, runs.discovery[0], runs.learning[0]])


def _slots(campaign: Campaign, run: Run, first_row: int = 0) -> Ints:
    slots = np.full((campaign.rounds, campaign.batch), NO_ORDER)
    for round_slots, rows in zip(slots, run.orders, strict=True):
        round_slots[: len(rows)] = rows + first_row
    return slots.ravel()


def _save(batch: _Batch, runs: Sequence[Run]) -> None:
    """Add runs to their cache file, without those that another process has added meanwhile."""
    campaign = batch.campaign
    orders, learning, ids, values = _read(batch.path, campaign)
    for number, run in zip(batch.numbers, runs, strict=True):
        if number != len(orders):
            continue
        orders = np.vstack([orders, _slots(campaign, run, len(ids))])
        learning = np.vstack([learning, [run.learning, *run.top]])
        if run.values is not None:
            ids, values = np.append(ids, run.ids), np.vstack([values, run.values])
    orders = orders.astype(np.int32)
    write_arrays(batch.path, orders=orders, learning=learning, ids=ids, values=values)


def _read(path: Path, campaign: Campaign) -> _Saved:
    """The saved orders, and each run's raw learning score followed by its top k rows, if any."""
    width = campaign.rounds * campaign.batch
    k = min(campaign.learning.k, len(campaign.holdout)) if campaign.learning else 0
    no_table = np.empty(0, dtype=str), np.empty((0, len(campaign.readouts)))
    if saved := read_arrays(path, *_Saved._fields[: 4 if campaign.space else 2]):
        orders, learning, *table = saved
        if orders.shape == (len(learning), width):
            return _Saved(orders.astype(np.int64), learning, *(table or no_table))
    return _Saved(np.empty((0, width), dtype=np.int64), np.empty((0, 1 + k)), *no_table)


def score_of(campaign: Campaign, values: Floats, slots: Ints) -> float:
    """The score of a run's first slots, as of the round of the last of them."""
    assert campaign.score is not None
    filled = np.flatnonzero(slots != NO_ORDER)
    points = campaign.score.scaled(values[slots[filled]])
    return campaign.score.of(points, filled // campaign.batch + 1, -(-len(slots) // campaign.batch))


def graded(
    campaign: Campaign,
    orders: Ints,
    raw_learning: Floats,
    table: tuple[Sequence[str], Floats] | None = None,
) -> BankedRuns:
    """Score runs against a campaign's score or gates. `table` has a space's ids and readings."""
    ids, values = table or (campaign.ids, campaign.values)
    if campaign.score:
        finals = np.array([score_of(campaign, values, slots) for slots in orders])
        unresolved = np.zeros(len(orders), bool)
        return BankedRuns(orders, raw_learning, raw_learning, unresolved, ids, values, finals)
    runs = (slots[slots != NO_ORDER] for slots in orders)
    scores = np.array([campaign.discovery.score(run, values[run]).score for run in runs])
    resolved = np.array([passes(score) for score in scores])
    learning = raw_learning
    if campaign.learning:
        learning = np.array([normalised(raw, campaign.learning.need) for raw in raw_learning])
        resolved &= np.array([passes(score) for score in learning])
    return BankedRuns(orders, learning, scores, resolved, ids, values)
