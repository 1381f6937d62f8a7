import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import ndcg_score

from scheduler.campaigns.judging.learning import Learning, PredictionError

ANY_HIT = {"rule": "standouts", "top": 99, "need": 1}


def held_out(load, columns, **keys):
    """A campaign that holds out all but its last row."""
    last = len(columns["y"]) - 1
    return load(columns, **{"discovery": ANY_HIT, "holdout": {"x": {"below": last}}} | keys)


@pytest.mark.parametrize(("sign", "direction"), [(1, "max"), (-1, "min")])
def test_the_worked_number(load, sign, direction):
    y = [sign * value for value in (5, 1, 4, 3, 2, 0)]
    rule = {"k": 3, "tau": 2 * sign, "need": 0.5}
    gate = held_out(load, {"y": y}, learning=rule, direction=direction).learning
    predictions = np.array([0.1, 0.9, 0.5, 0.5, 0.2])
    assert gate.raw(predictions) == pytest.approx(0.369994, abs=5e-7)
    assert gate.score(predictions) == pytest.approx(0.369994 / 0.5, abs=1e-6)
    assert gate.relevant == 3


@given(st.integers(2, 60), st.integers(1, 80), st.integers(0, 1000))
def test_ndcg_agrees_with_scikit_learn(size, k, seed):
    rng = np.random.default_rng(seed)
    relevance, predictions = np.maximum(rng.normal(size=size), 0), rng.normal(size=size)
    expected = ndcg_score([relevance], [predictions], k=k)
    assert Learning(0.5, k, relevance).raw(predictions) == pytest.approx(expected)


def test_ties_keep_table_order():
    assert Learning(0.5, 1, np.array([1.0] + [0.0] * 99)).raw(np.zeros(100)) == 1
    assert Learning(0.5, 1, np.array([0.0] * 99 + [1.0])).raw(np.zeros(100)) == 0


def test_nothing_relevant_scores_zero():
    assert Learning(0.5, 2, np.zeros(3)).raw(np.arange(3.0)) == 0


def test_a_design_that_breaks_a_limit_is_irrelevant(load):
    campaign = held_out(
        load,
        {"y": [3, 9, 2, 9], "zinc": [1, 2, 0, 0]},
        discovery={"rule": "hits", "at_least": 5, "limits": {"zinc": {"at_most": 1}}, "need": 1},
        learning={"k": 2, "tau": -1, "need": 0.5},
    )
    assert campaign.learning.relevance.tolist() == [4, 0, 3]


@pytest.mark.parametrize(("sign", "direction"), [(1, "max"), (-1, "min")])
def test_relevance_is_scaled_between_two_ranks_of_each_group(load, sign, direction):
    y = [sign * value for value in (9, 7, 6, 5, 1, 400, 100, 200, 0, 300)]
    campaign = held_out(
        load,
        {"y": y, "plate": "aaaaabbbbb"},
        group_by=["plate"],
        direction=direction,
        learning={"k": 3, "zero_at": 4, "one_at": 2, "need": 0.5},
    )
    assert campaign.learning.relevance.tolist() == [2, 1, 0.5, 0, 0, 1.5, 0, 0.5, 0]


def test_by_default_the_best_sixth_is_relevant(load):
    campaign = held_out(load, {"y": range(30, 0, -1)}, learning={"k": 3, "need": 0.5})
    assert campaign.learning.relevance[:6].tolist() == [1, 0.75, 0.5, 0.25, 0, 0]


def test_groups_that_are_flat_or_tiny_have_no_relevant_design(load):
    columns = {"y": [4, 4, 4, 7, 2, 1, 0], "plate": "aaabccc"}
    campaign = held_out(load, columns, group_by=["plate"], learning={"k": 1, "need": 0.5})
    assert campaign.learning.relevance.tolist() == [0, 0, 0, 0, 1, 0]


@pytest.mark.parametrize(
    "predictions", [[1, 2], [[1], [2], [3]], [1, np.nan, 3], [1, 2, np.inf], ["a", "b", "c"], None]
)
def test_malformed_predictions_are_refused(predictions):
    with pytest.raises(PredictionError):
        Learning(0.5, 2, np.ones(3)).raw(predictions)


def test_relevance_can_be_ranked_among_the_held_out_designs_and_capped(load):
    rule = {"k": 3, "zero_at": 4, "one_at": 2, "among": "holdout", "cap": 1, "need": 0.5}
    campaign = load({"y": [1, 2, 3, 4, 9, 50, 60]}, holdout={"x": {"below": 5}}, learning=rule)
    assert campaign.learning.relevance.tolist() == [0, 0, 0.5, 1, 1]
