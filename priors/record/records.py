"""One recorded result, whatever file it came from."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Record:
    """Recorded full-budget trials of one agent on one campaign.

    Attributes:
        agent: The agent's name.
        campaign: The campaign's name.
        successes: How many of the trials were resolved, or else the trial's score if `scored`.
        trials: How many trials the row stands for.
        discovery: The discovery score divided by its gate, for a single trial.
        learning: The learning score divided by its gate, for a single trial.
        score: A benchmark's own score, on its own scale.
        cost: The price of the trials together.
        weight: How much each trial counts in a prior.
        marks: What else the success rule found, such as each gate's flag, for summaries.
        groups: The trial's domain and task type, where recorded, for summaries.
        scored: Whether this is one trial with a score from 0 to 1, which neither passed nor failed.
    """

    agent: str
    campaign: str
    successes: int | float
    trials: int = 1
    discovery: float | None = None
    learning: float | None = None
    score: float | None = None
    cost: float | None = None
    weight: float = 1.0
    marks: tuple[tuple[str, float], ...] = ()
    groups: tuple[tuple[str, str], ...] = ()
    scored: bool = False
