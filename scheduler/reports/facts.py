"""Collects every number of a study's report as JSON. The page is rendered from this alone."""

from collections.abc import Iterable
from dataclasses import asdict

from scheduler.engine.beliefs.beta import BetaBelief
from scheduler.engine.beliefs.mixed import MixedBelief
from scheduler.engine.beliefs.pooled import PooledBelief
from scheduler.engine.beliefs.pooled_scores import ScoreBelief
from scheduler.engine.comparison import Comparison, Contenders
from scheduler.engine.evidence import Trace
from scheduler.engine.plan import Plan
from scheduler.engine.policies.race_v2.belief import SkillBelief
from scheduler.reports import costs, observed
from scheduler.reports.next_wave import go_on
from scheduler.reports.replay import Chances, Document, Replay
from scheduler.reports.scores.findings import findings
from scheduler.reports.trust import checks_of
from scheduler.reports.trust.check import compared
from scheduler.reports.trust.rehearsals import rehearsal_findings
from scheduler.results.result import ENDINGS, StudyResult

_ABOUT = ("designs", "data", "objective", "direction", "limits", "gates")


def study_facts(
    result: StudyResult, mcmc: bool = False, chances: Chances | None = None
) -> Document:
    """The JSON of `labquota report`, which extends the JSON of `labquota run`.

    Args:
        mcmc: Also check the verdict with PyMC, which takes about a minute.
        chances: Kept between calls on one growing ledger, to save work.
    """
    plan, replay = result.plan, Replay(result, chances)
    belief = replay.state.scheduler.belief
    facts = result.to_json()
    agents = zip(facts["agents"], _agents(result, replay), strict=True)
    facts["agents"] = [standing | more for standing, more in agents]
    spending = costs.campaign_costs(result, replay)
    facts["campaigns"] = [row | _campaign(result, replay, row["name"]) for row in spending]
    ending = ENDINGS[result.ending].replace("`stop_regret`", "the limit set for it")
    kinds = {
        SkillBelief: "pooled",
        PooledBelief: "pooled",
        ScoreBelief: "pooled",
        MixedBelief: "pooled",
        BetaBelief: "beta",
    }
    contenders = Contenders(plan, replay.state.scheduler.evidence)
    return facts | {
        "ending_sentence": ending.replace("It", "The study", 1),
        "belief": kinds.get(type(belief), "other"),
        "recorded_trials": sum(r.trials for r in plan.records if r.agent in plan.agent_numbers),
        "has_gates": plan.has_gates,
        "baseline": result.source.get("baseline"),
        "go_on": go_on(result),
        "costs": costs.total_costs(result, spending),
        "head_to_head": _head_to_head(plan, contenders.compare(belief.outlook_with_withdrawn())),
        "p_best_by_step": replay.steps,
        "hit_rates": observed.hit_rates(replay),
        "rehearsal_findings": rehearsal_findings(result),
        "trust": {check.name: check.to_json() for check in checks_of(result, replay, mcmc)},
        "warnings": list(result.source.get("warnings", [])),
        "settings": plan.settings.model_dump() | {"stop_regret": plan.stop_regret},
        "agent_versions": dict(result.source.get("agents", {}))
        | {name: added.version for name, added in replay.state.added.items()},
        "version": result.source.get("version"),
        "file": result.source.get("file"),
        "events": len(result.events),
    }


def _agents(result: StudyResult, replay: Replay) -> Iterable[Document]:
    plan, published = result.plan, BetaBelief(result.plan)
    prior = compared(result.policy.make_belief(plan).outlook_with_withdrawn(), plan, ())
    trials: list[list[Trace]] = [[] for _ in plan.agents]
    for trace in result.trials:
        published.observe(trace)
        trials[trace.agent].append(trace)
    for number, own in enumerate(trials):
        yield {
            "unranked": result.verdict.agents[number].unranked,
            "prior": float(prior.estimates[number]),
            "prior_interval": prior.interval(number),
            "missed": observed.gate_misses(own),
            "campaigns": {
                name: observed.outcome_counts([trace for trace in own if trace.campaign == c])
                | {"beta_estimate": float(published.means[number, c])}
                for c, name in enumerate(plan.campaign_names)
            },
            **costs.agent_costs(result, replay, number),
        }


def _campaign(result: StudyResult, replay: Replay, name: str) -> Document:
    shape = result.plan.campaigns[result.plan.campaign_numbers[name]]
    about = result.source.get("campaigns", {}).get(name, {})
    return {
        "rounds": shape.rounds,
        "batch": shape.batch,
        "capacity": shape.capacity,
        "cost": shape.well_cost,
        "sharing": shape.sharing,
        "lab": about.get("lab", {}).get("kind"),
        **{key: about.get(key) for key in _ABOUT},
        "best_designs": observed.best_designs(replay, name, about),
        "score": findings(replay, name, about),
        "scale": shape.scale and asdict(shape.scale),
        "wave_steps": replay.wave_steps[name],
        "resting": replay.resting.get(name),
    }


def _head_to_head(plan: Plan, outlook: Comparison) -> dict[str, dict[str, float]]:
    return {
        name: {rival: p for rival, p in zip(plan.agents, row, strict=True) if rival != name}
        for name, row in zip(plan.agents, outlook.head_to_head.tolist(), strict=True)
    }
