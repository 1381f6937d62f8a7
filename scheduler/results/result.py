"""What a ledger amounts to. Commands and reports all take their numbers from here."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Any

from scheduler.engine.evidence import Rehearsal, Trace
from scheduler.engine.plan import Plan
from scheduler.engine.policy import Policy
from scheduler.engine.verdict import Verdict, verdict_of
from scheduler.results.corrections import Correction, Corrections, Uncorrected
from scheduler.results.money import TrialCost, currency_of, describe_money, trial_costs
from scheduler.results.rounds import Rest, Rounds
from scheduler.results.rounds import RoundSummary as RoundSummary
from scheduler.results.saving import Saving, saving_of
from scheduler.runner.scoring import NO_PREDICTOR
from scheduler.state import events as ev
from scheduler.state.campaign_state import CampaignState
from scheduler.state.periods import LabPeriods
from scheduler.state.study_state import StudyState
from scheduler.state.transitions import apply, replay
from scheduler.studyfile.schema import DOLLARS

ENDINGS: dict[ev.Ending | None, str] = {
    "confident": "It stopped because expected regret fell below `stop_regret`.",
    "waves": "It used all of its waves.",
    "budget": "It stopped because the budget could not pay for more.",
    "nothing_to_gain": "It stopped because the policy found nothing more worth measuring.",
    "stopped": "It was stopped by its operator.",
    None: "It has not finished.",
}
# How the notes begin that a new grade replaces.
_GRADING_NOTES = (
    NO_PREDICTOR,
    "No outcome",
    "It delivered nothing",
    "No final score",
    "Its score includes",
)


@dataclass(frozen=True)
class CampaignCosts:
    """Designs offered and ordered; physical measurements made, failed and their price.

    Attributes:
        over_budget: Wells that the lab measured unasked when the budget had no room for them.
            They are part of `measured`, and not of `spent`.
        setup_wells: The wells of seed, held-out and control designs.
        all_in: `measured`, and the set-up wells whose values the table already held.
        shared: The ordered designs that needed no well of their own.
    """

    name: str
    offered: int
    ordered: int
    measured: int
    failed: int
    spent: float
    over_budget: int = 0
    setup_wells: int = 0
    all_in: int = 0
    shared: int = 0


@dataclass(frozen=True)
class LabUse:
    """The physical wells that a lab with a capacity was sent in each period, from `prepare` on.

    Attributes:
        waiting_wells: Those that wait for a later period.
        period_ends: When the last period is over, if the study goes on by the clock.
    """

    name: str
    capacity: int
    period_seconds: float
    wells: list[int]
    waiting_wells: int
    period_ends: str | None

    @property
    def sentence(self) -> str:
        periods, wells = len(self.wells), sum(self.wells)
        words = (
            f"The study has taken {periods:,} period{'s' * (periods != 1)} of {self.name}, and "
            f"used {wells:,} of the {periods * self.capacity:,} wells that it had in that time."
        )
        if self.waiting_wells:
            words += f" Wells that wait for a later period: {self.waiting_wells:,}."
        return words + (f" The period ends at {self.period_ends}." if self.period_ends else "")


@dataclass(frozen=True)
class StudyResult:
    """A running or finished study.

    Attributes:
        notes: What went wrong in single trials, such as an agent that crashed.
        events: Its ledger, and `times` when each event was stored, if that is known.
        trial_costs: The cost, tokens and transcripts of each trial that has a price or a harness.
        uncorrected: If there are `corrections`, the verdict without them.
        rehearsals: The results of trials on twins. They are no part of `trials`.
    """

    plan: Plan
    policy: Policy
    source: dict[str, Any]
    ending: ev.Ending | None
    verdict: Verdict
    costs: tuple[CampaignCosts, ...]
    rounds: tuple[RoundSummary, ...]
    trials: tuple[Trace, ...]
    notes: tuple[str, ...]
    events: tuple[ev.Event, ...] = field(repr=False, compare=False)
    times: tuple[datetime, ...] = field(repr=False, compare=False)
    trial_costs: tuple[TrialCost, ...] = ()
    rehearsals: tuple[Rehearsal, ...] = ()
    currency: str = DOLLARS
    labs: tuple[LabUse, ...] = ()
    saving: Saving = field(default=Saving(0, None, 0, 0, 0), repr=False)
    rests: tuple[Rest, ...] = ()
    corrections: tuple[Correction, ...] = ()
    uncorrected: Uncorrected | None = None

    @property
    def recommended(self) -> str:
        return self.verdict.recommended

    @property
    def ordered(self) -> int:
        return sum(costs.ordered for costs in self.costs)

    @property
    def measured(self) -> int:
        return sum(costs.measured for costs in self.costs)

    @property
    def periods(self) -> int | None:
        """How many periods the study has taken at its slowest lab, if any lab has a capacity."""
        return max((len(lab.wells) for lab in self.labs), default=None)

    @property
    def setup_wells(self) -> int:
        return sum(costs.setup_wells for costs in self.costs)

    @property
    def all_in(self) -> int:
        """Every well, those measured before the first round too."""
        return sum(costs.all_in for costs in self.costs)

    @property
    def spent(self) -> float:
        """Physical measurements, each at its campaign's cost."""
        return sum(costs.spent for costs in self.costs)

    @property
    def agent_money(self) -> float:
        """What the agents' trials cost, as far as that is reported or priced."""
        return sum(trial.cost or 0 for trial in self.trial_costs)

    @property
    def money(self) -> float:
        """The measurements at their `cost`, and the agents' trials."""
        return self.spent + self.agent_money

    @property
    def money_sentence(self) -> str:
        """What the agents and the measurements cost. It is empty if no trial has a price."""
        return describe_money(self.trial_costs, self.spent, self.currency)

    def _named(self, row: Trace | Rehearsal) -> dict[str, Any]:
        fields = {k: v for k, v in row._asdict().items() if k not in ("earlier", "shared")}
        agent, campaign = self.plan.agents[row.agent], self.plan.campaign_names[row.campaign]
        return fields | {"agent": agent, "campaign": campaign}

    def to_json(self) -> dict[str, Any]:
        """The JSON of `labquota run`."""
        plan = self.plan
        return {
            "study": plan.name,
            "seed": plan.seed,
            "policy": plan.settings.policy,
            "ending": self.ending,
            "ordered": self.ordered,
            "measured": self.measured,
            "money": self.money,
            "agent_money": self.agent_money,
            "currency": self.currency,
            "trial_costs": [asdict(trial) for trial in self.trial_costs],
            "setup_wells": self.setup_wells,
            "all_in": self.all_in,
            "saving": asdict(self.saving) | {"sentence": self.saving.sentence},
            **asdict(self.verdict),
            "campaigns": [asdict(costs) for costs in self.costs],
            "periods": self.periods,
            "labs": [asdict(lab) | {"sentence": lab.sentence} for lab in self.labs],
            "rounds": [asdict(summary) for summary in self.rounds],
            "rests": [asdict(rest) for rest in self.rests],
            "corrections": [each.to_json() for each in self.corrections],
            "uncorrected": self.uncorrected and asdict(self.uncorrected),
            "trials": list(map(self._named, self.trials)),
            "rehearsals": len(self.rehearsals),
            "rehearsal_results": list(map(self._named, self.rehearsals)),
            "notes": list(self.notes),
        }


def overrun_of(campaign: CampaignState) -> str | None:
    """A sentence on the wells that a campaign's lab measured beyond the budget, if it did."""
    if not campaign.unpaid:
        return None
    return (
        f"{campaign.shape.name}: The lab measured {campaign.unpaid:,} wells beyond the budget, as "
        "replicates that were not asked for."
    )


def _given_up(state: StudyState) -> Iterator[str]:
    for job in state.jobs.values():
        is_over = job.purpose == "seed" and job.wave < state.clock(job.campaign).wave
        if is_over and job.wave not in state.campaign(job.campaign).seeds:
            why = "its seed designs had no readings, or its agents had left"
            yield f"{job.campaign}, wave {job.wave}: No trial began, because {why}."


def _use_of(lab: LabPeriods, running: bool) -> LabUse:
    limit, wells = lab.limit, lab.wells[: lab.count]
    ends = lab.ends.isoformat(timespec="seconds") if running and lab.timed and lab.ends else None
    return LabUse(limit.name, limit.capacity, limit.seconds, wells, lab.waiting(lab.left), ends)


def _noted(notes: dict[str, None], event: ev.Event, state: StudyState) -> dict[str, None]:
    """The notes with those of an event that is about to be applied."""
    if isinstance(event, ev.TrialRegraded):
        trial = f"{event.agent} on {event.campaign}, wave {event.wave}: "
        graded = tuple(trial + start for start in _GRADING_NOTES)
        notes = {note: None for note in notes if not note.startswith(graded)}
        if event.progress.note:
            notes[trial + event.progress.note] = None
    elif isinstance(event, ev.TrialVoided):
        trial = f"{event.agent} on {event.campaign}, wave {event.wave}"
        notes[f"{trial}: Voided by {event.who}: {event.why}"] = None
    elif isinstance(event, ev.RoundDeclined):
        notes[f"{event.campaign}, job {event.key}: Declined by {event.who}: {event.why}"] = None
    elif isinstance(event, ev.RehearsalEnded) and event.progress.note:
        notes[f"{event.agent} in a rehearsal of {event.campaign}: {event.progress.note}"] = None
    elif isinstance(event, ev.AgentWithdrawn):
        notes[f"{event.agent}: Withdrawn by {event.who}: {event.why}"] = None
        for key, own in state.trials.items():
            waiting = sum(len(order.designs) for order in own.orders if order.results is None)
            if key.agent == event.agent and waiting:
                place = f"{key.agent} on {key.campaign}, wave {key.wave}"
                notes[
                    f"{place}: It was withdrawn before {waiting:,} of its orders had results."
                ] = None
    elif isinstance(event, ev.RoundReleased):
        place = f"{event.campaign}, wave {state.clock(event.campaign).wave}"
        for agent, progress in event.progress.items():
            if progress.note:
                notes[f"{agent} on {place}: {progress.note}"] = None
    return notes


def result_of(
    ledger: Sequence[ev.Event], policy: Policy | None = None, times: Sequence[datetime] = ()
) -> StudyResult:
    """Rebuild a study's result from its ledger."""
    state = replay(ledger[:1], policy)
    rounds, corrections = Rounds(state), Corrections(state)
    notes: dict[str, None] = {}
    for place, event in enumerate(ledger[1:], 1):
        rounds.see(event)
        corrections.see(event, times[place] if times else None)
        notes = _noted(notes, event, state)
        apply(state, event, times[place] if times else ev.NO_TIME)
    summaries, (corrected, uncorrected) = rounds.summaries(), corrections.finish()
    notes |= dict.fromkeys(filter(None, map(overrun_of, state.campaigns)))
    notes |= dict.fromkeys(_given_up(state))
    costs = tuple(
        CampaignCosts(
            name,
            sum(sum(each.quotas.get(name, {}).values()) for each in summaries),
            campaign.ordered,
            campaign.measured,
            campaign.failed,
            campaign.spent,
            campaign.unpaid,
            campaign.setup_wells,
            campaign.measured + campaign.shape.given,
            campaign.shared,
        )
        for name, campaign in zip(state.plan.campaign_names, state.campaigns, strict=True)
    )
    return StudyResult(
        plan=state.plan,
        policy=state.scheduler.policy,
        source=state.started.source,
        ending=state.ended,
        verdict=verdict_of(state.scheduler),
        costs=costs,
        rounds=summaries,
        rests=tuple(rounds.rests),
        corrections=corrected,
        uncorrected=uncorrected,
        trials=tuple(state.scheduler.evidence.traces()),
        notes=tuple(notes),
        events=tuple(ledger),
        times=tuple(times),
        trial_costs=trial_costs(state),
        rehearsals=tuple(state.scheduler.evidence.rehearsals),
        currency=currency_of(state),
        saving=saving_of(state),
        labs=tuple(_use_of(lab, bool(times) and not state.ended) for lab in state.labs.values()),
    )
