import csv
import datetime
import io
import math
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from labquota_base.errors import InputError
from labquota_base.tables import decode, limits, read_table

INPUTS = Path(__file__).parents[1] / "fixtures" / "inputs"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "table.csv"

    def save_and_read(content, **settings):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, **settings)

    return save_and_read


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return book


def saved(book):
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


@pytest.mark.parametrize("expect", [(), ("id", "yield")])
@pytest.mark.parametrize("name", ["plate-clean.csv", "plate-semicolon.csv", "plate-utf16.txt"])
def test_a_plate_reads_the_same_however_it_was_saved(name, expect):
    table = read_table(INPUTS / name, expect=expect)
    yields = dict(zip(table.text("id"), table.numbers("yield"), strict=True))
    assert yields == {"w1": 12.5, "w2": 80.25, "w3": 0, "w4": 1234.5}


def test_an_ambiguous_plate_asks_for_the_decimal_mark():
    path = INPUTS / "plate-ambiguous.csv"
    with pytest.raises(InputError, match=r"line 2, column 'yield'.*1\.25 or 1250.*decimal"):
        read_table(path).numbers("yield")
    assert read_table(path, decimal=",").numbers("yield").tolist() == [1.25, 2.5, 0, 3.125]
    assert read_table(path, decimal=".").numbers("yield").tolist() == [1250, 2500, 0, 3125]


def test_bad_wells_stay_text_and_never_become_zero():
    table = read_table(INPUTS / "plate-bad-wells.csv")
    assert table.text("yield") == ["12.5", "OVRFLW", "#Low", ""]
    with pytest.raises(InputError, match=r"line 3.*OVRFLW"):
        table.numbers("yield", missing=True)


def test_a_half_written_plate_shows_only_the_wells_that_it_has():
    assert read_table(INPUTS / "plate-half-written.csv").text("id") == ["w1", "w2"]


def test_ids_stay_text(read):
    table = read("id,code,n\n007,007,1\n1E3,010,2.5\nNA,011,\nNone,012,4\n")
    assert table.text("id") == ["007", "1E3", "NA", "None"]
    assert [table.is_numeric(name) for name in table.columns] == [False, False, True]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("id,y\na,1.234\nb,2.500\n", [1.234, 2.5]),
        ("id;y\na;1.234\nb;2,5\n", [1234, 2.5]),
        ("id;y;z\na;1,234;0,5\nb;2,500;1\n", [1.234, 2.5]),
        ("id\ty\na\t0.234\nb\t2.500\n", [0.234, 2.5]),
        ('id,y\na,"1,234.5"\nb,"2,000"\n', [1234.5, 2000]),
        ("id;y\na;1\xa0234,5\nb;\N{MINUS SIGN}2e-1\n", [1234.5, -0.2]),
        ("y\n12,5\n80,25\n", [12.5, 80.25]),
        ("sep=;\nid;y\na;1\nb;2\n", [1, 2]),
        ("id;y;mass, g\na;1,5;2\nb;2,5;3\n", [1.5, 2.5]),
        ("Plate 3\nRead on,Monday\n\nid,y,z\na,1,0\n,,\nb,2,0\n", [1, 2]),
        ("# made by a script, version two\nid,y\na,1\nb,2\n", [1, 2]),
        ("id,y\ra,1\rb,2\r", [1, 2]),
        ('id , y\n"a" , "1" \nid,y\nb,2,,\n', [1, 2]),
        (",y\n0,1\n1,2\n", [1, 2]),
    ],
)
@pytest.mark.parametrize("expect", [(), ("y",)])
def test_forms_that_have_one_reading(read, text, expected, expect):
    assert read(text, expect=expect).numbers("y").tolist() == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("id;y\na;1.234\n", "could be 1.234 or 1234"),
        ("id;y\na;1.5\nb;2,5\n", "line 3.*different decimal marks"),
        ('id,y\na,1.234\nb,"2,5"\n', "different decimal marks"),
        ("id,y\na,12,5\nb,80,25\n", "line 2.*3 cells but the header has 2"),
        ("a,b;y\nc,d;e\n", "commas or by semicolons.*delimiter"),
        ('id,y\n"a,1\nb,2\n', "line 2.*quotation mark"),
        ("id,y,y\na,1,2\n", "2 columns are named 'y'"),
        ("id,y\na,\n", "line 2, column 'y': the cell is empty"),
        ("id,y\na,inf\n", "not a number"),
        ("id,y\na,1e999\n", "not a number"),
        ("id,y\na,1_0\n", "not a number"),
        ("id,y\na,50%\n", "percentage"),
        ("id,yy\na,1\n", "Did you mean 'yy'"),
        ("id,y\nЛилия,1\n".encode("cp1251"), "set encoding"),
        (b"id,y\nalpha,1\nbeta\x00,2\n", "line 3.*NUL"),
        (b"PK\x03\x04 cut short", "not a readable xlsx"),
    ],
)
def test_a_fault_is_refused_with_its_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content).numbers("y")


def test_settings_settle_what_is_ambiguous(read):
    assert read("a,b;y\nc,d;e\n", delimiter=";").columns == ("a,b", "y")
    assert read("id\nЛилия\n".encode("cp1251"), encoding="cp1251").text("id") == ["Лилия"]
    assert "Windows-1252" in read("id\nÉclair\n".encode("cp1252")).notes[0]
    for settings in ({"encoding": "klingon"}, {"decimal": ";"}, {"delimiter": "::"}):
        with pytest.raises(InputError):
            read("id\na\n", **settings)


@pytest.mark.parametrize("sign", "µ°é±")
@pytest.mark.parametrize(
    "encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
)
def test_one_western_sign_in_a_short_file_keeps_its_meaning(sign, encoding):
    texts = ["id\n{}\n", "id,y\n{},1\n", "id\ty\r\ncaf{}\t1.5\r\n", "T ({}C);y\n1;2\n", "a,1{}2\n"]
    for text in [*texts, "id,y\n" + "a,1.5\n" * 900 + "{},2\n"]:
        decoded, notes = decode(text.format(sign).encode(encoding), Path("table.csv"))
        assert (decoded, bool(notes)) == (text.format(sign), encoding == "cp1252")


def test_a_stated_encoding_wins_over_a_likelier_one(read):
    assert read("id\né\n".encode(), encoding="cp1252").text("id") == ["Ã©"]


def test_expected_names_find_the_header_under_a_title_as_wide_as_it(read):
    table = read("Operator,Kim\nID,Yield\nw1,3\n", expect=["id", "yield"])
    assert (table.columns, table.place(0, "yield")) == (("ID", "Yield"), "line 3, column 'Yield'")


def test_an_exact_spelling_tells_columns_apart(read):
    table = read("Co,CO,Gas flow\n1,2,3\n")
    assert (table.find("CO"), table.find(" gas_FLOW"), table.find("x")) == ("CO", "Gas flow", None)
    with pytest.raises(InputError, match="2 columns"):
        table.find("co")


def test_missing_cells_are_allowed_only_on_request(read):
    table = read("ok,y\nYES,1\nfail,NA\n✓,\n0,2\n,3\n")
    assert table.flags("ok", missing=True) == [True, False, True, False, None]
    assert list(map(math.isnan, table.numbers("y", missing=True))) == [0, 1, 1, 0, 0]
    with pytest.raises(InputError, match="line 6"):
        table.flags("ok")
    with pytest.raises(InputError, match="'-1' is neither"):
        read("ok\n-1\n").flags("ok")


def test_places_survive_line_breaks_in_cells_and_taking_rows(read):
    table = read('id,note\na,"two\nlines"\n\nb,x\n')
    assert table.take([1]).place(0) == "line 5"


def test_a_missing_file_suggests_its_neighbour():
    with pytest.raises(InputError, match=r"Did you mean 'plate-clean\.csv'"):
        read_table(INPUTS / "plate-claen.csv")


@pytest.mark.parametrize("decimal", [None, ","])
def test_a_workbook_keeps_ids_numbers_flags_and_dates(read, decimal):
    rows = [["id", "y", "ok", "day"], [7, 1.234, True, datetime.date(2026, 2, 3)], ["1E3", 2, "no"]]
    book = workbook(Plate=[["Plate 3"], [], *rows], Empty=[])
    book["Plate"]["A4"].number_format = "000"
    table = read(saved(book), decimal=decimal)
    assert table.text("id") == ["007", "1E3"]
    assert table.numbers("y").tolist() == [1.234, 2]
    assert (table.flags("ok"), table.text("day")) == ([True, False], ["2026-02-03", ""])
    assert table.place(0) == "line 4"


def test_a_sheet_is_chosen_by_name_or_by_its_columns(read):
    content = saved(workbook(Notes=[["who"], ["Kim"]], Data=[["id", "y"], ["a", 1]]))
    assert read(content, expect=["y"]).columns == read(content, sheet="data").columns == ("id", "y")
    with pytest.raises(InputError, match="Set sheet to one of 'Notes', 'Data'"):
        read(content)
    with pytest.raises(InputError, match="Did you mean 'Data'"):
        read(content, sheet="Dta")


@pytest.mark.parametrize("kind", ["xlsx", "xls", "ods"])
def test_mixed_percentages_are_refused_and_hidden_rows_are_noted(kind):
    path = INPUTS.parent / "exports" / f"formats.{kind}"
    table = read_table(path, sheet="percent")
    assert table.text("id") == ["a", "b", "c"]
    with pytest.raises(InputError, match=r"cell B3.*percentage"):
        table.numbers("signal")
    assert "hidden rows" in read_table(path, sheet="hidden").notes[0]


def test_a_rule_of_dashes_is_skipped_but_low_levels_are_not(read):
    assert read("a,y\n-----\np,1\n--,--\nq,2\n===,===\n").text("a") == ["p", "q"]
    assert read("a,b\n-,-\n-,+\n+,-\n").text("a") == ["-", "-", "+"]


def test_a_formula_without_a_value_is_not_an_empty_cell(read):
    with pytest.raises(InputError, match=r"cell B2.*not been calculated"):
        read(saved(workbook(Data=[["id", "y"], ["a", "=1+1"]])))


@pytest.mark.parametrize(
    "limit", ["MAX_FILE_BYTES", "MAX_ROWS", "MAX_COLUMNS", "MAX_CELLS", "MAX_LINE_CHARACTERS"]
)
def test_input_past_a_limit_is_refused(read, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(InputError, match="limit"):
        read("a,b,c\n" + "1,2,3\n" * 3)


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("limit", "size"), [("MAX_ROWS", 30_000), ("MAX_CELLS", 60_000), ("MAX_LINE_CHARACTERS", 7)]
)
def test_a_limit_is_found_before_any_row_is_read(read, monkeypatch, limit, size, ending):
    monkeypatch.setattr(limits, limit, size)
    rows = ["a,b", *['"1",2'] * 30_000, "", ","]
    assert len(read(ending.join(rows))) == 30_000
    rows[1] = "1,2,3"  # Reading would stop here, with another message.
    with pytest.raises(InputError, match=r"line 30004.*limit" if "LINE" in limit else "limit"):
        read(ending.join([*rows, "3,4567890", ""]))


def test_the_lines_of_one_cell_do_not_count_as_rows(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 2)
    assert len(read('a,b\n1,"x\ny\nz\nw"\n2,v\n')) == 2


def test_a_workbook_that_unpacks_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 100)
    with pytest.raises(InputError, match="unpacks"):
        read(saved(workbook(Data=[["id"]])))


@given(
    rows=st.lists(
        st.tuples(
            st.text("ab0É,;\t\"'. \n", min_size=1).map(lambda text: f"w{text}x"),
            st.floats(allow_nan=False, allow_infinity=False),
        ),
        max_size=8,
    ),
    form=st.sampled_from(
        [(",", "."), (",", ","), (";", ","), (";", "."), ("\t", "."), ("\t", ",")]
    ),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]),
    ending=st.sampled_from(["\n", "\r\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    title=st.booleans(),
)
def test_any_saving_of_a_table_gives_it_back(read, rows, form, encoding, ending, quoting, title):
    delimiter, mark = form
    rows = [*rows, ("last", 0.5)]
    file = io.StringIO()
    writer = csv.writer(file, delimiter=delimiter, lineterminator=ending, quoting=quoting)
    writer.writerows([["Plate 3, Monday"], []] * title + [[" ID", "Yield "]])
    writer.writerows((name, repr(value).replace(".", mark)) for name, value in rows)
    table = read(file.getvalue().encode(encoding), expect=["id", "yield"])
    assert list(zip(table.text("id"), table.numbers("yield"), strict=True)) == rows


@given(st.binary(max_size=60) | st.text('a1,.;\t"\r\n #\x00é', max_size=60))
def test_any_content_gives_a_table_or_a_message(read, content):
    try:
        table = read(content, expect=["a"])
    except InputError as error:
        assert error.file and error.remedy
    else:
        assert all(len(column) == len(table) for column in table.cells)
