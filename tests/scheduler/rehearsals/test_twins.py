"""A twin knows only what the study has paid for."""

from dataclasses import replace

import numpy as np
import pytest

from scheduler.campaigns.twins import CampaignTwin
from scheduler.studyfile.study import load_study
from tests.small_space import SCORE, measure, write_space
from tests.small_study import write_study


@pytest.fixture
def campaign(tmp_path):
    return load_study(write_study(tmp_path)).campaigns[0]


def wells_of(campaign, rows):
    return [(campaign.ids[row], campaign.values[row].tolist()) for row in rows]


def test_no_hidden_or_held_out_value_reaches_a_draw(campaign):
    paid = campaign.pool[:20]
    known = np.union1d(paid, campaign.seed_rows)
    values = campaign.values + 1000
    values[known] = campaign.values[known]
    other = replace(campaign, designs=replace(campaign.designs, values=values))
    drawn = CampaignTwin(campaign, wells_of(campaign, paid)).draw(1)
    told_more = CampaignTwin(other, wells_of(other, [*paid, *other.holdout])).draw(1)
    assert np.array_equal(drawn.values, told_more.values)
    assert np.array_equal(drawn.learning.relevance, told_more.learning.relevance)
    assert np.array_equal(drawn.values[known], campaign.values[known])
    assert drawn.brief().rehearsal and not campaign.brief().rehearsal


def test_draws_differ_and_follow_the_truth(campaign):
    twin = CampaignTwin(campaign, wells_of(campaign, campaign.pool[:30]))
    first, second = (twin.draw(seed).values[campaign.holdout, 0] for seed in (1, 2))
    assert not np.allclose(first, second)
    assert np.corrcoef(first, campaign.values[campaign.holdout, 0])[0, 1] > 0.7


def test_repeats_are_averaged_and_few_readings_make_no_twin(campaign):
    design = campaign.ids[campaign.pool[0]]
    twin = CampaignTwin(campaign, [(design, [1.0]), (design, [4.0]), (design, [np.nan])])
    assert twin.readings[design] == 2.5
    assert not twin.has_enough


def test_the_twin_of_a_space_follows_its_readings_and_not_the_lab(tmp_path):
    campaign = load_study(write_space(tmp_path, judged=SCORE)).campaigns[0]
    designs = campaign.space.draw(60, np.random.default_rng(5))
    named = {str(n): design for n, design in enumerate(designs[:30])}
    unprepared = replace(campaign.designs, values=campaign.values * np.nan)
    wells = [(name, [100 - measure(each)]) for name, each in named.items()]
    drawn = CampaignTwin(replace(campaign, designs=unprepared), wells, named).draw(1)
    unseen = [100 - measure(each) for each in designs[30:]]
    assert np.corrcoef(drawn.model(designs[30:])[:, 0], unseen)[0, 1] > 0.8
