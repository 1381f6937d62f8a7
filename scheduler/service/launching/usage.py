"""Reads what a harness says of its run: the cost, the tokens, and any failure of its provider."""

import json
import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import jmespath
from jmespath.exceptions import JMESPathError

from scheduler.studyfile.launching import Launch

_LONGEST_ERROR = 300


class Usage(NamedTuple):
    """What one run used. None means that its harness did not say.

    Attributes:
        cost: In the study's currency.
    """

    cost: float | None
    dollars: float | None
    input_tokens: int | None
    cached_tokens: int | None
    output_tokens: int | None


class Report:
    """One run's reports and output. They may be missing or cut short, if it runs or was killed."""

    def __init__(self, launch: Launch, folder: Path, log: Path) -> None:
        self._launch, self._harness, self._folder, self._log = launch, launch.harness, folder, log
        paths = [path for pattern in self._harness.reports for path in self._find(pattern)]
        self._output = _text(log)
        texts = [*map(_text, paths), self._output]
        self._documents = [document for text in texts for document in _documents(text)]

    @property
    def transcript(self) -> Path:
        return next(iter(self._find(self._harness.transcript)), self._log)

    @property
    def last_words(self) -> str:
        """The error that it reported, or else the last line of its output."""
        said = self._search(self._harness.error) or self._output.strip().rpartition("\n")[2]
        return " ".join(str(said).split())[:_LONGEST_ERROR]

    def usage(self) -> Usage:
        harness, prices = self._harness, self._launch.agent.token_prices
        queries = harness.input_tokens, harness.cached_tokens, harness.output_tokens
        given, cached, written = (int(self._number(query) or 0) for query in queries)
        cost, dollars = None, self._number(harness.dollars)
        if prices and (given or written):
            cost = prices.cost(given, cached, written)
        elif dollars is not None and self._launch.dollar:
            cost = dollars * self._launch.dollar
        if not (given or written):
            return Usage(cost, dollars, None, None, None)
        return Usage(cost, dollars, given, cached, written)

    def provider_error(self, status: int | None) -> str:
        """The error that ended the run, if it was not the agent's fault."""
        if self._harness.error:
            error = str(self._search(self._harness.error) or "")
        else:
            error = self._output[-_LONGEST_ERROR:] if status else ""
        pattern = self._harness.provider_errors
        return " ".join(error.split())[:_LONGEST_ERROR] if pattern and pattern.search(error) else ""

    def _find(self, pattern: str | None) -> list[Path]:
        """The agent can write in its folder, so a link that leads out of it is not followed."""
        found = sorted(self._folder.glob(pattern)) if pattern else []
        return [path for path in found if path.resolve().is_relative_to(self._folder.resolve())]

    def _search(self, query: str | None) -> Any:
        with suppress(JMESPathError):  # A function met a value of another type.
            return jmespath.search(query, self._documents) if query else None
        return None

    def _number(self, query: str | None) -> float | None:
        value = self._search(query)
        return float(value) if type(value) in (int, float) and 0 <= value < math.inf else None


def _text(path: Path) -> str:
    return path.read_text("utf-8", errors="replace") if path.is_file() else ""


def _documents(text: str) -> Iterator[Any]:
    """The text as one JSON document, or else those of its lines that are JSON objects."""
    try:
        yield json.loads(text)
    except ValueError:
        for line in text.split("\n"):
            if line.startswith("{"):
                with suppress(ValueError):
                    yield json.loads(line)
