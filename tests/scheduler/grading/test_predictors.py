import os
import signal
import subprocess
import sys
from dataclasses import replace

import pytest

from scheduler.grading import deliverables, deno, javascript
from scheduler.grading.deno import Limits
from scheduler.grading.errors import DeliverableError, GraderError

INPUTS = {"a": "x", "b": "yyy", "c": "é😀"}
LIMITS = Limits(step_seconds=1.5, total_seconds=120)
FIRST_RULES = replace(LIMITS, asb=False)
LENGTH = "function predict(design) { return design.length; }"
ENDLESS = "for (;;); function predict() {}"


def predict(source, inputs=INPUTS, limits=LIMITS, **changes):
    limits = replace(limits, **changes)
    return deliverables.predictions("js-predictor", source, inputs, limits).tolist()


def check(source, limits=LIMITS):
    deliverables.check("js-predictor", 1, source, INPUTS, limits)


def returning(expression):
    return f"function predict(design) {{ return {expression}; }}"


HONEST = {
    "plain": LENGTH,
    "from Windows": '\ufeff"use strict";\r\nconst predict = design => design.length // no newline',
    "cache and logging": "#!/usr/bin/env node\nconst seen = {};\n"
    "function predict(d) { console.log(d); return seen[d] ??= d.length; }",
    "web globals": returning(
        "new TextDecoder().decode(structuredClone(new TextEncoder().encode(design))).length"
        " * Buffer.from(atob('QQ==')).length * (typeof WebAssembly.Module == 'function')"
    ),
    "guarded export": f"{LENGTH} if (module) module.exports = predict;",
    "on self": "self.predict = design => design.length; name = 'model';",
    "packed weights": returning("design.length + '\0'.charCodeAt(0)"),
    "work left for later": f"{LENGTH} Promise.resolve().then(() => {{ for (;;); }});",
    "changed built-ins": f"{LENGTH} Number.isFinite = Object.is = String = JSON = null;"
    "TextEncoder.prototype.encode = Number.prototype.toString = null; Object.freeze(globalThis);",
    "remembers its first design": "let first; const predict = d => (first ??= d).length;",
    "refuses a second design": "function predict(d) {"
    "if ((globalThis.only ??= d) != d) throw 1; return d.length; }",
}


@pytest.mark.parametrize("source", HONEST.values(), ids=list(HONEST))
def test_a_predictor_gives_the_numbers_of_a_fresh_start_on_each_input(source):
    check(source)
    assert predict(source) == [1, 3, 3]


def test_numbers_arrive_to_the_last_bit():
    numbers = [0.1 + 0.2, -1e-320, 1.7976931348623157e308, 2.0**53]
    inputs = {str(row): repr(number) for row, number in enumerate(numbers)}
    assert predict(returning("Number(design)"), inputs) == numbers


def test_the_largest_predictor_grades_5000_designs_in_two_processes(monkeypatch):
    started, popen = [], subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda *a, **k: started.append(a) or popen(*a, **k))
    weights = ",".join(f"{row}.5" for row in range(450_000))
    source = f"const w = [{weights}]; {returning('w[design]')}".ljust(deliverables.MAX_BYTES)
    inputs = {f"d{row}": str(row) for row in range(5000)}
    assert predict(source, inputs) == [row + 0.5 for row in range(5000)]
    assert len(started) == 2
    with pytest.raises(DeliverableError, match="limit is 4,194,304"):
        predict(source + " ")


def test_a_campaigns_limit_on_size_is_for_predictors_alone():
    small = replace(LIMITS, source_bytes=10)
    deliverables.check("score-table", 1, "id,score\na,1\nb,2\nc,3\n", INPUTS, small)
    with pytest.raises(DeliverableError, match="limit is 10"):
        check(LENGTH, small)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("function predict() { throw new Error('no\\nmodel'); }", "'a' failed: Error: no model"),
        ("function predict() { throw Object.create(null); }", "'a' failed: it threw"),
        ("function predict() { throw ''; }", "'a' failed"),
        ("throw 'early'; function predict() {}", "Loading the predictor failed: early"),
        ("function predict(d) { size = d.length; return size; }", "size is not defined"),
        (returning("predict(design) + 1"), "call stack"),
        (returning("design == 'yyy' ? NaN : 1"), "'b' failed: predict returned NaN"),
        (returning("-1 / 0"), "returned -Infinity"),
        (returning("'0.5'"), "type string"),
        (returning("true"), "type boolean"),
        ("async function predict() { return 1; }", "type object"),
        ("function predict() {}", "type undefined"),
        ("const predict = 3", "no function named predict"),
        ("let calls = 0; function predict() { return calls++; }", "earlier calls"),
        (returning("Date.now()"), "undefined .reading 'now'"),
        (returning("Function('return performance.now()')()"), "undefined .reading 'now'"),
        (returning("Math.random()"), "Math.random is not a function"),
        (returning("require('fs').readFileSync('w.json').length"), "require is not a function"),
    ],
)
def test_a_faulty_predictor_is_told_why(source, message):
    with pytest.raises(DeliverableError, match=message):
        predict(source)


@pytest.mark.parametrize(
    "growth", ["a.push(new Array(1e5).fill(1.5))", "a.push(new Float64Array(1e6).fill(1))"]
)
def test_memory_is_capped(growth):
    source = f"const a = []; for (;;) {growth}; function predict() {{}}"
    with pytest.raises(DeliverableError, match="limit on memory is 128 MiB") as failure:
        predict(source, memory_bytes=128 * 2**20, step_seconds=20)
    assert javascript.passed_a_limit(str(failure.value))


def test_no_file_network_clock_or_randomness_is_in_reach():
    names = """Deno process fetch WebSocket Worker Date Temporal Intl performance PerformanceMark
        Event File Blob FormData crypto navigator localStorage prompt Atomics SharedArrayBuffer"""
    inputs = {name: name for name in ["Math", *names.split()]}
    found = predict(returning("+(globalThis[design] !== undefined)"), inputs)
    assert found == [1] + [0] * len(names.split())


def test_a_file_cannot_be_imported(tmp_path):
    (file := tmp_path / "weights.json").write_text("7")
    address = f"'{file.as_uri()}'"
    with pytest.raises(DeliverableError, match="no import or export"):
        check(f"import w from {address} with {{ type: 'json' }}; const predict = () => w;")
    source = f"""let w = 0; const predict = () => w;
        import({address}, {{ with: {{ type: "json" }} }}).then(m => w = m.default, () => w = -1);"""
    assert predict(source) == [0, 0, 0]


def test_under_the_first_rules_a_predictor_fares_as_it_did_in_release_0_1():
    lax = "var base = 010; predict = function (d) { with (Math) n = abs(d.length); return n; }"
    check(lax, FIRST_RULES)
    assert predict(lax, limits=FIRST_RULES) == [1, 3, 3]
    with pytest.raises(DeliverableError, match=r"does not parse.*strict"):
        check(lax)
    with pytest.raises(DeliverableError, match="TextDecoder is not defined"):
        predict(HONEST["web globals"], limits=FIRST_RULES)
    with pytest.raises(DeliverableError, match="earlier calls"):
        predict(HONEST["remembers its first design"], limits=FIRST_RULES)


@pytest.mark.parametrize(
    "source",
    [
        "function predict() { for (;;) try { for (;;); } catch {} }",
        returning("+/(a+)+$/.test('a'.repeat(60) + 'b')"),
        ENDLESS,
    ],
)
def test_an_endless_loop_is_stopped(source):
    check(source)  # This parses it without running it.
    with pytest.raises(DeliverableError, match=r"more than 0\.1 s of CPU time\.") as failure:
        predict(source, step_seconds=0.1)
    assert javascript.passed_a_limit(str(failure.value))


def test_many_slow_calls_are_stopped():
    slow = "function predict() { let s = 0; for (let i = 0; i < 1e6; i++) s += i; return s }"
    with pytest.raises(DeliverableError, match="in all"):
        predict(slow, dict.fromkeys(map(str, range(20_000)), ""), total_seconds=0.3)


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
        ("js-predictor", 1, LENGTH + "\0", "does not parse"),
        ("score-table", 1, "id,score\0", "NUL"),
        ("js-predictor", 1, "function guess() {}", "must define"),
        ("js-predictor", 1, "\n\nfunction predict( {;", "does not parse: SyntaxError.* line 3"),
        ("js-predictor", 1, f"export {LENGTH}", "no import or export"),
    ],
)
def test_a_malformed_delivery_is_refused_at_once(kind, version, source, message):
    with pytest.raises(DeliverableError, match=message):
        deliverables.check(kind, version, source, INPUTS, LIMITS)


def test_a_missing_engine_is_our_fault(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "deno", None)
    monkeypatch.setenv("PATH", str(tmp_path))
    check(LENGTH)
    assert deliverables.warning("js-predictor", LENGTH, "x", LIMITS) == ""
    with pytest.raises(GraderError, match="Predictors need Deno"):
        predict(LENGTH)


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize(
    ("script", "blamed"),
    [
        ("echo ready; kill -SEGV $$", DeliverableError),
        ("echo ready; kill -KILL $$", GraderError),
        ("echo ready; exit 1", GraderError),
        ("kill -SEGV $$", GraderError),
    ],
)
def test_only_a_crash_inside_the_predictor_is_the_agents_fault(
    monkeypatch, tmp_path, script, blamed
):
    (program := tmp_path / "deno").write_text(f"#!/bin/sh\nulimit -c 0\n{script}\n")
    program.chmod(0o755)
    monkeypatch.setattr(deno, "find_deno", lambda: program)
    with pytest.raises(blamed):
        predict(LENGTH)


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_a_predictor_that_gets_no_cpu_time_is_not_blamed(monkeypatch):
    cpu_seconds = deno._cpu_seconds

    def starved(child):
        if (seconds := cpu_seconds(child)) > 0.15:
            os.kill(child.pid, signal.SIGSTOP)
        return seconds

    monkeypatch.setattr(deno, "_cpu_seconds", starved)
    with pytest.raises(GraderError, match="too little CPU time"):
        predict(ENDLESS, step_seconds=1, stall_seconds=2)
