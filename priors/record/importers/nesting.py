"""Finds the trials in nested JSON, such as a list of agents that each have a list of results."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from labquota_base.errors import InputError
from labquota_base.tables import fold, limits
from priors.record.importers import columns
from priors.record.importers.batch import REVISION, Batch
from priors.record.rules import Rule
from priors.record.rules.base import OUTCOME_NAMES
from priors.record.rules.exam import PROGRAMMATIC_NAMES
from priors.record.rules.gates import GATES, PASSED

_OUTCOMES = (*OUTCOME_NAMES, *columns.SUCCESSES, "reward", "score", *GATES, *PROGRAMMATIC_NAMES)
_NAMES = {*columns.AGENT, *columns.MODEL, *columns.CAMPAIGN, *columns.TRIAL}
# A trial inherits these, each with its synonyms. A score or a cost around it is only a summary.
_INHERITED = (
    *(columns.AGENT, columns.MODEL, columns.EFFORT, columns.CAMPAIGN),
    *((name,) for name in (*columns.RUN, *columns.GROUPS)),
)
_KEYED_BY = {"agents": "agent", "models": "model", "tasks": "task", "campaigns": "campaign"}
_USUAL_LISTS = ("trials", "results", "records", "data")


def flatten(document: dict[str, Any]) -> dict[str, Any]:
    """An object with the values of its inner objects lifted, under `outer.inner` and `inner`."""
    if dict not in map(type, document.values()):
        return document
    flat = {key: value for key, value in document.items() if not isinstance(value, dict)}
    for outer, value in document.items():
        if isinstance(value, dict):
            for inner, leaf in flatten(value).items():
                flat[f"{outer}.{inner}"] = leaf
                if outer == "gate_results":
                    flat[f"{inner}_passed"] = leaf
                else:
                    flat.setdefault(outer if inner == "name" else inner, leaf)
    return flat


class Nesting:
    """Follows the lists that hold outcomes, under the user's own names for keys too."""

    def __init__(self, batch: Batch, renamed: Mapping[str, str], rule: Rule | None) -> None:
        self._batch = batch
        self._renamed = {fold(own): fold(known) for known, own in renamed.items()}
        self._outcomes = {*_OUTCOMES, *re.findall(r"[\w.]+", fold(str(rule or "")))}

    def in_document(self, document: Any) -> Iterator[tuple[str, Any]]:
        """Each trial of a whole document, with its place."""
        if isinstance(document, list):
            return self._in_list(document, "")
        usual = [key for key in _USUAL_LISTS if isinstance(document.get(key), list)]
        if usual and (not (lists := self._lists(document)) or usual[0] in lists):
            if others := [key for key in lists if key != usual[0]]:
                self._warn(f"the list {usual[0]!r} is read, and {others[0]!r} is not.")
            return self._inheriting(document, usual[0], document[usual[0]], "")
        return self.in_entry(document, "")

    def in_entry(self, entry: Any, place: str) -> Iterator[tuple[str, Any]]:
        """The trials inside an entry, or else the entry itself."""
        if not (lists := self._trial_lists(entry)):
            return iter([(place or "entry 1", entry)])
        if len(lists) > 1:
            problem = f"several lists hold results: {', '.join(map(repr, list(lists)[:20]))}"
            remedy = 'Keep one of them. If the keys name agents, put them under "agents".'
            raise InputError(problem, remedy, self._batch.path, place)
        ((key, inner),) = lists.items()
        self._batch.revision = REVISION
        return self._inheriting(entry, key, inner, f"{place}, {key} " if place else f"{key} ")

    def _in_list(self, entries: list[Any], place: str) -> Iterator[tuple[str, Any]]:
        limits.check_size(len(entries), 0, self._batch.path)
        is_of_groups = any(map(self._trial_lists, entries))
        for number, entry in enumerate(entries, 1):
            if is_of_groups and isinstance(entry, dict) and not self._holds_outcomes(entry):
                self._batch.left_out["entries with no outcome"] += 1
            else:
                yield from self.in_entry(entry, f"{place}entry {number}")

    def _inheriting(
        self, outer: dict[str, Any], key: str, entries: list[Any], place: str
    ) -> Iterator[tuple[str, Any]]:
        around = self._values({name: value for name, value in outer.items() if name != key})
        roles = [(role, dict(around[n] for n in role if n in around)) for role in _INHERITED]
        roles = [(role, values) for role, values in roles if values]
        for where, trial in self._in_list(entries, place):
            own = self._values(trial) if roles else {}
            for role, values in roles if isinstance(trial, dict) else ():
                if own.keys().isdisjoint(role):
                    trial.update(values)
                    self._batch.revision = REVISION
            yield where, trial

    def _trial_lists(self, entry: Any) -> dict[str, list[Any]]:
        """Where an entry has an outcome of its own, only named results inside it are trials."""
        if not ((lists := self._lists(entry)) and self._has_outcome(entry)):
            return lists
        named = {
            key: inner
            for key, inner in lists.items()
            if any(_NAMES.intersection(self._values(each)) for each in inner)
        }
        for key in lists:
            level = "its entries are" if key in named else "the object around it is"
            self._warn(f"outcomes stand both in the list {key!r} and around it. Only {level} read.")
        return named

    def _lists(self, entry: Any) -> dict[str, list[Any]]:
        """The lists with outcomes in an object and in its inner objects, by their dotted keys."""
        found: dict[str, list[Any]] = {}
        if not isinstance(entry, dict) or {dict, list}.isdisjoint(map(type, entry.values())):
            return found
        for key, value in entry.items():
            if isinstance(value, dict) and key in _KEYED_BY:
                value = [
                    (each if isinstance(each, dict) else {"trials": each}) | {_KEYED_BY[key]: name}
                    for name, each in value.items()
                ]
            if isinstance(value, dict):
                found |= {f"{key}.{inner}": each for inner, each in self._lists(value).items()}
            elif (
                isinstance(value, list)
                and key != "rubric"
                and any(map(self._holds_outcomes, value))
            ):
                found[key] = value
        return found

    def _holds_outcomes(self, entry: Any) -> bool:
        return self._has_outcome(entry) or bool(self._lists(entry))

    def _has_outcome(self, entry: Any) -> bool:
        names = self._values(entry)
        has_rubric = isinstance(entry, dict) and "rubric" in entry
        return has_rubric or any(n in self._outcomes or n.endswith(PASSED) for n in names)

    def _values(self, entry: Any) -> dict[str, tuple[str, Any]]:
        """An object's keys and plain values, by the names that labquota knows them by."""
        own = (
            {k: v for k, v in entry.items() if k not in _KEYED_BY}
            if isinstance(entry, dict)
            else {}
        )
        return {
            self._renamed.get(fold(key), fold(key)): (key, value)
            for key, value in flatten(own).items()
            if value is not None and not isinstance(value, list)
        }

    def _warn(self, warning: str) -> None:
        if warning not in self._batch.warnings:
            self._batch.warnings.append(warning)
