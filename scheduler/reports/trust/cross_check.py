"""A second opinion from the hierarchical model, sampled with PyMC."""

from dataclasses import asdict
from functools import partial

from priors.record.records import Record
from scheduler.engine.belief import Outlook
from scheduler.reports.formats import chance
from scheduler.reports.trust.check import Check, compared, has_winner, opinion
from scheduler.results.result import StudyResult

DRAWS = 1000


def cross_check(result: StudyResult, wanted: bool) -> Check:
    """Fit the record and the live outcomes together, with a model independent of the beliefs."""
    found = partial(Check, "mcmc", "PyMC cross-check")
    if not wanted:
        return found("unchecked", "`labquota report --mcmc` fits a second model with PyMC.")
    plan = result.plan
    if plan.has_scores:
        return found("unchecked", "The PyMC model does not cover campaigns with a score.")
    agents, campaigns = plan.agents, plan.campaign_names
    live = [
        Record(agents[t.agent], campaigns[t.campaign], int(t.outcome), 1, t.discovery, t.learning)
        for t in result.trials
        if t.outcome is not None
    ]
    if not live:
        return found("unchecked", "No trial has an outcome yet, so there is nothing to fit.")
    from priors.fit.hierarchy import fit_hierarchy  # Brings in PyMC.

    records = [*plan.records, *live]
    fit = fit_hierarchy(records, agents, campaigns, draws=DRAWS, seed=plan.seed)
    finished = [trace for trace in result.trials if trace.outcome is not None]
    sampled = Outlook(fit.rates.mean(axis=0), fit.rates, goal=plan.goal)
    whole = compared(sampled, plan, finished)
    outlook, diagnostics = (
        compared(sampled.without(plan.withdrawn), plan, finished),
        fit.diagnostics,
    )
    numbers = {
        "first": plan.agents[outlook.leader],
        "draws": len(fit.rates),
        "diagnostics": asdict(diagnostics),
        "rows": [
            {"agent": name, "estimate": float(whole.estimates[i]), "interval": whole.interval(i)}
            | {"p_best": float(outlook.p_best[i])}
            for i, name in enumerate(plan.agents)
        ],
    }
    if diagnostics.problems:
        problems = "; ".join(diagnostics.problems)
        return found("caution", f"The sampler cannot be relied on here: {problems}.", numbers)
    model = "A hierarchical model of the recorded and the finished live trials"
    if not has_winner(result):
        return found("note", f"{model} gives these figures. The study names no winner.", numbers)
    other = opinion(outlook, result)
    sentence = (
        f"{model} {'also' if other.status == 'fine' else 'instead'} answers {other.answer}. It "
        f"gives the study's answer a chance of {chance(other.probability)}."
    )
    return found(other.status, sentence, numbers)
