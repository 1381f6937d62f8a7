"""A task's evaluation set, and the scale on which its verifier values each design."""

import math
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel, FiniteFloat

from labquota_base.arrays import Floats
from labquota_base.tables import read_table
from scheduler.campaigns.tasks.contract import Contract
from scheduler.campaigns.tasks.truth import Truth


class _Library(BaseModel):
    cutoff: FiniteFloat
    anchor: FiniteFloat


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The evaluation set, in the verifier's order, which breaks ties between predictions.

    Attributes:
        ids: The designs' ids. If the task gives them none, they are their inputs.
        inputs: What a predictor is given for each.
        relevance: What the verifier takes each to be worth.
        values: Their recorded values by readout, as far as the task keeps them.
        zero, span: A design is worth 0 at a reading of `zero`, and 1 more for each `span` beyond.
        cap: The most that a design can be worth.
    """

    ids: list[str]
    inputs: list[str]
    relevance: Floats
    values: dict[str, Floats]
    zero: Floats | float
    span: Floats | float
    cap: float

    def relevance_of(self, readings: Floats) -> Floats:
        """What the designs would be worth with these readings of the objective."""
        return np.clip((readings - self.zero) / self.span, 0, self.cap)


def read_held_out(truth: Truth, contract: Contract) -> HeldOut:
    ids, inputs = _designs(truth, contract)
    numeric = [k for k, v in truth.keys.items() if k.startswith("evaluation_") and _numbers(v)]
    key = numeric[0] if len(numeric) == 1 else truth.first("evaluation_objective")
    if isinstance(truth.keys[key], dict):
        by_id = truth.get(dict[str, FiniteFloat], key)
        true = np.array([by_id[design] for design in ids if design in by_id])
    else:
        true = np.array(truth.get(list[FiniteFloat], key))
    if not len(ids) == len(set(ids)) == len(inputs) == len(true):
        raise truth.mistake("its held-out designs do not each have one input and one value", key)
    objective = contract.readouts[0]
    if key == "evaluation_u":  # The task keeps only scaled values, so they are scaled back.
        zero, span, cap = _scales(truth, len(ids))
        values = {objective: zero + true * span}
        return HeldOut(ids, inputs, true.clip(0), values, zero, span, cap)
    values = {objective: true}
    if "evaluation_truth" in truth.keys:
        rows = truth.rows("evaluation_truth", ids, contract.readouts)
        values = dict(zip(contract.readouts, np.array(rows).T, strict=True))
    threshold = truth.get(float, "threshold", "tau", "relevance_threshold")
    return HeldOut(ids, inputs, (true - threshold).clip(0), values, threshold, 1.0, math.inf)


def _designs(truth: Truth, contract: Contract) -> tuple[list[str], list[str]]:
    id_field, input_field = contract.design_id_field, contract.deliverable.input_field
    if {"evaluation_designs", "evaluation_conditions"} & truth.keys.keys():
        inputs = truth.get(list[str], "evaluation_designs", "evaluation_conditions")
        return truth.get(list[str], "evaluation") if "evaluation" in truth.keys else inputs, inputs
    ids = truth.get(list[str], "evaluation_ids")
    if input_field == id_field:
        return ids, ids
    table = read_table(truth.path.with_name("evaluation_library.csv"), expect=[id_field])
    by_id = dict(zip(table.text(id_field), table.text(input_field), strict=True))
    return ids, [by_id[design] for design in ids if design in by_id]


def _scales(truth: Truth, count: int) -> tuple[Floats, Floats, float]:
    """The `zero` and `span` of each design, which are those of its group, and the `cap`."""
    key = truth.first("pair_cutoffs", "library_scales")
    if key == "pair_cutoffs":
        ends, cap = truth.get(dict[str, tuple[FiniteFloat, FiniteFloat]], key), math.inf
    else:
        libraries = truth.get(dict[str, _Library], key)
        ends, cap = {name: (each.cutoff, each.anchor) for name, each in libraries.items()}, 1.0
    groups = truth.get(list[str], "evaluation_pairs", "evaluation_libraries")
    if len(groups) != count or any(len(set(ends.get(group, ()))) < 2 for group in groups):
        raise truth.mistake("its held-out designs do not each have a group with a scale", key)
    zero, one = np.array([ends[group] for group in groups]).T
    return zero, one - zero, cap


def _numbers(given: object) -> bool:
    values = list(given.values()) if isinstance(given, dict) else given
    return isinstance(values, list) and all(type(value) in (int, float) for value in values)
