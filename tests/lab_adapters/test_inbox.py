"""The inbox sends each job once, and never loses a plate that was measured."""

import csv
import json
import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from openpyxl import load_workbook

from lab_adapters.conformance import PhysicalLabConformance
from lab_adapters.inbox import lab as inbox_lab
from lab_adapters.lab import Job, JobReport, JobState, LabUnreachableError, Reading, WellStatus
from lab_adapters.registry import LabContext, make_lab
from labquota_base.errors import InputError

INPUTS = Path(__file__).parents[1] / "fixtures" / "inputs"
CLEAN = [12.5, 80.25, 0, 1234.5]
KEY = "job-1"


class Bench:
    """An inbox with one job in it."""

    def __init__(self, root, designs=("w1", "w2", "w3", "w4"), readouts=("yield",), **settings):
        self.root, self.settings = root, {"settle": 0} | settings
        factors = {design: {"base": "=KOH"} for design in designs}
        self.job = Job(KEY, "screen", tuple(designs), factors, readouts)
        self.lab = self.open()
        self.folder = self.lab.folder_of(KEY)

    def open(self):
        context = LabContext(self.root, {}, self.job.readouts, np.empty((0, 1)))
        return make_lab("inbox", self.settings, context)

    def answer(self, content, name="results.csv"):
        (self.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return self.lab.poll(KEY)

    def batch(self, key=KEY):
        with (self.lab.folder_of(key) / "batch.csv").open(encoding="utf-8") as file:
            return list(csv.DictReader(file))

    def grid(self, value_of, plate=1, corner="", delimiter=","):
        wells = {row["well"]: row["id"] for row in self.batch() if row["plate"] == str(plate)}
        rows = [[corner, *map(str, range(1, 13))]]
        for letter in "ABCDEFGH":
            designs = [wells.get(f"{letter}{column}") for column in range(1, 13)]
            rows.append([letter, *(str(value_of(each)) if each else "" for each in designs)])
        return "".join(delimiter.join(row) + "\n" for row in rows)

    @property
    def note(self):
        return (self.folder / "PROBLEM.txt").read_text(encoding="utf-8")


@pytest.fixture
def sent(tmp_path):
    def send(*args, **keys):
        bench = Bench(tmp_path, *args, **keys)
        assert bench.lab.submit(bench.job).state is JobState.QUEUED
        return bench

    return send


def values(report, readout="yield"):
    assert report.state is JobState.COMPLETED, report.message
    return [reading.values.get(readout) for reading in report.readings]


class Technician(Bench):
    """Begins every folder that it has not seen, and takes its batch away as a robot might."""

    def __init__(self, root, **settings):
        super().__init__(root, ("a", "007", "dry"), **settings)
        self.expected = {
            "a": Reading(WellStatus.MEASURED, {"yield": 1.5}),
            "007": Reading(WellStatus.MEASURED, {"yield": -2.0}),
            "dry": Reading(WellStatus.FAILED),
        }
        self.begun = Counter()

    def finish(self, key):
        for batch in self.root.glob("inbox/*/batch.csv"):
            job = json.loads(batch.with_name("request.json").read_text())["job_id"]
            if batch.with_name("cancel").exists():
                batch.with_name("not-run").touch()
                continue
            self.begun[job] += 1
            cells = {"a": "1.5", "007": "-2", "dry": "failed"}
            rows = [f"{row['id']},{cells[row['id']]}\n" for row in self.batch(job)]
            batch.with_name("results.csv").write_text("".join(["id,yield\n", *rows]))
            batch.unlink()

    def executions(self, key):
        self.finish(key)
        return self.begun[key] if key else self.begun.total()


class TestInbox(PhysicalLabConformance):
    @pytest.fixture(params=[{}, {"plate": 96, "replicates": 2}], ids=["list", "plate"])
    def harness(self, tmp_path, request):
        return Technician(tmp_path, **request.param)


@pytest.mark.parametrize("name", ["plate-clean.csv", "plate-semicolon.csv", "plate-utf16.txt"])
def test_a_plate_is_read_however_it_was_saved_and_its_file_is_kept(sent, name):
    bench, data = sent(), (INPUTS / name).read_bytes()
    assert values(bench.answer(data, f"Results{Path(name).suffix}")) == CLEAN
    assert [file.read_bytes() for file in bench.folder.glob("raw/*/*")] == [data]


def test_bad_wells_keep_their_kind_and_never_become_zero(sent):
    report = sent().answer((INPUTS / "plate-bad-wells.csv").read_bytes())
    assert values(report) == [12.5, None, None, None]
    statuses = [reading.status for reading in report.readings]
    assert statuses == ["measured", "above_range", "below_range", "failed"]


def test_a_range_gives_saturated_wells_their_bounds(sent):
    bench = sent(ranges={"yield": [0.5, 100]})
    report = bench.answer("id,yield\nw1,250\nw2,OVRFLW\nw3,#Low\nw4,< 2.5\n")
    assert values(report) == [100, 100, 0.5, 2.5]
    assert [each.above for each in report.readings] == [("yield",), ("yield",), (), ()]


def test_an_ambiguous_plate_is_held_until_its_folder_names_the_mark(sent):
    bench = sent()
    report = bench.answer((INPUTS / "plate-ambiguous.csv").read_bytes())
    assert (report.state, report.held, report.readings) == (JobState.RUNNING, True, ())
    assert "results.csv, line 2" in bench.note
    assert 'decimal = ","' in bench.note
    assert bench.answer("decimal = ,", "format.toml").held
    report = bench.answer('decimal = ","'.encode("utf-16"), "format.toml")
    assert values(report) == [1.25, 2.5, 0, 3.125]
    assert not (bench.folder / "PROBLEM.txt").exists()


def test_a_half_written_file_is_waited_for(sent):
    bench = sent()
    report = bench.answer((INPUTS / "plate-half-written.csv").read_bytes())
    assert (report.state, report.held, report.readings) == (JobState.RUNNING, False, ())
    assert values(bench.answer((INPUTS / "plate-clean.csv").read_bytes())) == CLEAN


def test_a_list_whose_readings_are_yet_to_be_typed_is_waited_for(sent):
    bench = sent()
    assert "4 of the 4 wells are empty" in bench.answer("id,yield\nw1,\nw2,\nw3,\nw4,\n").message
    typed = "id,yield\nw1,\uff11\uff12\uff0e\uff15\nw2,80.25\nw3,0\nw4,1234.5\n"
    assert values(bench.answer(typed)) == CLEAN


def test_a_file_must_rest_and_for_longer_if_it_stops_in_mid_line(sent, monkeypatch):
    bench, whole = sent(settle=2), (INPUTS / "plate-clean.csv").read_bytes()
    steps = [(0, whole[:-4]), (15, whole[:-4]), (16, whole), (17, whole), (18, whole)]
    states = []
    for now, content in steps:
        monkeypatch.setattr(inbox_lab.time, "monotonic", lambda now=now: now)
        states.append(bench.answer(content).state)
    assert states == [JobState.RUNNING] * 4 + [JobState.COMPLETED]


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        ("id,yield\n007,1\n1E3,12..5\n", "line 3"),
        ("id,yield\n007,1\n1E3,2024-05-12\n", "not a number"),
        ("id,yield\n007,1\n1E3,5%\n", "percentage"),
        ("id,yield\n007,good\n1E3,poor\n", "not a known status"),
        ("id,yeild\n007,1\n1E3,2\n", "Did you mean 'yeild'"),
        ("name,yield\n007,1\n1E3,2\n", "no column 'id'"),
        ("id,yield\n7,1\n1000,2\n", "changed ids"),
        (",1,2,3\nA,1,2,\n", "without a plate map"),
        (b"PK\x03\x04 cut", "xlsx"),
    ],
)
def test_an_unreadable_file_holds_the_job_and_every_version_is_kept(sent, content, advice):
    bench = sent(["007", "1E3"])
    assert bench.answer(content).held
    assert advice in bench.note
    assert values(bench.answer("id,yield\n1e3,2\n007,1\nblank,0.1 AU\n")) == [1, 2]
    assert len(list(bench.folder.glob("raw/*/*"))) == 2


def test_an_ended_job_ignores_later_changes(sent):
    bench = sent(["a"])
    bench.answer("id,yield\na,1\n")
    assert values(bench.answer("id,yield\na,2\n")) == [1]
    shutil.rmtree(bench.folder)
    assert values(bench.open().submit(bench.job)) == [1]
    assert not bench.folder.exists()


def test_a_job_whose_folder_is_gone_is_unknown_and_is_not_sent_again(sent):
    bench = sent()
    bench.folder.rename(bench.root / "elsewhere")
    assert bench.open().submit(bench.job).state is JobState.UNKNOWN
    assert not bench.folder.exists()
    shutil.rmtree(bench.folder.parent)
    with pytest.raises(LabUnreachableError):
        bench.lab.poll(KEY)


def test_a_folder_of_another_job_of_the_same_name_gives_no_results(sent):
    old = sent(plate=96)
    (old.folder / "results.csv").write_text("well,yield\nA1,1\nA2,2\nA3,3\nA4,4\n")
    # After a backup is restored, the journal does not know of the job that the inbox still has.
    inbox = str(old.folder.parent)
    new = Bench(old.root / "restored", ("w31", "w32", "w33", "w34"), plate=96, path=inbox)
    report = new.lab.submit(new.job)
    assert (report.held, report.readings) == (True, ())
    with pytest.raises(InputError, match="another job"):
        new.lab.keep(KEY, {"plate.csv": (old.folder / "results.csv").read_bytes()})
    old.folder.rename(old.root / "archived")
    assert new.lab.poll(KEY).state is JobState.QUEUED
    assert sorted(row["id"] for row in new.batch()) == list(new.job.designs)


def test_results_wait_for_the_jobs_own_request_file(sent):
    bench = sent("a")
    request = (bench.folder / "request.json").read_text()
    assert bench.answer(request.replace('"a"', '"b"'), "request.json").held
    assert bench.answer("id,yield\na,1\n").held
    assert values(bench.answer(request, "request.json")) == [1]


def test_a_block_can_be_chosen_for_one_job_and_asm_files_are_seen(sent):
    bench = sent("abc", plate=96)
    assert bench.answer("{}", "results-log.json").state is JobState.QUEUED
    asm = (INPUTS.parent / "exports" / "allotropy-two-reads.json").read_bytes()
    assert bench.answer(asm, "results.json").held
    assert "2. 'absorbance (600 nm)'" in bench.note
    assert sorted(values(bench.answer("blocks.yield = 2", "format.toml"))) == [0.5, 0.6, 0.7]


def test_a_kill_between_storing_and_sending_is_made_good(tmp_path, monkeypatch):
    def die(draft, folder):
        raise KeyboardInterrupt

    bench = Bench(tmp_path)
    monkeypatch.setattr(bench.lab, "_send", die)
    with pytest.raises(KeyboardInterrupt):
        bench.lab.submit(bench.job)
    assert not bench.folder.exists()
    assert bench.open().poll(KEY).state is JobState.QUEUED
    assert len(bench.batch()) == 4


@pytest.mark.parametrize(
    ("markers", "state"),
    [
        ([], JobState.CANCELLING),
        (["Not Run.txt"], JobState.NOT_RUN),
        (["running", "not-run"], JobState.FAILED),
        (["FAILED.txt"], JobState.FAILED),
    ],
)
def test_only_the_labs_word_that_nothing_ran_refunds_a_job(sent, markers, state):
    bench = sent()
    for name in markers:
        (bench.folder / name).touch()
    assert bench.lab.cancel(KEY).state is state


def test_a_failed_job_keeps_the_wells_that_were_written_whole(sent):
    bench = sent()
    bench.answer((INPUTS / "plate-half-written.csv").read_bytes())
    assert values(bench.answer("The lamp blew.\n", "failed")) == [12.5, None, None, None]


def test_each_agents_designs_are_spread_over_the_plate(sent):
    designs = [f"{agent}{number}" for agent in "abcd" for number in range(24)]
    batch = sent(designs, plate=96).batch()
    assert sorted(row["id"] for row in batch) == sorted(designs)
    for agent in "abcd":
        assert len({row["well"][0] for row in batch if row["id"][0] == agent}) >= 6


def test_the_worklist_keeps_text_as_text_and_can_be_filled_in(sent):
    bench = sent(["007", "=1+1", "1E3"])
    assert "'=1+1" in [row["id"] for row in bench.batch()]
    book = load_workbook(bench.folder / "worklist.xlsx")
    rows = list(book.active.iter_rows(min_row=2))
    assert {cell.data_type for row in rows for cell in row[:2]} == {"s"}
    book.save(bench.folder / "results.xlsx")
    assert "3 of the 3 wells are empty" in bench.lab.poll(KEY).message
    for design, _, reading in rows:
        reading.value = {"007": 1.25, "=1+1": 2, "1E3": 3}[design.value]
    book.save(bench.folder / "results.xlsx")
    assert values(bench.lab.poll(KEY)) == [1.25, 2, 3]


@pytest.mark.parametrize(("delimiter", "mark"), [(",", "."), (";", ","), ("\t", ",")])
def test_a_grid_is_read_by_the_plate_map(sent, delimiter, mark):
    bench = sent([str(number) for number in range(30)], plate=96)
    grid = bench.grid(lambda design: f"{design}{mark}5", corner="<>", delimiter=delimiter)
    cut = bench.answer("".join(grid.splitlines(keepends=True)[:3]))
    assert (cut.state, cut.held) == (JobState.RUNNING, False)
    report = bench.answer(f"Reader 7, run 12\n\n{grid}\nEnd time: 12:30\n")
    assert values(report) == [number + 0.5 for number in range(30)]


def test_grids_of_several_plates_and_readouts_go_by_their_titles(sent):
    bench = sent([str(number) for number in range(100)], ("yield", "zinc"), plate=96)
    assert bench.answer(bench.grid(int, 1, "yield") + bench.grid(int, 2, "yield")).held
    assert "which it is" in bench.note
    blocks = [
        f"Plate {plate}: {name}\n{bench.grid(lambda d, sign=sign: sign * int(d), plate)}\n"
        for plate in (2, 1)
        for name, sign in (("Zinc", -1), ("Yield", 1))
    ]
    bench.answer("".join(blocks[:2]))
    report = bench.answer("".join(blocks[2:]), "results-more.csv")
    assert values(report) == [-value for value in values(report, "zinc")] == list(range(100))


def test_a_grids_column_numbers_may_be_formatted_but_not_missing(sent):
    bench = sent("ab", plate=96)
    assert bench.answer(",,2,3\nA,5,5,\n").held
    assert "1, 2, 3 with no gap" in bench.note
    assert values(bench.answer(",1.00E+00,2.00E+00\nA,5,5\n")) == [5, 5]


def test_a_grid_row_that_has_shifted_is_refused(sent):
    bench = sent([str(number) for number in range(96)], plate=96)
    assert bench.answer(bench.grid(lambda design: "1,5" if design == "7" else 2)).held
    assert "more than the grid's 12 cells" in bench.note


def test_a_list_may_name_the_wells_of_a_384_well_plate(sent):
    bench = sent([str(number) for number in range(384)], plate=384)
    assert bench.batch()[-1]["well"] == "P24"
    rows = [f"{row['well'][0]}{row['well'][1:]:0>2},{row['id']}\n" for row in bench.batch()]
    assert values(bench.answer("".join(["Well,Yield (%)\n", *rows]))) == list(range(384))


@pytest.mark.parametrize(
    "content",
    [
        "id,yield\na,1\nb,Invalid\nc,>9\na,2\nb,4\nc,7\n",
        "id,yield 1,yield 2,yield 3\na,1,2,\nb,***,4,\nc,>9,7,\n",
        "id,yield,status\na,1,ok\nb,0,failed\nc,>9,\na,2,ok\nb,4,\nc,7,\n",
    ],
)
def test_replicates_are_averaged(sent, content):
    bench = sent("abc", replicates=2)
    report = bench.answer(content)
    assert (len(bench.batch()), values(report), report.extra_wells) == (6, [1.5, 4, 8], 0)
    assert report.readings[2].status is WellStatus.ABOVE_RANGE


def test_a_design_ordered_twice_gets_two_readings_and_further_wells_are_counted(sent):
    report = sent("aab", reduce="replicates").answer("id,yield\na,1\na,2\nb,3\nb,5\n")
    assert (values(report), report.extra_wells) == ([1, 2, 4], 1)


def test_two_copies_of_a_plate_are_not_taken_for_replicates(sent):
    bench = sent("a")
    (bench.folder / "results (old).csv").write_text("id,yield\na,1\n")
    assert bench.answer("id,yield\na,2\n").held
    assert "old copy" in bench.note


def test_a_person_can_begin_and_end_a_job_once_without_its_folder(sent):
    bench = sent(settle=600)
    assert [bench.lab.begin(KEY, note) for note in ("by kim", "by lee")] == [True, False]
    assert bench.open().poll(KEY) == JobReport(JobState.RUNNING, message="by kim")
    for name in ("..\\..\\plate.csv", "../../plate.csv"):
        bench.lab.keep(KEY, {name: b"1"})
    assert [file.parents[2] for file in bench.root.rglob("*plate.csv")] == [bench.folder]
    failed = JobReport(JobState.FAILED, message="dropped")
    assert bench.lab.end(KEY, failed) == bench.lab.end(KEY, failed) == bench.open().poll(KEY)
    with pytest.raises(InputError, match="already ended"):
        bench.lab.end(KEY, JobReport(JobState.NOT_RUN))
    with pytest.raises(InputError, match="no job"):
        bench.lab.end("job-2", failed)


def test_keys_that_a_file_system_could_confuse_get_folders_of_their_own(tmp_path):
    bench = Bench(tmp_path)
    for key in ("a-b", "A-b", "a/b", "../a-b", "nul"):
        bench.lab.submit(replace(bench.job, key=key))
    assert len({file.parent.name.lower() for file in tmp_path.glob("inbox/*/batch.csv")}) == 5


def test_health_creates_nothing_and_notices_a_share_that_is_away(tmp_path):
    assert Bench(tmp_path).lab.health().ready
    away = Bench(tmp_path / "study", path=str(tmp_path / "share" / "inbox"))
    assert not away.lab.health().ready
    with pytest.raises(LabUnreachableError):
        away.lab.submit(away.job)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"plate": 48}, "96 or 384"),
        ({"replicate": 2}, "Did you mean 'replicates'"),
        ({"ranges": {"yeild": [0, 1]}}, "Did you mean 'yield'"),
        ({"ranges": {"yield": [1, 0]}}, "lowest, highest"),
    ],
)
def test_a_bad_setting_names_its_remedy(tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        Bench(tmp_path, **settings)
