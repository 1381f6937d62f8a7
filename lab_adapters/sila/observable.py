"""Any observable command.

The server names each execution and lists none, so a job is lost if the reply to its start is. It
also forgets them all when it restarts.
"""

import math
from collections.abc import Mapping
from typing import Any

from sila import client as sila

from lab_adapters.lab import JobState, LabUnreachableError
from lab_adapters.remote.link import BusyError, HeldError, JobRefusedError, Link, Order, Sighting
from lab_adapters.remote.orders import arguments_of
from lab_adapters.sila.connection import Connection, Session, worded
from lab_adapters.sila.settings import SilaSettings
from lab_adapters.sila.values import from_json, from_response, to_parameter
from labquota_base.errors import suggest


class ObservableLink(Link):
    """Runs a job as one execution of a command."""

    repeatable = False

    def __init__(self, connection: Connection, settings: SilaSettings) -> None:
        self._connection = connection
        self._settings = settings
        self._last_token_failed = False

    def describe(self) -> str:
        async def describe(session: Session) -> str:
            command, name = self._command(session), await session.client.get_server_name()
            return f"{command.identifier} on the SiLA server {name!r} at {self._connection.address}"

        return self._connection.ask(describe)

    def prepare(self, order: Order) -> str:
        async def prepare(session: Session) -> str:
            command = self._command(session)
            checked = await command.check_parameters(self._arguments(command, order))
            if not checked.ok:
                issue = checked.issues[0]
                raise JobRefusedError(f"{issue.path[0]}: {issue.message}")
            # A stale connection must fail here, where that leaves no doubt, and not in the start.
            return str(await session.client.get_server_uuid())

        return self._connection.ask(prepare)

    def start(self, order: Order, ticket: str) -> str | None:
        was_sent = False

        async def start(session: Session) -> str:
            nonlocal was_sent
            command, was_sent = self._command(session), True
            try:
                execution = await command.execute(
                    self._arguments(command, order), session.metadata(command)
                )
            except (sila.ValidationError, sila.InvalidMetadata) as error:
                raise JobRefusedError(worded(error)) from None
            except sila.SiLAError as error:
                self._raise_if_nothing_ran(error, session)
                if isinstance(error, sila.DefinedExecutionError):  # In place of an execution.
                    raise JobRefusedError(worded(error)) from None
                raise
            session.client.remove_command_execution(execution)  # Ends its subscription.
            return str(execution.command_execution_uuid)

        try:
            return self._connection.send(start)
        except LabUnreachableError as error:
            if was_sent:
                raise
            raise BusyError(str(error)) from None

    def find(self, order: Order, ticket: str) -> str | None:
        return None

    def look(self, handle: str) -> Sighting:
        async def look(session: Session) -> Sighting:
            # Ask for the responses: a status stays at "running" even after its server has died.
            execution = sila.CommandExecution(self._command(session), handle)
            execution.cancel()  # Ends only the subscription.
            name = f"execution {handle}"
            try:
                responses = await execution.get_responses()
            except sila.CommandExecutionNotFinished:
                return Sighting(JobState.RUNNING, name)
            except sila.InvalidCommandExecutionUUID:
                cause = "it has restarted, or the execution's lifetime is over"
                return Sighting(JobState.UNKNOWN, f"the server does not know {name}: {cause}")
            except sila.SiLAError as error:
                self._raise_if_nothing_ran(error, session)
                if isinstance(error, sila.DefinedExecutionError | sila.UndefinedExecutionError):
                    return Sighting(JobState.FAILED, f"{name}: {worded(error)}")
                raise
            self._last_token_failed = False
            return Sighting(JobState.COMPLETED, name, self._result(responses))

        return self._connection.ask(look)

    def stop(self, handle: str) -> bool:
        async def stop(session: Session) -> bool:
            command = session.canceller and session.canceller.commands.get("CancelCommand")
            if command:
                try:
                    await session.execute(command, **dict.fromkeys(command.parameters, handle))
                except sila.DefinedExecutionError:
                    return False  # It has ended, or cannot be stopped at this point.
            return True

        return self._connection.ask(stop)

    def _raise_if_nothing_ran(self, error: Exception, session: Session) -> None:
        """Raises BusyError if an error proves that the command never began."""
        identifier = getattr(error, "identifier", None)
        # A server may accept a command first, and check its token just before it would run it.
        if identifier == "InvalidAccessToken":
            session.renew_at = -math.inf
            failed_before, self._last_token_failed = self._last_token_failed, True
            raise (HeldError if failed_before else BusyError)(worded(error)) from None
        self._last_token_failed = False
        is_listed = identifier in self._settings.busy_errors
        if is_listed or isinstance(error, sila.CommandExecutionNotAccepted):
            raise BusyError(worded(error)) from None

    def _arguments(self, command: Any, order: Order) -> dict[str, Any]:
        values = arguments_of(order, self._settings.parameters, self._settings.constants)
        return {
            name: to_parameter(value, command.parameters[name].data_type)
            for name, value in values.items()
        }

    def _result(self, responses: Mapping[str, Any]) -> Any:
        if by_readout := self._settings.responses:
            return {readout: from_response(responses[name]) for readout, name in by_readout.items()}
        return from_json(from_response(responses[self._settings.response or next(iter(responses))]))

    def _command(self, session: Session) -> Any:
        """The command, once it is clear that the settings fit its definition."""
        settings = self._settings
        command = session.command(settings.command or "")
        name, given = command.identifier, [*settings.parameters, *settings.constants]
        if not isinstance(command, sila.ObservableCommand):
            raise LabUnreachableError(f"{name} is not observable, so its result could be lost")
        responses = [settings.response] if settings.response else list(settings.responses.values())
        for kind, named, defined in (
            ("parameter", given, command.parameters),
            ("response", responses, command.responses),
            ("defined error", settings.busy_errors, command.errors),
        ):
            for each in named:
                if each not in defined:
                    remedy = suggest(each, defined)
                    raise LabUnreachableError(f"{name} has no {kind} {each!r}. {remedy}")
        if missing := [each for each in command.parameters if each not in given]:
            remedy = "Add it to parameters or constants."
            raise LabUnreachableError(f"{name} needs the parameter {missing[0]!r}. {remedy}")
        if not responses and len(command.responses) != 1:
            remedy = "Name the one with the readings in response."
            raise LabUnreachableError(f"{name} has {len(command.responses)} responses. {remedy}")
        return command
