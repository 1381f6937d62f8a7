"""Keeps a study on the defaults that it started with, whatever a later version's are."""

import tomllib
from collections.abc import Mapping
from dataclasses import replace
from importlib.metadata import version
from operator import attrgetter
from typing import Any

from scheduler.campaigns.campaign import Campaign
from scheduler.campaigns.rules import Rules, known_rules
from scheduler.state.events import StudyStarted
from scheduler.studyfile.study import Study

# Their random streams and rounding reach the splits, the policies and the built-in agents.
LIBRARIES = ("numpy", "scipy", "numba", "scikit-learn")

_GATES = ("discovery", "learning")
# A later importer may learn more from the same file. That is no change of the record.
_EVIDENCE = attrgetter(
    "agent", "campaign", "successes", "trials", "discovery", "learning", "weight"
)


def choices_of(study: Study) -> dict[str, Any]:
    """What the ledger keeps to tell the user's choices from labquota's."""
    return {
        "written": {
            "scheduler": sorted(study.settings.model_fields_set),
            "campaigns": {each.name: _written(study, each) for each in study.campaigns},
        },
        "libraries": _libraries(),
        **({"record_revision": study.record_revision} if study.record_revision else {}),
    }


def rules_of(started: StudyStarted) -> Rules:
    """The version of the rules that a study started under."""
    return known_rules(started.source.get("rules", Rules.TABLE_ORDER))


def on_stored_defaults(stored: StudyStarted, given: StudyStarted) -> StudyStarted:
    """`given`, with the stored value of all that both leave to labquota."""
    old, new = stored.source.get("written"), given.source["written"]
    if old is None:
        return given
    chosen = {*old["scheduler"], *new["scheduler"]}
    kept = {key: value for key, value in stored.plan.settings if key not in chosen}
    plan = replace(given.plan, settings=given.plan.settings.model_copy(update=kept))
    if "outcome_model" not in chosen:
        plan = replace(plan, outcome_model=stored.plan.outcome_model)
    if _same_evidence(stored, given) or read_differently(stored, given):
        plan = replace(plan, records=stored.plan.records)
    shapes, campaigns = [], dict(given.source["campaigns"])
    for shape in plan.campaigns:
        if (name := shape.name) in old["campaigns"]:
            chosen = {*old["campaigns"][name], *new["campaigns"][name]}
            campaigns[name] = _about(stored.source["campaigns"][name], campaigns[name], chosen)
            if "capacity" not in chosen:
                then = stored.plan.campaigns[stored.plan.campaign_numbers[name]]
                shape = replace(shape, capacity=then.capacity)
        shapes.append(shape)
    plan = replace(plan, campaigns=tuple(shapes))
    return replace(given, plan=plan, source=given.source | {"campaigns": campaigns})


def as_started(study: Study, started: StudyStarted) -> Study:
    """A study with the name, the settings and the "auto" gates that its ledger holds."""
    campaigns = []
    for campaign in study.campaigns:
        needs = started.source["campaigns"][campaign.name]["gates"]
        written = _written(study, campaign)
        auto = {gate: needs[gate] for gate in _GATES if f"gates.{gate}" not in written}
        campaigns.append(campaign.with_needs(**auto) if auto else campaign)
    plan = started.plan
    return replace(study, name=plan.name, settings=plan.settings, campaigns=tuple(campaigns))


def other_libraries(started: StudyStarted) -> str:
    """A sentence on the libraries that have changed since a study started, if any have."""
    then, now = started.source.get("libraries", {}), _libraries()
    changed = [
        f"{name} {then[name]} (now {now[name]})"
        for name in LIBRARIES
        if then.get(name, now[name]) != now[name]
    ]
    return f"It started under {', '.join(changed)}." if changed else ""


def read_differently(stored: StudyStarted, given: StudyStarted) -> str:
    """A sentence that says so, if the importers have changed how they read the same sources."""
    then, now = (each.source.get("record_revision", 0) for each in (stored, given))
    if then >= now or _same_evidence(stored, given):
        return ""
    old, new = (tomllib.loads(each.source["text"]).get("priors") for each in (stored, given))
    if old != new:
        return ""
    return (
        "It keeps the recorded results in its ledger, although its files now give others: this "
        "version reads such files differently. To use those, start afresh with --study NEW-NAME."
    )


def _same_evidence(stored: StudyStarted, given: StudyStarted) -> bool:
    return [*map(_EVIDENCE, stored.plan.records)] == [*map(_EVIDENCE, given.plan.records)]


def _libraries() -> dict[str, str]:
    return {name: version(name) for name in LIBRARIES}


def _written(study: Study, campaign: Campaign) -> list[str]:
    """Which of a campaign's capacity, needs and lab settings are the user's own."""
    table = next(t for t in study.document.tables["campaigns"] if t["name"] == campaign.name)
    keys = [f"lab.{key}" for key in study.lab_specs[campaign.name].model_dump(exclude_unset=True)]
    keys += [f"gates.{gate}" for gate in _GATES if table.get(gate, {}).get("need") != "auto"]
    return keys if campaign.spec.capacity is None else [*keys, "capacity"]


def _about(old: Mapping[str, Any], new: Mapping[str, Any], chosen: set[str]) -> dict[str, Any]:
    about = dict(new)
    for part in ("gates", "lab"):
        about[part] = {k: v for k, v in old[part].items() if f"{part}.{k}" not in chosen}
        about[part] |= {k: v for k, v in new[part].items() if f"{part}.{k}" in chosen}
    return about
