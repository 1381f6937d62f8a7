"""How the service says no."""

from labquota_base.errors import LabquotaError


class RefusedError(LabquotaError):
    """A request that changes nothing, with the HTTP status that says why."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class TooEarlyError(RefusedError):
    """An order for a round that has yet to open, which may be taken in a moment."""


def quoted(text: str) -> str:
    """A stranger's text, short and safe enough for a message."""
    return repr(text if len(text) <= 80 else text[:77] + "...")
