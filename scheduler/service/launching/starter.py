"""Starts a study's launched agents, each with its briefing and in its confinement."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from labquota_base.errors import InputError
from labquota_base.secret_variables import FILE_SUFFIX
from scheduler.runner.live import LiveStudy
from scheduler.service.access.keys import KEY_VARIABLE, Keyring
from scheduler.service.agents.lab_api import LabApi
from scheduler.service.launching import confinement
from scheduler.service.launching.agent_host import LOG
from scheduler.service.launching.briefing import Briefing
from scheduler.service.launching.launcher import (
    Launcher,
    LaunchError,
    credential_names,
    search_path,
)
from scheduler.state.trials import TrialKey
from scheduler.studyfile.harnesses import built_in_harnesses
from scheduler.studyfile.launching import Launch
from scheduler.studyfile.study import Study


class Starter:
    """Knows what each agent may be given, and what it may not.

    Attributes:
        folder: Where the trials' folders are.
        hides_files: Whether some agent sees the study's folder with only certain files hidden.
    """

    def __init__(
        self, live: LiveStudy, lab_api: LabApi, keyring: Keyring, links: Path | None
    ) -> None:
        self._live, self._lab_api, self._keyring = live, lab_api, keyring
        study, address = live.study, live.ledger.database.address
        self._study_folder = study.path.parent.resolve()
        self.folder = self._study_folder / ".labquota" / "trials" / live.ledger.run_id
        self.launcher = Launcher(
            self.folder,
            study.path.parent,
            credential_names(lab.adapter_settings for lab in study.lab_specs.values()),
            filter(None, [address.url.password, os.environ.get(KEY_VARIABLE)]),
        )
        self._levels = {
            name: level
            for name, launch in study.launches.items()
            if (level := confinement.level_of(launch, study)) and confinement.bubblewrap()
        }
        self.hides_files = "secrets" in self._levels.values()
        endings = ("", "-wal", "-shm", "-journal") if address.file else ()
        self._stores = [*filter(None, [links]), *(Path(f"{address.file}{e}") for e in endings)]

    def start(self, key: TrialKey, name: str, resumes: bool, cost_left: float) -> None:
        """Start a trial's agent in a fresh folder."""
        launch, level = self._live.study.launches[key.agent], self._levels.get(key.agent)
        task, run = self._live.campaigns[key.campaign].task, self.launcher.starts(name) + 1
        briefing = Briefing(
            launch,
            key,
            self._keyring.link(key),
            self.launcher.workspace(name, run),
            task,
            () if task else self._lab_api.seed(key),
            level == "folder" or launch.harness.containers,
            resumes,
            cost_left,
        )
        words = resolved(launch, self.launcher)
        command, variables = list(map(briefing.word, words)), briefing.environment(search_path())
        try:
            self.launcher.folder(name).mkdir(mode=0o700, parents=True, exist_ok=True)
            briefing.write()
        except OSError as error:
            raise LaunchError(f"Cannot make {briefing.folder}: {error.strerror}.") from None
        if level:
            named = [Path(word) for word in words if word.startswith(str(self._study_folder))]
            reads = [self._study_folder / Path(path).expanduser() for path in launch.agent.reads]
            command = confinement.confined(
                command,
                level,
                briefing.folder,
                variables["PATH"],
                self._hidden(),
                [*named, *reads],
                self._study_folder,
            )
        if level == "folder":
            variables["IS_SANDBOX"] = "1"  # Without it, Claude Code will not run freely as root.
        self.launcher.start(name, command, briefing.link, variables, self.log(launch, name, run))

    def link(self, key: TrialKey) -> str:
        return self._keyring.link(key)

    def log(self, launch: Launch, name: str, run: int) -> Path:
        """Where a run's output goes. The runs of a plain command share one file."""
        return self.launcher.folder(name) / (f"run-{run}.log" if launch.agent.harness else LOG)

    def _hidden(self) -> Iterable[Path]:
        withheld = os.environ.keys() - self.launcher.environment().keys()
        pointers = [
            n for n in withheld if n.endswith((FILE_SUFFIX, "_DIRECTORY")) and os.environ[n]
        ]
        secrets = [Path(os.environ[name]) for name in pointers]
        return [*confinement.data_of(self._live.study), *self._stores, *secrets]


def resolved(launch: Launch, launcher: Launcher) -> list[str]:
    """An agent's command with the study's files in it named in full, and its placeholders."""
    built_in = {word for keys in built_in_harnesses().values() for word in keys["command"]}
    return launcher.resolve(launch.command, built_in if launch.agent.harness else ())


def check_launches(study: Study) -> None:
    """Refuse an agent that could never be started as the study file asks."""
    launcher = Launcher(study.path.parent, study.path.parent)
    for number, agent in enumerate(study.agents):
        if launch := study.launches.get(agent.name):
            try:
                resolved(launch, launcher)
            except LaunchError as error:
                key = "harness" if agent.harness else "command"
                raise study.document.mistake(str(error), "", "agents", number, key) from None
        if agent.confine and not confinement.bubblewrap():
            problem, remedy = "bubblewrap does not work here", "Install it, or remove the key."
            raise study.document.mistake(problem, remedy, "agents", number, "confine")
        for name in agent.reads:
            if not (study.path.parent / Path(name).expanduser()).exists():
                problem, remedy = f"there is no file or folder {name!r}", "Correct the path."
                raise study.document.mistake(problem, remedy, "agents", number, "reads")


def launch_warnings(study: Study) -> Iterator[str]:
    """What the operator should know before these agents are started on this machine."""
    try:
        check_launches(study)
    except InputError as error:  # The study may be meant for another machine.
        yield str(error)
    exposed = [name for name, each in study.launches.items() if confinement.level_of(each, study)]
    if exposed and not confinement.bubblewrap():
        yield (
            f"Bubblewrap does not work here, so {', '.join(exposed)} could read the hidden values "
            'and the database. Install it, or use containers with harness = "harbor".'
        )
    for name, launch in study.launches.items():
        if launch.harness.containers:
            yield (
                f"{name} runs in a container, which cannot reach this machine's loopback address. "
                "Use `labquota serve` with a --url that it can reach."
            )
        if launch.agent.harness and not launch.has_cost:
            key = "`dollar`" if launch.harness.dollars else "`token_prices`"
            yield f"The real cost of {name} will not be known. Add {key}, or rely on its `price`."
