"""Checks on what the verdict rests on: each agent's trials, the gates and any corrections."""

from collections.abc import Iterator
from functools import partial

from scheduler.reports.formats import counted, listed
from scheduler.reports.trust.check import Check
from scheduler.results.result import StudyResult

FEW_TRIALS = 3


def coverage(result: StudyResult) -> Check:
    """Caution the reader about agents that were left out, and an answer that was little tried."""
    found = partial(Check, "coverage", "Evidence on each agent")
    if not result.trials:
        return found("unchecked", "There are no live results yet.")
    if gaps := list(_gaps(result)):
        return found("caution", " ".join(gaps))
    return found("fine", "Every agent has evidence, and the answer rests on finished trials.")


def _gaps(result: StudyResult) -> Iterator[str]:
    verdict, plan = result.verdict, result.plan
    assert verdict.answer
    for basis, words in (("none", "No results from"), ("silent", "No order ever came from")):
        if names := [a.name for a in verdict.agents if a.basis == basis and not a.withdrawn]:
            yield f"{words} {listed(names)}, so the comparison is incomplete."
    named = verdict.tied or verdict.answer.agents
    chosen = [agent for agent in verdict.agents if agent.name in named]
    if not chosen or verdict.status == "nobody_passed":
        return
    finished = {agent.name: agent.outcomes + agent.final_scores for agent in chosen}
    if not any(trace.result is not None for trace in result.trials):
        yield "No trial has finished on a full budget, so every figure rests on a model."
    elif few := [name for name, count in finished.items() if count < FEW_TRIALS]:
        count = f"fewer than {FEW_TRIALS} trials" if few[1:] else counted(finished[few[0]], "trial")
        yield f"{listed(few)} finished {count} on a full budget, so the figures may be too sure."
    live = {plan.campaign_names[trace.campaign] for trace in result.trials}
    if idle := [name for name in plan.campaign_names if name not in live]:
        yield f"No agent has live results on {listed(idle)}."
    known = {(record.agent, record.campaign) for record in plan.records}
    known |= {(plan.agents[t.agent], plan.campaign_names[t.campaign]) for t in result.trials}
    for name in named[:FEW_TRIALS]:
        if untried := sorted(each for each in live if (name, each) not in known):
            yield f"{name} has not been tried on {listed(untried)}."
    best = max(agent.estimate for agent in chosen)
    better = [a.name for a in verdict.agents if a.withdrawn and a.trials and a.estimate > best]
    if better:
        yield f"The operator withdrew {listed(better)}, whose estimate is higher."


def gates(result: StudyResult) -> Iterator[Check]:
    """A gate that every trial fails, or that every trial passes, tells little apart."""
    seen: dict[str, list[bool]] = {}
    for trace in result.trials:
        if trace.outcome is not None and trace.ordered:
            seen.setdefault(result.plan.campaign_names[trace.campaign], []).append(trace.outcome)
    even = {name: own for name, own in seen.items() if len(set(own)) == 1 and own[FEW_TRIALS:]}
    findings = [
        f"{who} finished trial passed on {listed(names)}, so the gates there may be too {what}."
        for outcome, who, what in ((False, "No", "hard"), (True, "Every", "easy"))
        if (names := [name for name, own in even.items() if own[0] is outcome])
    ]
    if findings:
        advice = "`labquota calibrate` suggests gates that tell agents apart."
        yield Check("gates", "The gates", "caution", " ".join(findings), advice=advice)


def corrections(result: StudyResult) -> Iterator[Check]:
    """Any correction is a reason for care, and more so if the answer depends on it."""
    if not (without := result.uncorrected):
        return
    authors = listed(list(dict.fromkeys(each.who for each in result.corrections)))
    made = f"{authors} made {counted(len(result.corrections), 'correction')}."
    changed = sum(each.changed_verdict for each in result.corrections)
    if without.differs:
        effect = f"On the uncorrected scores, the verdict would be {without.answer}."
    elif changed:
        effect = f"{changed:,} changed the verdict at the time."
    else:
        effect = "No correction changed the answer at the time."
    advice = "" if without.differs else f"The uncorrected scores give {without.answer}. "
    advice += "That comparison keeps the quotas that were given"
    if without.inseparable:
        advice += f", and the {without.inseparable:,} that a trial was scored on later"
    yield Check("corrections", "Corrections", "caution", f"{made} {effect}", advice=f"{advice}.")
