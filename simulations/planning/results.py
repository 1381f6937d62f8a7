"""What a forecast says."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from labquota_base.arrays import Floats
from simulations.sweeps.advice import Goal
from simulations.sweeps.statistics import mean


@dataclass(frozen=True)
class Interval:
    """A median, and the range that holds 80% of the possible studies."""

    low: float
    median: float
    high: float

    @classmethod
    def of(cls, values: Floats) -> "Interval":
        # Under this method a further value is inside 80% of the time, however few there are.
        return cls(*np.quantile(values, (0.1, 0.5, 0.9), method="weibull").round(2).tolist())

    def __str__(self) -> str:
        low, median, high = (
            f"{value:,.0f}" if value >= 10 else f"{value:.2g}" for value in vars(self).values()
        )
        return median if low == high else f"{median} ({low} to {high})"


@dataclass(frozen=True)
class Course:
    """What a study takes and gives if it is run in one way.

    Attributes:
        p_correct: The chance of the right answer, and `p_within` that of one within the tolerance.
        p_correct_se: The standard error that comes from playing only so many studies.
        studies: How many possible studies these figures rest on.
        paste: The lines that make the study run this way.
    """

    name: str
    wells: Interval
    money: Interval
    days: Interval
    rounds: Interval
    p_correct: float
    p_within: float
    regret: float
    p_correct_se: float
    studies: int
    paste: str = ""

    @classmethod
    def of(cls, name: str, outcomes: Floats, paste: str = "") -> "Course":
        """Sum up rows of `Outcome`."""
        wells, money, days, rounds, _, *chances = outcomes.T
        right, near, regret = (mean(each) for each in chances)
        ranges = Interval.of(wells), Interval.of(money), Interval.of(days), Interval.of(rounds)
        figures = right.value, near.value, regret.value, right.error
        return cls(name, *ranges, *figures, len(outcomes), paste)


@dataclass(frozen=True)
class Forecast:
    """What a study will take, or what is left of a running one.

    Attributes:
        course: The study as it is set up.
        options: The same with other capacities and budgets. A running study has none.
        spread: The standard deviation of the agents' rates, on average over the possible truths.
        so_far: A running study's `wells` and `money` until now.
        stop_now: With `one_more_wave`, what a running study gives if it is cut short.
    """

    course: Course
    goal: Goal
    currency: str
    spread: float
    notes: tuple[str, ...]
    full_evaluation: Course | None = None
    options: tuple[Course, ...] = ()
    so_far: dict[str, float] | None = None
    stop_now: Course | None = None
    one_more_wave: Course | None = None

    @property
    def courses(self) -> list[Course]:
        """The rows of its table."""
        rows = self.stop_now, self.one_more_wave, self.course, *self.options, self.full_evaluation
        return [row for row in rows if row]

    @property
    def advised(self) -> Course:
        """The cheapest way to reach the goal, or else the one that comes nearest."""
        return min(
            (self.course, *self.options),
            key=lambda each: (max(self.goal.confidence - each.p_within, 0), each.money.median),
        )

    @property
    def sentence(self) -> str:
        """The main figures in words."""
        course = self.course
        if self.so_far and not course.rounds.high:
            return (
                f"Nothing is left. The chance that the answer is right is {course.p_correct:.0%}."
            )
        return (
            f"{'What is left' if self.so_far else 'The study'} should take {course.wells} wells, "
            f"{course.money} {self.currency} and {course.days} days, and give the right answer "
            f"{course.p_correct:.0%} of the time."
        )

    @property
    def advice(self) -> str:
        """What one more wave buys, or which settings to take."""
        if (now := self.stop_now) and (wave := self.one_more_wave):
            return (
                f"One more wave takes {wave.wells} wells. It should move the chance of a right "
                f"answer from {now.p_correct:.0%} to {wave.p_correct:.0%}, and the expected "
                f"regret from {now.regret:.3f} to {wave.regret:.3f}."
            )
        advised = self.advised
        if advised.p_within >= self.goal.confidence:
            return f'The cheapest of these ways to {self.goal} is "{advised.name}".'
        return f'None of these can {self.goal}, and "{advised.name}" comes nearest.'

    def to_json(self) -> dict[str, Any]:
        """The JSON of `labquota plan`."""
        document = asdict(self)
        words = {"sentence": self.sentence, "advice": self.advice, "paste": self.advised.paste}
        return {**document.pop("course"), **document.pop("goal"), **document, **words}
