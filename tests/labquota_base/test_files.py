import errno
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from labquota_base.errors import InputError
from labquota_base.files import atomic_writer, write_atomically, write_file


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    write_file(path := tmp_path / "file", "old")
    with pytest.raises(KeyboardInterrupt), atomic_writer(path) as file:
        file.write(b"new")
        file.flush()
        assert path.read_text() == "old"
        raise KeyboardInterrupt
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


def test_the_content_is_synced_before_it_has_its_name_and_the_folder_after(tmp_path, monkeypatch):
    path, synced = tmp_path / "file", []
    monkeypatch.setattr(os, "fsync", lambda fd: synced.append((os.fstat(fd).st_ino, path.exists())))
    write_atomically(path, b"data")
    assert synced == [(path.stat().st_ino, False), (tmp_path.stat().st_ino, True)]


def test_a_private_file_is_never_readable_by_others(tmp_path):
    (path := tmp_path / "key").touch(0o644)
    with atomic_writer(path, private=True) as file:
        assert os.fstat(file.fileno()).st_mode & 0o777 == 0o600
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_replaced_file_keeps_its_permissions(tmp_path):
    (path := tmp_path / "report").touch(0o640)
    write_file(path, "new")
    assert path.stat().st_mode & 0o777 == 0o640


def test_one_of_many_writers_gets_a_name_that_must_not_be_overwritten(tmp_path):
    def write(number):
        try:
            write_atomically(tmp_path / "key", b"%d" % number, overwrite=False)
        except FileExistsError:
            return False
        return True

    with ThreadPoolExecutor(8) as pool:
        won = list(pool.map(write, range(16)))
    assert won.count(True) == 1 and (tmp_path / "key").read_text() == str(won.index(True))


def test_a_file_system_without_hard_links_still_refuses_to_overwrite(tmp_path, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.EPERM, "no hard links")

    monkeypatch.setattr(Path, "hardlink_to", unsupported)
    write_file(path := tmp_path / "file", "first", overwrite=False)
    with pytest.raises(InputError, match="already exists"):
        write_file(path, "second", overwrite=False)
    assert path.read_text() == "first"


def test_a_link_or_a_pipe_that_the_user_names_is_written_through(tmp_path):
    (link := tmp_path / "link").symlink_to(tmp_path / "target")
    write_file(link, "text")
    assert link.is_symlink() and (tmp_path / "target").read_text() == "text"
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_file(pipe, "text")
        assert pipe.is_fifo() and reader.read() == b"text"
