"""Makes a source of simulated studies from a user's study file."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from labquota_base.errors import InputError
from scheduler.campaigns.loading import resplit
from scheduler.studyfile.schema import AgentSpec
from scheduler.studyfile.study import Study
from simulations.agents import ROSTER
from simulations.agents.roster import RECIPES
from simulations.agents.study_agent import agents_of
from simulations.sources.bank import Bankable
from simulations.sources.commands import CommandAgent
from simulations.sources.source import WITHOUT_RECORD
from simulations.sources.tables import TableSource, banked
from simulations.worlds import ENTRANTS

RECORD_RUNS = 30


def study_source(
    study: Study, scenarios: Sequence[str], runs: int, jobs: int = -1, exact: bool = False
) -> TableSource:
    """Bank the study's agents, or the roster if it lists none, on its tables."""
    entrants = None if study.agents else ENTRANTS
    if not study.agents:
        study = replace(study, agents=tuple(AgentSpec(name=name, builtin=name) for name in ROSTER))
    agents, builtins = agents_of(study), list[Bankable]()
    for number, agent in enumerate(study.agents):
        with study.document.blaming("agents", number):
            if agent.in_process:
                builtins.append(agent.builtin if agent.builtin in RECIPES else agents[agent.name])
            elif not agent.command:
                raise InputError(
                    f"{agent.name!r} is not a built-in agent, and has no `python` or `command`, so "
                    "it cannot be simulated",
                    "Give it a `builtin` stand-in, or replay its recorded runs with --results.",
                )
            elif exact:
                problem = "a command can be simulated only from its banked runs"
                raise InputError(problem, "Leave out --exact.")
            else:
                builtins.append(CommandAgent(agent, study))
    for number, campaign in enumerate(study.campaigns):
        if (
            not (campaign.space and campaign.model)
            and np.isnan(campaign.values[campaign.pool]).any()
        ):
            problem = "some of its designs have no recorded value, so it cannot be simulated"
            raise study.document.mistake(problem, "Give a measured table.", "campaigns", number)
    plan = study.plan()
    bank = banked(study.campaigns, builtins, runs, jobs)
    record_bank = None
    if set(scenarios) - {"own", *WITHOUT_RECORD}:
        others = [resplit(campaign, study.seed + 1) for campaign in study.campaigns]
        record_bank = banked(others, builtins, min(runs, RECORD_RUNS), jobs)
    source = TableSource(plan, study.campaigns, builtins, bank, record_bank, entrants, exact)
    if study.settings.rehearsals and not exact:
        source.twins.build(study.settings.rehearsals, jobs)
    return source
