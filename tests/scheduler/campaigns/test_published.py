import tomllib
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from labquota_base.errors import InputError
from scheduler.campaigns.judging.gates import passes
from scheduler.campaigns.loading import load_campaign, resplit
from scheduler.campaigns.rules import Rules
from scheduler.campaigns.spec import CampaignSpec

EXAMPLES = Path(__file__).resolve().parents[3] / "examples"


def example(name, **keys):
    study = tomllib.loads((EXAMPLES / f"{name}.toml").read_text(encoding="utf-8"))
    return CampaignSpec.model_validate(study["campaigns"][0] | keys)


def sizes(campaign):
    return len(campaign.seed_rows), len(campaign.pool), len(campaign.holdout)


def random_trials(campaign):
    """Raw discovery scores of random selection: 25 trials on each of 40 splits."""
    rng = np.random.default_rng(0)
    scores = []
    for split in (resplit(campaign, seed) for seed in range(40)):
        for _ in range(25):
            rows = rng.choice(split.pool, split.rounds * split.batch, replace=False)
            scores.append(split.discovery.score(rows, split.values[rows]).raw)
    return np.array(scores)


@pytest.mark.parametrize(
    ("name", "rounds", "batch", "discovery", "k", "learning"),
    [
        ("nuclease", 4, 96, 190, 100, 0.42),
        ("biosensor", 3, 10, 21, 20, 0.70),
        ("propylene", 3, 20, 7, 20, 0.52),
        ("suzuki", 4, 48, 32, 100, 0.37),
        ("oer", 4, 48, 55, 100, 0.55),
        ("coercivity", 4, 16, 0.60, 20, 0.65),
    ],
)
def test_examples_state_the_published_gates(name, rounds, batch, discovery, k, learning):
    spec = example(name)
    assert (spec.rounds, spec.batch, spec.discovery.need) == (rounds, batch, discovery)
    assert (spec.learning.k, spec.learning.need) == (k, learning)
    assert CampaignSpec.model_validate(spec.model_dump(mode="json")) == spec


@pytest.mark.parametrize("name", ["oer", "coercivity", "nuclease", "biosensor", "propylene"])
def test_an_example_without_its_data_says_what_to_do(name, tmp_path):
    with pytest.raises(InputError) as caught:
        load_campaign(example(name), tmp_path, 7)
    assert example(name).source in caught.value.remedy


@pytest.mark.parametrize(
    ("name", "columns", "split"),
    [
        ("nuclease", "mutations,activity_class", (2088, 20000, 5000)),
        ("biosensor", "mutations,lead,zinc", (145, 677, 332)),
        ("propylene", "catalyst,propylene", (120, 736, 244)),
    ],
)
def test_the_unavailable_campaigns_grade_made_up_tables(name, columns, split, tmp_path):
    rng = np.random.default_rng(0)
    codes = rng.choice(16**5, sum(split), replace=False)[:, None] // 16 ** np.arange(5) % 16
    variants = [
        " ".join(f"A{4 * n + code // 4 + 1}{'CDEF'[code % 4]}" for n, code in enumerate(row))
        for row in codes.tolist()
    ]
    readings = rng.integers(0, 4, (sum(split), columns.count(",")))
    lines = [",".join([v, *map(str, read)]) for v, read in zip(variants, readings, strict=True)]
    (tmp_path / f"{name}.csv").write_text("\n".join([columns, *lines]))
    campaign = load_campaign(example(name), tmp_path, 7)
    assert sizes(campaign) == split
    best = np.flatnonzero(campaign.discovery.qualifying)[: campaign.rounds * campaign.batch]
    assert campaign.discovery.score(best, campaign.values[best]).hits == len(best)
    truth = campaign.brief().merit(campaign.values[campaign.holdout])
    assert campaign.learning.raw(truth) == pytest.approx(1)


def test_suzuki():
    campaign = load_campaign(example("suzuki"), EXAMPLES, 7)
    assert sizes(campaign) == (1152, 2764, 1844)
    assert np.bincount(campaign.brief().groups).tolist() == [384] * 15
    scores = random_trials(campaign)
    assert scores.mean() == pytest.approx(12, abs=0.4)
    assert not passes(scores.max() / campaign.discovery.need)


def test_the_default_learning_gate_is_the_published_suzuki_gate():
    published = load_campaign(example("suzuki"), EXAMPLES, 7)
    default = load_campaign(example("suzuki", learning={"k": 100, "need": 0.37}), EXAMPLES, 7)
    assert np.array_equal(default.learning.relevance, published.learning.relevance)


@pytest.mark.shared
def test_the_bundled_suzuki_table_grades_as_the_published_one(shared):
    # The two tables spell their levels differently, so only their own order lines them up.
    load = partial(load_campaign, seed=7, rules=Rules.TABLE_ORDER)
    bundled = load(example("suzuki"), EXAMPLES)
    published = load(example("suzuki", designs="suzuki.csv"), shared / "data/tables")
    assert np.array_equal(bundled.discovery.qualifying, published.discovery.qualifying)
    assert bundled.learning.relevance == pytest.approx(published.learning.relevance, abs=1e-6)


@pytest.mark.shared
def test_oer(shared):
    campaign = load_campaign(example("oer"), shared / "data/tables", 7)
    assert sizes(campaign) == (24, 3419, 5038)  # The paper counts one more held-out oxide.
    assert (campaign.discovery.qualifying.sum(), campaign.discovery.most) == (4 * 72, 4 * 28)
    assert (campaign.learning.relevant, campaign.learning.relevance.max()) == (796, 1)
    # The paper says about 15. Its rule implies 16.2: 192 draws from 3,419 with 288 standouts.
    assert random_trials(campaign).mean() == pytest.approx(192 * 288 / 3419, abs=0.4)


@pytest.mark.shared
def test_coercivity(shared):
    campaign = load_campaign(example("coercivity"), shared / "data/tables", 7)
    assert sizes(campaign) == (10, 604, 307)
    maxima = [campaign.values[region].max() for region in campaign.discovery.regions]
    assert maxima == pytest.approx([10.934, 10.567])
    assert campaign.discovery.sizes.tolist() == [10, 10]
    assert random_trials(campaign).max() < campaign.discovery.need
