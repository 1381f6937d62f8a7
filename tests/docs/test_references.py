"""What the manual and the help say by hand agrees with the code."""

import inspect
import re

import pytest

from lab_adapters.registry import BUILT_IN as LAB_KINDS
from labquota.cli.main import cli
from scheduler.engine.registry import policy_class, policy_names
from scheduler.studyfile.schema import StudySpec
from tests.command_line import COMMANDS, flags_of, with_subcommands
from tests.docs.pages import MANUAL, ROOT, Page
from tests.docs.shell import labquota_commands, parse
from tests.docs.study_keys import LAB_SETTINGS


def flags_in(text):
    return set(re.findall(r"(?<![\w-])--[a-z][\w-]*", text))


@pytest.mark.parametrize("command", [None, *COMMANDS])
def test_each_example_in_the_help_parses(command):
    commands = with_subcommands(COMMANDS[command]) if command else [cli]
    helps = [each.epilog or "" for each in commands]
    assert "example: labquota" in helps[0]
    for example in re.findall(r"^example: (.*)", "\n".join(helps), re.MULTILINE):
        (words,) = labquota_commands(example)
        assert parse(words).command == (command or words[0])


@pytest.mark.parametrize("each", MANUAL, ids=str)
def test_a_command_in_running_text_exists_with_its_flags(each):
    for code in each.code_spans:
        if found := re.match(r"labquota ([a-z][\w-]*)", code):
            assert found[1] in COMMANDS, code
            assert flags_in(code) <= flags_of(COMMANDS[found[1]]), code


def test_every_kind_of_lab_is_described():
    assert set(LAB_KINDS) == set(LAB_SETTINGS)
    assert set(LAB_KINDS) <= set(Page(ROOT / "docs/reference/labs.md").code_spans)


@pytest.mark.parametrize("name", policy_names())
def test_every_policy_and_option_is_described(name):
    named = Page(ROOT / "docs/method/policies.md").code_spans
    assert {name, *inspect.signature(policy_class(name)).parameters} <= set(named)


def test_the_reference_of_keys_is_generated_from_every_table_of_a_study():
    adapters = {model.__name__ for model in LAB_SETTINGS.values() if model.model_fields}
    tables = {"StudySpec", *StudySpec.model_json_schema()["$defs"], *adapters}
    page = (ROOT / "docs/reference/study-file.md").read_text(encoding="utf-8")
    assert tables == set(re.findall(r"<!-- keys: .*:(\w+) -->", page))
