"""The kinds of deliverable, and the predictions that each gives."""

from collections.abc import Collection, Mapping

from labquota_base.arrays import Floats
from labquota_base.errors import suggest
from scheduler.campaigns.deliverable import MAX_BYTES
from scheduler.grading import javascript
from scheduler.grading.deno import Limits
from scheduler.grading.errors import DeliverableError as DeliverableError
from scheduler.grading.score_table import read_scores

JS_PREDICTOR = "js-predictor"
SCORE_TABLE = "score-table"
KINDS = (JS_PREDICTOR, SCORE_TABLE)
FORMAT_VERSION = 1


def check(
    kind: object, format_version: object, source: object, ids: Collection[str], limits: Limits
) -> None:
    """Refuse a malformed delivery. A predictor is parsed, in a child process, but not run.

    Args:
        ids: The held-out designs, each of which a table must score.

    Raises:
        DeliverableError: The delivery could never be graded.
    """
    text = _text(kind, source, limits)
    if type(format_version) is not int or format_version != FORMAT_VERSION:
        raise DeliverableError(f"The format_version must be the number {FORMAT_VERSION}.")
    if kind == SCORE_TABLE:
        read_scores(text, list(ids))
    else:
        javascript.check_syntax(text, limits)


def warning(kind: str, source: str, example: str, limits: Limits) -> str:
    """Why a predictor fails on an input that its agent can see, or nothing if it works."""
    if kind == JS_PREDICTOR and (fault := javascript.try_once(source, example, limits)):
        return (
            f"The predictor failed on the catalog's first design: {fault}. "
            "Unless you deliver a predictor that works, the trial will fail."
        )
    return ""


def predictions(kind: str, source: str, inputs: Mapping[str, str], limits: Limits) -> Floats:
    """One finite number for each held-out design, in the order of `inputs`.

    Args:
        inputs: Each held-out design's id, and the string that `predict` takes for it.

    Raises:
        DeliverableError: The deliverable is at fault.
        GraderError: This machine is at fault.
    """
    text = _text(kind, source, limits)
    if kind == SCORE_TABLE:
        return read_scores(text, list(inputs))
    return javascript.predict(text, inputs, limits)


def _text(kind: object, source: object, limits: Limits) -> str:
    """The source, once it has passed the checks that all kinds share."""
    if kind not in KINDS:
        name = str(kind)[:60]
        raise DeliverableError(f"{name!r} is not a kind of deliverable. {suggest(name, KINDS)}")
    if not isinstance(source, str) or not source.strip():
        raise DeliverableError("The source must be the text of the file, and cannot be empty.")
    try:
        size = len(source.encode())
    except UnicodeEncodeError:
        raise DeliverableError("The source is not valid Unicode. Save it as UTF-8.") from None
    if size > (most := limits.source_bytes if kind == JS_PREDICTOR else MAX_BYTES):
        raise DeliverableError(
            f"The source has {size:,} bytes, and the limit is {most:,}. "
            "Write its numbers with fewer digits."
        )
    if "\0" in source and kind == SCORE_TABLE:
        raise DeliverableError("The source holds a NUL character. Save it as UTF-8 text.")
    return source.removeprefix("\ufeff")
