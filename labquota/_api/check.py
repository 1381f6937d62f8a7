"""Validating a study and reaching its labs, without starting an experiment."""

import math
from dataclasses import asdict
from datetime import UTC, datetime
from functools import partial
from os import PathLike
from typing import Any

import numpy as np

from lab_adapters.lab import Health, Lab, LabUnreachableError
from lab_adapters.twin import TwinLab
from labquota._api.prepare import costs_of
from labquota._api.studies import load_study
from scheduler.campaigns.campaign import Campaign
from scheduler.campaigns.prepared import prepared_periods, room_to_prepare
from scheduler.engine.goals import ChallengeSpec
from scheduler.grading.task_check import try_verifier
from scheduler.runner.preparation import check_budget
from scheduler.studyfile.schema import DEFAULT_PERIOD
from scheduler.studyfile.shapes import shape_of
from scheduler.studyfile.study import Study

SIZES = ("designs", "seed_designs", "pool", "holdout", "rounds", "batch", "capacity")


def check_study(path: str | PathLike[str]) -> dict[str, Any]:
    """The JSON of `labquota check`. It is `ok` if every lab and verifier is ready."""
    study = load_study(path)
    check_budget(study)
    _ = study.outcome_model  # It is read on first use, and may have a mistake.
    campaigns = [_facts(study, *pair) for pair in zip(study.campaigns, study.labs(), strict=True)]
    warnings = list(study.warnings)
    for each in campaigns:
        notes = each.get("simulate_on", {}).get("warnings", ())
        warnings += [f"{each['name']}: {note}" for note in notes]
    if study.launches:
        from scheduler.service.launching.starter import launch_warnings  # Brings in the service.

        warnings += launch_warnings(study)
    if not study.agents:
        warnings.append("The study has no agents, so it can be calibrated but not run.")
    parts = [each.get(part) for each in campaigns for part in ("lab", "verifier")]
    ready = all(part["ready"] for part in parts if part)
    return {
        "study": study.name,
        "ok": ready,
        "seed": study.seed,
        "policy": study.settings.policy,
        "agents": [agent.name for agent in study.agents],
        "goal": _goal(study),
        "recorded_trials": sum(record.trials for record in study.records),
        "campaigns": campaigns,
        "labs": _lab_limits(study),
        "prepare": costs_of(study),
        "notes": [
            *study.notes,
            *filter(None, map(partial(_on_demand_saving, study), study.campaigns)),
        ],
        "warnings": warnings,
    }


def _goal(study: Study) -> dict[str, Any]:
    goal = study.settings.goal
    if not isinstance(goal, ChallengeSpec):
        return goal.model_dump()
    newcomers = goal.challengers([agent.name for agent in study.agents], study.records)
    return goal.model_dump() | {"newcomers": list(newcomers)}


def _lab_limits(study: Study) -> list[dict[str, Any]]:
    """Each lab with a capacity, and how many of its periods the study's parts will fill."""
    limits, now = [], datetime.now(UTC)
    prepared = prepared_periods(study.path.parent, study.campaigns)
    for lab in filter(None, dict.fromkeys(campaign.lab for campaign in study.campaigns)):
        campaigns = [campaign for campaign in study.campaigns if campaign.lab == lab]
        shapes = [shape_of(campaign, False) for campaign in campaigns]
        agents = len(study.agents)
        wells = sum(
            agents * (shape.full_budget + shape.confirmations) * shape.replicates + shape.wave_wells
            for shape in shapes
        )
        to_prepare = sum(campaign.wells_to_prepare for campaign in campaigns)
        left, began = room_to_prepare(lab, prepared.get(lab.name, {}), now)
        waiting = max(to_prepare - left, 0)
        ends = (began + lab.period).isoformat(timespec="seconds")
        rounds = max(shape.rounds for shape in shapes)
        limits.append(
            {
                "name": lab.name,
                "capacity": lab.capacity,
                "period": study.lab_specs[campaigns[0].name].period or DEFAULT_PERIOD,
                "campaigns": [campaign.name for campaign in campaigns],
                "periods_to_prepare": (to_prepare > waiting) + math.ceil(waiting / lab.capacity),
                "waiting_wells": waiting,
                "period_ends": ends if left < lab.capacity else None,
                "periods_for_a_trial_of_each": max(math.ceil(wells / lab.capacity), rounds),
            }
        )
    return limits


def _on_demand_saving(study: Study, campaign: Campaign) -> str | None:
    """Advice for a campaign that measures a large holdout first."""
    rule, held_out = campaign.spec.learning, len(campaign.holdout)
    if (
        not rule
        or campaign.spec.judging_wells
        or held_out <= 5 * rule.k
        or campaign.preparation.jobs
    ):
        return None
    trials = study.settings.waves * min(len(study.agents), campaign.capacity // campaign.batch)
    least, most = (max(held_out - n * rule.k, 0) * campaign.replicates for n in (trials, 1))
    return (
        f'{campaign.name}: holdout_measured = "on-demand" would save a lab '
        f"{f'{least:,} to' if least else 'up to'} {most:,} of the "
        f"{held_out * campaign.replicates:,} wells that measuring its whole holdout first takes."
    )


def _stand_in(study: Study, campaign: Campaign) -> dict[str, Any]:
    """What `simulate_on` amounts to, if the campaign has it."""
    if campaign.spec.simulate_on is None:
        return {}
    found = study.stand_in(study.campaigns.index(campaign))
    notes = [note for note in found.campaign.designs.notes if note not in campaign.designs.notes]
    about = {"message": found.source, "warnings": notes}
    return {"simulate_on": about | {"accuracy": [asdict(each) for each in found.accuracy]}}


def _facts(study: Study, campaign: Campaign, lab: Lab) -> dict[str, Any]:
    try:
        health = lab.health()
    except LabUnreachableError as error:
        health = Health(False, str(error))
    parts = (campaign.ids, campaign.seed_rows, campaign.pool, campaign.holdout)
    sizes = (*map(len, parts), campaign.rounds, campaign.batch, campaign.capacity)
    rule, learning = campaign.spec.discovery, campaign.learning
    fitted = isinstance(lab, TwinLab) and health.ready and lab.accuracy
    return {
        "name": campaign.name,
        **_task_facts(campaign),
        **dict(zip(SIZES, sizes, strict=True)),
        "fresh_seed_designs": campaign.spec.fresh_seeds,
        "score": campaign.score and campaign.score.to_json(),
        "discovery": rule
        and {
            "rule": rule.rule,
            "need": campaign.discovery.need,
            "qualifying": int(campaign.discovery.qualifying.sum()),
            "unmeasured": int(np.isnan(campaign.values[campaign.pool, 0]).sum()),
        },
        "learning": learning
        and {
            "k": learning.k,
            "need": learning.need,
            "relevant": learning.relevant if campaign.knows_holdout else None,
            "rule": "ndcg" if learning.relative else "gain",
            "holdout_measured": campaign.spec.holdout_measured,
        },
        **(campaign.space.document() if campaign.space else {}),
        **_stand_in(study, campaign),
        "controls": list(campaign.controls),
        "replicates": campaign.replicates,
        "share_measurements": study.sharing(campaign),
        "data_hash": campaign.designs.data_hash,
        "lab": {
            "kind": study.lab_specs[campaign.name].kind,
            "ready": health.ready,
            "message": health.message,
            **({"accuracy": [asdict(each) for each in fitted]} if fitted else {}),
        },
    }


def _task_facts(campaign: Campaign) -> dict[str, Any]:
    """What was taken from a task, and whether its verifier works if it is to judge the trials."""
    if (task := campaign.task) is None:
        return {}
    facts = {
        "name": task.manifest.task.name,
        "seed_data": task.seed and task.seed.path.name,
        "holdout_shown": task.shown is not None,
        "backend": task.contract.backend.kind,
        "gates_of_verifier_only": list(task.gates.others),
    }
    health = try_verifier(campaign, task) if task.decides else None
    return {
        "task": facts,
        "verifier": health and {"ready": health.ready, "message": health.message},
    }
