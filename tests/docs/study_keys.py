"""Checks a piece of a study file against the schema."""

import tomllib

from lab_adapters import registry as labs
from lab_adapters.inbox.settings import InboxSettings
from lab_adapters.madsci.settings import MadsciSettings
from lab_adapters.settings import LabSettings
from lab_adapters.sila.settings import SilaSettings
from lab_adapters.twin.lab import FunctionSettings, TwinSettings
from priors.record.rules import parse_rule
from scheduler.campaigns.loading import with_folder_settings
from scheduler.engine import registry as policies
from scheduler.studyfile.schema import LabSpec, StudySpec
from simulations.agents import builtin_agent
from simulations.agents.registry import ENTRY_POINT_GROUP
from tests.docs.pages import ROOT

LAB_SETTINGS = {
    "replay": LabSettings,
    "twin": TwinSettings,
    "function": FunctionSettings,
    "inbox": InboxSettings,
    "madsci": MadsciSettings,
    "sila": SilaSettings,
}
_CAMPAIGN = {
    "name": "screen",
    "designs": "designs.csv",
    "factors": ["x"],
    "objective": "y",
    "rounds": 2,
    "batch": 4,
    "holdout": 0.2,
    "discovery": {"rule": "hits", "at_least": 1, "need": 2},
}


def check_toml(text):
    """It may be a whole study, some of its tables, keys of a campaign, or entry points."""
    tables = tomllib.loads(text)
    if "project" in tables:
        groups = {labs.GROUP, policies.GROUP, ENTRY_POINT_GROUP}
        assert set(tables["project"]["entry-points"]) <= groups
        return
    if not tables.keys() & StudySpec.model_fields.keys():
        tables = {"campaigns": [_CAMPAIGN | tables]}
    for keys in tables.get("campaigns", ()):
        if "task" in keys:  # The example task stands in for any other.
            keys |= with_folder_settings(keys | {"task": "dye-screen"}, ROOT / "examples/tasks")
    study = StudySpec.model_validate({"campaigns": [_CAMPAIGN]} | tables)
    policies.make_policy(study.scheduler.policy, study.scheduler.options)
    for agent in study.agents:
        if agent.builtin:
            builtin_agent(agent.builtin)
    for rule in study.service.verifiers.values():
        parse_rule(rule)
    own = [LabSpec(**each.lab) for each in study.campaigns if isinstance(each.lab, dict)]
    for lab in (*study.labs.values(), *own):
        LAB_SETTINGS[lab.kind].read(lab.kind, lab.adapter_settings)
