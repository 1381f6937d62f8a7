"""What a study file must keep to beyond its schema, and what it is warned of."""

from collections.abc import Iterator, Sequence

from labquota_base.errors import InputError, suggest
from labquota_base.tables.cells import clean
from priors.record.records import Record
from priors.record.rules import Scores, parse_rule
from scheduler.campaigns.campaign import Campaign
from scheduler.campaigns.rules import Rules
from scheduler.engine.goals import ChallengeSpec, TopSpec
from scheduler.engine.plan import SchedulerSettings
from scheduler.engine.registry import make_policy, policy_class
from scheduler.studyfile.document import Document, Keys
from scheduler.studyfile.durations import seconds_of
from scheduler.studyfile.schema import (
    StudySpec,
)


def check_settings(spec: StudySpec, document: Document) -> None:
    """Raise an InputError for the first mistake that shows without reading a table."""
    _check_names(spec, document)
    _check_scheduler(spec.scheduler, document)
    _check_goal(spec, document)
    _check_durations(spec, document)
    _check_verifiers(spec, document)


def _check_names(spec: StudySpec, document: Document) -> None:
    if not spec.campaigns:
        raise document.mistake("the study has no campaigns", "Add a [[campaigns]] table.")
    agents, campaigns = [each.name for each in spec.agents], [each.name for each in spec.campaigns]
    for table, names in (("agents", agents), ("campaigns", campaigns)):
        seen = set()
        for number, name in enumerate(names):
            # Records and histories come from spreadsheets, where case and padding drift.
            if (folded := clean(name).casefold()) in seen:
                problem = f"two {table} are named {name!r}"
                remedy = "Rename one; names must differ by more than case."
                raise document.mistake(problem, remedy, table, number, "name")
            seen.add(folded)


def _check_scheduler(settings: SchedulerSettings, document: Document) -> None:
    with document.blaming("scheduler", "policy"):
        policy_class(settings.policy)
    with document.blaming("scheduler", "options"):
        make_policy(settings.policy, settings.options)
    if settings.outcome_model is not None:
        path = document.path.parent / settings.outcome_model
        if not path.is_file():
            remedy = "Correct the path, or remove the key to use the default model."
            raise document.mistake(f"there is no file {path}", remedy, "scheduler", "outcome_model")


def _check_goal(spec: StudySpec, document: Document) -> None:
    goal, names = spec.scheduler.goal, [agent.name for agent in spec.agents]
    with document.blaming("scheduler", "goal"):
        if isinstance(goal, TopSpec) and names and goal.k >= len(names):
            problem = f"the top {goal.k} of {len(names)} agents leaves nobody out"
            raise InputError(problem, "Lower k, or add agents.")
        if isinstance(goal, ChallengeSpec):
            for name in (goal.champion, *(goal.newcomers or ())):
                if name not in names:
                    raise InputError(f"there is no agent {name!r}", suggest(name, names))
            if len(names) == 1 or goal.champion in (goal.newcomers or ()):
                problem = f"{goal.champion!r} cannot challenge itself"
                raise InputError(problem, "Name at least one other agent as a newcomer.")


def _check_durations(spec: StudySpec, document: Document) -> None:
    durations: dict[Keys, str | None] = {
        ("scheduler", "round_deadline"): spec.scheduler.round_deadline
    }
    for key in ("delivery_deadline", "stalled_after", "poll_every"):
        durations["service", key] = getattr(spec.service, key)
    for number, campaign in enumerate(spec.campaigns):
        durations["campaigns", number, "round_deadline"] = campaign.round_deadline
        durations["campaigns", number, "turnaround"] = campaign.turnaround
    for keys, duration in durations.items():
        if duration is not None:
            with document.blaming(*keys):
                seconds_of(duration)


def _check_verifiers(spec: StudySpec, document: Document) -> None:
    campaigns = [campaign.name for campaign in spec.campaigns]
    for name, rule in spec.service.verifiers.items():
        with document.blaming("service", "verifiers", name):
            if name not in campaigns:
                raise InputError(f"there is no campaign {name!r}", suggest(name, campaigns))
            if spec.campaigns[campaigns.index(name)].score or isinstance(parse_rule(rule), Scores):
                problem = "a verifier passes or fails a trial, so it cannot give a score"
                raise InputError(problem, "Use it with gates and a success rule, or remove it.")


def check_tasks(spec: StudySpec, campaigns: Sequence[Campaign], document: Document) -> None:
    for number, task in enumerate(campaign.task for campaign in campaigns):
        if task and spec.rules == Rules.TABLE_ORDER:
            raise document.mistake("a task cannot run under rules = 1", "Remove the key.", "rules")
        delivers = not any(agent.in_process for agent in spec.agents)
        if task and task.gates.others and not (task.decides and delivers):
            raise document.mistake(
                f"only the task's verifier can apply its gates {', '.join(task.gates.others)}",
                "It judges neither built-in agents nor a lab's own readings, so remove those.",
                *("campaigns", number, "task"),
            )


def record_warnings(records: Sequence[Record], campaigns: Sequence[Campaign]) -> Iterator[str]:
    unscored = {record.campaign for record in records if not record.scored}
    scored = [campaign.name for campaign in campaigns if campaign.score]
    if unscored.intersection(scored) or (unscored and len(scored) == len(campaigns)):
        yield (
            "Some recorded trials only passed or failed, and `race` does not use those for "
            'campaigns with a score. If they have scores, set success = "scores" in [priors].'
        )


def campaign_warnings(campaigns: Sequence[Campaign], settings: SchedulerSettings) -> Iterator[str]:
    preparing = sum(each.wells_before_start * each.cost for each in campaigns)
    for campaign in campaigns:
        yield from (f"{campaign.name}: {note}" for note in campaign.notes)
        designs = campaign.rounds * campaign.batch + len(campaign.controls)
        price = designs * campaign.replicates * campaign.cost
        if settings.budget is not None and settings.budget - preparing < price:
            less = f", less {preparing:,g} to prepare it" if preparing else ""
            yield (
                f"{campaign.name}: The budget ({settings.budget:,g}{less}) cannot pay for one "
                f"full-budget trial ({price:,g}), so no trial can be sure of an outcome."
            )
