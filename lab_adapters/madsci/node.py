"""One action on a MADSci node.

A node creates an action and starts it in two requests, and starts each id at most once. So the id
is the ticket. The node forgets every id when it restarts.
"""

from collections.abc import Mapping
from typing import Any

from lab_adapters.lab import JobState, LabUnreachableError
from lab_adapters.madsci.server import Server, StatusError, condition_of, errors_in, needs_reset
from lab_adapters.madsci.settings import MadsciSettings
from lab_adapters.remote.link import BusyError, HeldError, JobRefusedError, Link, Order, Sighting
from lab_adapters.remote.orders import arguments_of
from labquota_base.errors import suggest

_UNDER_WAY = {
    "not_started": JobState.QUEUED,
    "running": JobState.RUNNING,
    "paused": JobState.RUNNING,
}


class NodeLink(Link):
    """Runs a job as one action."""

    repeatable = True

    def __init__(self, server: Server, settings: MadsciSettings) -> None:
        self._server = server
        self._settings = settings

    def describe(self) -> str:
        with self._server.expecting("node"):
            info, status = self._server.get("/info"), self._server.get("/status")
            self._check_action(info["actions"])
            name = f"the node {info['node_name']!r} at {self._server.url}"
            if needs_reset(status):
                raise LabUnreachableError(f"{name} needs a reset: {condition_of(status)}")
            return name if status["ready"] else f"{name}; jobs wait: {condition_of(status)}"

    def prepare(self, order: Order) -> str:
        arguments = arguments_of(order, self._settings.parameters, self._settings.constants)
        with self._server.expecting("node"):
            status = self._server.get("/status")
            if needs_reset(status):
                raise HeldError(f"the node needs a reset: {condition_of(status)}")
            if not status["ready"]:
                raise BusyError(condition_of(status))
            self._check_action(self._server.get("/info")["actions"])
            try:
                created = self._server.post(f"/action/{self._settings.action}", {"args": arguments})
            except StatusError as error:
                if error.status == 422:
                    raise JobRefusedError(error.detail) from None
                raise
            return str(created["action_id"])

    def start(self, order: Order, ticket: str) -> str | None:
        # The reply is no guide: it says "failed" of an action that an earlier request started.
        self._server.post(f"/action/{self._settings.action}/{ticket}/start")
        return self.find(order, ticket)

    def find(self, order: Order, ticket: str) -> str | None:
        return None if self._server.get(f"/action/{ticket}/status") == "unknown" else ticket

    def look(self, handle: str) -> Sighting:
        with self._server.expecting("node"):
            result = self._server.get(f"/action/{handle}/result")
            status, errors = result["status"], errors_in(result)
            if status in _UNDER_WAY:
                return Sighting(_UNDER_WAY[status], f"action {handle}: {status}")
            if status == "succeeded":
                return Sighting(JobState.COMPLETED, f"action {handle}", result["json_result"])
            if status == "not_ready":
                if not self._began(handle):
                    raise BusyError(errors)
                status = "failed"  # The action itself said so, and may have done anything first.
            if status == "failed" and not self._began(handle):
                raise JobRefusedError(errors)
            if status in ("failed", "cancelled"):
                return Sighting(JobState.FAILED, f"action {handle}: {errors or status}")
            message = f"the node cannot account for action {handle}; it may have restarted"
            return Sighting(JobState.UNKNOWN, message)

    def stop(self, handle: str) -> bool:
        with self._server.expecting("node"):
            # A cancel stops whatever the node is doing, whoever asked for it.
            if self._server.get("/status")["running_actions"] != [handle]:
                return False
        self._server.post("/admin/cancel")
        return True

    def _began(self, handle: str) -> bool:
        """Whether the action's code may have been entered."""
        history = self._server.get("/action", action_id=handle)[handle]
        return any(each["status"] in ("running", "unknown") for each in history)

    def _check_action(self, actions: Mapping[str, Any]) -> None:
        name, given = self._settings.action, [*self._settings.parameters, *self._settings.constants]
        if name not in actions:
            raise LabUnreachableError(f"the node has no action {name!r}. {suggest(name, actions)}")
        takes = {**actions[name]["args"], **actions[name].get("locations", {})}
        for argument in given:
            if argument not in takes and not actions[name].get("accepts_var_kwargs"):
                remedy = suggest(argument, takes)
                raise LabUnreachableError(f"{name!r} has no argument {argument!r}. {remedy}")
        for argument, definition in takes.items():
            if definition["required"] and argument not in given:
                remedy = "Add it to parameters or constants."
                raise LabUnreachableError(f"{name!r} needs the argument {argument!r}. {remedy}")
