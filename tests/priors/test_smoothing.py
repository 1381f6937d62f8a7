from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from priors.record.loading import load_records
from priors.record.records import Record
from priors.record.smoothing import smooth

PUBLISHED = Path(__file__).parents[2] / "examples" / "asb-v0.1-trials.csv"
CAMPAIGNS = ["nuclease", "biosensor", "propylene", "suzuki", "oer", "coercivity"]


@pytest.mark.parametrize(
    ("agent", "expected"),
    [
        ("Opus 5.5", (0.835294, 0.305882, 0.658824)),
        ("GPT-5.6 Terra", (0.211765, 0.564706, 0.447059)),
        ("GPT-5.6 Luna", (0.317647, 0.494118, 0.288235)),
        ("Haiku 4.5", (0.023529, 0.023529, 0.023529)),
    ],
)
def test_the_worked_numbers(agent, expected):
    (means,) = smooth(load_records([PUBLISHED]).records, [agent], CAMPAIGNS, pooling=2)
    assert (means[0], means[1], means.mean()) == pytest.approx(expected, abs=5e-7)


@pytest.mark.parametrize("pooling", [0, 2])
def test_no_record_is_level(pooling):
    assert smooth([Record("other", "x", 3, 3)], ["a"], ["x", "y"], pooling).tolist() == [[0.5, 0.5]]


def test_a_campaign_outside_the_study_informs_the_prior():
    assert smooth([Record("a", "elsewhere", 3, 3)], ["a"], ["x"], 2)[0, 0] == pytest.approx(4 / 5)


def test_a_weight_scales_the_counts():
    halved = [Record("a", "x", 2, 6, weight=0.5), Record("a", "y", 4, 4, weight=0.5)]
    plain = [Record("a", "x", 1, 3), Record("a", "y", 2, 2)]
    assert smooth(halved, ["a"], ["x", "y"], 2) == pytest.approx(
        smooth(plain, ["a"], ["x", "y"], 2)
    )


@given(
    st.lists(st.builds(Record, st.sampled_from("ab"), st.sampled_from("xyz"), st.integers(0, 1))),
    st.floats(0.01, 50),
)
def test_means_follow_the_formula(records, pooling):
    here = [r.successes for r in records if (r.agent, r.campaign) == ("b", "x")]
    rest = [r.successes for r in records if r.agent == "b" and r.campaign != "x"]
    expected = (sum(here) + pooling * (sum(rest) + 1) / (len(rest) + 2)) / (len(here) + pooling)
    means = smooth(records, ["a", "b"], ["x", "y"], pooling)
    assert means[1, 0] == pytest.approx(expected)
    assert ((means > 0) & (means < 1)).all()
