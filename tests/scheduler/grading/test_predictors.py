import signal
import subprocess
import sys

import pytest

from scheduler.grading import deliverables, javascript
from scheduler.grading.errors import DeliverableError, GraderError
from scheduler.grading.javascript import Limits

INPUTS = {"a": "x", "b": "yyy", "c": "é😀"}
SMALL = Limits(memory_bytes=8 * 2**20)
LENGTH = "function predict(design) { return design.length; }"


def predict(source, inputs=INPUTS, limits=SMALL):
    return deliverables.predictions("js-predictor", source, inputs, limits).tolist()


def returning(expression):
    return f"function predict(design) {{ return {expression}; }}"


@pytest.mark.parametrize(
    "source",
    [
        LENGTH,
        '\ufeff"use strict";\r\nconst predict = design => design.length // no newline',
        "#!/usr/bin/env node\nconst seen = {};\n"
        "function predict(d) { console.log(d); return seen[d] ??= d.length; }",
    ],
    ids=["plain", "strict arrow from Windows", "cache and logging"],
)
def test_an_honest_predictor_is_called_on_each_input_in_order(source):
    deliverables.check("js-predictor", 1, source, INPUTS)
    assert predict(source) == [1, 3, 3]


def test_numbers_arrive_to_the_last_bit():
    numbers = [0.1 + 0.2, -1e-320, 1.7976931348623157e308, 2.0**53]
    inputs = {str(row): repr(number) for row, number in enumerate(numbers)}
    assert predict(returning("Number(design)"), inputs) == numbers


def test_a_predictor_of_the_largest_size_fits_the_default_limits():
    weights = ",".join(f"{row}.5" for row in range(450_000))
    source = f"const w = [{weights}]; {returning('w[design]')}".ljust(deliverables.MAX_BYTES)
    inputs = {f"d{row}": str(row) for row in range(5000)}
    assert predict(source, inputs, Limits()) == [row + 0.5 for row in range(5000)]
    with pytest.raises(DeliverableError, match="limit is 4,194,304"):
        predict(source + " ")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("function predict() { throw new Error('no model'); }", "'a' failed: Error: no model"),
        ("function predict() { throw Symbol(); }", "'a' failed"),
        ("throw 'early'; function predict() {}", "Loading the predictor failed: early"),
        (returning("predict(design) + 1"), "call stack"),
        ("function predict() { for (const a = []; ; ) a.push([a]); }", "memory is 8 MiB"),
        (returning("new Float64Array(2 ** 27).length"), "memory is 8 MiB"),
        (returning("design == 'yyy' ? NaN : 1"), "'b', predict returned NaN"),
        (returning("-1 / 0"), "returned -Infinity"),
        (returning("'0.5'"), "type string"),
        (returning("true"), "type boolean"),
        ("async function predict() { return 1; }", "type object"),
        ("function predict() {}", "type undefined"),
        ("const predict = 3", "no function named predict"),
        ("let calls = 0; function predict() { return calls++; }", "earlier calls"),
        (returning("Date.now()"), "Date is not defined"),
        (returning("Function('return performance.now()')()"), "performance is not defined"),
        (returning("Math.random()"), "no randomness"),
        (returning("require('fs').readFileSync('weights.json').length"), "require is not defined"),
        (returning("std.loadFile('weights.json').length"), "std is not defined"),
    ],
)
def test_a_faulty_predictor_is_told_why(source, message):
    with pytest.raises(DeliverableError, match=message):
        predict(source)


def test_state_is_noticed_even_with_one_design():
    with pytest.raises(DeliverableError, match="earlier calls"):
        predict("let calls = 0; function predict() { return calls++; }", {"a": "x"})


def test_nothing_but_the_language_is_in_reach():
    names = ["os", "std", "fetch", "process", "setTimeout", "crypto", "WeakRef", "Atomics", "print"]
    inputs = dict(zip(["Math", *names], ["Math", *names], strict=True))
    assert predict(returning("+(design in globalThis)"), inputs) == [1] + [0] * len(names)


@pytest.mark.parametrize(
    "source",
    [
        "function predict() { for (;;) try { for (;;); } catch {} }",
        returning("+/(a+)+$/.test('a'.repeat(60) + 'b')"),
        "for (;;); function predict() {}",
    ],
)
def test_an_endless_loop_is_stopped(source):
    deliverables.check("js-predictor", 1, source, INPUTS)  # Parses it without running it.
    with pytest.raises(DeliverableError, match=r"more than 0\.1 s of CPU time\. Look"):
        predict(source, limits=Limits(call_seconds=0.1))


def test_many_slow_calls_are_stopped():
    slow = "function predict() { let sum = 0; for (let i = 0; i < 1e5; i++) sum += i; return sum }"
    with pytest.raises(DeliverableError, match="in all"):
        predict(slow, dict.fromkeys(map(str, range(20_000)), ""), Limits(total_seconds=0.1))


@pytest.mark.parametrize(
    ("kind", "version", "source", "message"),
    [
        ("js_predictor", 1, LENGTH, "Did you mean 'js-predictor'"),
        (["js-predictor"], 1, LENGTH, "not a kind"),
        ("js-predictor", 2, LENGTH, "format_version"),
        ("js-predictor", True, LENGTH, "format_version"),
        ("js-predictor", 1, None, "text of the file"),
        ("js-predictor", 1, " \n", "empty"),
        ("js-predictor", 1, LENGTH + "\ud800", "Unicode"),
        ("js-predictor", 1, LENGTH + "\0", "NUL"),
        ("js-predictor", 1, "function guess() {}", "must define"),
        ("js-predictor", 1, "\n\nfunction predict( {", "does not parse: SyntaxError.*:3"),
        ("js-predictor", 1, f"export {LENGTH}", "no import or export"),
    ],
)
def test_a_malformed_delivery_is_refused_at_once(kind, version, source, message):
    with pytest.raises(DeliverableError, match=message):
        deliverables.check(kind, version, source, INPUTS)


def test_a_child_that_cannot_start_is_our_fault(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "gone"))
    deliverables.check("js-predictor", 1, LENGTH, INPUTS)
    with pytest.raises(GraderError, match="Cannot start"):
        predict(LENGTH)


def test_a_missing_engine_is_our_fault(monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(GraderError, match="_quickjs"):
        patch.setattr(sys, "path", [])
        predict(LENGTH)


def test_a_machine_too_busy_to_finish_is_our_fault():
    with pytest.raises(GraderError, match="too little CPU time"):
        predict("for (;;); function predict() {}", limits=Limits(wall_seconds=0.05))


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize(
    ("printed", "name", "blamed"),
    [
        (b"ready\n", "SIGSEGV", DeliverableError),
        (b"ready\n", "SIGKILL", GraderError),
        (b"", "SIGSEGV", GraderError),
    ],
)
def test_only_a_crash_inside_the_predictor_is_the_agents_fault(monkeypatch, printed, name, blamed):
    ended = subprocess.CompletedProcess([], -getattr(signal, name), printed, b"")
    monkeypatch.setattr(javascript.subprocess, "run", lambda *_, **__: ended)
    with pytest.raises(blamed):
        predict(LENGTH)
