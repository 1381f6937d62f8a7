"""Writes files so that no reader sees half of one, even after a kill or a power cut."""

import errno
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from labquota_base.errors import InputError, explaining_os_errors

# Windows cannot open a folder, and some network file systems cannot sync one.
_CANNOT_SYNC = (errno.EACCES, errno.EINVAL, errno.ENOTSUP)


@contextmanager
def atomic_writer(
    path: Path, *, private: bool = False, overwrite: bool = True
) -> Iterator[BinaryIO]:
    """Open a temporary file that is synced and renamed to `path` if the block succeeds.

    Args:
        private: Only the owner may read it. Otherwise a replaced file's permissions are kept.

    Raises:
        FileExistsError: The path is taken, and `overwrite` is false.
    """
    draft, mode = path.with_name(f".{uuid.uuid4().hex}.part"), 0o600 if private else 0o666
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            if not private and not path.is_symlink():
                with suppress(OSError):
                    shutil.copymode(path, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        if overwrite:
            draft.replace(path)
        else:
            _rename_unless_taken(draft, path)
        sync_folder(path.parent)
    except OSError as error:
        if str(error.filename) == str(draft):
            error.filename = str(path)
        raise
    finally:
        with suppress(OSError):
            draft.unlink()


def write_atomically(
    path: Path, data: bytes, *, private: bool = False, overwrite: bool = True
) -> None:
    """Write bytes with `atomic_writer`. The folder must exist, and a failure is an OSError."""
    with atomic_writer(path, private=private, overwrite=overwrite) as file:
        file.write(data)


def write_file(
    path: Path, content: str | bytes, *, private: bool = False, overwrite: bool = True
) -> None:
    """Write a file that the user named, making its folder. A failure is an InputError."""
    data = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    if path.is_dir():
        raise InputError("this is a folder", "Name a file in it.", path)
    if blocker := next((parent for parent in path.parents if parent.is_file()), None):
        raise InputError("this is a file, not a folder", "Choose another folder.", blocker)
    remedy = "Choose a place that you may write to, and close the file in other programs."
    with explaining_os_errors("write the file", remedy, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            if overwrite and not private and _must_not_be_replaced(path):
                path.write_bytes(data)
            else:
                write_atomically(path, data, private=private, overwrite=overwrite)
        except FileExistsError:
            remedy = "It was left as it is. Choose another folder, or move it away."
            raise InputError("this file already exists", remedy, path) from None


def sync_folder(folder: Path) -> None:
    """Make a folder's list of names durable, where the file system allows it."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        if error.errno not in _CANNOT_SYNC:
            raise


def _rename_unless_taken(draft: Path, path: Path) -> None:
    try:
        path.hardlink_to(draft)
    except OSError:  # The name is taken, or the file system has no hard links.
        if os.path.lexists(path):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(path)) from None
        draft.replace(path)


def _must_not_be_replaced(path: Path) -> bool:
    """A rename would destroy a link or a device such as /dev/null, and ignore write protection."""
    ordinary = path.is_file() and os.access(path, os.W_OK)
    return path.is_symlink() or (path.exists() and not ordinary)
