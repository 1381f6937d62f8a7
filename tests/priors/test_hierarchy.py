"""The model's density, its checks and the matching of kappa and lambda. test_fit.py samples it."""

import numpy as np
import pytensor
import pytest
from scipy.stats import halfnorm, lognorm, norm

from priors.fit.convergence import diagnose
from priors.fit.hierarchy import Spreads, build_model, tally, usable_margin
from priors.fit.smoothing_match import match_smoothing
from priors.record.margins import margin
from priors.record.records import Record

AGENTS, CAMPAIGNS = ["a", "b"], ["x", "y", "unrecorded"]
COUNTS = [Record("a", "x", 2, 5, weight=0.5), Record("b", "y", 0, 3), Record("b", "x", 1)]
SCORES = [
    Record("a", "x", 1, discovery=1.3, learning=1.1),
    Record("a", "x", 0, discovery=0.7, weight=2.0),
    Record("b", "y", 0, discovery=1.2, learning=0.9),
]


def plain_density(records, fixed, point, means, campaign):
    """The model as documented, a trial at a time, in terms of the effects themselves."""
    total, spreads = norm.logpdf(point["level"], 0, fixed.level), {}
    for name in ("agent", "interaction", "campaign"):
        spreads[name] = getattr(fixed, name)
        if spreads[name] is None:
            spreads[name] = np.exp(point[f"{name}_spread_log__"])
            total += halfnorm.logpdf(spreads[name], scale=1.5) + np.log(spreads[name])
    noises = np.full(3, fixed.noise)
    if "log_noise" in point:
        noise, noises = np.exp(point["noise_log__"]), np.exp(point["log_noise"])
        total += lognorm.logpdf(noise, 1.0, scale=0.2) + np.log(noise)
        total += norm.logpdf(point["log_noise"], np.log(noise), fixed.noise_scatter).sum()
    agent, mean = means
    total += norm.logpdf(campaign, point["level"], spreads["campaign"]).sum()
    total += norm.logpdf(agent, 0, spreads["agent"]).sum()
    total += norm.logpdf(mean, campaign + agent[:, None], spreads["interaction"]).sum()
    for record in records:
        column = CAMPAIGNS.index(record.campaign)
        cell, value = (
            mean[AGENTS.index(record.agent), column],
            margin(record.discovery, record.learning),
        )
        if value is None:
            failures = record.trials - record.successes
            term = record.successes * norm.logcdf(cell) + failures * norm.logsf(cell)
        else:
            term = norm.logpdf(value, cell * noises[column], noises[column])
        total += record.weight * term
    return total


@pytest.mark.parametrize(
    ("records", "fixed"),
    [
        (COUNTS, Spreads()),
        (COUNTS + SCORES, Spreads()),
        (SCORES, Spreads(0.8, 1.2, 0.5, noise=0.3, noise_scatter=0)),
    ],
    ids=["counts", "counts and scores", "fixed spreads"],
)
def test_the_change_of_variables_leaves_the_documented_model(records, fixed):
    with pytensor.config.change_flags(mode="FAST_COMPILE", cxx=""):
        model = build_model(tally(records, AGENTS, CAMPAIGNS), fixed)
        shapes = {name: np.shape(value) for name, value in model.initial_point().items()}
        effects = model.replace_rvs_by_values([model[n] for n in ("campaign", "agent", "mean")])
        evaluate = model.compile_fn([model.logp(), *effects], inputs=model.value_vars)
    rng, gaps = np.random.default_rng(0), []
    for _ in range(4):
        point = {name: rng.normal(0, 0.5, shape) for name, shape in shapes.items()}
        density, campaign, agent, mean = evaluate(point)
        # Each effect is linear in its own offset, so a step of 1 gives the Jacobian's diagonal.
        log_jacobian = 0.0
        for place, name in enumerate(("campaign", "agent", "interaction")):
            moved = evaluate(point | {f"{name}_offset": point[f"{name}_offset"] + 1})[place + 1]
            log_jacobian += np.log(moved - (campaign, agent, mean)[place]).sum()
        plain = plain_density(records, fixed, point, (agent, mean), campaign)
        gaps.append(density - plain - log_jacobian)
    assert np.ptp(gaps) < 1e-5


def test_a_score_that_did_not_decide_the_outcome_is_not_used():
    assert usable_margin(Record("a", "x", 0, discovery=1.4)) is None
    assert usable_margin(Record("a", "x", 1, discovery=1.0)) == 0


def test_each_kind_of_failure_is_named():
    mixed = np.random.default_rng(0).normal(size=(4, 500))
    assert diagnose({"x": mixed}, 0).problems == ()
    assert diagnose({"x": mixed}, 3).problems == ("3 draws diverged",)
    apart = diagnose({"x": mixed, "y": mixed + np.arange(4)[:, None]}, 0)
    assert [problem.split(" is ")[0] for problem in apart.problems] == [
        "R-hat",
        "the effective sample size",
    ]
    assert all("for y" in problem for problem in apart.problems)
    assert diagnose({"x": np.ones((4, 500))}, 0).problems == ("the chains of x did not move",)


def matched(agent, interaction, campaigns):
    effects = {name: np.zeros(1) for name in campaigns}
    records = [Record("a", name, 0, 3) for name in "uvwxy"]
    return match_smoothing(
        records, campaigns, effects, np.array([agent]), np.array([interaction]), 6
    )


def test_the_match_finds_the_exact_answer_where_there_is_one():
    # Chances are then uniform and independent: the posterior after 3 trials is Beta(s + 1, 4 - s).
    strength, pooling = matched(0.0, 1.0, list("uvwxy"))
    assert strength in (4, 6)
    assert pooling in (1.5, 2)


def test_agents_that_are_alike_on_every_campaign_call_for_more_pooling():
    strength, pooling = matched(1.0, 0.05, list("uvwxy"))
    assert min(strength, pooling) >= 8
