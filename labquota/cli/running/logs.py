"""The service's log: text or one JSON object a line, from every library, and with no secret."""

import logging
import re
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

from pythonjsonlogger.json import JsonFormatter

from lab_adapters.remote.credentials import HIDDEN, Credentials

_OUR_PACKAGES = ("labquota", "simulations", "scheduler", "priors", "lab_adapters", "labquota_base")
_TOKEN = r"(?<![a-z0-9])[a-z2-7]{32}(?![a-z0-9])"  # The shape of every link's secret and token.
_PASSWORD_IN_URL = re.compile(r"(://[^/\s:@]*:)[^\s/]+(?=@)")


class Redactor(Credentials):
    """Hides what it was told to `keep`, and whatever looks like a token or a URL's password."""

    def hide(self, value: Any) -> Any:
        if isinstance(value := super().hide(value), str):
            return re.sub(_TOKEN, HIDDEN, _PASSWORD_IN_URL.sub(rf"\1{HIDDEN}", value))
        return value


class _Text(logging.Formatter):
    def __init__(self, redactor: Redactor) -> None:
        super().__init__("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%SZ")
        self.converter = time.gmtime
        self._redactor = redactor

    def format(self, record: logging.LogRecord) -> str:
        return str(self._redactor.hide(super().format(record)))

    def formatMessage(self, record: logging.LogRecord) -> str:
        # A lab's message must not pass for a line of the log, or steer a terminal.
        line = super().formatMessage(record)
        line = self._redactor.hide(line)  # Before the n of \n can pass for part of a token.
        return re.sub(r"[\x00-\x1f\x7f]", lambda found: repr(found[0])[1:-1], line)


class _Json(JsonFormatter):
    def __init__(self, redactor: Redactor) -> None:
        super().__init__(rename_fields={"exc_info": "exception"})
        self._redactor = redactor

    def add_fields(
        self, log_data: dict[str, Any], record: logging.LogRecord, message_dict: dict[str, Any]
    ) -> None:
        fields: dict[str, Any] = {}
        super().add_fields(fields, record, message_dict)
        fields.pop("color_message", None)  # uvicorn's copy of the message.
        moment = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        log_data.update(time=moment, level=record.levelname.lower(), logger=record.name)
        for name, value in fields.items():
            plain = isinstance(value, int | float | list | dict | None)
            log_data[name] = self._redactor.hide(value if plain else str(value))


@contextmanager
def service_log(form: str, level: str) -> Iterator[Redactor]:
    """Log to standard error meanwhile, with Python's warnings and the failures of threads."""
    redactor, root = Redactor(), logging.getLogger()
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Json(redactor) if form == "json" else _Text(redactor))
    handler.setLevel(level.upper())
    # Libraries stay at warnings: below that, APScheduler logs each tick and httpx each address.
    loggers = [logging.getLogger(name) for name in _OUR_PACKAGES]
    levels = [each.level for each in loggers]
    hooks = threading.excepthook, sys.unraisablehook
    threading.excepthook = sys.unraisablehook = _log_uncaught
    for each in loggers:
        each.setLevel(level.upper())
    root.addHandler(handler)
    logging.captureWarnings(True)
    try:
        yield redactor
    finally:
        logging.captureWarnings(False)
        root.removeHandler(handler)
        for each, was in zip(loggers, levels, strict=True):
            each.setLevel(was)
        threading.excepthook, sys.unraisablehook = hooks


def _log_uncaught(failure: Any) -> None:
    logging.getLogger("labquota").error(
        "Unexpected failure in the background",
        exc_info=(failure.exc_type, failure.exc_value, failure.exc_traceback),
    )
