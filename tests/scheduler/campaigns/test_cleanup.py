"""What spreadsheets add to a table of designs, or respell in it, changes no campaign."""

import pytest

from labquota_base.errors import InputError

COLUMNS = {"id": list("abcd"), "x": [1, 2, 3, 4], "m": list("pqpq"), "y": [9, 6, 2, 1]}
KEYS = {"id": "id", "factors": ["x", "m"]}


def with_rows(*rows):
    cells = zip(COLUMNS.items(), zip(*rows, strict=True), strict=True)
    return {name: [*column, *more] for (name, column), more in cells}


@pytest.mark.parametrize(
    "rows",
    [
        [("Total", 10, "", 18)],
        [("TOTAL:", "", "", 18), ("Mean", "", "", 4.5)],
        [("", "Summe", "", 18)],
        [("", 10, "", 18)],
    ],
)
def test_totals_under_the_table_are_left_out_with_a_warning(load, rows):
    campaign = load(with_rows(*rows), **KEYS)
    assert campaign.fingerprint == load(COLUMNS, **KEYS).fingerprint
    assert "totals or averages from line 6" in campaign.notes[0]


def test_totals_of_numeric_factors_are_known_by_their_sums(load):
    assert load(with_rows(("Total", 10, "", 18)), id="id").ids == tuple("abcd")


def test_a_design_may_be_called_mean(load):
    assert len(load(with_rows(("mean", 7, "p", 3)), **KEYS).ids) == 5
    assert len(load({"x": ["max", "sum", "mean"], "y": [9, 1, 2]}).ids) == 3


def test_levels_that_differ_only_in_case_can_be_declared(load):
    campaign = load({"x": ["Co", "CO", " Co "], "y": [9, 1, 2]}, exact_text=["x"])
    assert campaign.designs.features.tolist() == [[1, 0], [0, 1], [1, 0]]


@pytest.mark.parametrize("keys", [{}, {"categorical": ["x"]}])
def test_a_tables_identity_ignores_how_numbers_are_spelt(load, keys):
    def spelt(*cells):
        return load({"x": cells, "y": [9, 1, 2]}, **keys).identity

    assert spelt("0.5", "1", "2.25") == spelt('"0,50"', '"1,0"', '"2,25"')
    assert spelt("0.5", "1", "2.25") != spelt("0.5", "1", "2.5")


def test_agents_and_labs_get_numbers_with_a_point(load):
    campaign = load({"x": ['"0,5"', '"1.200,5"', "3"], "y": [9, 1, 2]})
    assert campaign.brief().factors["x"] == ("0.5", "1200.5", "3")


def under(first):
    return {
        name: [cell, *column] for (name, column), cell in zip(COLUMNS.items(), first, strict=True)
    }


@pytest.mark.parametrize("keys", [KEYS, {"factors": ["x", "m"]}])
@pytest.mark.parametrize(
    "units", [("", "°C", "", "%"), ("", "[mM]", "-", ""), ("", "", "", "U/mL")]
)
def test_a_row_of_units_is_left_out_with_a_warning(load, units, keys):
    campaign = load(under(units), **keys)
    assert campaign.fingerprint == load(COLUMNS, **keys).fingerprint
    assert "units at line 2" in campaign.notes[0]


@pytest.mark.parametrize(
    ("first", "keys"),
    [
        (("e", "blank", "", ""), {"id": "id", "factors": ["x"], "lab": {"kind": "inbox"}}),
        (("", "blank", "", 3), {"factors": ["x"]}),
        (("", "blank", "p", ""), {"factors": ["x", "m"], "lab": {"kind": "inbox"}}),
        (("", "blank", "", ""), {"factors": ["x"], "categorical": ["x"], "lab": {"kind": "inbox"}}),
    ],
)
def test_a_blank_in_the_first_row_is_a_design(load, first, keys):
    assert len(load(under(first), **keys).ids) == 5


@pytest.mark.parametrize(
    "first",
    [*(("", x) for x in ("rt", "blank", "5 mM", "1:1", "<0.1", "(neat)")), ("7", "M")],
)
def test_a_first_design_without_a_plain_number_is_not_taken_for_units(load, first):
    campaign = load(under((*first, "", "")), factors=["x"], lab={"kind": "inbox"})
    assert campaign.brief().factors["x"][0] == first[1]


def test_a_first_reading_that_is_a_bound_is_not_taken_for_units(load):
    with pytest.raises(InputError, match="line 2"):
        load(under(("", "rt", "", ">99")), factors=["x"])


def test_every_absent_column_is_named_at_once(load):
    with pytest.raises(InputError, match=r"no column 'Temp' or 'NaCl'\. Choose from 'x', 'id'"):
        load(COLUMNS, factors=["x", "Temp", "NaCl"])


def test_a_word_for_no_value_is_told_to_become_an_empty_cell(load):
    with pytest.raises(InputError, match=r"line 6.*leave the cell empty"):
        load(with_rows(("e", 5, "p", "n.d.")), **KEYS)


def test_a_remark_that_passes_for_a_design_gets_a_warning(load):
    keys = {"id": "id", "factors": ["m"], "lab": {"kind": "inbox"}}
    assert not any("remark" in note for note in load(COLUMNS, **keys).notes)
    assert "line 6 has no level" in load(with_rows(("```", "", "", "")), **keys).notes[0]
