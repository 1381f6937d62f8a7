"""Each reference lists exactly what the code has."""

import inspect
import re
import tomllib
from importlib import import_module

import pytest

from lab_adapters.registry import BUILT_IN as LAB_KINDS
from lab_adapters.remote.settings import RemoteSettings
from labquota.cli.main import cli
from priors.record.settings import Aliases, PriorSettings, Source
from scheduler.campaigns.designs.filters import NonZero
from scheduler.campaigns.judging import gate_specs
from scheduler.campaigns.settings import Bounds
from scheduler.campaigns.spec import CampaignSpec
from scheduler.engine.plan import SchedulerSettings
from scheduler.engine.registry import BUILT_IN as POLICIES
from scheduler.engine.registry import policy_class
from scheduler.studyfile.schema import AgentSpec, LabSpec, ServiceSettings, StudySpec
from tests.command_line import COMMANDS, flags_of, subcommands, with_subcommands
from tests.docs.pages import MANUAL, page
from tests.docs.shell import labquota_commands, parse
from tests.docs.study_keys import LAB_SETTINGS

EVERYWHERE = {"--help", "--json"}
REFERENCE = page("commands.md")


def flags_in(*texts):
    return set(re.findall(r"(?<![\w-])--[a-z][\w-]*", " ".join(texts)))


def names_in(rows, title):
    return [re.match(r"[\w-]+", code)[0] for row in rows for code in row[title].code]


def test_every_command_is_listed():
    assert sorted(names_in(REFERENCE.rows("Commands", "Command"), "Command")) == sorted(COMMANDS)
    assert {title for title in REFERENCE.headings(2) if title.islower()} == set(COMMANDS)


@pytest.mark.parametrize("command", COMMANDS)
def test_a_commands_flags_and_actions_are_listed(command):
    parser = COMMANDS[command]
    common = flags_in(*(row["Flag"].text for row in REFERENCE.rows(command, "Flag")))
    rows, listed = REFERENCE.rows(command, "Action"), set(common)
    assert sorted(names_in(rows, "Action")) == sorted(subcommands(parser))
    for row in rows:
        own = flags_in(row["Takes"].text)
        listed |= own
        for name in names_in([row], "Action"):
            assert flags_of(subcommands(parser)[name]) - common - EVERYWHERE == own, name
    assert listed == flags_of(parser) - EVERYWHERE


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


def own_fields(model, base):
    return {key: field for key, field in model.model_fields.items() if key not in base.model_fields}


KEY_TABLES = [
    ("study-file.md", "Top-level keys", StudySpec.model_fields),
    ("study-file.md", "[scheduler]", SchedulerSettings.model_fields),
    ("study-file.md", "[[agents]]", AgentSpec.model_fields),
    ("study-file.md", "[[campaigns]]", CampaignSpec.model_fields),
    ("study-file.md", "[labs.NAME]", LabSpec.model_fields),
    ("study-file.md", "[service]", ServiceSettings.model_fields),
    (
        "study-file.md",
        "[priors]",
        PriorSettings.model_fields | Source.model_fields | Aliases.model_fields,
    ),
    ("campaigns.md", "Filters", Bounds.model_fields | NonZero.model_fields),
    ("gates.md", "Discovery by hits", gate_specs.HitsSpec.model_fields),
    ("gates.md", "Families of hits", gate_specs.FamiliesSpec.model_fields),
    ("gates.md", "Discovery by standouts", gate_specs.StandoutsSpec.model_fields),
    ("gates.md", "Discovery by peaks", gate_specs.PeaksSpec.model_fields),
    ("gates.md", "Learning", gate_specs.LearningSpec.model_fields),
    ("inbox.md", "Settings", LAB_SETTINGS["inbox"].model_fields),
    ("labs.md", "The twin", LAB_SETTINGS["twin"].model_fields),
    ("labs.md", "Settings of both madsci and sila", RemoteSettings.model_fields),
    ("labs.md", "MADSci", own_fields(LAB_SETTINGS["madsci"], RemoteSettings)),
    ("labs.md", "SiLA 2", own_fields(LAB_SETTINGS["sila"], RemoteSettings)),
]


@pytest.mark.parametrize(
    ("name", "heading", "fields"), KEY_TABLES, ids=[heading for _, heading, _ in KEY_TABLES]
)
def test_every_study_key_is_listed_with_its_default(name, heading, fields):
    rows = page(name).rows(heading, "Key")
    assert set(names_in(rows, "Key")) == set(fields)
    for row in rows:
        stated = row["Default"].text if "Default" in row else None
        for key in names_in([row], "Key"):
            if stated is not None:
                assert (stated == "required") == fields[key].is_required(), key
            if stated and re.fullmatch(r'[\d.]+|"[^"]*"|true|false', stated):
                assert tomllib.loads(f"value = {stated}")["value"] == fields[key].default, key


def test_every_kind_of_lab_is_listed():
    listed = names_in(page("labs.md").rows("Connecting a lab", "kind"), "kind")
    assert set(listed) == set(LAB_KINDS) == set(LAB_SETTINGS)


def test_every_policy_and_option_is_listed():
    method = page("method.md")
    assert set(names_in(method.rows("Policies", "policy"), "policy")) == set(POLICIES)
    options = {key for name in POLICIES for key in inspect.signature(policy_class(name)).parameters}
    assert set(names_in(method.rows("Policies", "Policy"), "options")) == options


@pytest.mark.parametrize("name", ["labquota", "labquota.labs"])
def test_every_public_python_name_is_listed_with_its_arguments(name):
    module, rows = import_module(name), page("python.md").rows(name, "Name")
    assert sorted(names_in(rows, "Name")) == sorted(module.__all__)
    for code in (code for row in rows for code in row["Name"].code):
        member, _, arguments = code.partition("(")
        if arguments or inspect.isfunction(getattr(module, member)):
            parameters = inspect.signature(getattr(module, member)).parameters
            assert re.findall(r"\w+", arguments) == list(parameters), member
