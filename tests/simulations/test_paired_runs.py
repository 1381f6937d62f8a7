import numpy as np

from scheduler.campaigns.judging.gates import passes
from scheduler.studyfile.study import load_study
from simulations.agents import builtin_agent
from simulations.paired_runs import paired_run, study_pairs
from simulations.sources.runs import run_trial
from tests.small_study import write_study


def test_the_label_is_that_of_a_full_run_with_the_same_seed(tmp_path):
    (campaign,), agent = load_study(write_study(tmp_path)).campaigns, builtin_agent("evolution")
    labels = set()
    for seed in range(20):
        full = run_trial(campaign, agent, (4, 4), np.random.default_rng(seed))
        pair = paired_run(campaign, "ada", agent, (4, 0), seed)
        first_hits = (campaign.values[full.orders[0], 0] >= 11).sum()
        assert pair.discovery == (first_hits / 4, first_hits / 4)
        assert pair.resolved == (full.hits >= 4 and passes(full.learning / 0.8))
        labels.add(pair.resolved)
    assert labels == {False, True}


def test_a_studys_pairs_vary_their_quotas_and_avoid_its_own_split(tmp_path):
    study = load_study(write_study(tmp_path))
    pairs = study_pairs(study, 30)
    assert pairs == study_pairs(study, 30)
    assert {quota for pair in pairs for quota in pair.quotas} == {0, 1, 2, 3, 4}
    assert {pair.agent for pair in pairs} == {"ada", "bob", "cy"}
    assert len({pair.instance for pair in pairs}) == 10
    assert not any(study.campaigns[0].fingerprint.startswith(pair.instance) for pair in pairs)
