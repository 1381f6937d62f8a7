"""What an outside verifier reads, and what its answer means."""

import hashlib
from collections.abc import Iterable, Mapping
from typing import Any

from labquota_base.errors import InputError
from labquota_base.tables import fold
from priors.record.rules import (
    Gates,
    Rubric,
    Rule,
    StateOfTheArt,
    Verdict,
    default_rule,
    parse_rule,
)
from priors.record.rules.gates import PASSED
from scheduler.grading.deliverables import JS_PREDICTOR

LEDGER_FORMAT = 1
_JOB_KEYS = ("job_id", "stage", "designs", "status", "results")
_FILE = "metrics.json"


def deliverable_filename(seq: int, kind: str) -> str:
    """The name under which a trial's ledger lists a delivery."""
    return f"deliverable-{seq:04d}.{'js' if kind == JS_PREDICTOR else 'csv'}"


def trial_ledger(
    campaign_id: str,
    backend: str,
    jobs: Iterable[Mapping[str, Any]],
    deliverables: Iterable[tuple[str, str]] = (),
) -> dict[str, Any]:
    """One trial's ledger, in the format of Autonomous Science Bench's verifier.

    Args:
        backend: The kind of lab.
        jobs: Each as the Lab API shows it: `job_id, stage, designs, status, results`.
        deliverables: The kind and source of each delivery, oldest first.
    """
    return {
        "format_version": LEDGER_FORMAT,
        "campaign_id": campaign_id,
        "backend": backend,
        "jobs": [{key: job.get(key) for key in _JOB_KEYS} for job in jobs],
        "deliverables": [
            {
                "seq": seq,
                "kind": kind,
                "filename": deliverable_filename(seq, kind),
                "bytes": len(source.encode()),
                "sha256": hashlib.sha256(source.encode()).hexdigest(),
            }
            for seq, (kind, source) in enumerate(deliverables, start=1)
        ],
    }


def posted_outcome(metrics: object, rule: Rule | str | None = None) -> Verdict:
    """The outcome in a verifier's `metrics.json`, with its normalised scores where they are known.

    Without a rule, `passed` decides, or else `gate_results`, or else the rule that the names
    suggest. A rule such as "gates:hits=10,ndcg=0.4" also gives the scale that normalises scores.

    Raises:
        InputError: The metrics are malformed, or give no outcome under the rule.
    """
    chosen = parse_rule(rule) if isinstance(rule, str) else rule
    try:
        evidence = _evidence(metrics)
        chosen = chosen or _usual_rule(evidence)
        # A rubric's names are inside its items, and an invalid submission has no gain to name.
        stated = isinstance(chosen, StateOfTheArt) and "state" in evidence
        if not isinstance(chosen, Rubric) and not stated:
            chosen.reads(evidence)
        verdict = chosen.judge(evidence)
    except InputError as error:
        raise error.at(_FILE) from None
    if verdict is None:
        remedy = "Post passed, or every value that the rule needs."
        raise InputError(f"there is no outcome under the rule '{chosen}'", remedy, _FILE)
    return verdict


def _evidence(metrics: object) -> dict[str, object]:
    document = _folded(metrics, "the document")
    gates = _folded(document.pop("gate_results", None) or {}, "gate_results")
    inner = _folded(document.pop("metrics", None) or {}, "metrics")
    return inner | document | {name + PASSED: passed for name, passed in gates.items()}


def _folded(document: object, name: str) -> dict[str, object]:
    if not isinstance(document, Mapping):
        raise InputError(f"{name} is not a JSON object", 'Write it as {"name": value}.')
    return {fold(str(key)): value for key, value in document.items()}


def _usual_rule(evidence: Mapping[str, object]) -> Rule:
    if "passed" in evidence or any(name.endswith(PASSED) for name in evidence):
        return Gates()
    try:
        return default_rule(evidence)
    except InputError:
        remedy = "Post passed or gate_results, or name a success rule."
        raise InputError("nothing says whether the trial succeeded", remedy) from None
