from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from labquota_base.errors import InputError
from priors.outcome.evaluation import brier_advantage, evaluate
from priors.outcome.model import History, default_outcome_model
from priors.outcome.pairs import PairedRun
from priors.outcome.pairs_table import read_pairs
from priors.outcome.training import fit_outcome_model, split_by_instance

HEADER = "agent,campaign,instance,pair,rounds,batch,needed,resolved,round,quota,hits"


def made_up_pairs(count, seed, sign=1.0):
    """Hit rates are Beta, with a concentration of 12 and a mean that depends on the outcome."""
    rng, pairs = np.random.default_rng(seed), []
    for k in range(count):
        resolved = bool(rng.random() < (0.2, 0.6)[k % 2])
        quotas, mean = rng.choice([0, 5, 10, 20], size=4), expit(-1.5 + sign * resolved)
        scores = rng.binomial(quotas, rng.beta(12 * mean, 12 - 12 * mean, size=4)).cumsum() / 24
        runs = tuple(quotas.tolist()), tuple(scores.tolist()), resolved
        pairs.append(PairedRun(f"a{k % 2}", "c", f"{seed}-{k // 10}", 20, 24.0, *runs))
    return pairs


@pytest.fixture(scope="module")
def model():
    return fit_outcome_model(made_up_pairs(1000, 1), made_up_pairs(600, 2))


def test_the_hit_model_is_recovered(model):
    history = History(6.0, 24.0, 0.25, 0.25)
    rates = [model.hit_rate(history, 80, 0.5, resolved) for resolved in (False, True)]
    assert rates == pytest.approx(expit([-1.5, -0.5]), abs=0.02)
    assert model.hit_concentration == pytest.approx(12, rel=0.2)


def test_it_is_calibrated_and_beats_the_base_rate_on_unseen_instances(model):
    found = evaluate(model, made_up_pairs(2000, 3))
    assert found.overall.gain.low > 0.05
    assert found.overall.gain_on_own_rate.low > 0.05
    for band in found.calibration:
        assert band.predicted == pytest.approx(band.observed.value, abs=0.06)
    # Here a history says nothing more of the agent once the outcome is known.
    for group, rate in zip(found.by_strength, (0.2, 0.6), strict=True):
        assert group.observed.low < rate < group.observed.high
        assert group.predicted_from_own_rate == pytest.approx(group.observed.value, abs=0.03)
    assert found.by_budget[0].brier.low > found.by_budget[-1].brier.high


def test_a_pairs_histories_are_resampled_together(model):
    pairs = [replace(pair, quotas=(10,) * 4) for pair in made_up_pairs(400, 4)]
    rate = evaluate(model, pairs).overall.observed
    error = (rate.value * (1 - rate.value) / len(pairs)) ** 0.5
    assert rate.high - rate.low == pytest.approx(2 * 1.96 * error, rel=0.1)


def test_more_hits_never_lower_the_odds_even_if_the_pairs_say_so(model):
    contrary = fit_outcome_model(made_up_pairs(200, 1, -1.0), made_up_pairs(200, 2, -1.0))
    for each in (model, contrary, default_outcome_model()):
        for used, elapsed in [(0.01, 0.25), (0.01, 1.0), (0.25, 0.25), (0.5, 1.0), (1.0, 1.0)]:
            ratios = [each.log_ratio(History(hits, 24.0, used, elapsed)) for hits in range(60)]
            assert np.diff(ratios).min() > -1e-9
    assert brier_advantage(model, contrary, made_up_pairs(300, 3)).low > 0


def test_an_instance_is_never_on_both_sides():
    pairs = made_up_pairs(100, 1)
    parts = split_by_instance(pairs, 3)
    assert sum(map(len, parts)) == 100
    assert sum(len({pair.instance for pair in part}) for part in parts) == 10
    with pytest.raises(ValueError, match="not both"):
        fit_outcome_model(pairs, parts[0])
    with pytest.raises(InputError, match="1 instance"):
        split_by_instance(pairs[:10], 3)


def test_pairs_of_one_outcome_are_refused():
    failures = [replace(pair, resolved=False) for pair in made_up_pairs(50, 1)]
    with pytest.raises(InputError, match="0 resolved"):
        fit_outcome_model(failures, made_up_pairs(50, 2))


def test_a_table_may_leave_out_unfunded_rounds(tmp_path):
    path = tmp_path / "pairs.csv"
    path.write_text(f"{HEADER}\nada,c,s,1,3,4,8,yes,3,2,5\nada,c,s,1,3,4,8,yes,1,4,3\n")
    (pair,) = read_pairs(path)
    assert pair == PairedRun("ada", "c", "s", 4, 8, (4, 0, 2), (3 / 8, 3 / 8, 5 / 8), True)
    assert pair.histories() == [History(3, 8, 1 / 3, 1 / 3), History(5, 8, 0.5, 1)]


def test_a_name_in_another_letter_case_does_not_split_a_pair(tmp_path):
    path = tmp_path / "pairs.csv"
    path.write_text(f"{HEADER}\nada,c,s,1,3,4,8,yes,1,4,1\nAda,c,S,1,3,4,8,yes,2,4,3\n")
    assert [(pair.agent, pair.quotas) for pair in read_pairs(path)] == [("ada", (4, 4, 0))]


@pytest.mark.parametrize(
    ("ending", "column"),
    [
        ("8,yes,2,5,3", "quota"),
        ("8,yes,4,4,3", "round"),
        ("8,yes,1,4,3", "round"),
        ("8,yes,1.5,4,3", "round"),
        ("8,yes,2,4,2", "hits"),
        ("8,yes,2,4,8", "hits"),
        ("8,no,2,4,3", "resolved"),
        ("0,yes,2,4,3", "needed"),
    ],
)
def test_a_bad_row_is_placed(tmp_path, ending, column):
    path = tmp_path / "pairs.csv"
    path.write_text(f"{HEADER}\nada,c,s,1,3,4,8,yes,1,4,3\nada,c,s,1,3,4,{ending}\n")
    with pytest.raises(InputError, match=f"line 3, column '{column}'"):
        read_pairs(path)
