"""The score rules, their ranges and their study keys."""

import numpy as np
import pytest
from pydantic import ValidationError

from lab_adapters.lab import Reading, WellStatus
from labquota_base.errors import InputError
from scheduler.campaigns.judging.scores import Objective, Score
from scheduler.runner.scoring import score_trial
from scheduler.service.agents.cards import Card
from scheduler.state.trials import Order, Trial, TrialKey

YIELD = Objective("y", "max", 0, 100)
TWO = [{"name": "y", "range": [0, 10]}, {"name": "z", "direction": "min", "range": [0, 4]}]


def trial_of(*rounds, lost=0, finished=True):
    """A number stands for a measured well."""
    trial = Trial(TrialKey("a", "c", 1), sum(map(len, rounds)) + lost)
    trial.finished, trial.lost_to_lab = finished, lost
    for number, wells in enumerate(rounds, 1):
        results = {
            f"{number}-{n}": w if isinstance(w, Reading) else Reading(WellStatus.MEASURED, {"y": w})
            for n, w in enumerate(wells)
        }
        trial.orders.append(Order(number, tuple(results), results))
    return trial


def scored(rule, *rounds, **keys):
    return score_trial(rule, trial_of(*rounds, **keys), len(rounds), len(rounds))


@pytest.mark.parametrize(
    ("rule", "rounds", "expected"),
    [
        (Score("best", (YIELD,)), [[10, 40], [70, 20]], 0.7),
        (Score("best", (YIELD,)), [[130]], 1),
        (Score("best", (YIELD,)), [[-5]], 0),
        (Score("best", (YIELD,)), [[], []], 0),
        (Score("best", (Objective("y", "min", 20, 60),)), [[50, 30], [45]], 0.75),
        (Score("top-mean", (YIELD,), 3), [[10, 40], [70, 25]], 0.45),
        (Score("top-mean", (YIELD,), 3), [[90]], 0.3),
        (Score("top-mean", (YIELD,), 2), [[120, 60]], 0.9),
        (Score("curve", (YIELD,)), [[10, 40], [30], [100]], 0.6),
        (Score("curve", (YIELD,)), [[], [60], []], 0.4),
    ],
)
def test_the_rules(rule, rounds, expected):
    progress = scored(rule, *rounds)
    assert (progress.score, progress.final) == (pytest.approx(expected), True)


def test_hypervolume_is_the_share_of_the_box_that_is_dominated(load):
    columns = {"y": [1, 2], "z": [1, 2]}
    rule = load(columns, discovery=None, objectives=TWO, score={"rule": "hypervolume"}).score
    rng = np.random.default_rng(0)
    values, box = rng.uniform([-2, -1], [12, 5], (9, 2)), rng.uniform(0, [10, 4], (40_000, 1, 2))
    dominated = ((box[..., 0] <= values[:, 0]) & (box[..., 1] >= values[:, 1])).any(axis=1)
    wells = [Reading(WellStatus.MEASURED, {"y": y, "z": z}) for y, z in values]
    assert 0.3 < scored(rule, wells).score == pytest.approx(dominated.mean(), abs=0.01)


def test_a_trial_on_reduced_quotas_has_only_an_interim_score():
    progress = scored(Score("best", (YIELD,)), [10], [70], finished=False)
    assert (progress.score, progress.final) == (0.7, False)


@pytest.mark.parametrize(
    ("direction", "status", "expected"),
    [
        ("max", WellStatus.ABOVE_RANGE, 1),
        ("max", WellStatus.BELOW_RANGE, 0.8),
        ("min", WellStatus.BELOW_RANGE, 1),
        ("min", WellStatus.ABOVE_RANGE, 0.2),
    ],
)
def test_a_bound_counts_as_the_best_that_it_allows(direction, status, expected):
    rule = Score("best", (Objective("y", direction, 0, 100),))
    assert scored(rule, [Reading(status, {"y": 80})]).score == pytest.approx(expected)


@pytest.mark.parametrize("rule", [Score("best", (YIELD,)), Score("top-mean", (YIELD,), 4)])
def test_lost_wells_cost_an_agent_nothing_on_average(rule):
    rng, losses, raw_losses = np.random.default_rng(0), [], []
    for wells in rng.uniform(0, 80, (500, 20)):
        whole = scored(rule, wells).score
        losses.append(whole - scored(rule, wells[4:], lost=4).score)
        raw_losses.append(whole - scored(rule, wells[4:]).score)
    assert -0.5 * np.mean(raw_losses) < np.mean(losses) < 0.15 * np.mean(raw_losses)


def test_a_trial_that_lost_many_wells_has_no_final_score():
    progress = scored(Score("best", (YIELD,)), [10, 20, 30], lost=1)
    assert not progress.final
    assert "the lab lost 1 of its wells" in progress.note


@pytest.mark.parametrize(("direction", "ends"), [("max", (3, 9)), ("min", (1, 3))])
def test_a_recorded_table_ranges_from_its_median_to_its_best(load, direction, ends):
    keys = {"discovery": None, "score": {"rule": "best"}, "direction": direction}
    campaign = load({"y": [1, 2, 3, 4, 9]}, **keys)
    assert (campaign.score.objectives[0].low, campaign.score.objectives[0].high) == ends
    assert "counts from" not in Card(campaign, False).document({})["objective"]


@pytest.mark.parametrize(
    ("columns", "keys"), [({"y": [1, 5, 5]}, {}), ({"w": [1, 2]}, {"lab": {"kind": "inbox"}})]
)
def test_a_range_is_asked_for_where_it_has_no_default(load, columns, keys):
    with pytest.raises(InputError, match="Add `range"):
        load(columns, discovery=None, score={"rule": "best"}, **keys)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"score": None}, "either a discovery gate or a score"),
        ({"discovery": {"rule": "hits", "at_least": 1, "need": 1}}, "either a discovery gate"),
        ({"learning": {"k": 2, "need": 0.5}, "holdout": 2}, "remove learning"),
        ({"score": {"rule": "top-mean"}}, "add k"),
        ({"score": {"rule": "top-mean", "k": 7}}, "exceeds a trial's 6"),
        ({"score": {"rule": "curve", "confirm": 2}}, "confirm is only"),
        ({"score": {"rule": "best", "range": [9, 1]}}, "lowest, highest"),
        ({"score": {"rule": "hypervolume"}}, "two or more"),
        ({"score": {"rule": "hypervolume"}, "objectives": TWO[::-1]}, "remove them"),
        ({"objectives": TWO}, "objectives needs score"),
        ({"directions": {"z": "min"}}, "not among the readouts"),
    ],
)
def test_keys_that_do_not_fit_are_refused(spec, keys, words):
    with pytest.raises(ValidationError, match=words):
        spec(**{"discovery": None, "score": {"rule": "best"}} | keys)


def test_the_card_gives_true_directions_and_the_score_rule(load):
    columns = dict.fromkeys(["y", "z", "cost", "ph"], (1, 2))
    keys = {"readouts": ["cost", "ph"], "directions": {"cost": "min"}, "discovery": None}
    campaign = load(columns, objectives=TWO, score={"rule": "hypervolume"}, **keys)
    card = Card(campaign, False).document({})
    assert [each["higher_is_better"] for each in card["measurements"]] == [True, False, False, None]
    assert card["objective"].startswith("Find designs with high y and low z. A trial's score is")
    assert "z counts from 4 to 0" in card["objective"]
    assert np.diff(campaign.brief().merit(np.array([[10, 4, 0, 0], [0, 0, 0, 0.0]]))) == 0


def test_a_readout_that_is_limited_on_both_sides_has_no_direction(load):
    limits = {"z": {"at_least": 0, "at_most": 9}, "w": {"at_most": 9}}
    gate = {"rule": "hits", "at_least": 1, "need": 1, "limits": limits}
    card = Card(load(dict.fromkeys("yzw", (1, 2)), discovery=gate), False).document({})
    assert [each["higher_is_better"] for each in card["measurements"]] == [True, None, False]
