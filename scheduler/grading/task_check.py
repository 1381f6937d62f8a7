"""Tries a task's verifier on a made-up trial, and compares its scores with labquota's own."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from lab_adapters.lab import Health
from scheduler.campaigns.campaign import Campaign
from scheduler.campaigns.judging.gates import normalised
from scheduler.campaigns.tasks.task import Task
from scheduler.grading.deliverables import JS_PREDICTOR
from scheduler.grading.task_verifier import may_be_load, run_verifier
from scheduler.grading.verifier import trial_ledger

# It ranks designs in a scrambled order with some ties, as `_scrambled` does.
_PREDICTOR = """function predict(design) {
  return [...design].reduce((sum, letter) => (31 * sum + letter.codePointAt(0)) % 101, 0);
}"""


def scores_in(task: Task, report: Mapping[str, Any]) -> tuple[float, float]:
    """A verifier's discovery and learning scores, each divided by its gate."""
    gates = task.gates
    scores = {
        kind: normalised(report[gates.metrics[kind]], gates.needs[kind]) for kind in gates.needs
    }
    learning = scores.pop("learning")
    return min(scores.values()), learning


def try_verifier(campaign: Campaign, task: Task) -> Health:
    """Whether the verifier runs here, accepts labquota's ledger and agrees with its gates."""
    contract, size = task.contract, campaign.rounds * campaign.batch
    # Designs that count make up to half of the trial, so that the gate has something to count.
    pool = np.random.default_rng(0).permutation(campaign.pool)
    good = pool[campaign.discovery.qualifying[pool]][: size // 2]
    rows = np.concatenate([good, pool[~np.isin(pool, good)]])[:size]
    jobs = []
    for stage, batch in enumerate(np.array_split(rows, campaign.rounds), 1):
        results = [
            {contract.design_id_field: campaign.ids[row]}
            | dict(zip(campaign.readouts, campaign.values[row].tolist(), strict=True))
            for row in batch
        ]
        designs = [campaign.ids[row] for row in batch]
        job = {"job_id": f"job-{stage:04d}", "stage": stage, "status": "completed"}
        jobs.append(job | {"designs": designs, "results": results})
    delivered = [(JS_PREDICTOR, _PREDICTOR)]
    ledger = trial_ledger(contract.campaign_id, contract.backend.kind, jobs, delivered)
    report = run_verifier(task, ledger, _PREDICTOR)
    if error := report.get("error"):
        hint = ". Try again on a machine that is less busy" * may_be_load(report)
        return Health(False, f"it gave an error on a correct trial: {error}{hint}")
    assert campaign.learning
    ours = (
        campaign.discovery.score(rows, campaign.values[rows]).score,
        campaign.learning.score(np.array([*map(_scrambled, task.held_out.inputs)], dtype=float)),
    )
    pairs = zip(("discovery", "learning"), scores_in(task, report), ours, strict=True)
    for name, theirs, own in pairs:
        if not math.isclose(theirs, own, abs_tol=1e-9):
            return Health(False, f"it scored a trial's {name} as {theirs:g}, and labquota {own:g}")
    return Health(True, "it accepted a made-up trial, and gave it the same scores as labquota")


def _scrambled(design: str) -> int:
    total = 0
    for letter in design:
        total = (31 * total + ord(letter)) % 101
    return total
