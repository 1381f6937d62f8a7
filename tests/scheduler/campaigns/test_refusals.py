import math
import re

import pytest
from pydantic import ValidationError

from labquota_base.errors import InputError
from scheduler.studyfile.study import load_study
from tests.small_study import study_text, write_study

HITS = {"rule": "hits", "at_least": 5, "need": 1}
STANDOUTS = {"rule": "standouts", "top": 2, "need": 1}
PEAKS = {"rule": "peaks", "radius": 1, "level": 5, "summit": 8, "top": 2, "need": 0.5}
FAMILIES = {"sequence": "x", "discovery": HITS | {"families": {"distance": 1, "share": 1}}}
LIVE = {"lab": {"kind": "inbox"}}

BAD_SETTINGS = [
    ({"rounds": True}, "valid integer"),
    ({"rounds": 2.5}, "valid integer"),
    ({"batch": 0}, "greater than 0"),
    ({"capacity": -1}, "greater than 0"),
    ({"cost": math.inf}, "finite"),
    ({"cost": True}, "valid number"),
    ({"name": " "}, "pattern"),
    ({"factors": []}, "at least 1"),
    ({"direction": "up"}, "'max' or 'min'"),
    ({"round": 4}, "Extra inputs"),
    ({"seed_designs": True}, "a count, a fraction"),
    ({"seed_designs": 0}, "greater than 0"),
    ({"holdout": 1.0}, "less than 1"),
    ({"holdout": {}}, "at least 1"),
    ({"where": {"x": True}}, "text in quotes"),
    ({"where": {"x": {"over": 3}}}, "Extra inputs"),
    ({"where": {"x": {"above": 3, "at_most": 3}}}, "no number lies between"),
    ({"discovery": {"rule": "best", "need": 1}}, "'hits', 'standouts', 'peaks'"),
    ({"discovery": {"rule": "hits", "need": 1}}, "give one of at_least"),
    ({"discovery": HITS | {"above": 5}}, "not both"),
    ({"discovery": HITS | {"need": 0}}, "above 0"),
    ({"discovery": HITS | {"need": True}}, "above 0"),
    ({"discovery": HITS | {"need": math.nan}}, "above 0"),
    ({"discovery": HITS | {"need": "automatic"}}, 'or "auto"'),
    ({"discovery": HITS | {"limits": {"y": {"below": 9}}}}, "other readouts"),
    ({"direction": "min"}, "at_most or below"),
    ({"discovery": FAMILIES["discovery"]}, "add sequence"),
    ({"discovery": HITS | {"families": {"distance": 1}}}, "either need"),
    ({"discovery": HITS | {"families": {"distance": 1, "need": 2}}}, "exceeds need"),
    ({"discovery": HITS | {"need": "auto", "families": {"distance": 1, "need": 2}}}, "a share"),
    ({"discovery": PEAKS | {"need": 6}}, "at most 1"),
    ({"discovery": PEAKS | {"summit": 4}}, "at least as good"),
    ({"learning": {"k": 1, "need": 0.5}}, "add holdout"),
    ({"holdout": 2, "learning": {"k": 1, "need": 37}}, "at most 1"),
    ({"holdout": 2, "learning": {"k": 1, "tau": 1, "zero_at": 3, "need": 0.5}}, "not both"),
    ({"holdout": 2, "learning": {"k": 1, "one_at": 3, "zero_at": 3, "need": 0.5}}, "larger rank"),
]


@pytest.mark.parametrize(("keys", "message"), BAD_SETTINGS)
def test_a_bad_setting_gives_one_error(spec, keys, message):
    with pytest.raises(ValidationError) as caught:
        spec(**keys)
    (error,) = caught.value.errors()
    assert message in error["msg"]


BAD_CAMPAIGNS = [
    # Columns, settings, the place, and the problem or remedy.
    ({}, {"designs": "gone.csv", "source": "Ask Ada."}, "designs", "Ask Ada."),
    ({}, {"designs": "bundled:susuki"}, "designs", "'suzuki'"),
    ({}, {"objective": "yy"}, "header", "Did you mean 'y'"),
    ({}, {"group_by": ["plate"]}, "header", "no column 'plate'"),
    ({}, {"factors": ["x", "Y"]}, None, "Remove it from factors"),
    ({}, {"group_by": ["y"]}, None, "Remove it from group_by"),
    ({}, {"id": "y"}, None, "Remove it from id"),
    ({}, {"factors": ["x", "X"]}, None, "named twice"),
    ({}, {"categorical": ["z"]}, None, "not among the factors"),
    ({"y": [9, "high", 1, 1]}, {}, "line 3, column 'y'", "'high' is not a number"),
    ({"y": [""] * 4}, {}, "column 'y'", "name a live lab"),
    ({"x": [1, 2, "", 4]}, {}, "line 4, column 'x'", "categorical"),
    ({"well": "ABCA"}, {"id": "well"}, "line 5, column 'well'", "also at line 2"),
    ({"well": ["A", "", "C", "D"]}, {"id": "well"}, "line 3, column 'well'", "empty"),
    ({"x": ["AC", "AD", "ACD", "AE"]}, {"sequence": "x"}, "line 4, column 'x'", "2 letters"),
    ({"x": ["A1C", "A2C", "A3", "WT"]}, {"sequence": "x"}, "line 4, column 'x'", "'A3'"),
    ({}, {"where": {"x": {"above": 9}}}, "where", "matches no design"),
    ({}, {"where": {"x": 9}}, "where", "No design has x = '9'"),
    ({}, {"holdout": {"x": {"above": 9}}}, "holdout", "matches no design"),
    ({"m": ["iron"] * 3 + ["tin"]}, {"holdout": {"m": ["tin", "irn"]}}, "holdout", "'iron'"),
    ({}, {"sample": 5}, "sample", "5 of 4"),
    ({}, {"seed_designs": 9}, "seed_designs", "none of the 4 designs"),
    ({}, {"seed_designs": 2, "holdout": 0.9}, "holdout", "none of the 4 designs"),
    ({}, {"seed_designs": {"x": [1, 2]}, "holdout": {"x": 2}}, "holdout", "such as '3'"),
    ({}, {"seed_designs": "gone.csv"}, "seed_designs", "no file"),
    ({}, {"seed_designs": "../ids.csv"}, "line 3", "no design '77'"),
    ({}, {"discovery": HITS | {"at_least": 10}}, "discovery", "No design in the pool"),
    ({}, {"discovery": HITS | {"need": 3}}, "discovery.need", "at most 2"),
    ({}, {"rounds": 1, "batch": 1, "discovery": HITS | {"need": 2}}, "need", "at most 1"),
    ({}, {"discovery": STANDOUTS | {"cap": 1, "need": 2}}, "discovery.need", "at most 1"),
    ({}, {"discovery": PEAKS | {"summit": 20}}, "discovery", "`summit`"),
    ({"x": "abcd"}, {"discovery": PEAKS}, "discovery", "not numeric"),
    (
        {"x": ["AC", "AD", "AE", "AF"]},
        FAMILIES | {"discovery": FAMILIES["discovery"] | {"need": 2}},
        "discovery.need",
        "at most 1",
    ),
    ({}, {"holdout": {"x": 3}, "learning": {"k": 1, "need": 0.5}}, "learning", "is relevant"),
    ({"y": [9, "", 1, 1]}, LIVE | {"discovery": STANDOUTS}, "discovery", 'rule = "hits"'),
    ({}, {"controls": ["7"]}, "controls", "no design '7'"),
    ({}, {"controls": 5}, "controls", "5 controls from 4"),
    ({"x": ["THF", "DMF", "thf", "DMF"]}, {}, "line 4, column 'x'", "exact_text"),
    ({"g": ["a b", "c", "c", "a  b"]}, {"group_by": ["g"]}, "line 5, column 'g'", "spaces"),
    ({"z": [""] * 4}, {"factors": ["x", "z"]}, "column 'z'", "is empty"),
    ({"x": [1, 2, "Subtotal", 4]}, {}, "line 4", "not a design"),
]


@pytest.mark.parametrize(("columns", "keys", "place", "message"), BAD_CAMPAIGNS)
def test_a_bad_campaign_names_file_place_and_remedy(load, tmp_path, columns, keys, place, message):
    (tmp_path / "ids.csv").write_text("id\n1\n77\n")
    with pytest.raises(InputError) as caught:
        load({"y": [9, 6, 2, 1]} | columns, **keys)
    assert caught.value.remedy
    assert place is None or place in caught.value.place
    # A mistake in a table names that file. The study's loader places the others by their key.
    assert caught.value.file or place is None or re.fullmatch(r"[a-z_. ]+", caught.value.place)
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("right", "wrong", "place"),
    [("designs.csv", "absent.csv", "line 21"), ('["x", "y"]', '["x", "gain"]', "line 19")],
)
def test_a_setting_is_blamed_on_the_study_file(tmp_path, right, wrong, place):
    path = write_study(tmp_path, study_text().replace(right, wrong))
    with pytest.raises(InputError) as caught:
        load_study(path)
    assert caught.value.file == path
    assert place in caught.value.place


def test_too_many_features_are_refused_before_they_fill_memory(load):
    with pytest.raises(InputError, match="'x' alone has 20,001 levels"):
        load({"y": [9] * 20_001}, categorical=["x"])
