import tomllib

import numpy as np
import pytest

from scheduler.campaigns.judging.gates import passes
from scheduler.campaigns.loading import load_campaign, resplit
from scheduler.campaigns.rules import Rules
from scheduler.campaigns.spec import CampaignSpec
from simulations.agents import builtin_agent
from simulations.sources.runs import full_quotas, run_trial


def gates_passed(campaign, name, trials):
    """A row for each trial: whether it passed discovery, and whether it passed learning."""
    rows = []
    for seed in range(100, 100 + trials):
        split = resplit(campaign, seed)
        rng = np.random.default_rng(seed)
        run = run_trial(split, builtin_agent(name), full_quotas(split), rng)
        scores = run.discovery / split.discovery.need, run.learning / split.learning.need
        rows.append([passes(score) for score in scores])
    return np.array(rows)


@pytest.mark.shared
@pytest.mark.parametrize(
    ("table", "agent", "trials"),
    [
        ("suzuki", "big-forest-ucb", 3),
        ("oer", "matern-ucb", 12),
        ("coercivity", "big-forest-diverse", 30),
    ],
)
def test_an_adaptive_agent_sometimes_resolves_what_random_selection_always_fails(
    request, shared, table, agent, trials
):
    example = (request.config.rootpath / f"examples/{table}.toml").read_text(encoding="utf-8")
    (keys,) = tomllib.loads(example)["campaigns"]
    spec = CampaignSpec.model_validate(keys | {"designs": f"{table}.csv"})
    # So few trials pass or fail by their draws, and those depend on the order of the designs.
    campaign = load_campaign(spec, shared / "data/tables", 0, rules=Rules.TABLE_ORDER)

    assert gates_passed(campaign, agent, trials).all(axis=1).sum() >= 2
    assert not gates_passed(campaign, "random", trials).any()
