"""Secrets from the environment, or from the files in which Docker and systemd hand them over."""

import os
from pathlib import Path

from labquota_base.errors import InputError

FILE_SUFFIX = "_FILE"


def secret_in(variable: str) -> str | None:
    """The value of NAME, or the text of the file that NAME_FILE names. Blank counts as unset."""
    value = os.environ.get(variable, "")
    pointer = variable + FILE_SUFFIX
    if not (path := os.environ.get(pointer, "").strip()):
        return value if value.strip() else None
    if value.strip():
        raise InputError(f"both {variable} and {pointer} are set", "Unset one of them.")
    # No message quotes the path, which by a slip may be the secret itself.
    remedy = "Name a readable text file that holds the value."
    try:
        text = Path(path).read_text(encoding="utf-8-sig").strip()
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or "it is not UTF-8"
        raise InputError(f"cannot read its file: {cause}", remedy, place=pointer) from None
    if not text or "\n" in text:
        problem = f"its file {'has several lines' if text else 'is empty'}"
        raise InputError(problem, "Put the value alone in it.", place=pointer)
    return text
