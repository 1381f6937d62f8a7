"""Our own feature, BatchMeasurement, in which the server remembers jobs by key.

The ticket is the id of the server's record of keys. While that id stands, a key that the record
lacks has never run, and it is safe to submit it again.
"""

import json
from typing import Any

from sila import client as sila

from lab_adapters.lab import JobState, LabUnreachableError
from lab_adapters.remote.link import JobRefusedError, Link, Order, Sighting
from lab_adapters.sila.connection import Connection, Session, worded
from lab_adapters.sila.values import from_json

ABSENT = "absent"


class KeyedLink(Link):
    """Runs a job with Submit, LookUp and Cancel."""

    repeatable = True

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def describe(self) -> str:
        async def describe(session: Session) -> str:
            for name in ("Submit", "Cancel"):
                session.command(name)
            await session.execute(session.command("LookUp"), Key="")  # Tries the credentials.
            name = await session.client.get_server_name()
            return f"the SiLA server {name!r} at {self._connection.address}"

        return self._connection.ask(describe)

    def prepare(self, order: Order) -> str:
        return str(self._look_up(order["key"])["RecordId"])

    def start(self, order: Order, ticket: str) -> str | None:
        key = str(order["key"])

        async def submit(session: Session) -> str | None:
            try:
                await session.execute(session.command("Submit"), Key=key, Order=json.dumps(order))
            except sila.ValidationError as error:
                return worded(error)
            return None

        if (complaint := self._connection.send(submit)) is not None:
            self.withdraw(order, ticket)  # In case another process is submitting it too.
            if self._look_up(key)["State"] == JobState.NOT_RUN:
                raise JobRefusedError(complaint)
        return key

    def find(self, order: Order, ticket: str) -> str | None:
        answer = self._look_up(order["key"])
        never_arrived = answer["State"] == ABSENT and answer["RecordId"] == ticket
        return None if never_arrived else str(order["key"])

    def withdraw(self, order: Order, ticket: str) -> None:
        if self.find(order, ticket) is None:  # In another record, "not_run" would prove nothing.
            self.stop(order["key"])

    def look(self, handle: str) -> Sighting:
        answer = self._look_up(handle)
        if answer["State"] == ABSENT:
            return Sighting(JobState.UNKNOWN, "the server has lost its record of the job")
        try:
            state = JobState(answer["State"])
        except ValueError:
            raise LabUnreachableError(f"LookUp gave the state {answer['State']!r}") from None
        return Sighting(state, answer["Message"], from_json(answer["Readings"]))

    def stop(self, handle: str) -> bool:
        self._connection.ask(lambda session: session.execute(session.command("Cancel"), Key=handle))
        return True

    def _look_up(self, key: str) -> Any:
        return self._connection.ask(
            lambda session: session.execute(session.command("LookUp"), Key=key)
        )
