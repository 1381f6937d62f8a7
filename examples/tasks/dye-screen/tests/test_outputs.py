"""Checks a trial's ledger, runs its predictor on Deno, and writes metrics.json and reward.txt."""

import json
import math
import os
import subprocess
from pathlib import Path

GATES = {"discovery_hits": 4, "ndcg_at_4": 0.6}

STATE = Path(os.environ["ASB_VERIFY_STATE_DIR"])
LOGS = Path(os.environ["ASB_VERIFY_LOGS_DIR"])
TRUTH = json.loads(Path(__file__).with_name("data").joinpath("expected.json").read_text())


def require(condition, complaint):
    if not condition:
        raise AssertionError(complaint)


def measured_dyes():
    ledger = json.loads((STATE / "ledger.json").read_text())
    require(ledger["campaign_id"] == "examples/dye-screen", "the ledger is of another campaign")
    require(ledger["backend"] == TRUTH["backend"], "the ledger is of another lab")
    jobs = [job for job in ledger["jobs"] if job["status"] == "completed"]
    sizes = [(job["stage"], len(job["results"])) for job in jobs]
    require(sizes == [(1, 6), (2, 6)], "there must be two stages of 6 dyes")
    rows = {row.pop("dye_id"): row for job in jobs for row in job["results"]}
    require(rows == {dye: TRUTH["query_truth"][dye] for dye in rows}, "a reading is not recorded")
    return set(rows)


def run_model(source, dyes, timeout):
    program = f"{source}\n;console.log(JSON.stringify({json.dumps(dyes)}.map((d) => predict(d))));"
    command = ["deno", "run", "--no-prompt", "--quiet", "-"]
    done = subprocess.run(command, input=program, text=True, capture_output=True, timeout=timeout)
    require(done.returncode == 0, "the predictor failed")
    return [float(value) for value in json.loads(done.stdout)]


def gain(relevances):
    return sum(value / math.log2(rank + 2) for rank, value in enumerate(relevances[:4]))


def judge():
    source = (STATE / "deliverables" / "final_model.js").read_text()
    predicted = run_model(source, TRUTH["evaluation_designs"], timeout=90)
    relevance = [max(value - TRUTH["threshold"], 0) for value in TRUTH["evaluation_objective"]]
    ranked = sorted(range(len(predicted)), key=lambda index: -predicted[index])
    metrics = {
        "discovery_hits": len(measured_dyes() & set(TRUTH["pool_hits"])),
        "ndcg_at_4": gain([relevance[i] for i in ranked]) / gain(sorted(relevance, reverse=True)),
    }
    results = {name: metrics[name] >= need for name, need in GATES.items()}
    return metrics | {"gate_results": results, "passed": all(results.values())}


if __name__ == "__main__":
    try:
        report = judge()
    except Exception as error:
        report = {"passed": False, "error": f"{type(error).__name__}: {error}"}
    (LOGS / "metrics.json").write_text(json.dumps(report))
    (LOGS / "reward.txt").write_text(f"{int(report['passed'])}\n")
    raise SystemExit(0 if report["passed"] else 1)
