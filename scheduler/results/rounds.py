"""What each round offered each agent and why, whatever the policy, and when a campaign rested."""

import re
from dataclasses import dataclass

from scheduler.engine.comparison import Contenders
from scheduler.engine.evidence import Evidence
from scheduler.state import events as ev
from scheduler.state.study_state import StudyState

# Release 0.1 stored a rough chance with each reason, which disagrees with the verdict's.
_ROUGH_CHANCE = re.compile(r"^\d+% likely to be best; ")
_NOT_YET = "not yet added"


@dataclass(frozen=True)
class RoundSummary:
    """One round's quotas and their reasons, by campaign and agent."""

    wave: int
    round: int
    quotas: dict[str, dict[str, int]]
    reasons: dict[str, dict[str, str]]


@dataclass(frozen=True)
class Rest:
    """A campaign could have started this wave and did not. It may have started it later."""

    campaign: str
    wave: int
    reasons: dict[str, str]


class Rounds:
    """Collects the rounds and the rests of a ledger. Show it each event before that is applied."""

    def __init__(self, state: StudyState) -> None:
        self._state = state
        self._rounds: dict[tuple[int, int], RoundSummary] = {}
        self._current: dict[str, RoundSummary] = {}
        self._known: tuple[Evidence, int, Contenders] | None = None
        self.rests: list[Rest] = []

    def summaries(self) -> tuple[RoundSummary, ...]:
        """The rounds in order, each with every agent that the study has by now."""
        agents = self._state.plan.agents
        return tuple(
            RoundSummary(
                *key,
                {name: dict.fromkeys(agents, 0) | own for name, own in each.quotas.items()},
                {name: dict.fromkeys(agents, _NOT_YET) | own for name, own in each.reasons.items()},
            )
            for key, each in sorted(self._rounds.items())
        )

    def see(self, event: ev.Event) -> None:
        state = self._state
        match event:
            case ev.RoundOpened():
                key, reasons = (event.wave, event.round), _reasons(event)
                if len(set(event.quotas.values())) > 1:
                    reasons = self._contenders().with_ties(event.quotas, reasons)
                summary = self._rounds.setdefault(key, RoundSummary(*key, {}, {}))
                summary.quotas[event.campaign] = dict(event.quotas)
                summary.reasons[event.campaign] = reasons
                self._current[event.campaign] = summary
            case ev.CampaignRested():
                rest = Rest(event.campaign, state.clock(event.campaign).wave, _reasons(event))
                self.rests += [rest] * (rest not in self.rests)
            case ev.QuotaOverridden():
                summary = self._current[event.campaign]
                summary.quotas[event.campaign][event.agent] = event.quota
                summary.reasons[event.campaign][event.agent] = f"set by {event.who}: {event.why}"

    def _contenders(self) -> Contenders:
        """Campaigns that open together share their evidence, so it is read once for them all."""
        evidence = self._state.scheduler.evidence
        changes = evidence.updates + len(evidence.rehearsals)
        if not self._known or self._known[:2] != (evidence, changes):
            self._known = evidence, changes, Contenders(self._state.plan, evidence)
        return self._known[2]


def _reasons(decision: ev.Decision) -> dict[str, str]:
    return {agent: _ROUGH_CHANCE.sub("", why) for agent, why in decision.reasons.items()}
