"""Finds the ledger that a study should go on in. Nothing is ever overwritten."""

from collections.abc import Callable
from dataclasses import replace
from itertools import count
from typing import NamedTuple

from labquota_base.errors import InputError
from scheduler.campaigns.rules import Rules
from scheduler.engine.registry import make_policy, unversioned
from scheduler.state.defaults import on_stored_defaults, other_libraries, read_differently, rules_of
from scheduler.state.events import AgentAdded, StudyStarted
from scheduler.state.identity import changes, moved_labs, without_newcomers
from scheduler.store.database import Database
from scheduler.store.ledger import Ledger, study_names


class Found(NamedTuple):
    """A ledger, and what the user should be told of it; nothing if it is simply new."""

    ledger: Ledger
    notice: str


def ledger_for(
    database: Database,
    opening: Callable[[Rules | None], StudyStarted],
    asked: str,
    leave_unfinished: bool = False,
    live: bool = False,
) -> Found:
    """The stored ledger of this very study, or else a new one.

    A study that differs from a finished namesake is stored as NAME-2, NAME-3 and so on. The file
    of a `live` study may list more agents, which the operator has added or can add. An upgrade
    makes no difference: a study keeps the defaults, rules and policy's version it started with.

    Args:
        opening: Gives the study's first event under a stored study's rules, or as a new study.
        asked: The study's name.

    Raises:
        InputError: The latest namesake differs and is unfinished, unless `leave_unfinished`. Or
            the version of the policy that the stored study needs is not installed.
    """
    taken = set(study_names(database))
    name, latest = asked, None
    numbers = count(2)
    while name in taken:
        ledger = Ledger.read(database, name)
        # A user may have named some other study NAME-2.
        if name == asked or ledger.started.source.get("name") == asked:
            started = opening(rules_of(ledger.started))
            if not (what := "; ".join(changes(ledger.started, _comparable(ledger, started, live)))):
                return Found(ledger, _going_on(ledger, started))
            latest = ledger
        name = f"{asked}-{next(numbers)}"
    notice = ""
    if latest is not None:
        if not (latest.finished or leave_unfinished):
            raise InputError(
                f"the study {latest.name!r} is unfinished, and this one differs: {what}",
                _sentences(
                    "Undo the change to resume it, or start afresh with --study NEW-NAME.",
                    other_libraries(latest.started),
                ),
                str(database.address),
            )
        notice = (
            f"This study differs from the stored {latest.name!r} ({what}), "
            f"so it is stored as {name!r}."
        )
    started = opening(None)
    renamed = replace(started, plan=replace(started.plan, name=name))
    return Found(Ledger.create(database, renamed), notice)


def _comparable(ledger: Ledger, started: StudyStarted, live: bool) -> StudyStarted:
    added = {event.agent for event in ledger.events if isinstance(event, AgentAdded)}
    all_known = added.union(ledger.started.plan.agents).issuperset(started.plan.agents)
    if all_known or (live and not ledger.finished):
        started = without_newcomers(ledger.started, started)
    return on_stored_defaults(ledger.started, started)


def _going_on(ledger: Ledger, given: StudyStarted) -> str:
    settings, version = ledger.started.plan.settings, ledger.started.policy_version
    make_policy(settings.policy, settings.options, version)  # Refuse before anything is stored.
    policy = ""
    name = unversioned(settings.policy)
    if (name, version) != (unversioned(given.plan.settings.policy), given.policy_version):
        policy = f"It keeps version {version} of the policy {name!r}."
    moved = _sentences(moved_labs(ledger.started, given), read_differently(ledger.started, given))
    if ledger.finished:
        finished = f"The study {ledger.name!r} has already finished. This is its stored result."
        return _sentences(finished, policy, moved)
    resuming = f"Resuming the study {ledger.name!r} after event {len(ledger.entries):,}."
    return _sentences(resuming, policy, moved, other_libraries(ledger.started))


def _sentences(*parts: str) -> str:
    return " ".join(filter(None, parts))
