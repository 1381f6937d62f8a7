import dataclasses
import pickle

import numpy as np
import pytest

from scheduler.campaigns.judging.objective import Merit
from scheduler.campaigns.loading import load_campaign, resplit

HUNDRED = {"y": [(37 * row) % 100 + 0.123 for row in range(100)]}
SPLIT = {"seed_designs": 10, "holdout": 0.4, "learning": {"k": 3, "need": 0.5}}


def test_defaults(load):
    campaign = load({"y": [1, 9, 2, 3, 4, 5]})
    assert campaign.ids == ("1", "2", "3", "4", "5", "6")
    assert campaign.rows["2"] == 1
    assert (campaign.capacity, campaign.cost, campaign.learning) == (9, 1, None)
    assert (len(campaign.seed_rows), len(campaign.pool), len(campaign.holdout)) == (0, 6, 0)
    assert campaign.notes == ()


@pytest.mark.parametrize(
    ("seed_designs", "holdout", "sizes"),
    [
        (10, 0.4, (10, 54, 36)),
        (None, 0.07, (0, 93, 7)),
        (0.1, 25, (10, 65, 25)),
        (50, {"x": {"below": 49}}, (50, 1, 49)),
    ],
)
def test_the_parts_divide_the_table(load, seed_designs, holdout, sizes):
    rule = {"rule": "hits", "at_least": 0, "need": 1}
    campaign = load(HUNDRED, seed_designs=seed_designs, holdout=holdout, discovery=rule)
    parts = campaign.seed_rows, campaign.pool, campaign.holdout
    assert tuple(map(len, parts)) == sizes
    assert sorted(np.concatenate(parts)) == list(range(100))
    assert all((np.diff(part) > 0).all() for part in parts)


def test_the_split_follows_the_seed_and_the_name(load):
    def holdout(**keys):
        return load(HUNDRED, **SPLIT, **keys).holdout.tolist()

    assert holdout(seed=1) == holdout(seed=1)
    assert holdout(seed=1) != holdout(seed=2)
    assert holdout(seed=1) != holdout(seed=1, name="other")
    assert holdout(seed=1, split_seed=0) == holdout(seed=2, name="other", split_seed=0)


def test_resplitting_is_loading_with_another_seed(load):
    first = load(HUNDRED, seed=1, **SPLIT)
    again, loaded = resplit(first, 2), load(HUNDRED, seed=2, **SPLIT)
    assert again.fingerprint == loaded.fingerprint != first.fingerprint
    assert np.array_equal(again.discovery.qualifying, loaded.discovery.qualifying)
    assert np.array_equal(again.learning.relevance, loaded.learning.relevance)
    assert np.array_equal(again.brief().pool, loaded.pool)


@pytest.mark.parametrize(
    ("keys", "same"),
    [
        ({"name": "other", "capacity": 50, "cost": 3, "lab": "robot"}, True),
        ({"discovery": {"rule": "hits", "at_least": 5.0, "need": "auto"}}, True),
        ({"learning": {"k": 3, "need": 0.9}}, True),
        ({"discovery": {"rule": "hits", "at_least": 6, "need": 1}}, False),
        ({"learning": {"k": 4, "need": 0.5}}, False),
        ({"rounds": 3}, False),
        ({"batch": 4}, False),
        ({"seed_designs": 11}, False),
        ({"categorical": ["x"]}, False),
        ({"columns": {"y": [0, *HUNDRED["y"][1:]]}}, False),
    ],
)
def test_the_fingerprint_covers_what_changes_a_run(load, keys, same):
    base = {"columns": HUNDRED, "split_seed": 1} | SPLIT
    assert (load(**base).fingerprint == load(**base | keys).fingerprint) is same


@pytest.mark.parametrize(
    ("where", "ids"),
    [
        ({"Metal ": "Fe"}, "13"),
        ({"metal": ["Co", "Ni"]}, "24"),
        ({"a": 0.5}, "23"),
        ({"x": {"above": 0, "at_most": 2}}, "23"),
        ({"metal": "Fe", "x": {"at_least": 1}}, "3"),
        ({"parts": {"nonzero": ["a", "b"], "count": 2}}, "2"),
        ({"parts": {"nonzero": ["a", "b"], "count": [0, 1]}}, "134"),
        ({"size": 2}, "12"),
    ],
)
def test_filters(load, where, ids):
    columns = {
        "metal": ["Fe", "Co", "Fe", "Ni"],
        "a": [1, "0.50", 0.5, 0],
        "b": [0, 0.5, "", 0],
        "size": [2, 2, "large", 3],
        "y": [9] * 4,
    }
    assert load(columns, where=where).ids == tuple(ids)


def test_a_sample_depends_on_its_own_seed_alone(load):
    ids = load(HUNDRED, sample=20, seed=1).ids
    assert len(set(ids)) == 20
    assert ids == load(HUNDRED, sample=20, seed=2).ids
    assert ids != load(HUNDRED, sample=20, sample_seed=1).ids


def test_files_of_ids_choose_the_parts(load, tmp_path):
    (tmp_path / "seed.csv").write_text("well\nC\nA\n")
    (tmp_path / "held.csv").write_text("note,Well\nkeep,D\n")
    columns = {"well": "ABCD", "y": [1, 9, 1, 1]}
    campaign = load(columns, id="well", seed_designs="../seed.csv", holdout="../held.csv")
    assert (campaign.seed_rows.tolist(), campaign.holdout.tolist()) == ([0, 2], [3])


def test_features(load):
    columns = {
        "x": [10, 30, 20],
        "fixed": [4, 4, 4],
        "base": ["KOH", "", "KOH"],
        "plate": [7, 7, 9],
        "variant": ["MAC", "MAD", "MAC"],
        "y": [9, 1, 1],
    }
    factors = ["x", "fixed", "base", "plate", "variant"]
    brief = load(columns, factors=factors, categorical=["plate"], sequence="variant").brief()
    assert brief.features.tolist() == [
        [0.0, 0, 1, 0, 1, 0, 1, 0],
        [1.0, 0, 0, 1, 1, 0, 0, 1],
        [0.5, 0, 1, 0, 0, 1, 1, 0],
    ]
    assert brief.factors["base"] == ("KOH", "", "KOH")


def test_cobalt_and_carbon_monoxide_are_different_columns(load):
    campaign = load({"Co": [1, 2], "CO": [9, 3]}, factors=["Co"], objective="CO")
    assert campaign.values.tolist() == [[9], [3]]


def test_a_brief_is_read_only_and_holds_no_hidden_value(load):
    loaded = load(HUNDRED, **SPLIT)
    loaded.brief()
    campaign = pickle.loads(pickle.dumps(loaded, protocol=4))
    brief = campaign.brief()
    assert brief is campaign.brief()
    assert campaign.fingerprint == loaded.fingerprint
    assert np.array_equal(brief.seed_values, loaded.values[loaded.seed_rows])
    assert brief.merit == Merit(sign=1)
    hidden = np.delete(campaign.values, campaign.seed_rows)
    for field in dataclasses.fields(brief):
        array = getattr(brief, field.name)
        if isinstance(array, np.ndarray):
            assert not array.flags.writeable
            assert not np.isin(hidden, array if array.base is None else array.base).any()


def test_a_table_is_parsed_again_only_when_it_changes(spec, tmp_path):
    path = tmp_path / "toy.csv"
    path.write_text("x,y\n1,9\n2,1\n")
    first = load_campaign(spec(), tmp_path, 1)
    assert load_campaign(spec(rounds=5), tmp_path, 2).designs is first.designs
    path.write_text("x,y\n1,9\n2,1\n3,4\n")
    assert len(load_campaign(spec(), tmp_path, 1).ids) == 3


def test_reading_settings_reach_the_table_reader(spec, tmp_path):
    (tmp_path / "toy.csv").write_text("Run of May\nx;y\né;9,250\nà;1,500\n", encoding="cp1252")
    settings = spec(decimal=",", delimiter=";", encoding="cp1252")
    campaign = load_campaign(settings, tmp_path, 0)
    read = zip(campaign.brief().factors["x"], campaign.values[:, 0], strict=True)
    assert dict(read) == {"é": 9.25, "à": 1.5}


def test_a_live_lab_needs_no_recorded_values(load):
    rule = {"rule": "hits", "at_least": 5, "need": 4}
    campaign = load({"x": range(8)}, lab={"kind": "inbox"}, discovery=rule)
    assert np.isnan(campaign.values).all()
    assert campaign.discovery.most == 6
    assert campaign.discovery.score(np.array([1, 2]), np.array([[7.0], [2.0]])).score == 0.25


def test_recorded_designs_without_a_value_are_left_out(load):
    campaign = load({"y": [9, "", 1, "NA"]})
    assert campaign.ids == ("1", "3")
    assert "Left out 2 of 4 designs" in campaign.notes[0]
    assert "line 3" in campaign.notes[0]


@pytest.mark.parametrize(
    ("columns", "keys", "note"),
    [
        ({"y": [9, 1]}, {}, "pool of 2 designs runs out"),
        (HUNDRED, {"capacity": 2}, "no trial can have a full budget"),
        (HUNDRED, SPLIT | {"learning": {"k": 30, "need": 0.5}}, "fewer than k = 30"),
        ({"y": range(100, 0, -1)}, SPLIT, "agents see it in that order"),
        ({"x": [1, 2, "3O", 4], "y": [9] * 4}, {}, "because of '3O' at line 4"),
    ],
)
def test_notes(load, columns, keys, note):
    assert note in " ".join(load(columns, **keys).notes)


def test_the_delimiter_may_be_spelt_as_the_reader_advises(tmp_path, spec):
    (tmp_path / "toy.csv").write_text("x\ty\n" + "".join(f"{n}\t{n}\n" for n in range(9)))
    assert sorted(load_campaign(spec(delimiter="tab"), tmp_path, 0).values[:, 0]) == [*range(9)]
