"""The demo's files: a study on bundled tables, and a record that its agents really earn."""

from collections.abc import Callable, Iterable, Sequence
from itertools import product
from pathlib import Path

import numpy as np

from labquota._api.files import template
from labquota_base.errors import InputError
from labquota_base.files import write_file
from scheduler.campaigns.campaign import Campaign
from scheduler.campaigns.judging.gates import normalised, passes
from scheduler.campaigns.loading import load_campaign, resplit
from scheduler.studyfile.document import read_document
from scheduler.studyfile.schema import AgentSpec, StudySpec
from scheduler.studyfile.validation_errors import validated
from simulations.agents import builtin_agent
from simulations.sources.runs import full_quotas, run_trial

RECORDED_TRIALS = 3

Trial = tuple[Campaign, int, AgentSpec]


def write_demo(folder: Path, track: Callable[[Sequence[Trial]], Iterable[Trial]] = iter) -> Path:
    """Write the demo's study and record, and return the study's path.

    Args:
        folder: Where they go. Only the files of an earlier demo are replaced.
        track: Wraps the record's trials, to show progress.
    """
    path, record, text = folder / "study.toml", folder / "record.csv", template("demo.toml")
    if not (path.is_file() and path.read_bytes().startswith(text.partition("\n")[0].encode())):
        for file in (path, record, folder / "report.html"):
            if file.exists():
                remedy = "It was left as it is. Give the demo a folder of its own."
                raise InputError("the demo did not write this file", remedy, file)
    write_file(path, text)
    spec = validated(StudySpec, read_document(path))
    campaigns = [load_campaign(each, folder, spec.seed) for each in spec.campaigns]
    # Each recorded trial has a split of its own, and none has the study's.
    trials = [
        (other, number, agent)
        for campaign, number in product(campaigns, range(1, RECORDED_TRIALS + 1))
        for other in [resplit(campaign, spec.seed + number)]
        for agent in spec.agents
    ]
    rows = [_recorded(*trial, np.random.default_rng(i)) for i, trial in enumerate(track(trials))]
    write_file(record, "\n".join(["agent,campaign,trial,discovery,learning,resolved", *rows, ""]))
    return path


def _recorded(campaign: Campaign, number: int, agent: AgentSpec, rng: np.random.Generator) -> str:
    assert agent.builtin and campaign.learning
    run = run_trial(campaign, builtin_agent(agent.builtin), full_quotas(campaign), rng)
    discovery = normalised(run.discovery, campaign.discovery.need)
    learning = normalised(run.learning, campaign.learning.need)
    resolved = "yes" if passes(discovery) and passes(learning) else "no"
    return f"{agent.name},{campaign.name},{number},{discovery:.6f},{learning:.6f},{resolved}"
