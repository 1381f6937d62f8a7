"""A `[[campaigns]]` table of a study file."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, Tag, model_validator

from scheduler.campaigns.deliverable import DeliverableSpec
from scheduler.campaigns.designs.filters import Filter
from scheduler.campaigns.designs.space_spec import Constraint, Factor
from scheduler.campaigns.judging.gate_specs import DiscoverySpec, HitsSpec, LearningSpec, PeaksSpec
from scheduler.campaigns.judging.score_specs import Direction, ObjectiveSpec, ScoreSpec
from scheduler.campaigns.settings import Bounds, Count, Name, Positive, Settings, Whole

BUNDLED = "bundled:"

_TABLE_KEYS = ("designs", "where", "sample", "id", "categorical", "sequence", "group_by")

_KINDS = {int: "<count>", float: "<fraction>", str: "<file>", dict: "<filter>"}
_KINDS |= {list: "<ids>", tuple: "<ids>"}


def _by_type(message: str) -> Discriminator:
    """Picks a union's member by the type of the value, so that a mistake gets one message."""
    return Discriminator(
        lambda value: _KINDS.get(type(value)),
        custom_error_type="selection",
        custom_error_message=message,
    )


Selection = Annotated[
    Annotated[Count, Tag("<count>")]
    | Annotated[float, Field(gt=0, lt=1), Tag("<fraction>")]
    | Annotated[Name, Tag("<file>")]
    | Annotated[Filter, Tag("<filter>")],
    _by_type("give a count, a fraction, a filter or the name of a file of ids"),
]
Controls = Annotated[
    Annotated[Count, Tag("<count>")]
    | Annotated[tuple[Name, ...], Field(min_length=1), Tag("<ids>")]
    | Annotated[Name, Tag("<file>")]
    | Annotated[Filter, Tag("<filter>")],
    _by_type("give a count, a list of ids, a filter or the name of a file of ids"),
]


class CampaignSpec(Settings):
    """A `[[campaigns]]` table, which describes one scientific problem."""

    name: Name
    """The campaign's name, which must be unique in the study."""
    task: Name | None = None
    """The folder of an Autonomous Science Bench task. It gives the name, the designs, the rounds,
    the seed data, the holdout, the gates and the verifier."""
    designs: Name = ""
    """The design table: a CSV, TSV or xlsx file, a campaign folder, or `bundled:NAME`."""
    space: Annotated[dict[Name, Factor], Field(min_length=1)] | None = None
    """In place of `designs`: each factor's range, or its list of choices."""
    constraints: tuple[Constraint, ...] = ()
    """Linear constraints on the ranges of `space`."""
    source: str | None = None
    """Where to get the table. It is printed if the file is missing."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark of numbers. By default it is detected."""
    delimiter: str | None = None
    """The column separator, such as `";"` or `"tab"`. By default it is detected."""
    encoding: Name | None = None
    """The text encoding, such as `"cp1251"`. By default it is detected."""
    sheet: Name | None = None
    """The sheet of a workbook to read. By default it is detected."""
    where: Filter | None = None
    """A filter that selects the rows to use."""
    sample: Count | None = None
    """Use only this many rows, drawn at random."""
    sample_seed: Whole = 0
    """The random seed of `sample`, which does not depend on the study's seed."""

    id: Name | None = None
    """The column of unique ids. By default, ids are made from the factors."""
    factors: Annotated[tuple[Name, ...], Field(min_length=1)] = ()
    """The columns of `designs` that describe a design. Agents see them."""
    categorical: tuple[Name, ...] = ()
    """Factors whose numbers are labels, such as a plate number."""
    exact_text: tuple[Name, ...] = ()
    """Columns in which letter case and spaces tell levels apart, as in `Co` and `CO`."""
    sequence: Name | None = None
    """The column that holds sequences or lists of substitutions."""
    wild_type: Annotated[str, Field(pattern=r"^[A-Za-z*.-]+$")] | None = None
    """The sequence that full sequences are variants of, which tells their substitutions."""
    objective: Name
    """The readout to optimise. Leave it out if the campaign has `objectives`."""
    direction: Direction = "max"
    """Whether to maximise or minimise. Thresholds keep the objective's units and sign."""
    unit: Name | None = None
    """The objective's unit, such as `"%"`, for display."""
    objectives: tuple[ObjectiveSpec, ...] = ()
    """Two or more readouts to optimise together, for the score rule `hypervolume`."""
    readouts: tuple[Name, ...] = ()
    """Other measured columns. Those in a gate's `limits` are added automatically."""
    directions: dict[Name, Direction] = Field(default_factory=dict)
    """Which way is better for each of `readouts`, as in `{ cost = "min" }`. Agents are told."""
    group_by: tuple[Name, ...] = ()
    """Columns whose values define the groups within which designs are ranked."""

    rounds: Count
    """The number of rounds in a trial."""
    batch: Count
    """The most designs that one trial may order in a round."""
    capacity: Count | None = None
    """The most designs that all trials may order in a round. By default, as many as its lab's
    `capacity` holds, or three batches if the lab has none."""
    cost: Positive = 1.0
    """The cost of one measurement, relative to other campaigns."""
    seed_designs: Selection | None = None
    """The designs whose readings every trial starts with."""
    starts: Literal["fixed", "fresh"] = "fixed"
    """With `"fresh"`, each wave measures new seed designs, which all of its trials start with."""
    holdout: Selection | None = None
    """The designs that agents must rank, and cannot order."""
    holdout_measured: Literal["first", "on-demand"] = "first"
    """With `"on-demand"`, the lab measures only the held-out designs in a predictor's top `k`."""
    controls: Controls | None = None
    """The designs that are measured again in each wave, to detect drift."""
    split_seed: Whole | None = None
    """The random seed of the split. By default it follows from `seed` and `name`."""
    score: ScoreSpec | None = None
    """The rule that rates a trial from 0 to 1. A campaign has this or gates."""
    discovery: DiscoverySpec | None = None
    """The gate that asks whether a trial found good designs."""
    learning: LearningSpec | None = None
    """The gate that asks whether a trial can rank the held-out designs."""
    deliverable: DeliverableSpec = DeliverableSpec()
    """What a JavaScript predictor is given, and its limits."""
    lab: dict[str, Any] | str = Field(default_factory=lambda: {"kind": "replay"})
    """The lab's settings, or the name of a `[labs.NAME]` table."""
    simulate_on: dict[str, Any] | None = None
    """The settings of a `twin` or `function` lab that stands in for `lab` in simulations."""
    round_deadline: str | None = None
    """How long agents have to order. By default, the value in `[scheduler]`."""
    turnaround: str | None = None
    """How long the lab takes for a job, for forecasts. By default, its `period` or a day."""

    @property
    def sign(self) -> float:
        """What to multiply the objective by so that higher is better."""
        return 1.0 if self.direction == "max" else -1.0

    @property
    def fresh_seeds(self) -> int:
        """How many seed designs each wave draws for itself."""
        count = self.seed_designs
        return count if self.starts == "fresh" and isinstance(count, int) else 0

    @property
    def judging_wells(self) -> int:
        """The most held-out designs that are measured to judge one trial, if that is on demand."""
        return self.learning.k if self.learning and self.holdout_measured == "on-demand" else 0

    @property
    def limits(self) -> dict[str, Bounds]:
        """The bounds that a design must keep on its other readouts."""
        return self.discovery.limits if isinstance(self.discovery, HitsSpec) else {}

    @property
    def all_objectives(self) -> tuple[ObjectiveSpec, ...]:
        """`objectives`, or else the one objective in the same form."""
        ends = self.score.range if self.score else None
        return self.objectives or (
            ObjectiveSpec(
                name=self.objective, direction=self.direction, range=ends, unit=self.unit
            ),
        )

    @property
    def all_readouts(self) -> tuple[str, ...]:
        """The objectives, then `readouts`, then any other readout that has a limit."""
        objectives = (self.objective, *(each.name for each in self.objectives))
        return tuple(dict.fromkeys((*objectives, *self.readouts, *self.limits)))

    def clash_of_roles(self, column_of: Callable[[str], str]) -> tuple[str, str] | None:
        """The problem and its remedy, if one column has two roles that exclude each other.

        Only the table can tell whether `Co` and `CO` are one column, so it supplies `column_of`.
        """
        factors = [column_of(name) for name in self.factors]
        measured = [column_of(name) for name in self.all_readouts]
        for key, columns in {"factors": factors, "readouts": measured}.items():
            for column in columns:
                if columns.count(column) > 1:
                    return f"{column!r} is named twice among the {key}", "Name it once."
        for name in self.categorical:
            if column_of(name) not in factors:
                return (
                    f"categorical lists {name!r}, which is not among the factors",
                    "Add it there.",
                )
        shown = {"factors": self.factors, "group_by": self.group_by, "id": [self.id]}
        for key, names in shown.items():
            for name in filter(None, names):
                if column_of(name) in measured:
                    return (
                        f"{name!r} is measured, so {key} would show agents the answers",
                        f"Remove it from {key}.",
                    )
        return None

    @model_validator(mode="before")
    @classmethod
    def _first_of_objectives(cls, keys: Any) -> Any:
        """The first of `objectives` stands in wherever a single objective is needed."""
        match keys:
            case {"objectives": [{"name": str(name)} as first, *_]}:
                direction = "min" if first.get("direction") == "min" else "max"
                return {"objective": name, "direction": direction} | keys
            case {"objectives": listed} if listed:
                return {"objective": "objectives"} | keys  # So that the real mistake is reported.
        return keys

    @model_validator(mode="after")
    def _score_fits_the_campaign(self) -> Self:
        score, names = self.score, [each.name for each in self.objectives]
        if (score is None) == (self.discovery is None):
            raise ValueError('give either a discovery gate or a score, as in { rule = "best" }')
        if score and self.learning:
            raise ValueError("a campaign has gates or a score: remove learning")
        if score and (score.k or 0) > self.rounds * self.batch:
            raise ValueError(f"score.k exceeds a trial's {self.rounds * self.batch} readings")
        if score and score.rule == "hypervolume":
            if len(set(names)) < max(len(names), 2):
                raise ValueError("hypervolume needs objectives = [...] with two or more, each once")
            first = self.objectives[0]
            if self.unit or (self.objective, self.direction) != (first.name, first.direction):
                raise ValueError("objectives replaces objective, direction and unit: remove them")
        elif self.objectives:
            raise ValueError('objectives needs score = { rule = "hypervolume" }')
        for name in self.directions:
            if name not in self.all_readouts[len(self.all_objectives) :]:
                raise ValueError(f"directions names {name!r}, which is not among the readouts")
        return self

    @model_validator(mode="before")
    @classmethod
    def _factors_of_a_space(cls, keys: Any) -> Any:
        space = keys.get("space") if isinstance(keys, dict) else None
        return {"factors": tuple(space), **keys} if space and isinstance(space, dict) else keys

    @model_validator(mode="after")
    def _has_a_table_or_a_space(self) -> Self:
        if self.space is None:
            if not self.designs:
                raise ValueError("'designs' is missing: name a table, or give a space")
            if not self.factors:
                raise ValueError("'factors' is missing: list the columns that describe a design")
            if self.constraints:
                raise ValueError("constraints are for a space: filter a table with `where`")
            return self
        if key := next((key for key in _TABLE_KEYS if getattr(self, key)), None):
            raise ValueError(f"`{key}` is for a table, and this campaign has a space: remove one")
        if self.factors != tuple(self.space):
            raise ValueError("a space names its own factors: remove `factors`")
        if clash := self.clash_of_roles(str):
            raise ValueError(". ".join(clash))
        if self.learning or self.holdout:
            raise ValueError(
                "a space has no designs to hold out: remove `learning` and `holdout`, or give a "
                "table as `designs`"
            )
        rule = self.discovery
        if rule and (not isinstance(rule, HitsSpec) or rule.families or rule.need == "auto"):
            raise ValueError(
                'this gate needs a whole table: in a space, give a `score`, or rule = "hits" with '
                "a number as its need and no families"
            )
        if isinstance(self.seed_designs, float) or isinstance(self.controls, tuple):
            raise ValueError(
                "in a space, seed_designs and controls are each a count, a file of designs, or "
                "one design's values"
            )
        return self

    @model_validator(mode="after")
    def _gates_fit_the_campaign(self) -> Self:
        rule = self.discovery
        if self.starts == "fresh" and not isinstance(self.seed_designs, int):
            raise ValueError(
                "fresh starts are drawn at random: give a count, as in seed_designs = 8"
            )
        if self.learning is not None and self.holdout is None:
            raise ValueError("a learning gate is graded on held-out designs: add holdout = 0.4")
        if isinstance(rule, PeaksSpec) and self.sign * rule.summit < self.sign * rule.level:
            raise ValueError("discovery.summit must be at least as good as discovery.level")
        if not isinstance(rule, HitsSpec):
            return self
        if rule.families is not None and self.sequence is None:
            raise ValueError('families compare sequences: add sequence = "COLUMN"')
        if self.objective in rule.limits:
            raise ValueError("limits are for other readouts: bound the objective beside the rule")
        if (rule.lower if self.direction == "max" else rule.upper) is None:
            wanted = "at_least or above" if self.direction == "max" else "at_most or below"
            raise ValueError(
                f'with direction = "{self.direction}" a hit needs {wanted}: change one of them'
            )
        return self
