"""Harnesses: tables that say how to start a coding agent, and how to read what it cost."""

import re
import tomllib
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from pathlib import PurePath
from typing import Annotated, Any

import jmespath
from jmespath.exceptions import JMESPathError
from pydantic import AfterValidator, Field

from labquota_base.errors import InputError, suggest
from scheduler.campaigns.settings import Name, Settings
from scheduler.studyfile.durations import Duration

PLACEHOLDER = re.compile(r"(?<!\$)\{(\w+)\}")


def _query(text: str) -> str:
    try:
        jmespath.compile(text)
    except JMESPathError as error:
        problem = str(error).splitlines()[0].rstrip(":")
        raise ValueError(f"give a JMESPath expression ({problem})") from None
    return text


def _inside(text: str) -> str:
    if PurePath(text).anchor or ".." in PurePath(text).parts:
        raise ValueError("give a path inside the trial's folder")
    return text


Query = Annotated[str, AfterValidator(_query)]
InnerPath = Annotated[Name, AfterValidator(_inside)]


class HarnessSpec(Settings):
    """A `[harnesses.NAME]` table. With a built-in harness's name, it changes that harness.

    Its words, variables and files may hold placeholders. Its queries are JMESPath expressions on
    a list of JSON documents: those in its `reports`, and then the JSON lines of its output.
    """

    extends: Name | None = None
    """A built-in harness to start from. Tables are merged, and other keys are replaced."""
    command: tuple[str, ...] = ()
    """The program and its first arguments."""
    model_arguments: tuple[str, ...] = ()
    """Arguments that are added if the agent has a `model`."""
    limit_arguments: tuple[str, ...] = ()
    """Arguments that are added if the agent has a `cost_limit`. They may use `{dollars_left}`."""
    prompt_arguments: tuple[str, ...] = ()
    """Arguments that come last, after the agent's own `arguments`."""
    options: dict[str, str] = Field(default_factory=dict)
    """Further placeholders and their defaults, which an agent's `options` replace."""
    environment: dict[str, str] = Field(default_factory=dict)
    """Environment variables to set."""
    files: dict[InnerPath, str] = Field(default_factory=dict)
    """Files to write in the trial's folder. Values are escaped in `.json` and `.toml` files."""
    mcp_files: dict[InnerPath, str] = Field(default_factory=dict)
    """Further files, for an agent that reaches the lab by MCP because it has no client."""
    given_in: InnerPath = "."
    """Where in the trial's folder the seed data and the task's files go."""
    containers: Annotated[bool, Field(strict=True)] = False
    """Whether it runs the agent in a container. It is then not confined, and uses MCP or `asb`."""
    suspend_after: Duration | None = None
    """How long an agent may wait for the lab before it is suspended, so that it stops polling."""
    reports: tuple[InnerPath, ...] = ()
    """Patterns of the JSON or JSON Lines files in which it reports on its run."""
    transcript: InnerPath | None = None
    """The pattern of its transcript. By default that is its output."""
    dollars: Query | None = None
    """The query for its cost in US dollars."""
    input_tokens: Query | None = None
    """The query for its input tokens, cached ones included."""
    cached_tokens: Query | None = None
    """The query for its cached input tokens."""
    output_tokens: Query | None = None
    """The query for its output tokens."""
    error: Query | None = None
    """The query for the error that ended it. By default, the end of a failed command's output."""
    provider_errors: re.Pattern[str] | None = None
    """A regular expression for the errors that are not the agent's fault."""

    def uses(self, placeholder: str) -> bool:
        """Whether a placeholder is always filled in, whatever keys its agent has."""
        texts = (self.command, self.prompt_arguments, self.environment, self.files)
        return placeholder in PLACEHOLDER.findall(repr(texts))


@cache
def built_in_harnesses() -> dict[str, dict[str, Any]]:
    """The keys of each built-in harness."""
    return tomllib.loads(files(__package__).joinpath("harnesses.toml").read_text("utf-8"))


def harness_named(name: str, own: Mapping[str, HarnessSpec]) -> HarnessSpec:
    """A built-in harness or one of a study's own, with the study's changes."""
    built_in = built_in_harnesses()
    changes = own[name].model_dump(exclude_unset=True) if name in own else {}
    base = changes.get("extends") or name
    if base not in built_in and (base != name or name not in own):
        known = [*built_in, *(own if base == name else ())]
        raise InputError(f"there is no harness {base!r}", suggest(base, known))
    keys = built_in.get(base, {})
    for key, value in changes.items():
        keys = keys | {key: keys.get(key, {}) | value if isinstance(value, dict) else value}
    if not keys.get("command"):
        remedy = f"Add `command` or `extends` to [harnesses.{name}]."
        raise InputError(f"the harness {name!r} has no command", remedy)
    return HarnessSpec.model_validate(keys)
