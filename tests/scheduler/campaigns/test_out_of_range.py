import numpy as np
import pytest

from lab_adapters.lab import Reading, WellStatus
from scheduler.campaigns.judging.out_of_range import for_grading
from scheduler.runner.scoring import Learned, conclude, progress_of

ABOVE, BELOW = WellStatus.ABOVE_RANGE, WellStatus.BELOW_RANGE
LIMITED = {"at_least": 5, "limits": {"z": {"at_most": 1}}}


@pytest.mark.parametrize(
    ("rule", "reading", "verdict"),
    [
        ({"at_least": 5}, Reading(ABOVE, {"y": 7}), "hit"),
        ({"above": 5}, Reading(ABOVE, {"y": 5}), "hit"),
        ({"at_least": 5}, Reading(ABOVE, {"y": 4}), "undecided"),
        ({"at_least": 5}, Reading(BELOW, {"y": 5}), "miss"),
        ({"at_least": 5}, Reading(BELOW, {"y": 7}), "undecided"),
        ({"at_least": 5, "at_most": 9}, Reading(ABOVE, {"y": 7}), "undecided"),
        ({"at_least": 5, "at_most": 9}, Reading(ABOVE, {"y": 9}), "miss"),
        (LIMITED, Reading(ABOVE, {"y": 7, "z": 0.1}, above=("y",), below=("z",)), "hit"),
        (LIMITED, Reading(ABOVE, {"y": 7, "z": 0.1}, above=("y",)), "hit"),
        (LIMITED, Reading(ABOVE, {"y": 7, "z": 0.1}), "undecided"),
        (LIMITED, Reading(ABOVE, {"y": 4, "z": 3}, above=("y",)), "miss"),
    ],
)
def test_a_bound_counts_where_it_decides(load, rule, reading, verdict):
    campaign = load({"y": [9, 1], "z": [0, 0]}, discovery={"rule": "hits", "need": 1, **rule})
    given = np.array([list(reading.values.values())], dtype=float)
    values, undecided = for_grading(campaign, {"1": reading}, given)
    hits = campaign.discovery.score(np.array([0]), values).hits
    assert (hits, undecided) == {"hit": (1, 0), "miss": (0, 0), "undecided": (0, 1)}[verdict]


@pytest.mark.parametrize(
    ("bound", "need", "learning", "outcome"),
    [(7, 1, 1.0, True), (4, 1, 1.0, None), (4, 2, 1.0, False), (4, 1, 0.5, False)],
)
def test_a_trial_has_no_outcome_only_if_a_bound_stands_in_its_way(
    load, bound, need, learning, outcome
):
    campaign = load({"y": [9, 8]}, discovery={"rule": "hits", "at_least": 5, "need": need})
    readings = {"1": Reading(ABOVE, {"y": bound})}
    scores = progress_of(campaign, readings, "")
    conclude(scores, campaign, Learned(learning), 0, readings)
    assert scores.outcome is outcome
