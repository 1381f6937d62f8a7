"""Harbor's jobs: a folder for each trial, with its result and its verifier's metrics."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from labquota_base.errors import InputError
from labquota_base.tables import Table
from priors.record.importers import endings
from priors.record.importers.batch import REVISION, Batch
from priors.record.importers.documents import dig, entries, items, read_json, tabulate, total

# With those that `endings` knows, the exceptions that void a reward in Harbor 0.26.
_VOIDS_REWARD = re.compile(
    r"^Timeout$|^InternalServer|^Service|RequestError|^Unprocessable|^Unsupported|^BudgetExceeded"
    r"|^NotFound|^PermissionDenied|^MemoryLimit|^(SSH|GKE|Vercel|Dspy|MissingExtra|Regrade|Cancel)"
)


def is_trial(document: Any) -> bool:
    """Whether a document is a trial's `result.json`."""
    return all(dig(document, key) is not None for key in ("trial_name", "agent_info"))


def is_job(document: Any) -> bool:
    """Whether a document is a job's `result.json`, which leaves its trials out."""
    return dig(document, "n_total_trials") is not None


def trials_table(folder: Path, results: Sequence[Path], batch: Batch) -> Table:
    """A row for each trial. A regraded trial appears once, with its newest grade."""
    graded: dict[str, tuple[str, dict[str, Any]]] = {}
    sources: dict[str, str] = {}
    found = []
    batch.revision = REVISION
    for path in results:
        if not path.exists():
            batch.left_out[endings.UNFINISHED] += 1
            continue
        try:
            result = read_json(path)
            row = _row(result, path.parent) if is_trial(result) else None
        except InputError as error:  # A job that was killed leaves half-written files.
            batch.warnings.append(str(error))
            row = None
        if row is None:
            batch.left_out["unreadable result"] += 1
            continue
        own = str(result.get("id") or path)
        if source := dig(result, "config", "source_trial", "trial_id"):
            sources[own] = str(source)
        rank = (row["reward"] is not None, bool(source), str(result.get("finished_at")))
        found.append((rank, own, path, row))
    for _, own, path, row in sorted(found, key=lambda entry: entry[0]):
        original = _original(own, sources)
        if original in graded:
            batch.left_out["given twice or regraded"] += 1
        graded[original] = (path.relative_to(folder).as_posix(), row)
    ordered = sorted(graded.values(), key=lambda entry: entry[0])
    return tabulate(folder, enumerate(row for _, row in ordered), [name for name, _ in ordered])


def _original(trial: str, sources: dict[str, str]) -> str:
    for _ in sources:  # No chain of regrades is longer than this, even one that loops.
        if trial not in sources:
            break
        trial = sources[trial]
    return trial


def _row(result: dict[str, Any], folder: Path) -> dict[str, Any]:
    parts = [result, *items(result, "step_results")]
    errors = [str(dig(part, "exception_info", "exception_type") or "") for part in parts]
    exception = next(filter(None, errors), "")
    rewards = entries(result, "verifier_result", "rewards")
    metrics_file = folder / "verifier" / "metrics.json"
    metrics = entries(read_json(metrics_file)) if metrics_file.is_file() else {}
    settings = entries(result, "config", "agent", "kwargs")
    cost = dig(result, "agent_result", "cost_usd") or total(parts, "agent_result", "cost_usd")
    # Autonomous Science Bench leaves out only those crashes that came before any work.
    tokens = total(parts, "agent_result", "n_input_tokens")
    worked = cost or tokens or dig(metrics, "campaign", "stages_completed")
    crashed = exception not in ("", "AgentTimeoutError")
    own = {
        "agent": dig(result, "agent_info", "name"),
        "model": dig(result, "agent_info", "model_info", "name"),
        "effort": settings.get("reasoning_effort") or settings.get("effort"),
        "task": result.get("task_name"),
        "trial": result["trial_name"],
        "status": None if result.get("finished_at") or exception else endings.UNFINISHED,
        "exception": exception,
        "infra_error": _step_voids(result, errors) or (crashed and not worked),
        "reward": next(iter(rewards.values())) if len(rewards) == 1 else rewards.get("reward"),
        "cost": cost,
    }
    extras = _metric_columns(metrics) | rewards
    return own | {name: value for name, value in extras.items() if name not in own}


def _step_voids(result: dict[str, Any], errors: list[str]) -> bool:
    """Whether Harbor voids the reward for a reason other than the trial's own exception."""
    is_judged = "reward_valid" in result and dig(result, "verifier_result", "rewards")
    if is_judged and not errors[0]:
        return result["reward_valid"] is False
    return any(endings.is_infrastructure_error(e) or _VOIDS_REWARD.search(e) for e in errors[1:])


def _metric_columns(document: dict[str, Any]) -> dict[str, Any]:
    numbers = {
        name: value
        for name, value in (entries(document, "metrics") | document).items()
        if isinstance(value, int | float) and name != "passed" and not name.endswith("_passed")
    }
    gates = entries(document, "gate_results")
    return numbers | {f"{name}_passed": passed for name, passed in gates.items()}
