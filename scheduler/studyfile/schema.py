"""The tables and keys of a study file. `docs/study-file.md` describes each."""

from typing import Annotated, Any, Self

from pydantic import ConfigDict, Field, model_validator

from priors.record.settings import PriorSettings
from scheduler.campaigns.settings import Count, Name, Positive, Settings, Whole
from scheduler.campaigns.spec import CampaignSpec
from scheduler.engine.plan import SchedulerSettings

REPLAY = "replay"

Url = Annotated[str, Field(pattern=r"^https?://\S+$")]


class AgentSpec(Settings):
    """An `[[agents]]` table. With neither `builtin` nor `command`, the agent runs elsewhere.

    Attributes:
        version: Any text. A study refuses to go on if it changes.
        webhook: A URL that hears when one of the agent's trials may order.
        queue_orders: Whether an order that comes before its round waits for it. By default, only
            if the agent has a command, since one that exits at a refusal loses its trial.
    """

    name: Name
    builtin: Name | None = None
    command: Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    version: str = ""
    webhook: Url | None = None
    queue_orders: Annotated[bool, Field(strict=True)] | None = None

    @property
    def queues_orders(self) -> bool:
        return self.command is not None if self.queue_orders is None else self.queue_orders

    @model_validator(mode="after")
    def _runs_one_way(self) -> Self:
        if self.builtin and self.command:
            raise ValueError("give builtin or command, not both")
        return self


class LabSpec(Settings):
    """A `[labs.NAME]` table or a campaign's own `lab`. Other keys go to the adapter.

    Attributes:
        max_jobs: How many jobs it runs at once, over all the campaigns that name it.
    """

    model_config = ConfigDict(extra="allow")

    kind: Name = REPLAY
    max_jobs: Count = 1

    @property
    def replicates(self) -> int:
        """How many wells its adapter uses for each design. The adapter checks the setting."""
        given = self.adapter_settings.get("replicates")
        return given if isinstance(given, int) and given > 0 else 1

    @property
    def adapter_settings(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


class ServiceSettings(Settings):
    """The `[service]` table. `docs/study-file.md` describes each key."""

    approve_rounds: Annotated[bool, Field(strict=True)] = False
    delivery_deadline: str | None = None
    stalled_after: str = "24h"
    poll_every: str = "5s"
    alert_webhook: Url | None = None
    requests_per_second: Positive = 50.0
    verifiers: dict[str, Name] = Field(default_factory=dict)


class StudySpec(Settings):
    """A study as the user wrote it."""

    name: Name | None = None
    seed: Whole = 0
    scheduler: SchedulerSettings = SchedulerSettings()
    service: ServiceSettings = ServiceSettings()
    priors: PriorSettings | None = None
    agents: tuple[AgentSpec, ...] = ()
    campaigns: tuple[CampaignSpec, ...]
    labs: dict[str, LabSpec] = Field(default_factory=dict)
