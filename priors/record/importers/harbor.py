"""Harbor's jobs: a folder for each trial, with its result and its verifier's metrics."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from labquota_base.errors import InputError
from labquota_base.tables import Table
from priors.record.importers import endings
from priors.record.importers.batch import Batch
from priors.record.importers.documents import dig, entries, read_json, tabulate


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
    steps = result.get("step_results")
    parts = [result, *(steps if isinstance(steps, list) else [])]
    exception = str(dig(result, "exception_info", "exception_type") or "")
    rewards = entries(result, "verifier_result", "rewards")
    valid = result.get("reward_valid")
    if valid is None:
        valid = bool(rewards) and not endings.is_infrastructure_error(exception)
    timed_out = endings.ending_of(exception) == endings.TIMED_OUT
    settings = entries(result, "config", "agent", "kwargs")
    spent = [dig(part, "agent_result", "cost_usd") for part in parts]
    spent = [cost for cost in spent if isinstance(cost, int | float)]
    own = {
        "agent": dig(result, "agent_info", "name"),
        "model": dig(result, "agent_info", "model_info", "name"),
        "effort": settings.get("reasoning_effort") or settings.get("effort"),
        "task": result.get("task_name"),
        "trial": result["trial_name"],
        "status": None if result.get("finished_at") or exception else endings.UNFINISHED,
        "exception": exception,
        "infra_error": bool(exception or rewards) and not valid and not timed_out,
        "reward": next(iter(rewards.values())) if len(rewards) == 1 else rewards.get("reward"),
        "cost": dig(result, "agent_result", "cost_usd") or (sum(spent) if spent else None),
    }
    extras = _metrics(folder / "verifier" / "metrics.json") | rewards
    return own | {name: value for name, value in extras.items() if name not in own}


def _metrics(path: Path) -> dict[str, Any]:
    if not path.is_file():
        return {}
    document = entries(read_json(path))
    numbers = {
        name: value
        for name, value in (entries(document, "metrics") | document).items()
        if isinstance(value, int | float) and name != "passed" and not name.endswith("_passed")
    }
    gates = entries(document, "gate_results")
    return numbers | {f"{name}_passed": passed for name, passed in gates.items()}
