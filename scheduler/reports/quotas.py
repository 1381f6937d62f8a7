"""Arranges a study's rounds to answer "why did my agent get that quota?"."""

from itertools import groupby
from typing import NamedTuple

from scheduler.reports.replay import Document

MOST_COLUMNS = 24  # Beside a long name, more would run off a printed page.


class Round(NamedTuple):
    """One round of one campaign."""

    wave: int
    round: int
    quotas: dict[str, int]
    reasons: dict[str, str]


class QuotaSpan(NamedTuple):
    """Consecutive rounds in which an agent had the same quota for the same reason."""

    first: int
    last: int
    quota: int
    reason: str


def rounds_of(facts: Document, campaign: str) -> list[Round]:
    """A campaign's rounds, in order."""
    return [
        Round(each["wave"], each["round"], each["quotas"][campaign], each["reasons"][campaign])
        for each in facts["rounds"]
        if campaign in each["quotas"]
    ]


def pages_of(rounds: list[Round], wave_length: int) -> list[list[Round]]:
    """Split the rounds into tables that fit a page, keeping waves whole where they fit."""
    size = MOST_COLUMNS // wave_length * wave_length or MOST_COLUMNS
    return [rounds[start : start + size] for start in range(0, len(rounds), size)]


def ever_funded(rounds: list[Round], agents: list[str]) -> list[str]:
    """Those of the agents that had a quota in any of the rounds."""
    return [agent for agent in agents if any(each.quotas[agent] for each in rounds)]


def spans_of(rounds: list[Round], agent: str) -> dict[int, list[QuotaSpan]]:
    """An agent's quotas, grouped by wave because round 1 often explains the later rounds."""
    waves: dict[int, list[QuotaSpan]] = {}
    for (wave, quota, reason), run in groupby(
        rounds, lambda each: (each.wave, each.quotas[agent], each.reasons[agent])
    ):
        numbers = [each.round for each in run]
        waves.setdefault(wave, []).append(QuotaSpan(numbers[0], numbers[-1], quota, reason))
    return waves
