"""The one state of a study, simulated or live, and the questions that it answers.

It follows from the ledger alone, and knows no socket, database or hidden value. Only
`transitions.apply` changes it.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from lab_adapters.lab import Reading
from labquota_base.errors import suggest
from scheduler.engine.evidence import Clock, Trace
from scheduler.engine.plan import CampaignShape
from scheduler.engine.policy import Policy
from scheduler.engine.registry import make_policy
from scheduler.engine.scheduling import UNLIMITED, LabRoom, Scheduler
from scheduler.state import events as ev
from scheduler.state.campaign_state import CampaignState, TimeLimits
from scheduler.state.defaults import rules_of
from scheduler.state.errors import TransitionError
from scheduler.state.periods import LabPeriods, labs_of
from scheduler.state.tasks import CollectOrders, Measure, Release, Task
from scheduler.state.trials import LabJob, Order, Trial, TrialKey
from scheduler.state.wells import Wells


class StudyState:
    """A study's rounds, trials, jobs, deadlines and belief.

    Args:
        policy: Replaces the policy that the first event names.
        time_limits: By campaign. The ledger does not hold them, and only deadlines need them.
        keeps_orders: Whether each trial keeps its orders and results. A banked simulation never
            asks for them, and is a third faster without.

    Attributes:
        labs: The labs that have a capacity, by name.
        stepping: Whether a period is one step of all campaigns. `stepped` have then had theirs.
        early: The trials that queued an order before their first quota.
        resting: The policy's reasons, for each campaign on which it started no wave. Such a
            campaign is not asked again until a wave ends elsewhere.
        unopened: The campaigns of the latest opening that have no decision yet. Only a ledger of
            release 0.1, which stored decisions one by one, can end with any.
        ungraded: Scored trials whose deliverable or held-out readings have changed since.
        rehearsals: The state of each rehearsal of an outside agent, as a study of one trial.
        draw: In such a state, the twin and the draw of it that the trial runs on.
        reissues: How often each secret has been replaced.
        length: How many events it has taken.
        turns: Grows with every event but an order, so that those who wait know when to look.
    """

    def __init__(
        self,
        started: ev.StudyStarted,
        policy: Policy | None = None,
        time_limits: Mapping[str, TimeLimits] | None = None,
        keeps_orders: bool = True,
    ) -> None:
        self.keeps_orders = keeps_orders
        self.started, self.rules = started, rules_of(started)
        self.plan = plan = started.plan
        name, options = plan.settings.policy, plan.settings.options
        policy = policy or make_policy(name, options, started.policy_version)
        self.scheduler = Scheduler(plan, policy)
        self.clocks = [Clock()] * len(plan.campaigns)
        self.campaigns = [
            CampaignState(
                number,
                shape,
                Wells(shape.sharing),
                time_limits[shape.name] if time_limits else TimeLimits(),
                measured=shape.prepared,
            )
            for number, shape in enumerate(plan.campaigns)
        ]
        self.labs = labs_of(self.campaigns, started.source.get("periods", {}))
        self.stepping = False
        self.stepped: set[int] = set()
        self.trials: dict[TrialKey, Trial] = {}
        self.early: dict[TrialKey, Trial] = {}
        self.latest_runs: dict[str, ev.AgentExited] = {}
        self.jobs: dict[str, LabJob] = {}
        self.resting: dict[int, dict[str, str]] = {}
        self.unopened: tuple[str, ...] = ()
        self.ungraded: set[TrialKey] = set()
        self.rehearsals: dict[TrialKey, StudyState] = {}
        self.draw: tuple[int, int] | None = None
        self.added: dict[str, ev.AgentAdded] = {}
        self.reissues: Counter[tuple[str, str, str, int]] = Counter()
        self.paused_at: datetime | None = None
        self.stopped_at: datetime | None = None
        self.ended: ev.Ending | None = None
        self.length = self.turns = 1

    @property
    def paused(self) -> bool:
        return self.paused_at is not None

    @property
    def stopping(self) -> bool:
        return self.stopped_at is not None

    @property
    def opens_rounds(self) -> bool:
        return self.ended is None and self.stopped_at is None

    @property
    def rehearsing(self) -> bool:
        return any(campaign.rehearsing for campaign in self.campaigns)

    @property
    def ordered(self) -> int:
        return sum([campaign.ordered for campaign in self.campaigns])

    @property
    def measured(self) -> int:
        return sum([campaign.measured for campaign in self.campaigns])

    @property
    def setup_wells(self) -> int:
        """The wells of seed, held-out and control designs, those before the first round too."""
        return sum([campaign.setup_wells for campaign in self.campaigns])

    @property
    def all_in(self) -> int:
        """The set-up wells, and all that the trials had measured."""
        return self.measured + sum([shape.given for shape in self.plan.campaigns])

    @property
    def spent(self) -> float:
        """Physical measurements, each at its campaign's cost."""
        return sum([campaign.spent for campaign in self.campaigns])

    @property
    def budget_left(self) -> float:
        """What is neither spent nor promised to an open round."""
        budget = self.plan.settings.budget
        if budget is None:
            return math.inf
        claims = (
            (each.round.claim + each.round.reserved) * each.shape.cost
            for each in self.campaigns
            if each.round
        )
        return budget - self.spent - sum(claims)

    def affords(self, designs: int, shape: CampaignShape) -> bool:
        """Whether what is left of the budget pays for measuring so many more designs."""
        return designs * shape.cost <= self.budget_left + 1e-9 * shape.cost

    def campaign(self, name: str) -> CampaignState:
        if (number := self.plan.campaign_numbers.get(name)) is None:
            remedy = suggest(name, self.plan.campaign_names)
            raise TransitionError(f"There is no campaign {name!r}. {remedy}")
        return self.campaigns[number]

    def agent_number(self, name: str) -> int:
        if (number := self.plan.agent_numbers.get(name)) is None:
            raise TransitionError(f"There is no agent {name!r}. {suggest(name, self.plan.agents)}")
        return number

    def version_of(self, agent: str) -> str:
        added = self.added.get(agent)
        return added.version if added else str(self.started.source["agents"][agent])

    def lab(self, campaign: CampaignState) -> LabPeriods | None:
        """A campaign's lab, if that has a capacity."""
        return self.labs[limit.name] if (limit := campaign.shape.lab) else None

    def clock(self, campaign: str) -> Clock:
        return self.clocks[self.campaign(campaign).number]

    def task(self, campaign: str) -> Task | None:
        """What a campaign's open round is waiting for."""
        return self.campaign(campaign).task

    def job(self, campaign: str) -> LabJob | None:
        """The job that a campaign waits for."""
        task = self.task(campaign)
        return self.jobs[task.key] if isinstance(task, Measure) else None

    def designs_that_fit(self, job: LabJob) -> int:
        """How many of an unsent job's designs its lab can still take in this period."""
        campaign = self.campaign(job.campaign)
        lab, designs = self.lab(campaign), len(job.designs)
        return min(lab.left // campaign.shape.replicates, designs) if lab else designs

    def sending(self, job: LabJob) -> ev.JobSplit | ev.JobSent | None:
        """The next event on an unsent job's way to its lab, unless it must wait for a period."""
        if (fitting := self.designs_that_fit(job)) == len(job.designs):
            return ev.JobSent(job.campaign, job.key)
        return ev.JobSplit(job.campaign, job.key, fitting) if fitting else None

    def deadline(self, campaign: str, now: datetime, of: Trial | None = None) -> datetime | None:
        """When a campaign stops waiting for one trial's order or deliverable, or for them all.

        A pause moves it along, and so does the time for which a trial's agent is held.
        """
        state = self.campaign(campaign)
        if state.rehearsing and not of:
            deadlines = (each.deadline(campaign, now) for each in self.under_way(campaign).values())
            return min(filter(None, deadlines), default=None)
        if state.due is None or not isinstance(task := state.task, CollectOrders | Release):
            return None
        trials = [of] if of else state.awaited
        if isinstance(task, Release) and not of:
            trials = [state.trials[agent] for agent in task.finishing]
            trials = [t for t in trials if t.is_revising or not (t.deliveries or t.gave_up)]
        delay = max((trial.delay_at(now) for trial in trials), default=timedelta())
        return state.due + delay + (now - (self.paused_at or now))

    def trial(self, key: TrialKey) -> Trial:
        """A trial's record, which is empty if it has neither had a quota nor queued an order."""
        return self.trials.get(key) or self.early.get(key) or Trial(key)

    def holding(self, key: TrialKey) -> "StudyState":
        """The state that holds a trial: this one, unless it is an outside agent's rehearsal."""
        return self.rehearsals.get(key, self)

    def under_way(self, campaign: str | None = None) -> dict[TrialKey, "StudyState"]:
        """The rehearsals of outside agents that have not ended, in one campaign or in all."""
        begun = self.rehearsals.items()
        return {k: each for k, each in begun if not each.ended and campaign in (None, k.campaign)}

    def trials_and_rehearsals(self) -> dict[TrialKey, Trial]:
        """The trials that have had a quota, and outside agents' rehearsals."""
        begun = self.rehearsals.values()
        return self.trials | {key: trial for each in begun for key, trial in each.trials.items()}

    def awaits_order(self, key: TrialKey) -> bool:
        """Whether a trial may still order in the open round."""
        agent, number, wave = self.numbered(key)
        open_round = self.campaigns[number].round
        return bool(wave == self.clocks[number].wave and open_round and open_round.awaits(agent))

    def trace(self, key: TrialKey) -> Trace:
        """What the belief holds of a trial."""
        agent, number, wave = self.numbered(key)
        if (trace := self.scheduler.evidence.trials(agent, number).get(wave)) is None:
            raise TransitionError(f"{key.agent} has no results in wave {wave} of {key.campaign}.")
        return trace

    def numbered(self, key: TrialKey) -> tuple[int, int, int]:
        """A trial as the engine knows it: by the numbers of its agent, campaign and wave."""
        return self.agent_number(key.agent), self.campaign(key.campaign).number, key.wave

    def is_void(self, key: TrialKey) -> bool:
        return self.numbered(key) in self.plan.voided

    def is_withdrawn(self, agent: str) -> bool:
        return self.agent_number(agent) in self.plan.withdrawn

    def is_measuring(self, job: LabJob) -> bool:
        """Whether a job's round has yet to show its results."""
        clock = self.clock(job.campaign)
        open_round = self.campaign(job.campaign).round
        unreleased = open_round is not None and not open_round.released
        return unreleased and (clock.wave, clock.opened) == (job.wave, job.round)

    def readers(self, job: LabJob, well: int) -> list[tuple[Trial, Order]]:
        """The orders that a well answered. Under sharing there are several."""
        design, reading = job.designs[well], job.readings[well]
        return job.retracted.get(well) or [
            (trial, order)
            for trial in self.trials.values()
            if trial.key.campaign == job.campaign
            for order in trial.orders
            if order.results and order.results.get(design) is reading
        ]

    def resting_on(self, job: LabJob, well: int) -> list[Trial]:
        """The trials whose scores may depend on a well."""
        if job.purpose == "confirm":
            in_wave = (t for key, t in self.trials.items() if key[1:] == (job.campaign, job.wave))
            return [t for t in in_wave if t.finished and job.designs[well] in t.designs]
        if job.purpose == "holdout":
            ranked = (t for key, t in self.trials.items() if key.campaign == job.campaign)
            return [t for t in ranked if t.ranking and job.designs[well] in t.ranking.top]
        return list(dict.fromkeys(trial for trial, _ in self.readers(job, well)))

    def judged_on_holdout(self, campaign: str) -> list[Trial]:
        """The trials whose learning scores would change with a campaign's held-out readings."""
        return [
            trial
            for key, trial in self.trials.items()
            if key.campaign == campaign and not (trial.posted or self.is_void(key))
            if trial.progress and trial.progress.learning is not None
        ]

    def own_readings(
        self, campaign: str, wave: int | None, purpose: ev.Purpose
    ) -> list[tuple[str, Reading]]:
        """The usable readings, with their designs, of wells that the study ordered for itself."""
        return [
            (design, reading)
            for job in self.jobs.values()
            if (job.campaign, job.purpose) == (campaign, purpose) and wave in (None, job.wave)
            for design, reading in zip(job.designs, job.readings, strict=False)
            if reading.values
        ]

    def is_finished(self, number: int) -> bool:
        """Whether a campaign has used all of its waves."""
        return self.clocks[number].wave > self.plan.settings.waves

    def is_ready(self, number: int) -> bool:
        """Whether a campaign is between rounds, and neither resting, rehearsing nor finished."""
        busy = self.clocks[number].quotas or self.campaigns[number].rehearsing
        idle = not busy and number not in self.resting
        return idle and not self.is_finished(number) and self.opens_rounds

    def has_room(self, number: int) -> bool:
        """Whether a campaign's lab has room for a new wave. A wave under way always goes on."""
        campaign = self.campaigns[number]
        if (lab := self.lab(campaign)) is None or self.clocks[number].opened:
            return True
        return campaign.shape.first_round_in(lab.room(self.clocks, self.stepped)) > 0

    def awaits_period(self, number: int) -> bool:
        """Whether a campaign would open a round, but must wait for a later period."""
        return self.is_ready(number) and (number in self.stepped or not self.has_room(number))

    def ready(self) -> tuple[int, ...]:
        """The campaigns whose next round may be allocated, in the order in which they are asked."""
        ready = tuple(filter(self.is_ready, range(len(self.campaigns))))
        if not (self.labs and ready):
            return ready
        # The first to be asked may fill a lab. So the fewest waves go first, and a lot breaks ties.
        lots, clocks = self.plan.rng("turns").random(len(self.campaigns)), self.clocks
        able = [number for number in ready if not self.awaits_period(number)]
        return tuple(sorted(able, key=lambda n: (clocks[n].opened > 0, clocks[n].wave, lots[n])))

    def decide(self, opening: Sequence[int]) -> list[ev.Decision]:
        """The policy's decision for each of some campaigns that open together."""
        agents = self.plan.agents
        names = tuple([self.plan.campaign_names[number] for number in opening])
        allocations = self.scheduler.allocate(opening, self.clocks, self.budget_left, self._room())
        decisions: list[ev.Decision] = []
        for place, (quotas, why) in enumerate(allocations):
            clock, reasons = self.clocks[opening[place]], dict(zip(agents, why, strict=True))
            name, rest = names[place], names[place:]
            if clock.would_rest(quotas):
                decisions.append(ev.CampaignRested(name, reasons, rest))
            else:
                shares, number = dict(zip(agents, quotas, strict=True)), clock.opened + 1
                decisions.append(ev.RoundOpened(name, clock.wave, number, shares, reasons, rest))
        return decisions

    def decide_rehearsals(self, opening: Sequence[int]) -> ev.RehearsalsOrdered | None:
        """The rehearsals that the policy wants before it decides on these campaigns, if any."""
        plan, names = self.plan, self.plan.campaign_names
        ordered = self.scheduler.rehearse(opening, self.clocks, self.budget_left, self._room())
        counts = {
            names[number]: {agent: n for agent, n in zip(plan.agents, each, strict=True) if n}
            for number, each in ordered.items()
        }
        return ev.RehearsalsOrdered(counts, tuple(names[n] for n in opening)) if counts else None

    def _room(self) -> LabRoom:
        if not self.labs:
            return UNLIMITED
        free = {name: lab.room(self.clocks, self.stepped) for name, lab in self.labs.items()}
        return LabRoom(free, {campaign.number: campaign.pace for campaign in self.campaigns})

    def _is_worth_waiting(self, number: int) -> bool:
        """Whether a campaign that waits for a later period could then open a round."""
        if not self.awaits_period(number):
            return False
        shape = self.campaigns[number].shape
        paid = self.affords(1 + shape.wave_wells // shape.replicates, shape)
        return self.clocks[number].opened > 0 or (paid and not self.scheduler.is_confident())

    def conclusion(self) -> ev.StudyEnded | None:
        """The event that ends the study, once no round is open and none can open."""
        if self.ended or self.ready() or any(campaign.round for campaign in self.campaigns):
            return None
        if self.rehearsing:
            return None
        if self.labs and any(map(self._is_worth_waiting, range(len(self.campaigns)))):
            return None
        if self.stopping:
            return ev.StudyEnded("stopped")
        if self.scheduler.is_confident():
            return ev.StudyEnded("confident")
        shapes = [each.shape for each in self.campaigns if not self.is_finished(each.number)]
        if not shapes:
            return ev.StudyEnded("waves")
        dearest = max(shape.trial_cost + shape.wave_cost for shape in shapes)
        return ev.StudyEnded("budget" if self.budget_left < dearest else "nothing_to_gain")
