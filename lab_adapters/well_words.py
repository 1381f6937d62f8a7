"""The words and signs with which instruments and technicians say that a well has no number."""

from lab_adapters.lab import WellStatus
from labquota_base.tables import fold

_ABOVE = {"ovrflw", "overflow", "over", "#sat", "sat", "saturated", "#high", "high", "above_range"}
_BELOW = {"#low", "low", "under", "underflow", "below_range", "lod", "loq", "bdl", "blq", "bql"}
_FAILED = {"failed", "fail", "invalid", "error", "missing", "empty", "path?", "range?", "masked"}
_SIGNS = {
    **dict.fromkeys(">≥", WellStatus.ABOVE_RANGE),
    **dict.fromkeys("<≤", WellStatus.BELOW_RANGE),
}


def status_named(text: str) -> WellStatus | None:
    """The status that a word such as OVRFLW or Invalid stands for."""
    word = fold(text)
    if word in _ABOVE:
        return WellStatus.ABOVE_RANGE
    if word in _BELOW:
        return WellStatus.BELOW_RANGE
    return WellStatus.FAILED if word in _FAILED or set(text) in ({"*"}, {"?"}) else None


def split_sign(text: str) -> tuple[WellStatus | None, str]:
    """The side of the range that a bound such as >4.0 is on, if it is one, and the rest of it."""
    side = _SIGNS.get(text[:1])
    return side, text[1:].removeprefix("=").strip() if side else text
