"""The tables and keys of a study file."""

from typing import Annotated, Any, Self

from pydantic import ConfigDict, Field, ModelWrapValidatorHandler, model_validator

from lab_adapters.inbox.settings import InboxSettings
from lab_adapters.registry import BUILT_IN
from lab_adapters.settings import LIMIT_KEYS
from priors.record.settings import PriorSettings
from scheduler.campaigns.rules import LATEST_RULES
from scheduler.campaigns.settings import Count, Name, Positive, Settings, Whole
from scheduler.campaigns.spec import CampaignSpec
from scheduler.engine.plan import SchedulerSettings
from scheduler.studyfile.durations import Duration, is_duration
from scheduler.studyfile.harnesses import HarnessSpec

REPLAY = "replay"
WITHOUT_REAGENTS = (REPLAY, "twin", "function")  # The kinds of lab that only simulate one.
DEFAULT_PERIOD = "1d"
DOLLARS = "USD"

Url = Annotated[str, Field(pattern=r"^https?://\S+$")]
Price = Annotated[float, Field(strict=True, ge=0)]


class TokenPrices(Settings):
    """An agent's `token_prices`: what a million tokens cost, in the study's currency."""

    input: Price
    """The price of input tokens that are not cached."""
    cached: Price | None = None
    """The price of cached input tokens. By default, that of other input."""
    output: Price
    """The price of output tokens."""

    def cost(self, given: int, cached: int, written: int) -> float:
        """The cost of so many input tokens, of which some were cached, and output tokens."""
        saving = 0 if self.cached is None else cached * (self.input - self.cached)
        return (given * self.input - saving + written * self.output) / 1e6


class AgentSpec(Settings):
    """An `[[agents]]` table.

    With no `builtin`, `python`, `command` or `harness`, it runs elsewhere.
    """

    name: Name
    """The agent's name. Names must differ by more than letter case."""
    builtin: Name | None = None
    """The built-in agent that plays this one, such as `"gp-ucb"` or `"optuna-tpe"`."""
    python: Name | None = None
    """Your own optimiser or agent, as `"file.py:Class"` or `"module:Class"`."""
    options: dict[str, Any] = Field(default_factory=dict)
    """Keyword arguments for the `python` class or a built-in optimiser, or a harness's options."""
    command: Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    """The program and arguments that labquota starts for each trial."""
    harness: Name | None = None
    """The coding agent to start for each trial: `"claude-code"`, `"codex"`, `"mini-swe-agent"`,
    `"harbor"` or one of `[harnesses]`."""
    model: Name | None = None
    """The language model, by the name that its harness knows. It fills in `{model}`."""
    arguments: tuple[str, ...] = ()
    """Further arguments for the harness."""
    price: Price | None = None
    """The cost of one trial, until its harness has reported real ones."""
    token_prices: TokenPrices | None = None
    """Prices from which to work out a trial's cost, in place of the harness's own figure."""
    cost_limit: Positive | None = None
    """The most that a harness may spend on one trial."""
    time_limit: Duration | None = None
    """How long a launched agent may work on one trial, not counting waits. By default, a task's
    own limit."""
    confine: Annotated[bool, Field(strict=True)] | None = None
    """Whether a launched agent sees only its own folder. By default a harness does, and a
    `command` sees all but the study's data."""
    reads: tuple[Name, ...] = ()
    """Files and folders that a confined agent may also read."""
    version: str = ""
    """Any text that identifies the agent's version. A study does not resume if it changes."""
    keeps_memory: Annotated[bool, Field(strict=True)] = True
    """Set it to `false` to let an agent that connects by its link rehearse. You then vouch that
    it carries nothing from one trial to another."""
    webhook: Url | None = None
    """A URL that is notified when one of the agent's trials has something to do."""
    queue_orders: Annotated[bool, Field(strict=True)] | None = None
    """Whether an early order is queued until it has a quota. By default it is."""

    @property
    def is_launched(self) -> bool:
        """Whether labquota starts a process for each of its trials."""
        return bool(self.command or self.harness)

    @property
    def in_process(self) -> bool:
        """Whether it runs inside labquota, and so needs no link."""
        return bool(self.builtin or self.python)

    @property
    def remembers(self) -> bool:
        """Whether it could use a rehearsal's readings in a live trial."""
        return self.keeps_memory and not (self.in_process or self.is_launched)

    @model_validator(mode="after")
    def _runs_one_way(self) -> Self:
        if "keeps_memory" in self.model_fields_set and (self.in_process or self.is_launched):
            raise ValueError("keeps_memory is only for an agent that connects by its link")
        if self.python and (self.builtin or self.command):
            raise ValueError("give python without builtin or command")
        if self.harness and (self.in_process or self.command):
            raise ValueError("give harness without builtin, python or command")
        if self.options and not (self.in_process or self.harness):
            raise ValueError("options are only for a builtin or python agent, or a harness")
        for key in ("arguments", "token_prices", "cost_limit"):
            if getattr(self, key) and not self.harness:
                raise ValueError(f"{key} is only for an agent with a harness")
        for key in ("time_limit", "confine", "reads"):
            if getattr(self, key) and not self.is_launched:
                raise ValueError(f"{key} is only for an agent with a harness or a command")
        if self.builtin and self.command:
            raise ValueError("give builtin or command, not both")
        return self


class LabSpec(Settings):
    """A `[labs.NAME]` table or a campaign's own `lab`. Other keys go to the adapter."""

    model_config = ConfigDict(extra="allow")

    kind: Name = REPLAY
    """The adapter that connects to the lab."""
    max_jobs: Count = 1
    """The most jobs that the lab is given at once, over all the campaigns that name it."""
    capacity: Count | None = None
    """The most physical wells that the lab is sent in each `period`, over all of its campaigns."""
    period: str | None = None
    """How long the lab takes for `capacity` wells. The default is `"1d"`, but an adapter from
    another package has a limit only if both keys are given."""

    @property
    def replicates(self) -> int:
        """How many wells its adapter uses for each design. The adapter checks the setting."""
        given = self.adapter_settings.get("replicates")
        return given if isinstance(given, int) and given > 0 else 1

    @property
    def inbox(self) -> str | None:
        """The folder of its jobs and their results, if it is an inbox."""
        is_inbox = self.kind == "inbox"
        return InboxSettings.read(self.kind, self.adapter_settings).path if is_inbox else None

    @property
    def adapter_settings(self) -> dict[str, Any]:
        """Its other keys. An adapter from another package may have its own use for the limit."""
        given = {} if self.kind in BUILT_IN else self.model_dump(include=set(LIMIT_KEYS))
        return {key: value for key, value in given.items() if value} | (self.model_extra or {})

    @model_validator(mode="wrap")
    @classmethod
    def _leaves_adapters_their_keys(cls, keys: Any, read: ModelWrapValidatorHandler[Self]) -> Self:
        """Unless they state a limit, `capacity` and `period` are left to an outside adapter."""
        if not isinstance(keys, dict) or str(keys.get("kind", REPLAY)) in BUILT_IN:
            return read(keys)
        capacity, period = map(keys.get, LIMIT_KEYS)
        if type(capacity) is int and capacity > 0 and is_duration(period):
            return read(keys)
        lab = read({key: value for key, value in keys.items() if key not in LIMIT_KEYS})
        assert lab.model_extra is not None
        lab.model_extra.update({key: keys[key] for key in LIMIT_KEYS if key in keys})
        return lab


class ServiceSettings(Settings):
    """The `[service]` table. Every key but `verifiers` may be changed at a restart."""

    approve_rounds: Annotated[bool, Field(strict=True)] = False
    """Whether each round waits for the operator's approval before it goes to the lab."""
    delivery_deadline: str | None = None
    """How long to wait for deliverables and a verifier. By default, `round_deadline`."""
    stalled_after: str = "24h"
    """How long a job may stay at its lab before it raises an alert."""
    poll_every: str = "5s"
    """How often a lab is asked about a job."""
    alert_webhook: Url | None = None
    """A URL that receives each alert as a JSON `POST`."""
    requests_per_second: Positive = 50.0
    """The rate limit for each link or token."""
    max_agents: Count | None = None
    """The most launched agents that work at once. Those that wait for the lab are not counted."""
    verifiers: dict[str, Name] = Field(default_factory=dict)
    """The success rule of each campaign that an outside verifier grades, by campaign."""


class StudySpec(Settings):
    """The top level of a study file. Plain keys must come before the first table."""

    name: Name | None = None
    """The study's name in the database and the report. By default, the file's name."""
    seed: Whole = 0
    """The random seed of the splits, the built-in agents and the policy."""
    rules: Annotated[Count, Field(le=LATEST_RULES.value)] | None = None
    """The version of the rules for tables and gates. By default, a new study takes the latest."""
    baseline: Name | None = None
    """The agent that a report compares the others with, on campaigns with a score. By default it
    is the first with `builtin = "random"`."""
    currency: Name = DOLLARS
    """The currency of costs and prices, for display."""
    dollar: Positive | None = None
    """What one US dollar costs in `currency`, since harnesses report their costs in dollars."""
    scheduler: SchedulerSettings = SchedulerSettings()
    """How quotas are allocated, and when the study stops."""
    service: ServiceSettings = ServiceSettings()
    """Settings of a live study."""
    priors: PriorSettings | None = None
    """The agents' past results."""
    agents: tuple[AgentSpec, ...] = ()
    """The agents to compare."""
    campaigns: tuple[CampaignSpec, ...]
    """The problems on which they are compared."""
    labs: dict[str, LabSpec] = Field(default_factory=dict)
    """Labs that several campaigns can share, by name."""
    harnesses: dict[str, HarnessSpec] = Field(default_factory=dict)
    """Your own harnesses, and changes to the built-in ones, by name."""
