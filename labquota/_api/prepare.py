"""Having live labs measure the seed and held-out designs, before a study begins."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from lab_adapters.lab import JobState
from labquota._api.alerts import job_watch
from scheduler.runner.foreground import work_through
from scheduler.runner.preparation import Preparer
from scheduler.studyfile.study import Study

logger = logging.getLogger(__name__)

Notice = Callable[[str], object]


def costs_of(study: Study) -> dict[str, Any]:
    """What preparing a study has cost and will cost, in physical measurements and in budget."""
    campaigns: list[dict[str, Any]] = [
        {
            "name": each.name,
            "measured": each.preparation.wells,
            "spent": each.preparation.wells * each.cost,
            "to_measure": each.wells_to_prepare,
            "to_spend": each.wells_to_prepare * each.cost,
            "under_way": each.preparation.under_way,
            "lost": list(each.preparation.lost),
        }
        for each in study.campaigns
    ]
    keys = ("measured", "spent", "to_measure", "to_spend")
    totals = {key: sum(each[key] for each in campaigns) for key in keys}
    budget = study.settings.budget
    return {
        "prepared": not any(each["to_measure"] or each["under_way"] for each in campaigns),
        **totals,
        "budget_left": None if budget is None else budget - totals["spent"] - totals["to_spend"],
        "campaigns": campaigns,
    }


def costs_in_words(costs: dict[str, Any]) -> str:
    """A sentence or two for what `costs_of` gave."""
    if costs["to_measure"]:
        words = (
            f"`labquota prepare` will make {costs['to_measure']:,} measurements of seed and "
            f"held-out designs, at a cost of {costs['to_spend']:,g}, and more if wells fail."
        )
    elif not costs["prepared"]:
        words = "A job of `labquota prepare` is at the lab. Run that again to take its results."
    elif costs["measured"]:
        words = (
            f"The study is prepared, with {costs['measured']:,} measurements at a cost of "
            f"{costs['spent']:,g}."
        )
    else:
        return "The tables hold every value that the study needs, so there is nothing to prepare."
    left = costs["budget_left"]
    return words if left is None else f"{words} That leaves {left:,g} of the budget."


def prepare_study(
    path: str | PathLike[str],
    *,
    resolve: Mapping[str, JobState] | None = None,
    on_notice: Notice = logger.info,
) -> Study:
    """Measure what a study lacks, or go on waiting for that, and give the study with its values.

    Args:
        path: The study file.
        resolve: What became of jobs that their lab knows nothing of: `NOT_RUN` or `FAILED`.
        on_notice: Hears what is sent, and what each lab says of it.
    """
    preparer = Preparer(Path(path), on_notice)
    preparer.resolve(resolve or {})
    remedy = (
        "Prepare the study again once the lab knows, or say what happened with "
        "--resolve {key}=not-run or --resolve {key}=failed."
    )
    work_through(preparer.step, replace(job_watch(preparer.study, on_notice), remedy=remedy))
    return preparer.study
