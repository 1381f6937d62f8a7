"""Makes full-budget runs of a `command` agent, each through the real Lab API on loopback."""

import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from lab_adapters.journal import Journal
from lab_adapters.lab import Lab
from labquota_base.errors import InputError, LabquotaError
from scheduler.campaigns.campaign import Campaign
from scheduler.engine.plan import SchedulerSettings
from scheduler.grading.deliverables import DeliverableError
from scheduler.runner.grades import Grader
from scheduler.runner.rehearsals.stores import simulated_lab
from scheduler.service.launching.agent_host import LOG
from scheduler.service.launching.launcher import Launcher, LaunchError
from scheduler.state.identity import start_of
from scheduler.state.trials import Trial
from scheduler.store.database import Database
from scheduler.store.ledger import Ledger
from scheduler.studyfile.harnesses import HarnessSpec
from scheduler.studyfile.launching import Launch
from scheduler.studyfile.schema import AgentSpec, LabSpec, ServiceSettings
from scheduler.studyfile.study import Study
from simulations.sources.cache import digest
from simulations.sources.runs import Run
from simulations.study_roster import StudyRoster

_LOG_LINES = 5


class _SimulatedStudy(Study):
    """A study that can never reach a real lab, whatever its file names."""

    def labs(self, journal: Journal | None = None) -> tuple[Lab, ...]:
        return tuple(simulated_lab(campaign, self.seed) for campaign in self.campaigns)


class CommandAgent:
    """Serves a study of one trial for each run, in a folder that is then deleted.

    Attributes:
        key: Changes with the command, the files that it names and the agent's `version`.
    """

    def __init__(self, spec: AgentSpec, study: Study) -> None:
        assert spec.command
        folder = study.path.parent
        try:
            command = tuple(Launcher(folder, folder).resolve(spec.command))
        except LaunchError as error:
            raise InputError(str(error)) from None
        # The launcher has changed only the words that name a file, a folder or the program.
        paths = [Path(now) for now, was in zip(command, spec.command, strict=True) if now != was]
        files = [path.read_bytes() for path in paths if path.is_file()]
        self.name, self.key = spec.name, digest(spec.version, spec.command, *files)
        reads = (*map(str, paths), *(str(folder / Path(p).expanduser()) for p in spec.reads))
        alone = spec.model_copy(update={"command": command, "reads": reads, "webhook": None})
        deadline = study.settings.round_deadline
        self._study = _SimulatedStudy(
            path=study.path,
            name=study.name,
            seed=study.seed,
            settings=SchedulerSettings(policy="full", waves=1, round_deadline=deadline),
            agents=(alone,),
            launches={spec.name: Launch(alone, HarnessSpec(command=command), None)},
            campaigns=(),
            records=(),
            # Of the real labs, only the names of their secrets are kept, to withhold those.
            lab_specs={
                name: LabSpec.model_validate({"secrets": lab.adapter_settings})
                for name, lab in study.lab_specs.items()
            },
            warnings=(),
            notes=(),
            document=study.document,
            service=ServiceSettings(delivery_deadline=study.service.delivery_deadline),
        )

    def run(self, campaign: Campaign, rng: np.random.Generator) -> Run:
        """One trial from the campaign's present seed designs. `rng` gives the lab's noise."""
        from scheduler.service.http.server import served_on_loopback  # Brings in FastAPI.

        score = campaign.spec.score and campaign.spec.score.model_copy(update={"confirm": None})
        plain = {"starts": "fixed", "capacity": campaign.batch, "score": score}
        campaign = replace(
            campaign, spec=campaign.spec.model_copy(update=plain), controls=(), replicates=1
        )
        with TemporaryDirectory() as folder, Database(Path(folder, "db"), writable=True) as store:
            path, seed = Path(folder, "study.toml"), int(rng.integers(2**31))
            study = replace(self._study, path=path, seed=seed, campaigns=(campaign,))
            ledger = Ledger.create(store, start_of(study, {self.name: self.key}))
            with served_on_loopback(study, ledger, StudyRoster(study)) as service:
                while not service.ended:
                    if need := service.overview.need_of_operator():
                        raise LabquotaError(need)
                    time.sleep(0.05)
            with service.live.reading() as state:
                (trial,) = state.trials.values()
                designs = state.campaigns[0].values
            if not trial.orders:
                log = b"".join(map(Path.read_bytes, service.supervisor.folder.glob(f"*/{LOG}")))
                ending = "\n".join(log.decode(errors="replace").splitlines()[-_LOG_LINES:])
                problem = f"{self.name!r} ordered nothing in {campaign.name}. {trial.note}"
                raise InputError(problem, f"Correct its command. Its log ends:\n{ending}")
            return replace(_run_of(campaign, trial, Grader(service.live)), designs=designs)


def _run_of(campaign: Campaign, trial: Trial, grader: Grader) -> Run:
    """What the bank keeps of a trial. Wells that gave no reading are left out."""
    readings = trial.readings(campaign.rounds)
    rows = {design: row for row, design in enumerate(readings)} if campaign.space else campaign.rows
    orders, earlier = [], set[str]()
    for number in range(1, campaign.rounds + 1):
        new = [design for design in trial.readings(number) if design not in earlier]
        orders.append(np.array([rows[design] for design in new], dtype=np.int64))
        earlier.update(new)
    learning, top = np.nan, campaign.holdout[:0]
    if gate := campaign.learning:
        learning, top = 0.0, campaign.holdout[: gate.k]  # Unless it delivered a usable predictor.
        with suppress(DeliverableError):
            if trial.latest_delivery:
                ranked = gate.top(grader.predictions(trial.latest_delivery))
                learning, top = gate.raw_of(gate.relevance[ranked]), campaign.holdout[ranked]
    run = Run(tuple(orders), 0, np.nan, learning, top)  # The bank works out the other scores.
    if not campaign.space:
        return run
    values = [[well.values[name] for name in campaign.readouts] for well in readings.values()]
    shape = len(readings), len(campaign.readouts)
    return replace(run, ids=tuple(readings), values=np.reshape(values, shape))
