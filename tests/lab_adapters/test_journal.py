import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from lab_adapters.journal import FileJournal, MemoryJournal
from lab_adapters.registry import LabContext
from labquota_base.errors import InputError


@pytest.fixture(params=["file", "memory"])
def journal(request, tmp_path):
    return FileJournal(tmp_path / "a" / "b") if request.param == "file" else MemoryJournal()


def test_put_replaces_and_put_if_absent_does_not(journal):
    assert journal.get("job") is None
    assert journal.put_if_absent("job", {"step": 1})
    assert not journal.put_if_absent("job", {"step": 1})
    assert not journal.put_if_absent("job", {"step": 2})
    assert journal.get("job") == {"step": 1}
    journal.put("job", {"step": 3})
    assert journal.get("job") == {"step": 3}


def test_any_text_is_a_key_of_its_own(journal):
    keys = ["a", "A", "../a", "NUL", "a/b:c", "é" * 400, ""]
    for number, key in enumerate(keys):
        journal.put(key, {"number": number})
    assert [journal.get(key)["number"] for key in keys] == list(range(len(keys)))


def test_one_thread_wins_a_claim(journal):
    with ThreadPoolExecutor(8) as pool:
        won = list(pool.map(lambda n: journal.put_if_absent("job", {"by": n}), range(16)))
    assert won.count(True) == 1
    assert journal.get("job") == {"by": won.index(True)}


CLAIMS = """
import pathlib, sys
from lab_adapters.journal import FileJournal
journal = FileJournal(pathlib.Path(sys.argv[1]))
print(*(n for n in range(40) if journal.put_if_absent(str(n), {})))
"""


def test_one_process_wins_each_claim(tmp_path):
    command = [sys.executable, "-c", CLAIMS, tmp_path]
    racers = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(3)]
    won = [int(word) for racer in racers for word in racer.communicate()[0].split()]
    assert sorted(won) == list(range(40))
    assert not list(tmp_path.glob("draft-*"))


def test_the_default_journal_appears_beside_the_study_on_the_first_write(tmp_path):
    journal = LabContext(tmp_path, {}, (), np.empty((0, 0))).journal
    assert journal.get("job") is None
    assert not list(tmp_path.iterdir())
    journal.put("job", {"sent": True})
    assert FileJournal(tmp_path / ".labquota" / "journal").get("job") == {"sent": True}


def test_a_damaged_entry_is_not_taken_for_a_missing_one(tmp_path):
    journal = FileJournal(tmp_path)
    journal.put("job", {})
    next(tmp_path.rglob("entry.json")).write_text("")
    with pytest.raises(InputError, match="damaged"):
        journal.get("job")
    assert not journal.put_if_absent("job", {})


def test_a_folder_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="cannot use the journal"):
        FileJournal(tmp_path / "file" / "journal").put_if_absent("job", {})
