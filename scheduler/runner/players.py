"""Plays one trial of an in-process agent, so that its faults cost only itself."""

import logging
from collections.abc import Callable, Mapping

import numpy as np

from lab_adapters.lab import Reading
from scheduler.campaigns.agent import Agent, Attempt
from scheduler.campaigns.campaign import Campaign
from scheduler.state.scoring import Learned, arrays_of

logger = logging.getLogger(__name__)


class Player:
    """An agent's attempt at a campaign. It starts at its first quota.

    Attributes:
        note: The latest thing that went wrong, if anything has.
    """

    def __init__(
        self, agent: Agent, campaign: Campaign, make_rng: Callable[[], np.random.Generator]
    ) -> None:
        self.note = ""
        self._agent, self._campaign, self._make_rng = agent, campaign, make_rng
        self._attempt: Attempt | None = None

    def choose(self, round_number: int, quota: int) -> tuple[str, ...]:
        """Its designs; none if it fails."""
        campaign = self._campaign
        try:
            if self._attempt is None:
                self._attempt = self._agent.start(campaign.brief(), self._make_rng())
            rows = [int(row) for row in self._attempt.choose(round_number, quota)]
        except Exception as error:
            self.note = f"The agent failed in round {round_number}: {error!r}"
            return ()
        if not np.isin(rows, campaign.pool).all():
            self.note = f"Its order in round {round_number} had a design from outside the pool."
            return ()
        return tuple(campaign.ids[row] for row in rows)

    def observe(self, round_number: int, results: Mapping[str, Reading]) -> None:
        """Tell it a round's results."""
        try:
            if self._attempt and results:
                self._attempt.observe(*arrays_of(self._campaign, results))
        except Exception as error:
            self.note = f"The agent failed on the results of round {round_number}: {error!r}"
            logger.warning("%s: %s", self._campaign.name, self.note)

    def learned(self) -> Learned | None:
        """Its learning score, if the campaign has that gate. This may use up its randomness."""
        if (gate := self._campaign.learning) is None:
            return None
        if self._attempt is None:
            return Learned(0.0, "it never started")
        try:
            return Learned(float(gate.score(self._attempt.predict())))
        except Exception as error:
            return Learned(0.0, repr(error))
