"""The ways to write a command line, its help, and its completion in a shell."""

import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from labquota.cli import main
from labquota.cli.output import table
from simulations.sources.source import SCENARIOS
from tests.command_line import parsed, with_subcommands


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("run --pol paper s.toml --se -3", {"file": Path("s.toml"), "policy": "paper", "seed": -3}),
        ("run s.toml --po=a=b --study ''", {"policy": "a=b", "study": ""}),
        ("run -- --odd.toml", {"file": Path("--odd.toml")}),
        ("fit s.toml --pairs p.csv", {"pairs": Path("p.csv"), "paired_runs": 600}),
        ("reconcile --rec a b --why c --received d", {"received": ["a", "b", "d"], "why": "c"}),
        ("reconcile --none --why '- see the log'", {"why": "- see the log"}),
        ("simulate --results=a b", {"results": [Path("a")], "study": Path("b")}),
        ("simulate --results a -- b", {"results": [Path("a")], "study": Path("b")}),
        ("agent --js order -1 -2.5 - x --no-w", {"ids": ("-1", "-2.5", "-", "x"), "no_wait": True}),
        (
            "operate correct-result --val a=-1 b=2 --job j --design d --why w",
            {"values": [("a", -1), ("b", 2)]},
        ),
    ],
)
def test_lines_are_read_as_release_0_1_read_them(line, expected):
    assert vars(parsed(*shlex.split(line))).items() >= expected.items()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run s.toml --s 1", "'--seed', '--study'"),
        ("run s.toml --polcy paper", "Did you mean '--policy'?"),
        ("operate stop --why --json", "'--why' requires an argument"),
        ("reconcile --received --why w", "'--received' requires an argument"),
        ("reconcile --received -- --why w", "'--received' requires an argument"),
        ("reconcile --received a --none", "at most one of '--received' and '--none'"),
        ("prepare s.toml --dry-run --resolve k=failed", "at most one of"),
        ("fit", "exactly one of"),
        ("fit s.toml --default-outcome-model m.json", "exactly one of"),
        ("agent wait --timeout nan", "not a number"),
        ("operate paus", "Did you mean 'pause'?"),
        ("", "Usage: labquota"),
    ],
)
def test_a_bad_line_gives_status_2_and_says_why(cli, line, message):
    status, out, err = cli(*shlex.split(line))
    assert (status, out) == (2, "")
    assert message in err


def test_the_help_groups_the_commands_and_explains_every_parameter(cli):
    status, out, _ = cli("-h")
    assert status == 0 and "Read the results:\n  report " in out
    for command in with_subcommands(main.cli):
        assert command.help and all(each.help for each in command.params), command.name
    (scenario,) = (each for each in main.cli.commands["simulate"].params if each.name == "scenario")
    assert [name for name in SCENARIOS if name not in scenario.help] == []


def test_a_table_neither_interprets_nor_wraps_nor_cuts_text(monkeypatch):
    monkeypatch.setenv("COLUMNS", "20")
    names = ["[bold]a[/bold]", "[/b] :smile:", "long name " * 40 + "end"]
    lines = table(["[red]agent", "n"], [(name, 10) for name in names]).splitlines()
    width = len(names[-1])
    assert lines == [f"{'[red]agent':{width}}   n", *(f"{name:{width}}  10" for name in names)]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("re", ["read", "report", "restore", "reconcile"]),
        ("run s.toml --p", ["--policy"]),
        ("operate settle-job --outcome n", ["not-run"]),
        ("simulate --results a b --ex", ["--exact"]),
    ],
)
def test_bash_completes_commands_flags_and_choices(tmp_path, line, expected):
    program = tmp_path / "labquota"
    program.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m labquota "$@"\n')
    program.chmod(0o755)
    script = f"""
        PATH={shlex.quote(str(tmp_path))}:$PATH
        eval "$(labquota --completion bash)"
        COMP_WORDS=(labquota {line}) COMP_CWORD={len(line.split())}
        _labquota_completion labquota
        echo "${{COMPREPLY[@]}}"
    """
    assert subprocess.check_output(["bash", "-c", script], text=True).split() == expected


@pytest.mark.parametrize(("shell", "word"), [("zsh", "compdef"), ("fish", "--command labquota")])
def test_other_shells_get_their_own_script(cli, shell, word):
    status, out, _ = cli("--completion", shell)
    assert status == 0 and word in out
