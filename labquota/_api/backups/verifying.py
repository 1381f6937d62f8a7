"""Checks the copy of a database."""

from labquota_base.errors import InputError
from scheduler.state.events import DeliverableReceived
from scheduler.store.database import Database
from scheduler.store.deliverables import read_source
from scheduler.store.ledger import Ledger, study_names


def verified_ledgers(copy: Database, original: str) -> list[Ledger]:
    """Every study, with its hash chain and deliverables verified. A fault names the original."""
    try:
        ledgers = [Ledger.read(copy, name) for name in study_names(copy)] or [Ledger.read(copy)]
        for event in (event for ledger in ledgers for event in ledger.events):
            if isinstance(event, DeliverableReceived):
                read_source(copy, event.sha256)
    except InputError as error:
        raise InputError(error.problem, error.remedy, original, error.place) from None
    return ledgers
