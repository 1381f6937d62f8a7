"""Checks whether the recommendation changes under other priors."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from scheduler.engine.belief import Belief
from scheduler.engine.beliefs.beta import BetaBelief
from scheduler.engine.beliefs.mixed import pooled_belief
from scheduler.engine.beliefs.pooled_prior import Assumptions
from scheduler.reports.formats import chance, listed
from scheduler.reports.trust.check import Check, first_place, informed
from scheduler.results.result import StudyResult

FACTOR = 4  # How much weaker and stronger the other priors are.


def other_priors(result: StudyResult) -> Check:
    """The recommendation on the same trials, under weaker and stronger priors and with none."""
    found = partial(Check, "other_priors", "Other priors")
    if not result.trials:
        return found("unchecked", "There are no live results yet.")
    name = result.recommended
    chosen, rows = result.plan.agent_numbers[name], []
    for label, belief in _alternatives(result):
        outlook = informed(belief, result.trials).outlook()
        first = first_place(outlook, result)
        rows.append({"prior": label, "first": first, "p_best": float(outlook.p_best[chosen])})
    if changed := [row for row in rows if row["first"] != name]:
        rivals = listed(list(dict.fromkeys(str(row["first"]) for row in changed)))
        sentence = (
            f"The verdict depends on the prior: under {len(changed)} of {len(rows)} other choices, "
            f"first place goes to {rivals}."
        )
        return found("caution", sentence, {"rows": rows})
    lowest = min(row["p_best"] for row in rows if isinstance(row["p_best"], float))
    sentence = (
        f"{name} stays first under weaker and stronger priors"
        f"{', and with no record at all' if result.plan.records else ''}. "
        f"Its lowest chance of being the best is {chance(lowest)}."
    )
    return found("fine", sentence, {"rows": rows})


def _alternatives(result: StudyResult) -> Iterator[tuple[str, Belief]]:
    plan, make = result.plan, result.policy.make_belief
    published = type(make(plan)) is BetaBelief
    if plan.records:
        yield "No record at all", make(replace(plan, records=()))
    if plan.records and not published:
        # Only the published belief has a prior strength. The others go by the record's weight.
        for scale in (1 / FACTOR, FACTOR):
            records = tuple(replace(each, weight=each.weight * scale) for each in plan.records)
            yield f"The record at {scale:g} times its weight", make(replace(plan, records=records))
    if plan.has_scores and not published:
        # Beta priors pull a score towards a half by how few trials it has, which says nothing here.
        for label, key in (("Trials", "score_noise"), ("Agents", "score_spread")):
            for scale in (0.5, 2):
                usual: dict[str, Any] = {key: scale * getattr(Assumptions, key)}
                belief = pooled_belief(plan, Assumptions(**usual))
                yield f"{label} that differ {scale:g} times as much as usual", belief
        return
    for scale in (1 / FACTOR, FACTOR) if published else (1 / FACTOR, 1, FACTOR):
        strength = plan.settings.prior_strength * scale
        settings = plan.settings.model_copy(update={"prior_strength": strength})
        yield f"Beta priors of strength {strength:g}", BetaBelief(replace(plan, settings=settings))
