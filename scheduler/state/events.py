"""The entries of the ledger. A study's whole state follows from them.

They name agents and campaigns, and are never changed once made. They are not frozen only because
the simulator makes millions, and frozen ones are slow to build.

Stored ledgers are never rewritten. So no kind or field is renamed or removed, and a new field, here
or in a class that an event holds, needs a default that means what ledgers without it meant.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

from lab_adapters.lab import Reading
from scheduler.engine.evidence import Trace
from scheduler.engine.plan import Plan

NO_TIME = datetime.fromtimestamp(0, UTC)  # Stands in where the times of events are not known.

Ending = Literal["confident", "waves", "budget", "nothing_to_gain", "stopped"]
Values = dict[str, dict[str, str | int | float]]  # The factors of designs in a space, by id.
Purpose = Literal["seed", "confirm", "holdout"]


@dataclass(slots=True)
class StudyStarted:
    """The first event. `source` holds the study file, data hashes and labquota's version."""

    plan: Plan
    policy_version: int
    source: dict[str, Any] = field(default_factory=dict)


@dataclass(slots=True)
class RoundOpened:
    """Quotas are announced. `opening` is this campaign and those that open right after it."""

    campaign: str
    wave: int
    round: int
    quotas: dict[str, int]
    reasons: dict[str, str]
    opening: tuple[str, ...]


@dataclass(slots=True)
class CampaignRested:
    """The policy started no wave. It is asked again when a wave ends elsewhere."""

    campaign: str
    reasons: dict[str, str]
    opening: tuple[str, ...]


@dataclass(slots=True)
class OrderPlaced:
    """A trial's designs for the open round. In a space, `values` describes those that are new."""

    campaign: str
    agent: str
    designs: tuple[str, ...]
    values: Values | None = None


@dataclass(slots=True)
class OrdersClosed:
    """All orders are in, or the deadline has passed. This is the intent to measure them."""

    campaign: str


@dataclass(slots=True)
class WellsOrdered:
    """Designs that the study measures for itself. They answer no order, and are never shared.

    Attributes:
        purpose: "seed" for a wave's fresh seed designs, before its first orders. After its last
            results, "confirm" for its trials' best designs, or "holdout" for their predictors'.
    """

    campaign: str
    purpose: Purpose
    designs: tuple[str, ...]


@dataclass(slots=True)
class JobEnded:
    """The lab's last word on a job. It has no readings if it failed whole.

    Attributes:
        charged: False only if the lab confirmed that nothing ran.
        extra_wells: Replicates that the lab added of its own accord. They are charged as far
            as the budget has room.
    """

    campaign: str
    key: str
    readings: tuple[Reading, ...]
    charged: bool = True
    message: str = ""
    extra_wells: int = 0


@dataclass(slots=True)
class Progress:
    """A trial's scores after a round.

    Attributes:
        discovery, learning: Under gates, each score divided by its gate.
        score: Without gates, its score so far, from 0 to 1.
        final: Whether that is the score of a finished full-budget trial.
        verified: The report of the task's own verifier, if it was run.
        alert: Whether the operator must look at what `note` says of that verifier.
    """

    hits: int
    discovery: float | None
    learning: float | None = None
    outcome: bool | None = None
    note: str = ""
    score: float | None = None
    final: bool = False
    verified: dict[str, Any] | None = None
    alert: bool = False


@dataclass(slots=True)
class RoundReleased:
    """Every funded trial gets its results at once, and is scored."""

    campaign: str
    progress: dict[str, Progress]


@dataclass(slots=True)
class RoundReported:
    """A whole round that a lab ran by itself, as its history tells it. It is never stored.

    The round has already happened, so it is taken even if it broke the study's limits.
    """

    campaign: str
    wave: int
    round: int
    quotas: Sequence[int]
    traces: Sequence[Trace]
    measured: int


@dataclass(slots=True)
class StudyEnded:
    """No campaign has anything left to do."""

    reason: Ending


@dataclass(slots=True)
class OrderQueued:
    """A trial's designs for its next quota. They are placed if that covers them.

    Attributes:
        wave: The trial's wave. Without one, as in release 0.1, it is the current wave, and the
            order waits for the next round only.
    """

    campaign: str
    agent: str
    designs: tuple[str, ...]
    wave: int | None = None
    values: Values | None = None


@dataclass(slots=True)
class AgentForfeited:
    """A trial will not order in the open round, so nobody waits for it."""

    campaign: str
    agent: str
    note: str


@dataclass(slots=True)
class DeliveryForfeited:
    """A finished trial will not deliver, or not again, so nobody waits for it."""

    campaign: str
    agent: str
    wave: int
    note: str


@dataclass(slots=True)
class PeriodStarted:
    """These labs have their whole capacity again.

    Attributes:
        timed: Whether their last periods have run out by the clock. Otherwise the period is one
            step of all campaigns, as in `run`, and each campaign opens one round in it at most.
    """

    labs: tuple[str, ...]
    timed: bool


@dataclass(slots=True)
class JobSplit:
    """A job keeps the first `designs`, which its lab has room for. The rest become another job."""

    campaign: str
    key: str
    designs: int


@dataclass(slots=True)
class AgentHeld:
    """A launched agent is kept from working, or no longer is. Its deadline waits meanwhile."""

    campaign: str
    agent: str
    wave: int
    held: bool


@dataclass(slots=True)
class AgentExited:
    """One start of a harness has ended. None means that it did not report the figure.

    Attributes:
        transcript: Its path from the study file's folder.
        fault: The error that ended it, if that was its provider's or its machine's.
        cost: In the study's currency. `dollars` is the harness's own figure.
    """

    campaign: str
    agent: str
    wave: int
    run: int
    status: int | None
    transcript: str
    fault: str
    cost: float | None
    dollars: float | None
    input_tokens: int | None
    cached_tokens: int | None
    output_tokens: int | None


@dataclass(slots=True)
class JobSent:
    """The intent to hand a job to its lab, stored before the lab hears of it."""

    campaign: str
    key: str


@dataclass(slots=True)
class JobSeen:
    """A job's state has changed at the lab, or is `unknown`, or the lab is `unreachable`."""

    campaign: str
    key: str
    state: str
    message: str


@dataclass(slots=True)
class DeliverableReceived:
    """A trial's predictor. Its source is stored beside the ledger, under its hash.

    Attributes:
        provisional: Whether its agent works on, so that the round waits for a better one.
    """

    campaign: str
    agent: str
    wave: int
    kind: str
    size: int
    sha256: str
    provisional: bool = False


@dataclass(slots=True)
class PredictorRanked:
    """The held-out designs that a trial's predictor puts first. Its delivery is now final.

    Attributes:
        top: Best first. It is empty if there was no usable predictor, and `fault` then says why.
        judged: False if the trial's outcome is settled, so that its top is not measured.
    """

    campaign: str
    agent: str
    wave: int
    top: tuple[str, ...]
    fault: str
    judged: bool


@dataclass(slots=True)
class OutcomePosted:
    """An outside verifier's judgement of a trial. Scores are divided by their gates."""

    campaign: str
    agent: str
    wave: int
    outcome: bool | None
    discovery: float | None = None
    learning: float | None = None


@dataclass(slots=True)
class TrialRegraded:
    """New scores for a trial, after a correction, a later deliverable or a late verifier."""

    campaign: str
    agent: str
    wave: int
    progress: Progress


@dataclass(slots=True)
class TwinFitted:
    """A campaign's rehearsals now run on a twin of all its readings so far, of so many designs."""

    campaign: str
    readings: int


@dataclass(slots=True)
class TwinPaidFor:
    """The wells of the trials that fed a banked twin. It is never stored."""

    campaign: str
    ordered: int
    readings: dict[str, Reading]
    wells: int


@dataclass(slots=True)
class RehearsalsOrdered:
    """How many more rehearsals each agent has, by campaign, before `opening` is decided."""

    counts: dict[str, dict[str, int]]
    opening: tuple[str, ...]

    @property
    def total(self) -> int:
        return sum(sum(each.values()) for each in self.counts.values())


@dataclass(slots=True)
class RehearsalBegun:
    """An outside agent is called to its next rehearsal. Their waves follow the study's last."""

    campaign: str
    agent: str
    wave: int


@dataclass(slots=True)
class RehearsalStep:
    """An event within an outside agent's rehearsal, which is a study of one trial."""

    campaign: str
    agent: str
    wave: int
    step: Any


@dataclass(slots=True)
class RehearsalEnded:
    """A rehearsal's last scores. They have no outcome and are not final if it was cut short."""

    campaign: str
    agent: str
    wave: int
    progress: Progress
    seconds: float = 0.0


@dataclass(slots=True, kw_only=True)
class Intervention:
    """Something that the operator did."""

    who: str
    why: str


@dataclass(slots=True)
class StudyPaused(Intervention):
    """No round opens or closes, no job is sent, and deadlines stand still."""


@dataclass(slots=True)
class StudyResumed(Intervention):
    """The pause is over."""


@dataclass(slots=True)
class StudyStopped(Intervention):
    """Nothing more is sent. The study ends once the labs have answered for what they hold."""


@dataclass(slots=True)
class CapacityChanged(Intervention):
    """A campaign's capacity, from its next round."""

    campaign: str
    capacity: int


@dataclass(slots=True)
class AgentAdded(Intervention):
    """An agent joins, from each campaign's next round. In a challenge it is one more newcomer."""

    agent: str
    version: str
    builtin: str | None = None
    remembers: bool = False
    price: float | None = None


@dataclass(slots=True)
class AgentWithdrawn(Intervention):
    """An agent is no longer funded or recommended. What it showed stays on record.

    Attributes:
        recalls: Whether its wells leave the jobs that are unsent. In release 0.1 they stayed.
    """

    agent: str
    recalls: bool = False


@dataclass(slots=True)
class DeadlineExtended(Intervention):
    """More time for the orders or the deliverables that a campaign waits for."""

    campaign: str
    seconds: float


@dataclass(slots=True)
class QuotaOverridden(Intervention):
    """A quota of the open round, in place of the policy's."""

    campaign: str
    agent: str
    quota: int


@dataclass(slots=True)
class RoundApproved(Intervention):
    """A round's orders may go to the lab, and so may its retries and replacements."""

    campaign: str


@dataclass(slots=True)
class RoundDeclined(Intervention):
    """An unsent job is never measured or charged. Its trials go on as if the lab had lost it."""

    campaign: str
    key: str


@dataclass(slots=True)
class SetupCorrected(Intervention):
    """A seed or held-out design's reading, in place of the `old` one."""

    campaign: str
    design: str
    reading: Reading
    held_out: bool
    old: Reading


@dataclass(slots=True)
class ReadingCorrected(Intervention):
    """A well's reading, in place of the lab's. One without values retracts it."""

    campaign: str
    key: str
    well: int
    design: str
    reading: Reading


@dataclass(slots=True)
class OutcomeCorrected(Intervention):
    """A finished trial's outcome, in place of the graded one. None retracts it."""

    campaign: str
    agent: str
    wave: int
    outcome: bool | None


@dataclass(slots=True)
class TrialVoided(Intervention):
    """A trial's evidence goes. Its cost stays. `recalls` is as for a withdrawn agent."""

    campaign: str
    agent: str
    wave: int
    recalls: bool = False


@dataclass(slots=True)
class JobSettled(Intervention):
    """The operator's last word on a job, in place of the lab's."""

    campaign: str
    key: str
    readings: tuple[Reading, ...]
    charged: bool
    extra_wells: int = 0

    @property
    def ending(self) -> JobEnded:
        return JobEnded(
            self.campaign, self.key, self.readings, self.charged, self.why, self.extra_wells
        )


@dataclass(slots=True)
class ResultsUploaded(Intervention):
    """Who handed in the file that a job's readings were taken from."""

    campaign: str
    key: str
    filename: str
    sha256: str


@dataclass(slots=True)
class SecretReissued(Intervention):
    """The secret of a trial, an agent or a role is replaced. The ledger never holds one."""

    role: str
    agent: str = ""
    campaign: str = ""
    wave: int = 0


Decision = RoundOpened | CampaignRested
OfTrial = (
    DeliverableReceived
    | DeliveryForfeited
    | AgentHeld
    | AgentExited
    | PredictorRanked
    | OutcomePosted
    | TrialRegraded
    | OutcomeCorrected
    | TrialVoided
    | RehearsalBegun
    | RehearsalStep
    | RehearsalEnded
)

Event = (
    StudyStarted
    | RoundOpened
    | CampaignRested
    | OrderPlaced
    | OrdersClosed
    | WellsOrdered
    | JobEnded
    | RoundReleased
    | StudyEnded
    | AgentForfeited
    | OrderQueued
    | DeliveryForfeited
    | AgentHeld
    | AgentExited
    | PeriodStarted
    | JobSplit
    | JobSent
    | JobSeen
    | DeliverableReceived
    | PredictorRanked
    | OutcomePosted
    | TrialRegraded
    | StudyPaused
    | StudyResumed
    | StudyStopped
    | CapacityChanged
    | AgentAdded
    | AgentWithdrawn
    | DeadlineExtended
    | QuotaOverridden
    | RoundApproved
    | RoundDeclined
    | SetupCorrected
    | ReadingCorrected
    | OutcomeCorrected
    | TrialVoided
    | JobSettled
    | ResultsUploaded
    | SecretReissued
    | TwinFitted
    | RehearsalsOrdered
    | RehearsalBegun
    | RehearsalStep
    | RehearsalEnded
)
