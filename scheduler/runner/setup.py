"""What the runner needs to know of a study beyond its ledger."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Self

from labquota_base.arrays import Ints
from scheduler.campaigns.campaign import Campaign
from scheduler.state.study_state import StudyState
from scheduler.state.trials import LabJob, TrialKey
from scheduler.studyfile.durations import seconds_of
from scheduler.studyfile.schema import AgentSpec, ServiceSettings
from scheduler.studyfile.study import Study


@dataclass(frozen=True)
class Setup:
    """The campaigns, the agents, and the settings that decide when something is due.

    Attributes:
        lockstep: Whether all campaigns finish a round before any opens the next.
        timed: Whether the labs' periods follow the clock, or are steps of all campaigns.
        robots: Each campaign's lab and how many jobs it runs at once. By default it has its own.
    """

    campaigns: Mapping[str, Campaign]
    agents: Mapping[str, AgentSpec]
    lockstep: bool = True
    service: ServiceSettings = field(default_factory=ServiceSettings)
    robots: Mapping[str, tuple[object, int]] = field(default_factory=dict)
    timed: bool = False
    _waves: dict[tuple[object, ...], Campaign] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, study: Study) -> Self:
        return cls(
            {campaign.name: campaign for campaign in study.campaigns},
            {agent.name: agent for agent in study.agents},
            study.settings.lockstep,
            study.service,
            {name: (study.robot(name), lab.max_jobs) for name, lab in study.lab_specs.items()},
            study.timed,
        )

    def agent(self, state: StudyState, name: str) -> AgentSpec:
        """How an agent runs. Code, a command or a webhook can come only from the study file."""
        return self.agents.get(name) or AgentSpec(name=name, builtin=state.added[name].builtin)

    def is_builtin(self, state: StudyState, key: TrialKey) -> bool:
        return self.agent(state, key.agent).in_process

    def is_verified_outside(self, state: StudyState, key: TrialKey) -> bool:
        """Whether a trial's outcome is posted. A built-in agent delivers nothing to verify."""
        return key.campaign in self.service.verifiers and not self.is_builtin(state, key)

    def seed_rows(self, state: StudyState, campaign: str, wave: int) -> Ints:
        """The fresh seed designs of a wave, or of a twin's draw. They follow from the seed."""
        rng = state.plan.rng("start", campaign, *(state.draw or [wave]))
        return self.campaigns[campaign].draw_start(rng)

    def as_seen(self, state: StudyState, key: TrialKey) -> Campaign:
        """A campaign with the seed designs, the pool and the corrections of a trial's wave."""
        campaign, own = self.campaigns[key.campaign], state.campaign(key.campaign)
        fresh = campaign.spec.fresh_seeds
        if not (fresh or own.corrections):
            return campaign
        corrections = [event for first_wave, event in own.corrections if first_wave <= key.wave]
        start = key if state.draw else fresh and key.wave
        known = key.campaign, start, key.wave in own.seeds, *map(repr, corrections)
        if known not in self._waves:
            if len(self._waves) > 4 * len(self.campaigns):
                self._waves.clear()
            if corrections:
                campaign = campaign.corrected({each.design: each.reading for each in corrections})
            if fresh:
                rows = self.seed_rows(state, key.campaign, key.wave)
                campaign = campaign.started(rows, own.seeds.get(key.wave, {}))
            self._waves[known] = campaign
        return self._waves[known]

    def needs_deliverable(self, campaign: str) -> bool:
        """Whether a full-budget trial must deliver a predictor."""
        has_gate = self.campaigns[campaign].spec.learning is not None
        return has_gate or campaign in self.service.verifiers

    def awaits_approval(self, state: StudyState, job: LabJob) -> bool:
        open_round = state.campaign(job.campaign).round
        needed = self.service.approve_rounds and job.sent_at is None
        return needed and open_round is not None and not open_round.approved

    def approval_needed(self, job: LabJob) -> str:
        """The sentence that asks for it."""
        wells = len(job.designs) * self.campaigns[job.campaign].replicates
        return f"Job {job.key} of {job.campaign} has {wells:,} wells, and waits for approval."

    def is_stalled(self, job: LabJob) -> bool:
        patience = timedelta(seconds=seconds_of(self.service.stalled_after))
        return job.sent_at is not None and datetime.now(UTC) - job.sent_at > patience

    def with_room(self, waiting: Iterable[str], at_lab: Collection[str]) -> list[str]:
        """Of the campaigns with a job to send, in turn, those whose labs have room for it."""
        busy = Counter(self._robot(campaign)[0] for campaign in at_lab)
        chosen = []
        for campaign in waiting:
            robot, max_jobs = self._robot(campaign)
            if busy[robot] < max_jobs:
                busy[robot] += 1
                chosen.append(campaign)
        return chosen

    def _robot(self, campaign: str) -> tuple[object, int]:
        return self.robots.get(campaign, (campaign, 1))
