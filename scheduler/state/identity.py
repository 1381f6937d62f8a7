"""What makes two studies the same one. Comments, layout and the names of files do not."""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, replace
from importlib.metadata import version
from typing import Any

from scheduler.campaigns.judging.scores import Score
from scheduler.campaigns.prepared import prepared_periods
from scheduler.campaigns.summary import science_of
from scheduler.engine.registry import make_policy, unversioned
from scheduler.state.defaults import choices_of, rules_of
from scheduler.state.events import StudyStarted
from scheduler.studyfile.schema import AgentSpec
from scheduler.studyfile.study import Study

_CAMPAIGN_PARTS = {
    "task": "the task",
    "data": "the data",
    "gates": "the gates",
    "controls": "the controls",
    "verifier": "the verifier",
}
# How a lab is reached has no bearing on what it measures. Nor has any key that ends in `_env`.
_LAB_ADDRESS = ("url", "data_url", "host", "port", "path")
_LAB_ACCESS = frozenset(
    {*_LAB_ADDRESS, "tls", "ca_file", "cert_file"}
    | {"timeout", "patience", "settle", "busy_errors", "max_jobs"}
)


def version_of(spec: AgentSpec, code_version: Callable[[AgentSpec], str]) -> str:
    """What the ledger records as an agent's version."""
    parts = [spec.version, code_version(spec) if spec.in_process else ""]
    if spec.command:
        parts.append(
            f"command {hashlib.sha256(json.dumps(spec.command).encode()).hexdigest()[:12]}"
        )
    if spec.harness:
        settings = json.dumps([spec.arguments, spec.options], sort_keys=True, default=str)
        parts.append(f"{spec.harness} {hashlib.sha256(settings.encode()).hexdigest()[:12]}")
    return ", ".join(filter(None, [*parts, spec.model]))


def start_of(study: Study, agent_versions: Mapping[str, str]) -> StudyStarted:
    """A study's first event. An agent's version is text that changes whenever its runs might."""
    study.check_prepared()
    campaigns = {
        campaign.name: {
            "designs": campaign.spec.designs,
            "data": campaign.designs.data_hash,
            "fingerprint": campaign.identity,
            "gates": {}
            if campaign.score
            else {
                "discovery": campaign.discovery.need,
                "learning": campaign.learning.need if campaign.learning else None,
            },
            "lab": study.lab_specs[campaign.name].model_dump(),
            "controls": campaign.controls or None,
            "prepared": {design: asdict(each) for design, each in campaign.preparation.readings},
            "verifier": study.service.verifiers.get(campaign.name),
            **science_of(campaign),
            **({"task": campaign.task.summary()} if campaign.task else {}),
        }
        for campaign in study.campaigns
    }
    source = {
        "name": study.name,
        "file": study.path.name,
        "text": _without_webhooks(study),
        "version": version("labquota"),
        "rules": study.rules,
        "agents": dict(agent_versions),
        "campaigns": campaigns,
        "warnings": study.warnings,
        "currency": study.currency,
        "baseline": study.baseline,
        "periods": prepared_periods(study.path.parent, study.campaigns),
        **choices_of(study),
    }
    # The ledger holds the limit itself, so that a later default cannot alter an audit.
    plan = study.plan()
    plan = replace(
        plan, settings=plan.settings.model_copy(update={"stop_regret": plan.stop_regret})
    )
    policy = make_policy(study.settings.policy, study.settings.options)
    # Through JSON, so that it equals what a ledger gives back.
    return StudyStarted(plan, policy.version, json.loads(json.dumps(source, default=str)))


def _without_webhooks(study: Study) -> str:
    """The file's text. A webhook's URL is often its own password."""
    text = study.document.text
    urls = [study.service.alert_webhook, *(agent.webhook for agent in study.agents)]
    for url in sorted(filter(None, urls), key=len, reverse=True):
        text = text.replace(url, "https://hidden")
    return text


def without_newcomers(stored: StudyStarted, given: StudyStarted) -> StudyStarted:
    """A study less the agents that its file lists after those it started with."""
    first = stored.plan.agents
    newcomers = given.plan.agents[len(first) :]
    if not newcomers or given.plan.agents[: len(first)] != first:
        return given
    old, new = (
        [record for record in each.plan.records if record.agent not in newcomers]
        for each in (stored, given)
    )
    records = stored.plan.records if old == new else given.plan.records
    versions = {name: given.source["agents"][name] for name in first}
    plan = replace(given.plan, agents=first, records=records)
    return replace(given, plan=plan, source=given.source | {"agents": versions})


def changes(stored: StudyStarted, given: StudyStarted) -> list[str]:
    """How a study differs from a stored one, in words. Empty if they would run alike."""
    return [*_in_settings(stored, given), *_in_agents(stored, given), *_in_campaigns(stored, given)]


def campaign_changes(stored: StudyStarted, given: StudyStarted) -> list[str]:
    """Those of the `changes` that are in the campaigns."""
    return list(_in_campaigns(stored, given))


def moved_labs(stored: StudyStarted, given: StudyStarted) -> str:
    """A sentence on the labs that have a new address. One may be another lab, or a stand-in."""
    old, new = stored.source["campaigns"], given.source["campaigns"]
    moved = [
        name
        for name in old
        if any(old[name]["lab"].get(key) != new[name]["lab"].get(key) for key in _LAB_ADDRESS)
    ]
    if not moved:
        return ""
    return (
        f"It started with the lab of {', '.join(moved)} at another address. If that was another "
        "lab, start afresh with --study NEW-NAME."
    )


def _as_written(started: StudyStarted) -> dict[str, object]:
    settings = started.plan.settings.model_dump(exclude={"outcome_model"})
    return {"seed": started.plan.seed, **settings}


def _in_settings(stored: StudyStarted, given: StudyStarted) -> Iterator[str]:
    old, new = _as_written(stored), _as_written(given)
    # A file may name the version that its study has, or no version at all.
    name = unversioned(stored.plan.settings.policy)
    if new["policy"] in (name, f"{name}@{stored.policy_version}"):
        new["policy"] = old["policy"]
    for key in old:
        if old[key] != new[key]:
            yield f"{key} was {_shown(old[key])} and is now {_shown(new[key])}"
    if stored.plan.outcome_model != given.plan.outcome_model:
        yield "the outcome model changed"
    if stored.plan.records != given.plan.records:
        yield "the recorded results changed"


def _in_agents(stored: StudyStarted, given: StudyStarted) -> Iterator[str]:
    if stored.plan.agents != given.plan.agents:
        yield f"the agents were {', '.join(stored.plan.agents)}"
        return
    for name, agent_version in given.source["agents"].items():
        if stored.source.get("agents", {}).get(name) != agent_version:
            yield f"the agent {name} changed, and a new version is a new agent"
        if name in given.plan.remembering and name not in stored.plan.remembering:
            yield f"the agent {name} had keeps_memory = false"


def _in_campaigns(stored: StudyStarted, given: StudyStarted) -> Iterator[str]:
    if stored.plan.campaign_names != given.plan.campaign_names:
        yield f"the campaigns were {', '.join(stored.plan.campaign_names)}"
        return
    if (then := rules_of(stored)) != (now := rules_of(given)):
        yield f"rules was {then} and is now {now}"
        return
    for before, after in zip(stored.plan.campaigns, given.plan.campaigns, strict=True):
        name = after.name
        old, new = stored.source.get("campaigns", {}).get(name, {}), given.source["campaigns"][name]
        found = [
            f"{key} of {name} was {getattr(before, key)} and is now {getattr(after, key)}"
            for key in ("rounds", "batch", "capacity", "cost")
            if getattr(before, key) != getattr(after, key)
        ]
        found += [
            f"{part} of {name} changed"
            for key, part in _CAMPAIGN_PARTS.items()
            if old.get(key) != new.get(key)
        ]
        if _scoring(old) != _scoring(new):
            found.append(f"the score of {name} changed")
        found += [
            f"{key} of the lab of {name} changed"
            for key in _lab_changes(old.get("lab", {}), new["lab"])
        ]
        if bool(before.deferred) != bool(after.deferred):
            found.append(f"holdout_measured of {name} changed")
        same_seed = stored.plan.seed == given.plan.seed  # Another seed explains another split.
        if not found and same_seed and old.get("fingerprint") != new["fingerprint"]:
            found.append(f"the split or the gates' rules of {name} changed")
        yield from found


def _scoring(about: Mapping[str, Any]) -> Score | None:
    """A campaign's score rule without its units, which are only for display."""
    if "score" not in about:
        return None
    score = Score.from_json(about["score"])
    return replace(score, objectives=tuple(replace(each, unit="") for each in score.objectives))


def _lab_changes(old: Mapping[str, object], new: Mapping[str, object]) -> list[str]:
    if old.get("kind") != new.get("kind"):
        return ["kind"]
    changed = [key for key in {**old, **new} if old.get(key) != new.get(key)]
    return [key for key in changed if key not in _LAB_ACCESS and not key.endswith("_env")]


def _shown(setting: object) -> str:
    return "not set" if setting is None else json.dumps(setting, ensure_ascii=False)
