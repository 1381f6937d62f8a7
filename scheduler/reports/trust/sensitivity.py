"""Checks whether the recommendation changes under other priors."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from scheduler.engine.belief import Belief
from scheduler.engine.beliefs.beta import BetaBelief
from scheduler.engine.policies.race_v2.assumptions import Assumptions
from scheduler.engine.policies.race_v2.belief import SkillBelief
from scheduler.reports.formats import chance
from scheduler.reports.replay import Document
from scheduler.reports.trust.check import Check, Status, compared, has_winner, informed, opinion
from scheduler.results.result import StudyResult

FACTOR = 4  # How much weaker and stronger the other priors are.
_DEPARTURES: dict[Status, str] = {
    "caution": "depends on the prior",
    "note": "rests on a small lead",
}


def other_priors(result: StudyResult) -> Check:
    """The recommendation on the same trials, under weaker and stronger priors and with none."""
    found = partial(Check, "other_priors", "Other priors")
    if not has_winner(result):
        return found("unchecked", "The study names no winner, so there is none to check.")
    chosen, rows = result.plan.agent_numbers[result.recommended], list[Document]()
    for label, belief in _alternatives(result):
        outlook = informed(belief, result.trials, result.rehearsals).outlook()
        other = compared(outlook, belief.plan, result.trials, result.rehearsals)
        row = {"prior": label, "p_best": float(other.p_best[chosen])}
        rows.append(row | opinion(other, result)._asdict())
    for status, verb in _DEPARTURES.items():
        if answers := [str(row["answer"]) for row in rows if row["status"] == status]:
            sentence = (
                f"The verdict {verb}: under {len(answers)} of {len(rows)} other choices, the "
                f"answer is {', or '.join(dict.fromkeys(answers))}."
            )
            return found(status, sentence, {"rows": rows})
    sentence = (
        "The answer is the same under weaker and stronger priors"
        f"{', and with no record at all' if result.plan.records else ''}. Its lowest chance of "
        f"being right is {chance(min(row['probability'] for row in rows))}."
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
                belief = SkillBelief(plan, Assumptions(**usual))
                yield f"{label} that differ {scale:g} times as much as usual", belief
        return
    for scale in (1 / FACTOR, FACTOR) if published else (1 / FACTOR, 1, FACTOR):
        strength = plan.settings.prior_strength * scale
        settings = plan.settings.model_copy(update={"prior_strength": strength})
        yield f"Beta priors of strength {strength:g}", BetaBelief(replace(plan, settings=settings))
