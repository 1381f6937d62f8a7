"""A workflow on a MADSci workcell.

A workcell runs every workflow that it is sent, so one is never sent again. The job's key travels
among its inputs, by which it is found if the reply is lost.
"""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from lab_adapters.lab import JobState, LabUnreachableError
from lab_adapters.madsci.server import (
    NeverSentError,
    Server,
    StatusError,
    condition_of,
    errors_in,
    needs_reset,
)
from lab_adapters.madsci.settings import MadsciSettings
from lab_adapters.madsci.workflows import Workflow, cut_short, datapoint_of
from lab_adapters.remote.link import BusyError, HeldError, JobRefusedError, Link, Order, Sighting
from lab_adapters.remote.orders import arguments_of
from labquota_base.errors import suggest

KEY_INPUT = "labquota_key"
_STOPPING_FLAGS = ("paused", "errored", "initializing", "shutdown", "locked")
_ARCHIVE_DEPTHS = (20, 1000)  # The newest first, and the lost one is nearly always among them.


class WorkcellLink(Link):
    """Runs a job as one workflow."""

    repeatable = False

    def __init__(
        self, manager: Server, data: Server, definition: Workflow, settings: MadsciSettings
    ) -> None:
        self._manager = manager
        self._data = data
        self._definition = definition
        self._settings = settings

    def describe(self) -> str:
        with self._data.expecting("data manager"):
            if not self._data.get("/health")["healthy"]:
                raise LabUnreachableError(f"the data manager at {self._data.url} is not healthy")
        with self._manager.expecting("workcell"):
            state = self._manager.get("/state")
            name = f"the workcell {state['workcell_info']['name']!r} at {self._manager.url}"
            for step in self._definition["steps"]:
                _check_step(step, state["nodes"])
            if obstacle := _obstacle(state, self._definition["steps"]):
                raise LabUnreachableError(f"{name} can run nothing: {obstacle}")
            return f"{name}, with {len(state['workflow_queue'])} in its queue"

    def prepare(self, order: Order) -> str:
        self._inputs(order)  # A mistake in the mapping must show before the claim is made.
        with self._manager.expecting("workcell"):
            state = self._manager.get("/state")
            for step in self._definition["steps"]:
                _check_step(step, state["nodes"])
            if obstacle := _obstacle(state, self._definition["steps"]):
                raise HeldError(obstacle)
        return str(self._manager.post("/workflow_definition", self._definition))

    def start(self, order: Order, ticket: str) -> str | None:
        form = {"workflow_definition_id": ticket, "json_inputs": self._inputs(order)}
        try:
            with self._manager.expecting("workcell"):
                return str(self._manager.post("/workflow", form=form)["workflow_id"])
        except NeverSentError as error:
            raise BusyError(str(error)) from None
        except StatusError as error:
            if error.status in (401, 403, 429):
                raise BusyError(str(error)) from None
            # After its own complaint the manager has done with the request, so a search is proof.
            is_own = error.status in (400, 422) or error.detail.startswith("Error starting work")
            if not is_own:
                raise
            if (handle := self.find(order, ticket)) is None:
                raise JobRefusedError(error.detail) from None
            return handle

    def find(self, order: Order, ticket: str) -> str | None:
        # Workflows move from the active list to the archive, so this order misses none.
        searches: list[tuple[str, dict[str, int]]] = [("active", {})]
        searches += [("archived", {"number": depth}) for depth in _ARCHIVE_DEPTHS]
        with self._manager.expecting("workcell"):
            for name, query in searches:
                for handle, workflow in self._manager.get(f"/workflows/{name}", **query).items():
                    if (workflow["parameter_values"] or {}).get(KEY_INPUT) == order["key"]:
                        return str(handle)
        return None

    def look(self, handle: str) -> Sighting:
        with self._manager.expecting("workcell"):
            if (workflow := self._workflow(handle)) is None:
                message = f"the workcell has no record of workflow {handle}; it may have restarted"
                return Sighting(JobState.UNKNOWN, message)
            status = workflow["status"]
            if not status["terminal"]:
                state = JobState.RUNNING if status["has_started"] else JobState.QUEUED
                # Not HeldError, which would have the job sent again: the workcell still has it.
                if not status["running"] and (
                    obstacle := _obstacle(self._manager.get("/state"), [_current_step(workflow)])
                ):
                    return Sighting(state, f"waiting as workflow {handle}: {obstacle}", held=True)
                waits = "; ".join(workflow["scheduler_metadata"]["reasons"])
                about = waits if status["queued"] and waits else status["description"]
                return Sighting(state, f"workflow {handle}: {about}")
            if (datapoint := datapoint_of(workflow, self._settings.step)) is not None:
                return self._readings(handle, datapoint)
            if status["cancelled"]:
                # Until it is archived, the engine may yet start what it had already picked.
                if handle in self._manager.get("/workflows/active"):
                    return Sighting(JobState.CANCELLING, f"workflow {handle}: being cancelled")
                workflow = self._workflow(handle) or workflow
            return cut_short(workflow)

    def stop(self, handle: str) -> bool:
        with self._manager.expecting("workcell"):
            workflow = self._workflow(handle)
            if workflow is None or workflow["status"]["terminal"]:
                return True
            step = _current_step(workflow)
            node = self._manager.get("/nodes").get(step["node"]) or {}
            commands = ((node.get("info") or {}).get("capabilities") or {}).get("admin_commands")
            can_cancel = "cancel" in (commands or ())
            working_on = (node.get("status") or {}).get("running_actions") or []
            if workflow["status"]["running"]:
                # Cancelling the workflow would only stop the workcell from hearing the node.
                ours = [answer["action_id"] for answer in step["history"][-1:]]
                if not (can_cancel and ours and working_on == ours):
                    return False
                self._manager.post(f"/admin/cancel/{step['node']}")
            elif can_cancel and (working_on or self._has_a_step_on(step["node"])):
                return False  # The workcell would pass the cancel on, and stop another's action.
            else:
                self._manager.post(f"/workflow/{handle}/cancel")
            return True

    def _has_a_step_on(self, node: str) -> bool:
        """Whether any workflow is using a node. The workcell's copy of its status lags."""
        active = self._manager.get("/workflows/active").values()
        running = [workflow for workflow in active if workflow["status"]["running"]]
        return any(_current_step(workflow)["node"] == node for workflow in running)

    def _inputs(self, order: Order) -> str:
        inputs = arguments_of(order, self._settings.parameters, self._settings.constants)
        return json.dumps({**inputs, KEY_INPUT: order["key"]})

    def _workflow(self, handle: str) -> Workflow | None:
        try:
            return dict(self._manager.get(f"/workflow/{handle}"))
        except StatusError as error:
            if error.status == 404:
                return None
            raise

    def _readings(self, handle: str, datapoint: str) -> Sighting:
        try:
            result = self._data.get(f"/datapoint/{datapoint}/value")
        except StatusError as error:
            if error.status != 404:
                raise
            message = f"workflow {handle} ran, but the data manager lacks datapoint {datapoint}"
            return Sighting(JobState.UNKNOWN, message)
        return Sighting(JobState.COMPLETED, f"workflow {handle}", result)


def _current_step(workflow: Workflow) -> Any:
    return workflow["steps"][workflow["status"]["current_step_index"]]


def _obstacle(state: Mapping[str, Any], steps: Iterable[Mapping[str, Any]]) -> str:
    """What a person must clear before the workcell starts these steps. Empty if nothing."""
    if not (status := state["status"])["ok"]:
        flags = " and ".join(flag for flag in _STOPPING_FLAGS if status.get(flag))
        errors = errors_in(status) if status["errored"] else ""
        return f"the workcell's status is {flags or 'not ok'}" + (f" ({errors})" if errors else "")
    for name in (step.get("node") for step in steps):
        if needs_reset(node := state["nodes"].get(name, {}).get("status") or {}):
            return f"the node {name!r} needs a reset: {condition_of(node)}"
    return ""


def _check_step(step: Mapping[str, Any], nodes: Mapping[str, Any]) -> None:
    name, action = step.get("node"), step.get("action")
    if name is None:
        return
    if name not in nodes:
        raise LabUnreachableError(f"the workcell has no node {name!r}. {suggest(name, nodes)}")
    info = nodes[name]["info"]
    if info and action is not None and action not in info["actions"]:
        remedy = suggest(action, info["actions"])
        raise LabUnreachableError(f"the node {name!r} has no action {action!r}. {remedy}")
    if not info or (nodes[name]["status"] or {}).get("disconnected"):
        raise LabUnreachableError(f"the workcell cannot reach its node {name!r}")
