from itertools import product

import pytest

from labquota_base.errors import InputError
from priors.record.importers.judging import judge_rows
from priors.record.rules import parse_rule

ITEMS = [
    {"stage": "Coding", "weight": 3, "passed": True},
    {"stage": "Coding", "weight": 1, "passed": False},
    {"stage": "Execution", "weight": 4, "passed": "no"},
]
VERIFIED = {"hits": 30, "hits_passed": False, "ndcg": 0.5, "ndcg_passed": True, "reward": 0}


@pytest.mark.parametrize(
    ("rule", "evidence", "resolved"),
    [
        ("recorded", {"resolved": "PASS"}, True),
        ("recorded", {}, None),
        ("score>=0.3", {"score": 0.7 - 0.4}, True),
        ("score > 0.3", {"score": 0.1 + 0.2}, False),
        ("RMSE<=2", {"rmse": 2}, True),
        ("rmse<2", {"rmse": 2}, False),
        ("score>=1", {"score": None}, None),
        ("gates", {"discovery": 1, "learning": 1.2}, True),
        ("gates", {"discovery": 1.1, "learning": 1.0, "learning_passed": False}, False),
        ("gates", {"discovery": 1.1, "learning": 1.0, "resolved": False}, False),
        ("gates", {"discovery": 1.1}, True),
        ("gates", {"discovery": 1.1, "learning": None}, None),
        ("gates", {"discovery": 0.5, "learning": None}, False),
        ("gates:learning=0.9", {"discovery": 1, "learning": 0.9, "resolved": False}, True),
        ("gates:learning=0.9", {"discovery": 1, "discovery_passed": 0, "learning": 1}, False),
        ("gates:learning=0.9", {"discovery": None, "learning": 1, "resolved": False}, False),
        ("gates:discovery=1.2", {"discovery": 1.1, "learning": 2, "resolved": True}, False),
        ("gates", VERIFIED, False),
        ("gates:hits=30", VERIFIED, True),
        ("gates:hits=30,ndcg=0.6", VERIFIED, False),
        ("gates:hits=30", VERIFIED | {"families_passed": False}, False),
        ("surpass", {"g": 0.1}, False),
        ("surpass", {"g": 0.11}, True),
        ("surpass", {"g": 0.5, "state": "invalid"}, False),
        ("surpass", {"metric": -3, "sota": -2, "direction": "min"}, True),
        ("surpass", {"metric": 1.1, "sota": 1, "direction": 1}, False),
        ("match", {"g": 0}, True),
        ("match", {"score": 0.0, "match_sota": False}, False),
        ("match", {}, False),
        ("strict-pass", {"programmatic": 1, "judge": 0.9}, True),
        ("strict-pass:weight=0.2", {"programmatic": 1, "judge": 0.9}, False),
        ("strict-pass", {"programmatic": 1, "judge": 1, "combined": 0.9}, False),
        ("both-tracks", {"programmatic": 0.7, "judge": 1}, False),
        ("both-tracks:programmatic=0.7", {"programmatic": 0.7, "judge": 0.8}, True),
        ("both-tracks:judge=0.9", {"programmatic": 1, "judge": 0.8}, False),
        ("rubric:pass=0.375", {"rubric": ITEMS}, True),
        ("rubric:pass=0.4", {"rubric": ITEMS}, False),
        ("rubric:pass=0.75,stage=coding", {"rubric": ITEMS}, True),
        ("rubric:pass=0.1", {"rubric": [*ITEMS, {"weight": 1}]}, None),
    ],
)
def test_a_rule_judges_a_posted_outcome(rule, evidence, resolved):
    parsed = parse_rule(rule)
    verdict = parsed.judge(evidence)
    assert (verdict and verdict.resolved) is resolved
    assert parse_rule(str(parsed)) == parsed


def test_regrading_divides_scores_by_their_new_gates():
    verdict = parse_rule("gates:hits=40,ndcg=0.25").judge(VERIFIED)
    assert (verdict.discovery, verdict.learning) == (0.75, 2)
    assert dict(verdict.marks) == {"discovery": False, "learning": True}


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("surpas", "Did you mean 'surpass'"),
        ("score>=high", "not a number"),
        ("score>=nan", "not a number"),
        ("gates:learning=0", "above 0"),
        ("gates:learning=0,9", "decimal points"),
        ("gates:learning>=0.9", "NAME=VALUE"),
        ("rubric", "pass mark"),
        ("rubric:pass=70", "between 0 and 1"),
        ("strict-pass:wieght=0.5", "Did you mean 'weight'"),
        ("match:g=1", "no settings"),
    ],
)
def test_a_bad_rule_is_refused(rule, message):
    with pytest.raises(InputError, match=message):
        parse_rule(rule)


@pytest.mark.parametrize(
    ("rule", "evidence", "message"),
    [
        ("score>=1", {"score": "high"}, "finite number"),
        ("score>=1", {"score": float("nan")}, "finite number"),
        ("recorded", {"resolved": "maybe"}, "true or false"),
        ("surpass", {"metric": 1, "sota": 0}, "undefined"),
        ("surpass", {"g": 1, "state": "vaild"}, "Did you mean 'valid'"),
        ("strict-pass", {"programmatic": 96, "judge": 90}, "between 0 and 1"),
        ("rubric:pass=0.5", {"rubric": "good"}, "not a list"),
        ("rubric:pass=0.5", {"rubric": [{"passed": 1, "weight": -1}]}, "negative"),
    ],
)
def test_bad_evidence_is_refused(rule, evidence, message):
    with pytest.raises(InputError, match=message):
        parse_rule(rule).judge(evidence)


@pytest.mark.parametrize("text", ["gates", "gates:learning=0.9"])
@pytest.mark.parametrize("extra", ["resolved", "discovery_passed", "hits_passed"])
def test_judging_a_table_at_once_agrees_with_judging_each_row(text, extra):
    rule, names = parse_rule(text), ("discovery", "learning", extra)
    scores = [None, -1.0, 0.0, 0.95, 1 - 1e-13, 1.0, 1.3]
    rows = list(product(scores, scores, [None, True, False]))
    columns = dict(zip(names, zip(*rows, strict=True), strict=True))
    singly = [rule.judge(dict(zip(names, row, strict=True))) for row in rows]
    assert list(judge_rows(rule, columns)) == singly
    with pytest.raises(InputError, match="below 1e100"):
        list(judge_rows(rule, {"learning": [1.0, 1e200]}))
