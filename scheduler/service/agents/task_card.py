"""The public face of a benchmark's task: its own words, its own files, and no more than those."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from scheduler.campaigns.campaign import Campaign
from scheduler.campaigns.tasks.task import Task, rows_of
from scheduler.grading.deliverables import JS_PREDICTOR
from scheduler.service.agents.cards import Card

_RULES = "Order exactly a stage's batch_size from the one catalog, and each design at most once."


class TaskCard(Card):
    """What the Lab API tells a trial of a task."""

    def __init__(self, campaign: Campaign, task: Task) -> None:
        super().__init__(campaign, needs_deliverable=True)
        self._task = task

    @cached_property
    def seed(self) -> list[dict[str, str]]:
        return rows_of(self._task.seed) if self._task.seed else []

    @cached_property
    def holdout(self) -> list[dict[str, str]]:
        """The held-out designs, or none if the task hides them."""
        return rows_of(self._task.shown) if self._task.shown else []

    def document(self, quotas: Mapping[int, int]) -> dict[str, Any]:
        card, contract = super().document(quotas), self._task.contract
        card |= contract.model_dump(include={"campaign_id", "source", "objective", "measurements"})
        card["design_space"] |= {"description": contract.design_space.description, "rules": _RULES}
        card["deliverable"] |= {
            "description": contract.deliverable.description,
            "kinds": [JS_PREDICTOR],
        }
        for stage, own in zip(card["stages"], contract.stages, strict=True):
            stage["label"] = own.label
        return card
