"""What stored studies rely on staying put: each policy's decisions, and campaigns' hashes."""

import hashlib
import inspect
import tempfile
from importlib.resources import files
from pathlib import Path

from priors.record.records import Record
from scheduler.campaigns.loading import load_campaign
from scheduler.campaigns.rules import Rules
from scheduler.campaigns.spec import CampaignSpec
from scheduler.engine import registry
from scheduler.state import events as ev
from scheduler.state.study_state import StudyState
from tests.support import ToyPerformer, make_plan, shape

# Spelt out, as in a ledger, so that a new default is not taken for a new policy.
SETTINGS = {"waves": 4, "prior_strength": 2.0, "pooling": 2.0, "retries": 1, "threshold": None}
CAMPAIGNS = shape("c0", capacity=9), shape("c1", rounds=3, capacity=12, cost=2.0)
RECORD = [
    Record(f"a{agent}", campaign, int(score >= 1), discovery=score)
    for agent, scores in enumerate([(1.3, 1.1), (0.6, 0.8), (0.9, 1.05), (1.0, 0.7), (1.2, 0.95)])
    for campaign, score in zip(("c0", "c1"), scores, strict=True)
]
STUDIES = {
    "level": {"seed": 1},
    "recorded": {"seed": 2, "records": RECORD, "stop_regret": 0.02},
    "short of budget": {"seed": 3, "records": RECORD, "budget": 150.0},
}

_HITS = {"rule": "hits", "at_least": 6, "need": 3}
GATES = {
    "hits": {"discovery": _HITS | {"limits": {"cost": {"below": 3}}}},
    "families": {"discovery": _HITS | {"families": {"distance": 1, "need": 2}}, "sequence": "code"},
    "standouts": {"discovery": {"rule": "standouts", "top": 3, "need": 3}, "group_by": ["kind"]},
    "peaks": {
        "discovery": {
            "rule": "peaks",
            "radius": 0.3,
            "level": 6,
            "summit": 8,
            "top": 1,
            "need": 0.1,
        },
        "factors": ["x"],
    },
    "learning": {"discovery": _HITS, "learning": {"k": 3, "tau": 4, "need": 0.5}},
    "sample": {"discovery": _HITS, "sample": 40},
}


def policies():
    facts = {}
    for entry in registry.BUILT_IN:
        name, factory = entry.partition("@")[0], registry._known()[entry].load()
        options = inspect.signature(factory).parameters.values()
        facts[f"{name}, version {factory.version}"] = [
            *(f"defaults {option.name} to {option.default!r}" for option in options),
            *(f for study in STUDIES for f in _decided(name, factory.version, study)),
        ]
    return facts


def _decided(policy, version, study):
    plan = make_plan(5, CAMPAIGNS, policy=policy, **SETTINGS | STUDIES[study])
    machine = StudyState(ev.StudyStarted(plan, version))
    decisions = [
        ".".join(map(str, event.quotas.values())) if isinstance(event, ev.RoundOpened) else "rest"
        for event in ToyPerformer(plan, failure_rate=0.05).drive(machine)
        if isinstance(event, ev.RoundOpened | ev.CampaignRested)
    ]
    # A belief that moves a little changes some study's decisions, though perhaps not these.
    outlook = machine.scheduler.belief.outlook()
    believed = " ".join(f"{value:.5f}" for value in (*outlook.estimates, outlook.regret))
    return (
        f"decides {study}: {' '.join(decisions)} {machine.ended}",
        f"believes {study}: {believed}",
    )


def identities():
    tables = [path for path in files("lab_adapters.bundled").iterdir() if path.suffix == ".csv"]
    facts = {f"bundled:{path.stem}": [f"hashes to {_text_hash(path)}"] for path in tables}
    rows = [
        f"{n},{'abc'[n % 3]},{'ACGT'[n % 4]}{'ACGT'[n // 4 % 4]}{'ACGT'[n // 16]},{n % 5},{n % 11}"
        for n in range(60)
    ]
    keys = {"name": "c", "designs": "t.csv", "factors": ["x", "kind", "code"], "objective": "y"}
    keys |= {"rounds": 2, "batch": 4, "seed_designs": 4, "holdout": 0.3}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "t.csv").write_text("\n".join(["x,kind,code,cost,y", *rows, ""]))
        for name, gate in GATES.items():
            for rules in Rules:
                spec = CampaignSpec.model_validate(keys | gate)
                campaign = load_campaign(spec, Path(folder), 1, rules=rules)
                version = f", rules {rules}" if rules > 1 else ""
                facts[f"a campaign with {name}{version}"] = [f"hashes to {campaign.identity[:16]}"]
    return facts


def _text_hash(path):
    return hashlib.sha256(path.read_text("utf-8").encode()).hexdigest()[:16]
