"""What a study's wells come to beside those of a full evaluation."""

from dataclasses import dataclass

from scheduler.state.study_state import StudyState

FULL_EVALUATION_TRIALS = 3  # Of each agent on each campaign, as the published leaderboard has.


@dataclass(frozen=True)
class Saving:
    """The all-in wells of a full evaluation, and where a study has saved on them so far.

    A full evaluation measures its whole holdout first, and shares no well.

    Attributes:
        ratio: Its wells over the study's. None until the study has any.
        on_demand: The held-out wells that the study has not needed.
        sharing: The wells that it did not need because another order's well answered.
        allocation: The rest of the difference, which is negative if it has run more trials.
    """

    full_evaluation: int
    ratio: float | None
    on_demand: int
    sharing: int
    allocation: int

    @property
    def sentence(self) -> str:
        if self.ratio is None:
            return f"A full evaluation takes {self.full_evaluation:,} wells."
        parts = {
            "judging on demand": self.on_demand,
            "sharing": self.sharing,
            "the allocation": self.allocation,
        }
        effects = [
            f"{part} {'saved' if wells > 0 else 'added'} {abs(wells):,}"
            for part, wells in parts.items()
            if wells
        ]
        compared = f"{self.full_evaluation:,}, or {self.ratio:.1f} times as many"
        return f"A full evaluation takes {compared}{': ' * bool(effects)}{', '.join(effects)}."


def saving_of(state: StudyState) -> Saving:
    full = on_demand = sharing = 0
    for campaign in state.campaigns:
        shape = campaign.shape
        trial = shape.full_budget + (0 if shape.deferred else shape.confirmations)
        wave = len(state.plan.agents) * trial + len(shape.controls) + shape.fresh_seeds
        before = shape.prepared + shape.given + shape.deferred
        full += before + FULL_EVALUATION_TRIALS * wave * shape.replicates
        on_demand += shape.deferred - campaign.own_wells["holdout"]
        sharing += campaign.shared * shape.replicates
    allocation = full - state.all_in - on_demand - sharing
    return Saving(
        full, full / state.all_in if state.all_in else None, on_demand, sharing, allocation
    )
