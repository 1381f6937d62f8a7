"""Loads a study file, with the tables and the record that it names."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from pathlib import Path

from lab_adapters.journal import Journal
from lab_adapters.lab import Lab
from lab_adapters.registry import LabContext, make_lab
from labquota_base.errors import InputError, suggest
from priors.outcome.model import OutcomeModel, default_outcome_model, read_outcome_model
from priors.record.loading import Loaded, load_priors
from priors.record.records import Record
from scheduler.campaigns.campaign import Campaign
from scheduler.campaigns.loading import load_campaign, with_folder_settings
from scheduler.campaigns.prepared import PreparedJobs, prepared_by
from scheduler.campaigns.rules import LATEST_RULES, Rules, known_rules
from scheduler.campaigns.surrogates import StandIn, stand_in, with_model
from scheduler.engine.plan import Plan, SchedulerSettings, Sharing
from scheduler.engine.registry import policy_class, unversioned
from scheduler.studyfile.checks import (
    campaign_warnings,
    check_settings,
    check_tasks,
    record_warnings,
)
from scheduler.studyfile.document import Document, read_document
from scheduler.studyfile.labs import lab_keys, lab_of, lab_warnings, limit_of
from scheduler.studyfile.launching import Launch, launches_of
from scheduler.studyfile.limits import check_sizes
from scheduler.studyfile.rehearsals import rehearsal_warnings
from scheduler.studyfile.schema import (
    DOLLARS,
    REPLAY,
    AgentSpec,
    LabSpec,
    ServiceSettings,
    StudySpec,
)
from scheduler.studyfile.shapes import shape_of
from scheduler.studyfile.validation_errors import validated


@dataclass(frozen=True, eq=False)
class Study:
    """A study file, checked and loaded. Its gates may still be "auto".

    Attributes:
        lab_specs: Each campaign's lab, by the campaign's name.
        warnings: What is allowed but may not be meant.
        notes: What was inferred in reading the record.
        document: The file's text, for placing a mistake that is found later.
        stored: Whether it was loaded for a ledger that exists, and so may not start a new one.
        record_revision: The latest revision of the importers that may have changed the record.
        launches: How each agent with a command or a harness is started, by name.
        baseline: The agent with which a report compares the others' progress, if there is one.
        timed: Whether its labs' periods follow the clock. Under `run` they are steps.
    """

    path: Path
    name: str
    seed: int
    settings: SchedulerSettings
    agents: tuple[AgentSpec, ...]
    campaigns: tuple[Campaign, ...] = field(repr=False)
    records: tuple[Record, ...] = field(repr=False)
    lab_specs: Mapping[str, LabSpec]
    warnings: tuple[str, ...]
    notes: tuple[str, ...]
    document: Document = field(repr=False)
    service: ServiceSettings = field(default_factory=ServiceSettings, repr=False)
    stored: bool = field(default=False, repr=False)
    record_revision: int = field(default=0, repr=False)
    launches: Mapping[str, Launch] = field(default_factory=dict, repr=False)
    currency: str = field(default=DOLLARS, repr=False)
    baseline: str | None = None
    timed: bool = field(default=True, repr=False)

    @property
    def rules(self) -> Rules:
        """The version of the rules by which its tables were read and its trials are judged."""
        return self.campaigns[0].designs.rules

    @cached_property
    def outcome_model(self) -> OutcomeModel:
        """The model that `[scheduler] outcome_model` names, or else the default one."""
        name = self.settings.outcome_model
        return read_outcome_model(self.path.parent / name) if name else default_outcome_model()

    def with_policy(self, policy: str | None) -> "Study":
        """The study under another policy, which does not get the first one's `options`."""
        if policy is None:
            return self
        policy_class(policy)
        is_same = unversioned(policy) == unversioned(self.settings.policy)
        options = self.settings.options if is_same else {}
        settings = self.settings.model_copy(update={"policy": policy, "options": options})
        return replace(self, settings=settings)

    def sharing(self, campaign: Campaign) -> Sharing:
        """How far a campaign's readings are shared. Only recorded ones cannot drift."""
        if self.settings.share_measurements is not None:
            return self.settings.share_measurements
        return "study" if self.lab_specs[campaign.name].kind == REPLAY else "round"

    def robot(self, campaign: str) -> tuple[str, str]:
        """What tells a campaign's lab from the others. Those with the same share its `max_jobs`."""
        lab = next(each.spec.lab for each in self.campaigns if each.name == campaign)
        return ("named", lab) if isinstance(lab, str) else ("own", campaign)

    def labs(self, journal: Journal | None = None) -> tuple[Lab, ...]:
        """A fresh adapter for each campaign, in order. Making them contacts nothing."""
        labs = []
        for number, campaign in enumerate(self.campaigns):
            spec = self.lab_specs[campaign.name]
            context = LabContext(
                self.path.parent,
                campaign.rows,
                campaign.readouts,
                campaign.recorded_values,
                journal,
                id_column=campaign.spec.id or "id",
                features=campaign.designs.features,
                seed=self.seed,
                values_of=campaign.designs.from_text,
                model=campaign.model,
            )
            with self.document.blaming(*lab_keys(number, campaign.spec)):
                labs.append(make_lab(spec.kind, spec.adapter_settings, context))
        return tuple(labs)

    def stand_in(self, number: int) -> StandIn:
        """A campaign as it is simulated: on its `simulate_on` lab if it names one."""
        campaign, folder = self.campaigns[number], self.path.parent
        # The budget will have to pay for whatever `prepare` has yet to measure.
        preparation = replace(campaign.preparation, wells=campaign.wells_before_start)
        campaign = replace(campaign, preparation=preparation)
        if campaign.spec.simulate_on is not None:
            lab = validated(LabSpec, self.document, "campaigns", number, "simulate_on")
            with self.document.blaming("campaigns", number, "simulate_on"):
                if lab.kind not in ("twin", "function"):
                    problem = f"a lab of kind {lab.kind!r} cannot be simulated on"
                    raise InputError(problem, 'Write kind = "twin" or kind = "function".')
                campaign = with_model(campaign, lab.kind, lab.adapter_settings, folder)
        with self.document.blaming("campaigns", number):
            return stand_in(campaign, folder)

    def check_prepared(self) -> None:
        """Raise an InputError unless the seed and held-out designs have their values."""
        for number, campaign in enumerate(self.campaigns):
            if lacking := len(campaign.unprepared):
                problem = f"{lacking:,} seed or held-out designs have not been measured"
            elif campaign.preparation.under_way:
                problem = "a job of seed or held-out designs is still at the lab"
            else:
                continue
            remedy = f"Run `labquota prepare {self.path.name}` first."
            raise self.document.mistake(problem, remedy, "campaigns", number)

    def plan(self) -> Plan:
        """All that a policy may know of the study. It needs agents, and gates that are set."""
        if not self.agents:
            remedy = 'Add an [[agents]] table with a name and, for example, builtin = "gp-ucb".'
            raise InputError("the study has no agents", remedy, self.path)
        for number, campaign in enumerate(self.campaigns):
            if campaign.uncalibrated:
                remedy = "Give each need as a number; `labquota calibrate` works them out."
                raise self.document.mistake('a gate is still "auto"', remedy, "campaigns", number)
        return Plan(
            name=self.name,
            seed=self.seed,
            agents=tuple(agent.name for agent in self.agents),
            campaigns=tuple(shape_of(each, self.sharing(each)) for each in self.campaigns),
            settings=self.settings,
            outcome_model=self.outcome_model,
            records=self.records,
            prices={each.name: each.price for each in self.agents if each.price is not None},
            remembering=tuple(
                agent.name for agent in self.agents if agent.remembers and self.settings.rehearsals
            ),
        )


def load_study(
    path: str | PathLike[str] | Document,
    *,
    policy: str | None = None,
    seed: int | None = None,
    measures_itself: bool = False,
    rules: Rules | None = None,
    stored: bool = False,
) -> Study:
    """Read and check a study file.

    Args:
        path: The file. The paths in it are relative to its folder.
        policy: Replaces the file's policy. The file's `options` go with the file's policy.
        seed: Replaces the file's seed, and so changes the splits too.
        measures_itself: The caller runs the rounds, so the tables need not hold the readings.
        rules: The version of the rules, unless the file names one. By default it is the one under
            which a lab has measured seed or held-out designs, or else the latest.
        stored: The study has a ledger already, so the limits on its sizes do not apply.

    Raises:
        InputError: The file has a mistake, or a file that it names has one.
    """
    document = path if isinstance(path, Document) else read_document(Path(path))
    path = document.path
    take_folder_settings(document)
    spec = validated(StudySpec, document)
    if not stored:
        check_sizes(document)
    check_settings(spec, document)
    if seed is not None and seed < 0:
        raise InputError(f"the seed is {seed}", "Give a whole number, 0 or more.")
    seed = spec.seed if seed is None else seed
    labs = {each.name: lab_of(spec, number, document) for number, each in enumerate(spec.campaigns)}
    recorded = {name: lab.kind == REPLAY and not measures_itself for name, lab in labs.items()}
    live = [name for name in labs if not recorded[name]]
    prepared = (job.rules for name in live for job in PreparedJobs(path.parent, name))
    rules = known_rules(spec.rules or rules or min(prepared, default=LATEST_RULES))
    campaigns = tuple(
        replace(
            _campaign(spec, number, seed, rules, None if recorded[name] else lab, document),
            lab=limit_of(spec.campaigns[number], lab),
        )
        for number, (name, lab) in enumerate(labs.items())
    )
    check_tasks(spec, campaigns, document)
    warnings = [*campaign_warnings(campaigns, spec.scheduler), *lab_warnings(campaigns, labs)]
    warnings += rehearsal_warnings(spec)
    loaded = Loaded()
    if spec.priors is not None:
        with document.blaming("priors"):
            names = [agent.name for agent in spec.agents]
            published = {c.task.manifest.task.name: c.name for c in campaigns if c.task}
            loaded = load_priors(spec.priors, path.parent, names, list(labs), published)
        warnings += [*loaded.warnings, *record_warnings(loaded.records, campaigns)]
    study = Study(
        path=path,
        name=spec.name or path.stem,
        seed=seed,
        settings=spec.scheduler,
        agents=spec.agents,
        campaigns=campaigns,
        records=tuple(loaded.records),
        lab_specs=labs,
        warnings=tuple(warnings),
        notes=loaded.notes,
        record_revision=loaded.revision,
        document=document,
        service=spec.service,
        stored=stored,
        launches=launches_of(spec, document),
        currency=spec.currency,
        baseline=_baseline(spec, document),
    )
    study.labs()  # Each adapter checks its own settings.
    return study.with_policy(policy)


def take_folder_settings(document: Document) -> None:
    """Add to each campaign's keys the settings that its folder gives."""
    tables = document.tables.get("campaigns")
    for number, keys in enumerate(tables if isinstance(tables, list) else ()):
        if isinstance(keys, dict):
            with document.blaming("campaigns", number, by_place=True):
                keys.update(with_folder_settings(keys, document.path.parent))


def _baseline(spec: StudySpec, document: Document) -> str | None:
    names = [agent.name for agent in spec.agents]
    if spec.baseline is not None and spec.baseline not in names:
        problem = f"there is no agent {spec.baseline!r}"
        raise document.mistake(problem, suggest(spec.baseline, names), "baseline")
    return spec.baseline or next((a.name for a in spec.agents if a.builtin == "random"), None)


def _campaign(
    study: StudySpec,
    number: int,
    seed: int,
    rules: Rules,
    live_lab: LabSpec | None,
    document: Document,
) -> Campaign:
    spec, folder = study.campaigns[number], document.path.parent

    def prepare(campaign: Campaign) -> Campaign:
        if live_lab is None:
            return campaign
        campaign = replace(campaign, replicates=live_lab.replicates)
        with document.blaming(*lab_keys(number, spec)):
            campaign = with_model(campaign, live_lab.kind, live_lab.adapter_settings, folder)
        return prepared_by(campaign, folder, live_lab.kind, study.scheduler.retries)

    with document.blaming("campaigns", number, by_place=True):
        recorded = live_lab is None
        return load_campaign(spec, folder, seed, rules=rules, recorded=recorded, prepare=prepare)
