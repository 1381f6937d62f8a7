"""Makes a launched agent's folder and command: its instructions, its data and its client."""

import csv
import io
import json
import os
import re
import shlex
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from pathlib import Path

from scheduler.campaigns.tasks.task import Task
from scheduler.grading.deno import find_deno
from scheduler.grading.errors import GraderError
from scheduler.state.trials import TrialKey
from scheduler.studyfile.harnesses import PLACEHOLDER
from scheduler.studyfile.launching import Launch

_TOOLS = ".tools"
_CODE = re.compile(r"""["'`$()]""")
_WITH_MCP = """\
# Your trial in the lab

You are running one trial of a scientific campaign. Reach the lab only through the tools of the MCP
server `lab`, and begin with `campaign`. In each round, `wait` for a quota, `order` designs and
learn from their `results`. At the end, `deliver` a predictor if you are asked for one. Any seed
data is in your working folder.
"""
_WAITING = """\
The lab is shared, so an order can take hours or days. Let a command that waits run to its end, and
do not poll. If it loses contact with the lab, run it again: an order is never doubled. Your quota
can be smaller than a full batch, and the trial can end early. An error will then say what to do.
"""
_RESUMING = "This trial was interrupted. Fetch the results of its earlier jobs before you go on.\n"


@dataclass(frozen=True)
class Briefing:
    """All that one start of an agent is given.

    Attributes:
        folder: Its working folder.
        has_app: Whether it finds that folder at /app too, as a task's instructions expect.
        resumes: Whether an earlier start has already ordered.
        cost_left: What is left of its `cost_limit`.
    """

    launch: Launch
    key: TrialKey
    link: str
    folder: Path
    task: Task | None
    seed: Sequence[Mapping[str, object]]
    has_app: bool
    resumes: bool
    cost_left: float

    @property
    def _client(self) -> Mapping[str, bytes]:
        """The files of the task's own client, if it has one."""
        return self.task.client if self.task else {}

    @cached_property
    def instructions(self) -> str:
        pages = [self.task.instructions] if self.task else []
        if self.task and not self.has_app:
            pages.append(f"Wherever these instructions or files say /app, use {self.folder}.\n")
        if not self._client:
            own = files(__package__).joinpath("instructions.md").read_text("utf-8")
            own = own.replace(" --timeout 100", "")  # Each time-out would cost a call.
            pages.append(_WITH_MCP if self.launch.harness.containers else own)
        return "\n".join([*pages, _WAITING, *[_RESUMING] * self.resumes])

    def word(self, word: str) -> str:
        """A word of the command, with its placeholders filled in."""
        # In a plain command, a script or JSON has braces of its own.
        is_code = self.launch.agent.command and _CODE.search(word)
        return word if is_code else self._filled(word)

    def environment(self, search_path: str) -> dict[str, str]:
        """The harness's variables, and a PATH that finds the task's client and its Deno."""
        variables = {name: self._filled(v) for name, v in self.launch.harness.environment.items()}
        path = [variables.get("PATH", search_path)]
        if self._client:
            path.insert(0, str(self.folder / _TOOLS))
            with suppress(GraderError):
                path.append(str(find_deno().parent))
        return variables | {"PATH": os.pathsep.join(path)}

    def write(self) -> None:
        """Make the folder. A plain command that asks for no instructions gets an empty one."""
        self.folder.mkdir(parents=True, exist_ok=True)
        asks = any("{instructions" in word != self.word(word) for word in self.launch.command)
        if not (self.launch.agent.harness or asks):
            return
        harness = self.launch.harness
        own = harness.files | (harness.mcp_files if harness.containers and not self._client else {})
        contents = {
            Path("instructions.md"): self.instructions.encode(),
            **{
                Path(name): self._filled(text, name.endswith((".json", ".toml"))).encode()
                for name, text in own.items()
            },
            **{Path(harness.given_in, name): data for name, data in self._given().items()},
        }
        for name, content in contents.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_bytes(content)
        with suppress(FileNotFoundError):
            (self.folder / _TOOLS / "asb").chmod(0o700)

    def _given(self) -> dict[str, bytes]:
        if self.task is None:
            return {"seed.csv": _as_csv(self.seed)} if self.seed else {}
        given, client = dict(self.task.files), self._client
        if not client:
            return given
        if self.launch.harness.containers:
            if (recipe := self.task.folder / "environment" / "Dockerfile").is_file():
                given[recipe.name] = recipe.read_bytes()
            return given | {f"asb/{name}": data for name, data in client.items()}
        start = shlex.join([sys.executable, str(self.folder / _TOOLS / "asb.py")])
        client = {**client, "asb": f'#!/bin/sh\nexec {start} "$@"\n'.encode()}
        return given | {f"{_TOOLS}/{name}": data for name, data in client.items()}

    @cached_property
    def _values(self) -> dict[str, str]:
        agent = self.launch.agent
        values = {
            "campaign": self.key.campaign,
            "wave": self.key.wave,
            "instructions": self.instructions,
            "instructions_file": self.folder / "instructions.md",
            "mcp_url": f"{self.link}/mcp",
            **({"model": agent.model} if agent.model else {}),
        }
        if agent.harness:
            dollars = round(self.cost_left / (self.launch.dollar or 1), 6)
            values |= {"folder": self.folder, "dollars_left": dollars}
            values = self.launch.harness.options | agent.options | values
        return {name: str(value) for name, value in values.items()}

    def _filled(self, text: str, escaped: bool = False) -> str:
        def value(found: re.Match[str]) -> str:
            given = self._values.get(found[1], found[0])
            return json.dumps(given, ensure_ascii=False)[1:-1] if escaped else given

        return PLACEHOLDER.sub(value, text)


def _as_csv(rows: Sequence[Mapping[str, object]]) -> bytes:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()
