"""An instrument's file is read only when there is no doubt about what it means."""

import io
import json
import re
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lab_adapters.inbox.layout import Layout
from lab_adapters.inbox.results import IncompleteError, find_blocks, read_results
from lab_adapters.inbox.settings import Format
from labquota_base.errors import InputError
from labquota_base.tables import decode

EXPORTS = Path(__file__).parents[1] / "fixtures" / "exports"
WELLS = [f"{letter}{column}" for letter in "ABCDEFGH" for column in range(1, 13)]
READINGS = [float(f"{row}.{column:02}") for row in range(1, 9) for column in range(1, 13)]
PLATES = {"01": 24, "02": 96, "06": 24, "07": 96, "08": 24, "09": 24, "10": 24}
NUMBERS = ",".join(map(str, range(1, 13)))


def export(start):
    return next(EXPORTS.glob(f"{start}*")).read_bytes()


def report(content, job=24, readouts=("signal",), replicates=1, plate=96, **keys):
    designs = [f"w{number}" for number in range(job)] if isinstance(job, int) else list(job)
    layout = Layout(designs, designs * replicates, list(readouts), "id", plate, ["dose"])
    files = content if isinstance(content, dict) else {"results.csv": content}
    files = {Path(name): it.encode() if isinstance(it, str) else it for name, it in files.items()}
    return read_results(files, layout, Format.read("inbox", keys))


def read(content, job=24, readout="signal", **keys):
    return [it.values.get(readout) for it in report(content, job, [readout], **keys).readings]


def grid(corner="", scale=1, rows=2, end=""):
    lines = [f"{corner},{NUMBERS}"]
    for row, letter in enumerate("ABCDEFGH"[:rows]):
        values = (f"{scale * value:g}" for value in READINGS[12 * row :][:12])
        lines.append(",".join([letter, *values, end]))
    return "\n".join(lines) + "\n"


def listed(header, line="{well},{value}", count=24):
    pairs = zip(WELLS[:count], READINGS, strict=False)
    rows = [line.format(well=w, value=v, row=w[0], column=w[1:]) for w, v in pairs]
    return "\n".join([header, *rows, ""])


def as_workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, text in sheets.items():
        sheet = book.create_sheet(title)
        for line in text.splitlines():
            cells = re.split("[,\t]", line)
            sheet.append([float(c) if re.fullmatch(r"\d+\.?\d*", c) else c for c in cells])
    book.save(file := io.BytesIO())
    return file.getvalue()


RESAVINGS = {
    "utf-16": lambda text: text.encode("utf-16"),
    "cp1252": lambda text: text.encode("cp1252"),
    "tabs": lambda text: text.replace(",", "\t"),
    "commas": lambda text: text.replace("\t", ","),
    "decimal commas": lambda text: re.sub("[,\t]", ";", text).replace(".", ","),
    "doubled line ends": lambda text: re.sub("\r?\n", "\r\r\n", text),
    "padded rows": lambda text: re.sub("\r?\n", ",,,\n", text.replace("\t", ",")),
    "an empty first column": lambda text: re.sub("(?m)^", ",", text.replace("\t", ",")) + "\n",
    "a title": lambda text: f"Run 12 by Kim\n\n{text}",
    "xlsx": lambda text: as_workbook(Sheet1=text),
}


@pytest.mark.parametrize("name", PLATES)
@pytest.mark.parametrize("saving", [None, *RESAVINGS])
def test_an_export_gives_its_readings_however_it_is_saved(name, saving):
    data = export(name)
    if saving:
        data = RESAVINGS[saving](decode(data, Path(name))[0])
    assert read(data, PLATES[name]) == READINGS[: PLATES[name]]


def test_an_old_workbook_is_read():
    assert read(export("17")) == READINGS[:24]


@pytest.mark.parametrize(("name", "other"), [("01", "OD600"), ("02", "reference"), ("06", "dilu")])
def test_several_blocks_are_listed_until_a_setting_chooses(name, other):
    data, wells = export(name), PLATES[name]
    listing = rf"(?s)blocks = .*1\. .*{other}.*line \d+.*2\. .*signal.*A1 = 1\.01"
    with pytest.raises(InputError, match=listing):
        read(data, wells, "yield")
    for choice in ("signal", 2):
        assert read(data, wells, "yield", blocks={"yield": choice}) == READINGS[:wells]
    with pytest.raises(InputError, match="no block 'sgnal'"):
        read(data, wells, "yield", blocks={"yield": "sgnal"})


def test_one_block_of_numbers_beside_a_plate_map_needs_no_label():
    text = export("02").decode()
    assert read(text[text.rindex("Plate information") :], 96, "yield") == READINGS


@pytest.mark.parametrize(
    "top",
    [
        "Protocol,Absorbance endpoint\n\nDilution\n",
        "Absorbance\n\nDilution\n",
        "Protocol,Absorbance\n",
        "Read mode: Absorbance\n",
        "Absorbance blank\n",
        "Blank: Absorbance\n",
        "Absorbance,Endpoint\n",
        "Absorbance (blank)\n",
        "Label: Absorbance\n\nDilution\n",
    ],
)
def test_a_word_above_a_block_is_not_its_label(top):
    with pytest.raises(InputError, match=r"(?s)no block is labelled.*Results 450"):
        read(f"{top}{grid(scale=2)}\nResults 450\n{grid()}", readout="absorbance")


@pytest.mark.parametrize(
    "content",
    [
        f"Signal (RFU)\n{grid()}\nSignal error\n{grid(scale=2)}",
        f"Label: other\nGain,80\n{grid('<>', 2)}\nLabel: signal\nGain,70\n{grid('<>')}",
        grid(scale=2, end="blank") + grid(end="signal"),
        {"results-signal.csv": grid(), "results-blank.csv": grid(scale=2)},
        as_workbook(Blank=grid(scale=2), Signal=grid()),
        as_workbook(Notes="Operator,Kim", Data=grid()),
        listed("Näpfchen,OD"),
        listed("Sample,Well,OD,signal", "X{column},{well},7,{value}"),
        listed("Well Row,Well Col,Content,RFU", "{row},{column},Sample,{value}"),
        listed("Well,Well Position,Ct", "{column},{well},{value}"),
        listed("Absorbance at 450 nm"),
        f"Read,{','.join(WELLS[23::-1])}\nblank{',0' * 24}\nsignal,{str(READINGS[23::-1])[1:-1]}\n",
        ",A,B,C,D,E,F,G,H\n" + "".join(f"{n},1.{n:02},2.{n:02}\n" for n in range(1, 13)),
        "signal\n" + grid().partition("\n")[2],
        listed("Run,Well,Dye,signal\nr1,Average,VIC,4", "r1,{well},VIC,{value}"),
        f"Well,{','.join(WELLS[:24])}\nOD,{str(READINGS[:24])[1:-1]}\n\nTemperature,30.1\n",
        f"Well,{','.join(WELLS[:24])}\n450,{str(READINGS[:24])[1:-1]}\n",
        re.sub("(?m)^B", "", grid("Temperature").replace("A,", "NaN,")),
        grid("signal") + ",3" * 12 + "\n",
    ],
    ids=range(19),
)
def test_layouts_that_have_one_reading(content):
    assert read(content) == READINGS[:24]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (grid("signal") + grid("signal", 2), "2 blocks could hold"),
        (grid("signal") + listed("well,signal"), "2 blocks could hold"),
        (as_workbook(First=grid(), Second=grid(scale=2)), "(?s)sheet 'First'.*sheet 'Second'"),
        (listed("well,signal,signal", "{well},{value},1"), "2 blocks could hold"),
        (listed("well,dose"), "is a factor"),
        (export("06").replace(b"signal,1,", b"signal,,"), "24 more numbers"),
        ("id,loss\nw0,1\n", "no block is labelled 'signal'"),
        (listed("well,dose,signal", "{well},{value},"), "24 of the 24 wells are empty"),
        (re.sub(r"\d\.\d\d?", "-", grid("signal")), "24 of the 24 wells are empty"),
        (listed("From,To,signal", "H{column},{well},{value}"), "name different wells"),
        (listed("id,well,signal", "w{column},{well},{value}"), "plate map has 'w0'"),
        (grid("Dilution") + "\nData\n" + "0.5,0.6,0.7,0.8,0.9\n" * 6, "30 more numbers"),
        (listed("well,signal") + "A1,9\n", "well A1 has 2 values"),
        (listed("well,signal") + "P24,9\n", "well P24, which the job's 96-well plate lacks"),
        (f",{','.join(map(str, range(1, 25)))}\nA{',1' * 24}\nB{',2' * 24}\n", "well A13"),
        ('{"wells": [1, 2]}', "no Allotrope ASM measurement"),
        ('{"measurement document": [1]}', "not a readable Allotrope"),
    ],
    ids=range(17),
)
def test_what_is_in_doubt_is_refused(content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_grids_side_by_side_share_a_heading_but_not_their_own_titles():
    text = export("06").decode().replace("dilution", "").replace("signal", "")
    assert read(f"dilution{',' * 14}signal\n{text}") == READINGS[:24]
    with pytest.raises(InputError, match="2 blocks could hold"):
        read(f"signal\n{text}")


def test_key_column_settles_which_column_names_the_rows():
    moved = listed("From,To,signal", "H{column},{well},{value}")
    assert read(moved, key_column="To") == READINGS[:24]
    numbered = listed("id,well,signal", "w{column},{well},{value}")
    assert read(numbered, key_column="well") == READINGS[:24]
    assert read("Vial,signal\nb,2\na,1\n", "ab", key_column="Vial") == [1, 2]


def test_pending_wells_are_waited_for():
    with pytest.raises(IncompleteError, match="2 wells say 'PENDING'"):
        read(export("11-pending-wells"), 6)
    with pytest.raises(IncompleteError, match="pending"):
        read("id,signal,status\na,1,done\nb,0,pending\n", "ab")


PEAKS = [f"d{number}" for number in range(1, 7)]


@pytest.mark.parametrize("replicates", [1, 3])
@pytest.mark.parametrize("header", ["Peak Name,RT [min]", "Substanz,Zeit"])
def test_peaks_are_not_replicates(replicates, header):
    text = export("04").decode().replace("Peak Name,RT [min]", header)
    with pytest.raises(InputError, match=f"differ in '{header.split(',')[0]}'.*select = "):
        read(text, PEAKS, "area", replicates=replicates)


def test_a_stated_selection_or_reduction_reads_peaks():
    data, product = export("04"), [531.3, 776.4, 824.8, 723.9, 800.4, 520.3]
    assert read(data, PEAKS, "area", select={"peak name": "Product"}) == product
    assert read(data, PEAKS, "area", reduce="median") == product
    first = {"sum": 1656.5, "mean": 1656.5 / 3, "min": 119.6, "max": 1005.6, "last": 1005.6}
    for how, value in first.items():
        assert read(data, PEAKS, "area", reduce=how)[0] == pytest.approx(value)
    peaks = {"Peak Name": {"yield": "product", "std": "standard"}}
    both = report(data, PEAKS, ["yield", "std"], blocks={"yield": 2, "std": 2}, select=peaks)
    assert both.readings[0].values == {"yield": 531.3, "std": 1005.6}
    with pytest.raises(InputError, match="Did you mean 'product'"):
        read(data, PEAKS, "area", select={"Peak Name": "prodct"})


@pytest.mark.parametrize(
    "content",
    [
        "Time,A1,A2\n0,1,2\n60,3,OVRFLW\n120,2,4\n",
        "Time,0,60,120\nTemperature,30,30,30\nA1,1,3,2\nA2,2,OVRFLW,4\n",
        "Time,0,60,120\nA1,1,3,2\nA2,2,OVRFLW,4\n",
        "Well,Time,OD\nA1,0,1\nA2,0,2\nA1,60,3\nA2,60,OVRFLW\nA1,120,2\nA2,120,4\n",
        f"Time,{NUMBERS}\n0,1,2\n,5,5\n\n60,3,OVRFLW\n,5,5\n\n120,2,4\n,5,5\n",
    ],
)
def test_time_points_need_a_selection_or_a_reduction(content):
    keys = {"blocks": {"signal": "OD"}} if "OD" in content else {}
    with pytest.raises(InputError, match="differ in 'Time'"):
        read(content, 2, **keys)
    assert read(content, 2, select={"Time": 120}, **keys) == [2, 4]
    highest = report(content, 2, reduce="max", ranges={"signal": [0, 9]}, **keys).readings
    assert [(it.status, it.values["signal"]) for it in highest] == [
        ("measured", 3),
        ("above_range", 9),
    ]


@pytest.mark.parametrize(
    "content",
    [
        "id,signal\na,1\na,3\nb,4\nb,6\n",
        "id,replicate,signal\na,1,1\na,2,3\nb,1,4\nb,2,6\n",
        "id,run,time,signal\na,1,9:01,1\na,2,9:02,3\nb,1,9:03,4\nb,2,9:04,6\n",
        "id,signal_1,signal_2\na,1,3\nb,4,6\n",
    ],
)
def test_replicates_count_only_if_they_were_asked_for(content):
    assert read(content, "ab", replicates=2) == [2, 5]
    with pytest.raises(InputError, match="not asked for as replicates"):
        read(content, "ab")
    assert report(content, "ab", reduce="replicates").extra_wells == 2


@pytest.mark.parametrize(
    "name", ["18", *(f"resaved-formulas.{it}" for it in ("xlsx", "xls", "ods"))]
)
def test_a_formula_that_was_never_calculated_is_not_zero(name):
    data = next(EXPORTS.glob(f"{name}*" if name == "18" else name)).read_bytes()
    with pytest.raises(InputError, match=r"cell D2.*not been calculated"):
        read(data, 6)
    assert read(data, 6, blocks={"signal": 2}) == [0.5] * 6


@pytest.mark.parametrize("kind", ["xlsx", "xls", "ods"])
def test_what_a_workbook_shows_otherwise_than_it_stores_is_refused(kind):
    data = (EXPORTS / f"formats.{kind}").read_bytes()
    assert read(data, "abc", sheet="plain") == [65, 0.72, 40]
    with pytest.raises(InputError, match=r"cell B3.*percentage"):
        read(data, "abc", sheet="percent")
    with pytest.raises(InputError, match=r"cell B3.*row 3 is hidden"):
        read(data, "abc", sheet="hidden")


def test_an_asm_file_from_allotropy_is_read_and_its_overflow_is_not_zero():
    data = export("allotropy")
    with pytest.raises(InputError, match=r"(?s)absorbance \(450 nm\).*absorbance \(600 nm\)"):
        read(data, 3, "absorbance")
    assert read(data, 3, blocks={"signal": "absorbance (600 nm)"}) == [0.5, 0.6, 0.7]
    readings = report(data, 3, blocks={"signal": 1}).readings
    assert [it.values.get("signal") for it in readings] == [1.01, None, 1.03]
    assert readings[1].status == "above_range"


def test_the_peaks_of_an_asm_file_can_be_selected():
    def measurement(sample, areas):
        peaks = [{"written name": name, "peak area": {"value": it}} for name, it in areas.items()]
        return {"sample document": {"sample identifier": sample}, "peak list": {"peak": peaks}}

    samples = [measurement("a", {"x": 1, "y": 2}), measurement("b", {"x": 3, "y": 4})]
    text = json.dumps({"measurement document": samples})
    assert read(text, "ab", select={"written name": "y"}) == [2, 4]


CELLS = ["", "", "1", "2", "3", "0.5", "A", "B", "A1", "A2", "id", "well", "w0", "signal", "value"]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.lists(st.sampled_from(CELLS), max_size=5), max_size=6), st.booleans())
def test_any_file_gives_readings_or_a_message(rows, reduce):
    text = "\n".join(map(",".join, rows))
    try:
        assert len(read(text, 1, reduce="max" if reduce else None)) == 1
    except InputError as error:
        assert error.file and error.remedy


def test_blocks_are_found_without_a_job():
    blocks = find_blocks(Path("results.csv"), export("02"), Format())
    assert [(it.number, it.kind, it.line, len(it.values)) for it in blocks] == [
        (1, "grid", 9, 96),
        (2, "grid", 26, 96),
        (0, "grid", 42, 0),
    ]
