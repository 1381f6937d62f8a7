"""Banked twins: the real trials that fed each, and every agent's rehearsals on it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed

from labquota_base.arrays import Floats
from scheduler.campaigns.campaign import Campaign
from scheduler.campaigns.designs.space import Design
from scheduler.campaigns.twins import CampaignTwin
from scheduler.state.events import Progress
from simulations.progress import progress_bar
from simulations.sources.bank import Bankable, bank_path, full_run, resolved_agent, scores_of
from simulations.sources.cache import cache_dir, digest, read_arrays, write_arrays
from simulations.sources.commands import CommandAgent

FORMAT_VERSION = 1  # Raise it when a twin would come out differently.


class Feed(NamedTuple):
    """What some real trials measured.

    Attributes:
        ordered: How many designs they ordered.
        wells: The readings of their seed designs and their orders.
        designs: In a space, the factors of those designs.
    """

    ordered: int
    wells: list[tuple[str, list[float]]]
    designs: dict[str, Design]


@dataclass(frozen=True, eq=False)
class BankedTwin:
    """A twin that is fed by full trials of a few agents of the roster, chosen at random.

    Attributes:
        trials: How many fed it. With none, it has only the campaign's seed designs.
        copy: Tells it from other twins of as many trials. A larger twin extends the same copy.
    """

    campaign: Campaign
    roster: Sequence[Bankable]
    trials: int
    copy: int

    @cached_property
    def feed(self) -> Feed:
        path = self._path("feed", *self._feeders)
        if (saved := read_arrays(path, "feed")) is None:
            write_arrays(path, feed=(saved := [np.array(json.dumps(self._run_feeders()))])[0])
        return Feed(*json.loads(saved[0].item()))

    @cached_property
    def twin(self) -> CampaignTwin:
        return CampaignTwin(self.campaign, self.feed.wells, self.feed.designs)

    def rehearsals(self, draws: int) -> list[list[Progress]]:
        """Each agent's first rehearsals. Those that are not in the cache are made first."""
        paths = [self._path("scores", *self._feeders, agent) for agent in self.roster]
        scores: list[list[Floats]] = [list((read_arrays(p, "scores") or [[]])[0]) for p in paths]
        for draw in range(min(map(len, scores)), draws):
            rng = self._rng("draw", self.trials, draw)
            drawn = self.twin.draw(int(rng.integers(2**31)))
            start = drawn.started(drawn.draw_start(rng)) if drawn.spec.fresh_seeds else drawn
            for agent, path, own in zip(
                map(resolved_agent, self.roster), paths, scores, strict=True
            ):
                if len(own) == draw:
                    run = full_run(agent, start, self._rng(agent.name, self.trials, draw))
                    own.append(scores_of(drawn, run))
                    if draw == draws - 1 or isinstance(agent, CommandAgent):
                        write_arrays(path, scores=np.array(own))
        return [[self._progress(*each.tolist()) for each in own[:draws]] for own in scores]

    def _progress(self, result: float, discovery: float, learning: float) -> Progress:
        if self.campaign.score:
            return Progress(0, None, score=result, final=True)
        return Progress(0, discovery, learning if self.campaign.learning else None, bool(result))

    @cached_property
    def _feeders(self) -> list[Bankable]:
        order = self._rng("feeders").permutation(len(self.roster))
        return [self.roster[agent] for agent in np.resize(order, self.trials).tolist()]

    def _run_feeders(self) -> Feed:
        start, feed = self.campaign, Feed(0, [], {})
        if start.spec.fresh_seeds and self.trials:
            start = start.started(start.draw_start(self._rng("start")))
            feed.wells.extend(
                (start.ids[row], start.values[row].tolist()) for row in start.seed_rows
            )
        ordered = 0
        for number, agent in enumerate(map(resolved_agent, self._feeders)):
            run = full_run(agent, start, self._rng("feed", number))
            ids, values = (start.ids, start.values) if run.values is None else (run.ids, run.values)
            rows = np.concatenate(run.orders).tolist()
            feed.wells.extend((ids[row], values[row].tolist()) for row in rows)
            feed.designs.update(run.designs)
            ordered += len(rows)
        return feed._replace(ordered=ordered)

    def _rng(self, *purpose: object) -> np.random.Generator:
        return np.random.default_rng(
            int(digest(self.campaign.fingerprint, self.copy, *purpose), 16)
        )

    def _path(self, kind: str, *agents: Bankable) -> Path:
        campaign = self.campaign
        rules = (
            campaign.fingerprint,
            campaign.spec.discovery,
            campaign.spec.learning,
            campaign.score,
        )
        runs = (bank_path(campaign, agent).stem for agent in agents)
        key = digest(FORMAT_VERSION, kind, self.trials, self.copy, *rules, *runs)
        return cache_dir() / "twins" / f"{key}.npz"


def build_twins(twins: Sequence[BankedTwin], draws: int, jobs: int = -1) -> None:
    """Make every missing rehearsal on `jobs` cores. After an interruption it goes on."""
    # Commands run in this process, so that an interruption also ends the one under way.
    served = any(isinstance(agent, CommandAgent) for twin in twins for agent in twin.roster)
    made = Parallel(1 if served else jobs, return_as="generator")(
        delayed(twin.rehearsals)(draws) for twin in twins
    )
    with progress_bar("Banking rehearsals", "twin", len(twins)) as bar:
        for _ in made:
            bar.update()
