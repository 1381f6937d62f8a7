import hashlib

import pytest

from labquota_base.errors import InputError
from priors.record.rules import Threshold
from scheduler.grading.verifier import posted_outcome, trial_ledger

METRICS = {
    "hits": 15,
    "ndcg_at_100": 0.3,
    "gate_results": {"hits": True, "ndcg_at_100": False},
    "passed": False,
    "campaign": {"stages_completed": 4},
}
ITEMS = [{"passed": True, "weight": 3}, {"passed": False, "weight": 1}]


def test_the_ledger_has_the_verifiers_keys_and_no_others():
    job = {"job_id": "job-0001", "stage": 1, "designs": ["a"], "status": "failed", "results": None}
    deliveries = [("js-predictor", "é"), ("score-table", "id,score")]
    ledger = trial_ledger("north", "replay", [{**job, "error": "spilled"}], deliveries)
    first, second = ledger.pop("deliverables")
    assert ledger == {
        "format_version": 1,
        "campaign_id": "north",
        "backend": "replay",
        "jobs": [job],
    }
    assert first == {
        "seq": 1,
        "kind": "js-predictor",
        "filename": "deliverable-0001.js",
        "bytes": 2,
        "sha256": hashlib.sha256(b"\xc3\xa9").hexdigest(),
    }
    assert (second["seq"], second["filename"]) == (2, "deliverable-0002.csv")


@pytest.mark.parametrize(
    ("metrics", "rule", "resolved"),
    [
        (METRICS, None, False),
        ({"passed": True}, None, True),
        ({"passed": False, "error": "no deliverable", "gate_results": None}, None, False),
        ({"gate_results": {"hits": True, "ndcg": True}}, None, True),
        ({"gate_results": {"hits": True, "ndcg": False}}, None, False),
        ({"reward": 1.0}, None, True),
        (METRICS, "recorded", False),
        (METRICS, "hits>=15", True),
        ({"metrics": {"RMSE": 2.5}}, Threshold("rmse", "<", 2), False),
        ({"metric": 0.9, "sota": 0.8, "direction": "max"}, "surpass", True),
        ({"state": "invalid"}, "match", False),
        ({"programmatic": 0.9, "judge": 0.85}, "both-tracks", True),
        ({"programmatic": 0.9, "judge": 0.85}, "strict-pass", False),
        ({"rubric": ITEMS}, "rubric:pass=0.7", True),
    ],
)
def test_a_posted_outcome_follows_its_rule(metrics, rule, resolved):
    assert posted_outcome(metrics, rule).resolved is resolved


def test_scores_are_normalised_only_where_their_gates_are_known():
    assert posted_outcome(METRICS)[:3] == (False, None, None)
    assert posted_outcome(METRICS, "gates:hits=10,ndcg_at_100=0.25")[:3] == (True, 1.5, 1.2)
    assert posted_outcome({"discovery": 1.1, "learning": 0.9})[:3] == (False, 1.1, 0.9)


@pytest.mark.parametrize(
    ("metrics", "rule", "message"),
    [
        ([True], None, "not a JSON object"),
        ({"passed": True, "gate_results": [True]}, None, "gate_results is not"),
        ({"hits": 3}, None, "nothing says"),
        ({"passed": None}, None, "no outcome"),
        ({"passed": "maybe"}, None, "true or false"),
        ({"hits": float("nan")}, "hits>=1", "finite"),
        ({"hit": 3}, "hits>=1", "Did you mean 'hit'"),
        ({"gain": 1}, "surpass", "needs a column"),
    ],
)
def test_metrics_without_an_outcome_are_refused(metrics, rule, message):
    with pytest.raises(InputError, match=f"^metrics.json: .*{message}"):
        posted_outcome(metrics, rule)
