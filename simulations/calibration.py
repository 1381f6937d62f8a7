"""Sets a campaign's gates by the published rules, and says which of the rules they meet.

Some rules cap a gate (the reference agent must pass) and others floor it (chance must fail). The
gates are set as high as the caps allow, which gives them their best chance to clear the floors.
"""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import TypeAdapter, ValidationError

from labquota_base.arrays import Bools, Floats
from labquota_base.errors import InputError
from scheduler.campaigns.campaign import Campaign
from scheduler.campaigns.judging.gate_specs import PeaksSpec
from scheduler.campaigns.judging.gates import TOLERANCE
from scheduler.campaigns.loading import resplit
from simulations.agents import agent_key, builtin_agent
from simulations.sources.cache import cache_dir, digest, write_cached
from simulations.sources.runs import full_quotas, run_trial

REFERENCE = "gp-ucb"
NON_ADAPTIVE = ("random", "space-filling")
MARGIN = 1.1
PASSING_SHARE = 0.5
FAILING_SHARE = 0.9
QUALIFYING_SHARE = 0.5
SPLITS = 30
RUNS = 15

_RULES_VERSION = 1
_FIRST_SPLIT_SEED = 1_000_000  # Far from any seed that a study is likely to have.
_DISCOVERY, _LEARNING = 0, 1

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Rule:
    """One published rule: it is `met` when `figure` is `bound` ("at least", "at most") `limit`."""

    name: str
    description: str
    figure: float
    bound: str
    limit: float
    met: bool

    def __str__(self) -> str:
        return f"{self.description} is {self.figure:.3g}; it should be {self.bound} {self.limit:g}"


@dataclass(frozen=True)
class Calibration:
    """A campaign's needs, and how they stand against every rule."""

    campaign: str
    reference: str
    splits: int
    discovery: float
    learning: float | None
    rules: tuple[Rule, ...]

    @property
    def unmet(self) -> tuple[Rule, ...]:
        return tuple(rule for rule in self.rules if not rule.met)


def calibrate(
    campaign: Campaign,
    reference: str = REFERENCE,
    *,
    splits: int = SPLITS,
    runs: int = RUNS,
    keep_needs: bool = False,
) -> Calibration:
    """Find strict gates that the reference agent passes as the rules ask.

    Args:
        campaign: A campaign whose table holds every reading.
        reference: The built-in agent that the gates are set by.
        splits: On how many other splits each agent runs once.
        runs: How often the reference runs on the campaign's own split. Its median counts.
        keep_needs: Whether to keep and judge the needs that are numbers, and set only "auto".
    """
    _check_calibratable(campaign, splits, runs)
    others = [resplit(campaign, _FIRST_SPLIT_SEED + split) for split in range(splits)]
    typical = np.median(_raw_scores([campaign] * runs, reference), axis=0)
    elsewhere = _raw_scores(others, reference)
    needs = _strictest(campaign, typical, elsewhere, keep_needs)

    rules = [
        _at_least(
            "margin",
            f"{reference}'s median score over the harder gate on this split",
            (typical / needs).min(),
            MARGIN,
        ),
        _at_least(
            "reference",
            f"The share of splits on which {reference} passes",
            _passed(elsewhere, needs).all(axis=1).mean(),
            PASSING_SHARE,
        ),
        *(
            _at_least(
                name,
                f"The share of splits on which {name} fails",
                (~_passed(_raw_scores(others, name), needs).all(axis=1)).mean(),
                FAILING_SHARE,
            )
            for name in NON_ADAPTIVE
        ),
        _at_most(
            "qualifying",
            "The share of qualifying designs that discovery asks for",
            _share_asked(campaign, needs[_DISCOVERY]),
            QUALIFYING_SHARE,
        ),
    ]
    learning = None
    if campaign.learning:
        learning = float(needs[_LEARNING])
        unmeasured = _raw_scores(others, reference, quotas=())
        rules += [
            _at_least(
                "no-measurements",
                "The share of splits on which a predictor that measures nothing fails",
                (~_passed(unmeasured, needs)[:, _LEARNING]).mean(),
                FAILING_SHARE,
            ),
            _at_least(
                "relevant",
                "The number of relevant held-out designs",
                campaign.learning.relevant,
                campaign.learning.k,
            ),
        ]
    discovery = float(needs[_DISCOVERY])
    return Calibration(campaign.name, reference, splits, discovery, learning, tuple(rules))


def with_auto_gates(campaign: Campaign) -> Campaign:
    """The campaign with each "auto" need set. Every rule that is not met is logged as a warning."""
    if not campaign.uncalibrated:
        return campaign
    agents = [agent_key(name) for name in (REFERENCE, *NON_ADAPTIVE)]
    # The other splits depend on the name and on the plan, which the fingerprint leaves out.
    plan = [
        np.asarray(part).tolist() for part in (campaign.plan.seed_designs, campaign.plan.holdout)
    ]
    settings = (_RULES_VERSION, SPLITS, RUNS, campaign.name, plan, _given_needs(campaign).tolist())
    path = cache_dir() / "gates" / f"{digest(campaign.fingerprint, agents, settings)}.json"
    codec = TypeAdapter(Calibration)
    try:
        calibration = codec.validate_json(path.read_bytes())
    except (OSError, ValidationError):
        calibration = calibrate(campaign, keep_needs=True)
        try:
            write_cached(path, codec.dump_json(calibration))
        except InputError as error:
            logger.warning("%s", error)
    for rule in calibration.unmet:
        remedy = "`labquota calibrate` shows why; a `need` of your own settles it"
        logger.warning(
            "The gates of %r miss a calibration rule. %s. %s.", campaign.name, rule, remedy
        )
    return campaign.with_needs(discovery=calibration.discovery, learning=calibration.learning)


def _check_calibratable(campaign: Campaign, splits: int, runs: int) -> None:
    if splits < 1 or runs < 1:
        raise InputError("Calibration needs at least one split and one run", "Ask for more.")
    if unmeasured := np.count_nonzero(np.isnan(campaign.values[:, 0])):
        raise InputError(
            f"Calibration replays the table, but {unmeasured:,} designs have no reading",
            "Give each need as a number, or calibrate on a recorded table like this one.",
            campaign.spec.designs,
            f"campaign {campaign.name!r}",
        )


def _raw_scores(
    campaigns: Sequence[Campaign], agent_name: str, quotas: Sequence[int] | None = None
) -> Floats:
    """A row for one run on each campaign, and a column for each of its gates."""
    agent, scores = builtin_agent(agent_name), []
    for number, campaign in enumerate(campaigns):
        offered = full_quotas(campaign) if quotas is None else quotas
        run = run_trial(campaign, agent, offered, np.random.default_rng(number))
        scores.append([run.discovery, run.learning] if campaign.learning else [run.discovery])
    return np.array(scores)


def _strictest(campaign: Campaign, typical: Floats, elsewhere: Floats, keep_needs: bool) -> Floats:
    """The strictest gates that the reference passes, found by lowering them rank by rank."""
    caps = typical / MARGIN
    caps[_DISCOVERY] = min(caps[_DISCOVERY], QUALIFYING_SHARE / _share_asked(campaign, 1.0))
    # Counts are whole, and shares have two decimals.
    steps = np.array([100 if isinstance(campaign.spec.discovery, PeaksSpec) else 1, 100.0])
    if campaign.learning and not campaign.learning.relative and caps[_LEARNING] > 0:
        steps[_LEARNING] = 10.0 ** (2 - math.floor(math.log10(caps[_LEARNING])))  # Three digits.
    steps = steps[: len(caps)]
    given = _given_needs(campaign)
    kept = ~np.isnan(given) & keep_needs

    def needs_under(scores: Floats) -> Floats:
        rounded = np.maximum(np.floor(np.minimum(caps, scores) * steps + 1e-9), 1) / steps
        return np.where(kept, given, rounded)

    candidates = [needs_under(scores) for scores in np.sort(elsewhere, axis=0)[::-1]]
    for needs in candidates:
        if _passed(elsewhere, needs).all(axis=1).mean() >= PASSING_SHARE:
            return needs
    # Some gate is out of reach at any need. The other gate should still stay strict.
    return candidates[math.ceil(len(candidates) * PASSING_SHARE) - 1]


def _given_needs(campaign: Campaign) -> Floats:
    return np.array([gate.need for gate in (campaign.discovery, campaign.learning) if gate])


def _share_asked(campaign: Campaign, need: float) -> float:
    gate = campaign.with_needs(discovery=need).discovery
    return gate.hits_needed / int(np.count_nonzero(gate.qualifying) or 1)


def _passed(scores: Floats, needs: Floats) -> Bools:
    return scores >= needs - TOLERANCE


def _at_least(name: str, description: str, figure: float, limit: float) -> Rule:
    return Rule(name, description, float(figure), "at least", limit, bool(figure >= limit - 1e-9))


def _at_most(name: str, description: str, figure: float, limit: float) -> Rule:
    return Rule(name, description, float(figure), "at most", limit, bool(figure <= limit + 1e-9))
