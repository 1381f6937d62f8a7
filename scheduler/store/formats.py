"""Finds events that a newer labquota wrote, before anything is written beside them."""

import sqlalchemy as sa

from labquota_base.errors import InputError
from scheduler.store import codec
from scheduler.store.address import Address

# Only columns that every revision has. An event is stored with all of its fields, so the latest
# of each kind shows any that are new.
_LATEST_OF_EACH_KIND = sa.text(
    """
    SELECT s.name, COALESCE(p.hash, s.run_id) AS previous, e.sequence, e.at, e.kind, e.payload,
        e.hash
    FROM (SELECT study_id, MAX(sequence) AS sequence FROM events GROUP BY study_id, kind) latest
    JOIN events e ON e.study_id = latest.study_id AND e.sequence = latest.sequence
    JOIN studies s ON s.id = e.study_id
    LEFT JOIN events p ON p.study_id = e.study_id AND p.sequence = e.sequence - 1
    ORDER BY e.study_id, e.sequence
    """
)


def refuse_newer_events(connection: sa.Connection, address: Address) -> None:
    """Raise an InputError if any study has an intact event that this version cannot read."""
    for row in connection.execute(_LATEST_OF_EACH_KIND).all():
        # A damaged event is reported as such, when its own study is read.
        if row.hash == codec.link(row.previous, row.sequence, row.at, row.kind, row.payload):
            try:
                codec.decode(row.kind, row.payload)
            except ValueError as error:
                raise newer_event(error, address, row.name, row.sequence) from None


def newer_event(cause: ValueError, address: Address, study: str, sequence: int) -> InputError:
    """The refusal of an event that is intact and cannot be decoded."""
    return InputError(
        f"a newer labquota wrote this database ({cause})",
        "Upgrade labquota, or use another database.",
        str(address),
        f"study {study!r}, event {sequence}",
    )
