"""Exports a study for other programs, as tidy tables, JSON and posterior draws."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict

from labquota_base.tables.writing import spreadsheet_csv
from scheduler.reports.draws import draws_file
from scheduler.reports.facts import study_facts
from scheduler.reports.replay import Chances, Document, Replay
from scheduler.results.result import StudyResult
from scheduler.state import events as ev

SUMMARY = "study.json"

_COLUMNS = {
    "trials.csv": "agent campaign trial wave round offered ordered hits discovery learning "
    "resolved",
    "agents.csv": "agent estimate low high p_best expected_regret beta_estimate prior prior_low "
    "prior_high trials outcomes resolved ordered withdrawn basis rank",
    "campaigns.csv": "campaign offered unused ordered shared measured failed spent resolved",
    "trial_costs.csv": "agent campaign wave cost reported input_tokens cached_tokens "
    "output_tokens transcripts rehearsal",
    "rehearsals.csv": "agent campaign fit draw result discovery learning seconds",
    "quotas.csv": "campaign wave round agent quota reason",
    "p_best.csv": "step measured agent p_best",
    "orders.csv": "agent campaign wave round design answered void",
    "measurements.csv": "campaign wave round job well design control status predicted readout "
    "value note purpose",
    "designs.csv": "campaign design factor level line",
    "corrections.csv": "sequence at who why campaign subject old new before after changed_verdict",
    "actions.csv": "sequence at action who why details",
}


def export_files(result: StudyResult, run_id: str) -> dict[str, bytes]:
    """The content of each file, by name.

    Args:
        run_id: Makes the trials' ids unlike those of any other study, so that exports can be mixed.
    """
    chances: Chances = {}
    facts, replay = study_facts(result, chances=chances), Replay(result, chances)
    tables: dict[str, Iterable[Document]] = {
        "trials.csv": _trials(result, facts, run_id),
        "agents.csv": map(_agent, facts["agents"]),
        "campaigns.csv": (each | {"campaign": each["name"]} for each in facts["campaigns"]),
        "trial_costs.csv": (
            each | {"transcripts": "\n".join(each["transcripts"])} for each in facts["trial_costs"]
        ),
        "rehearsals.csv": facts["rehearsal_results"],
        "quotas.csv": _quotas(facts),
        "p_best.csv": (
            step | {"agent": agent, "p_best": p_best}
            for step in facts["p_best_by_step"]
            for agent, p_best in step["p_best"].items()
        ),
        "orders.csv": _orders(replay),
        "measurements.csv": _measurements(replay),
        "designs.csv": _designs(result, replay),
        "corrections.csv": facts["corrections"],
        "actions.csv": _actions(result),
    }
    columns = {name: header.split() for name, header in _COLUMNS.items()}
    if result.plan.has_scores:
        columns["trials.csv"] += ["score", "final", "value"]
        columns["agents.csv"] += ["final_scores", "mean_score"]
        columns["curves.csv"] = ["campaign", "agent", "trials", "designs", "median", "low", "high"]
        tables["curves.csv"] = _curves(facts)
    return {
        SUMMARY: (json.dumps(facts, indent=2, allow_nan=False) + "\n").encode(),
        **{name: spreadsheet_csv(columns[name], rows) for name, rows in tables.items()},
        "posterior.nc": draws_file(result),
    }


def _trials(result: StudyResult, facts: Document, run_id: str) -> Iterator[Document]:
    for trial, trace in zip(facts["trials"], result.trials, strict=True):
        scale = result.plan.campaigns[trace.campaign].scale
        value = scale.value(trace.score) if scale and trace.score is not None else trace.score
        name = f"{run_id}-w{trace.wave}"
        yield trial | {"trial": name, "resolved": trace.outcome, "value": value}


def _curves(facts: Document) -> Iterator[Document]:
    for campaign in facts["campaigns"]:
        for curve in campaign["score"]["curves"] if campaign["score"] else ():
            for place in range(campaign["rounds"]):
                point = {key: curve[key][place] for key in ("designs", "median", "low", "high")}
                yield curve | point | {"campaign": campaign["name"]}


def _agent(agent: Document) -> Document:
    ends = *agent["interval"], *agent["prior_interval"]
    names = "low", "high", "prior_low", "prior_high"
    return agent | {"agent": agent["name"]} | dict(zip(names, ends, strict=True))


def _quotas(facts: Document) -> Iterator[Document]:
    for each in facts["rounds"]:
        for campaign, quotas in each["quotas"].items():
            for agent, quota in quotas.items():
                own = {"agent": agent, "quota": quota, "reason": each["reasons"][campaign][agent]}
                yield each | own | {"campaign": campaign}


def _orders(replay: Replay) -> Iterator[Document]:
    for key, trial in replay.state.trials.items():
        void = replay.state.is_void(key)
        for order in trial.orders:
            place = key._asdict() | {"round": order.round, "void": void}
            for design in order.designs:
                yield place | {"design": design, "answered": design in (order.results or {})}


def _measurements(replay: Replay) -> Iterator[Document]:
    state = replay.state
    for job in replay.state.jobs.values():
        place = {"campaign": job.campaign, "wave": job.wave, "round": job.round, "job": job.key}
        for well, (design, reading) in enumerate(zip(job.designs, job.readings, strict=False)):
            purpose = state.campaign(job.campaign).purpose_of(job, well)
            row = place | {
                "well": well + 1,
                "design": design,
                "control": purpose == "control",
                "purpose": purpose,
                "status": reading.status.value,
                "predicted": reading.predicted,
                "note": reading.note,
            }
            for readout in reading.values or [""]:  # A failed well has one row, without a value.
                yield row | {"readout": readout, "value": reading.values.get(readout)}


def _designs(result: StudyResult, replay: Replay) -> Iterator[Document]:
    sent = {(job.campaign, design) for job in replay.state.jobs.values() for design in job.designs}
    for campaign, about in result.source.get("campaigns", {}).items():
        pool = about.get("pool") or {"ids": []}
        ordered = replay.state.campaign(campaign).values
        for design, values in ordered.items():
            place = {"campaign": campaign, "design": design, "line": None}
            for factor, level in values.items():
                yield place | {"factor": factor, "level": level}
        for row, design in enumerate(pool["ids"]):
            if (campaign, design) in sent and design not in ordered:
                place = {"campaign": campaign, "design": design}
                line = pool["lines"][row] if "lines" in pool else None
                for factor, levels in pool["factors"].items():
                    yield place | {"factor": factor, "level": levels[row], "line": line}


def _actions(result: StudyResult) -> Iterator[Document]:
    for place, event in enumerate(result.events):
        if isinstance(event, ev.Intervention):
            details = {
                k: v for k, v in asdict(event).items() if k not in ("who", "why", "readings")
            }
            yield {
                "sequence": place + 1,
                "at": result.times[place].isoformat(timespec="seconds") if result.times else None,
                "action": type(event).__name__,
                "who": event.who,
                "why": event.why,
                "details": json.dumps(details, ensure_ascii=False),
            }
