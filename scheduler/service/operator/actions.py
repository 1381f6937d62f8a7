"""What an operator can ask for. The HTTP routes and the command line are both made from these."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

_Line = Annotated[str, Field(min_length=1, pattern=r"^[^\x00-\x1f]*\S[^\x00-\x1f]*$")]
Text = Annotated[_Line, Field(max_length=500)]
Campaign = Annotated[Text, Field(description="the campaign's name")]
Agent = Annotated[Text, Field(description="the agent's name")]
Wave = Annotated[int, Field(ge=1, le=10**6, description="the trial's wave")]
Job = Annotated[Text, Field(description="the job's key, as the status shows it")]
Design = Annotated[_Line, Field(description="the design's id")]  # It may be a whole sequence.
Well = Annotated[
    int | None, Field(ge=1, description="its place in the job, if the design is there twice")
]
Role = Literal["trial", "agent", "operator", "viewer", "verifier", "metrics", "technician"]
Value = Annotated[float, Field(ge=-1e100, le=1e100)]
Values = Annotated[
    dict[str, Value], Field(min_length=1, description="the right value of each readout")
]


class Action(BaseModel):
    """Every action goes into the ledger with who took it and why."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, strict=True)

    who: Text = Field(description="your name, for the ledger")
    why: Text = Field(description="the reason, for the ledger")


class Conditional(Action):
    """An action that could come to mean something else while its author makes up their mind."""

    seen: int | None = Field(
        None, ge=1, description="refuse if what it acts on has changed since this event"
    )


class Pause(Conditional):
    """Open and close no round, send no job, and hold the deadlines."""


class Resume(Conditional):
    """End a pause."""


class Stop(Action):
    """End the study for good, and cancel the jobs that are at a lab."""


class SetCapacity(Conditional):
    """Change a campaign's capacity from its next round."""

    campaign: Campaign
    capacity: int = Field(ge=1, le=10**6, description="designs that may be ordered in a round")


class AddAgent(Action):
    """Let an agent join. If the study file lists it, its table there says how it runs."""

    agent: Agent
    version: Text | None = Field(None, description="its version, for the record")
    builtin: Text | None = Field(None, description="the built-in agent that it is")


class WithdrawAgent(Action):
    """Stop funding an agent, take back its unsent orders, and never recommend it."""

    agent: Agent


class ExtendDeadline(Conditional):
    """Give more time for the orders or deliverables that a campaign waits for."""

    campaign: Campaign
    by: Text = Field(description="how much longer, such as 90m or 1d")


class OverrideQuota(Conditional):
    """Set the quota of an agent that has not yet ordered in the open round."""

    campaign: Campaign
    agent: Agent
    quota: int = Field(ge=0, le=10**6, description="from 0 to the batch")


class Approve(Conditional):
    """Let a closed round go to the lab."""

    campaign: Campaign
    job: Job | None = Field(None, description="refuse unless this is the job that waits")


class Decline(Conditional):
    """Measure nothing of a closed round. Its trials go on as if the lab had lost its wells."""

    campaign: Campaign
    job: Job | None = Field(None, description="refuse unless this is the job that waits")


class CorrectResult(Conditional):
    """Replace a well's reading, and score its trials again."""

    job: Job
    design: Design
    values: Values
    well: Well = None


class CorrectSetup(Conditional):
    """Replace a seed or held-out reading that the study began with."""

    campaign: Campaign
    design: Design
    values: Values


class RetractResult(Conditional):
    """Take a well's reading back as if the lab had lost it, and score its trials again."""

    job: Job
    design: Design
    well: Well = None


class CorrectOutcome(Conditional):
    """Set or retract the outcome of a finished full-budget trial."""

    campaign: Campaign
    agent: Agent
    wave: Wave
    outcome: Literal["resolved", "failed", "none"] = Field(description="none retracts it")


class VoidTrial(Action):
    """Strike out a trial's evidence. Its cost stays."""

    campaign: Campaign
    agent: Agent
    wave: Wave


class SettleJob(Action):
    """Say what became of a job when its lab cannot."""

    job: Job
    outcome: Literal["measured", "failed", "not-run"] = Field(
        description="only not-run is refunded"
    )
    results: list[dict[str, str | Value | None]] | None = Field(
        None, description="if measured, a row for each well: the id and the readouts"
    )


class Reissue(Conditional):
    """Replace a trial's link, or a token. The old one stops working at once."""

    role: Role = Field("trial", description="whose secret")
    agent: Agent | None = Field(None, description="for a trial or an agent")
    campaign: Campaign | None = Field(None, description="for a trial")
    wave: Wave | None = Field(None, description="for a trial")


ACTIONS: dict[str, type[Action]] = {
    "pause": Pause,
    "resume": Resume,
    "capacity": SetCapacity,
    "add-agent": AddAgent,
    "withdraw-agent": WithdrawAgent,
    "extend-deadline": ExtendDeadline,
    "override-quota": OverrideQuota,
    "approve": Approve,
    "decline": Decline,
    "correct-result": CorrectResult,
    "correct-setup": CorrectSetup,
    "retract-result": RetractResult,
    "correct-outcome": CorrectOutcome,
    "void-trial": VoidTrial,
    "settle-job": SettleJob,
    "reissue": Reissue,
    "stop": Stop,
}
