"""A connection to a SiLA 2 server, made when it is needed and again after any fault."""

import asyncio
import time
import weakref
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import grpc
from sila import client as sila
from sila.framework.grpc import create_channel

from lab_adapters.lab import LabUnreachableError
from lab_adapters.remote.credentials import Credentials
from lab_adapters.remote.deadlines import background_loop, within
from lab_adapters.remote.settings import read_file
from lab_adapters.sila.settings import SilaSettings
from labquota_base.errors import InputError, suggest

Result = TypeVar("Result")

_GET_SERVER_UUID = "/sila2.org.silastandard.core.silaservice.v1.SiLAService/Get_ServerUUID"
_CHANNEL_OPTIONS = {
    "grpc.enable_retries": 0,
    "grpc.enable_http_proxy": 0,
    "grpc.use_local_subchannel_pool": 1,  # Or a new channel inherits an old one's back-off.
}


@dataclass
class Session:
    """An open client, with the features that we use loaded."""

    client: Any
    feature: Any = None
    canceller: Any = None
    token: Any = None
    renew_at: float = float("inf")

    def command(self, name: str) -> Any:
        """One of the commands of the feature that the settings name."""
        if name not in self.feature.commands:
            problem = f"the feature {self.feature.identifier} has no command {name!r}"
            raise LabUnreachableError(f"{problem}. {suggest(name, self.feature.commands)}")
        return self.feature.commands[name]

    def metadata(self, call: Any) -> list[Any]:
        """The access token, if a command or property asks for it."""
        wanted = self.client.get_metadata_by_affect(call.fully_qualified_identifier)
        return [self.token] if any(isinstance(self.token, each) for each in wanted) else []

    async def execute(self, command: Any, **parameters: Any) -> Any:
        return await command.execute(parameters, self.metadata(command))


class Connection:
    """Makes calls under a deadline. A SiLA error that a call does not handle means no answer."""

    def __init__(self, settings: SilaSettings, folder: Path, credentials: Credentials) -> None:
        self._settings = settings
        self._credentials = credentials
        self._host = f"[{settings.host}]" if ":" in settings.host else settings.host
        self.address = f"{self._host}:{settings.port}"
        self._roots = _certificate(folder, settings.ca_file, "ca_file")
        self._chain = _certificate(folder, settings.cert_file, "cert_file")
        self._open: list[Session] = []
        self._turn = asyncio.Lock()
        weakref.finalize(self, _close_soon, self._open).atexit = False

    def ask(self, call: Callable[[Session], Awaitable[Result]]) -> Result:
        """Make a call that starts nothing; again, if a kept connection proves to be stale."""
        was_open = bool(self._open)
        try:
            return self.send(call)
        except _SilaFaultError:
            if not was_open:
                raise
        return self.send(call)

    def send(self, call: Callable[[Session], Awaitable[Result]]) -> Result:
        """Make a call once."""
        return within(self._settings.timeout, self._make(call), self.address)

    async def _make(self, call: Callable[[Session], Awaitable[Result]]) -> Result:
        async with self._turn:
            try:
                if self._open and time.monotonic() > self._open[0].renew_at:
                    await _close(self._open)
                return await call(self._open[0] if self._open else await self._connect())
            except (sila.SiLAError, sila.DecodeError, sila.ConversionError) as error:
                await _close(self._open)
                raise _SilaFaultError(f"{self.address}: {worded(error)}") from None
            except (asyncio.CancelledError, LabUnreachableError):
                await _close(self._open)
                raise

    async def _connect(self) -> Session:
        settings = self._settings
        key = self._credentials.read(settings.key_env).encode() if settings.key_env else None
        await self._probe(key)
        config = sila.ClientConfig(
            self._host, settings.port, settings.tls, self._roots, self._chain, key, _CHANNEL_OPTIONS
        )
        session = Session(sila.Client(config))
        try:
            await session.client.open(sync=False)
            offered = await session.client.get_implemented_features()
            session.feature = await _load(session.client, offered, settings.feature)
            if _matching(offered, "CancelController") and settings.command:
                session.canceller = await _load(session.client, offered, "CancelController")
            if settings.token_env or settings.user_env:
                await self._authorize(session, offered)
        except BaseException:
            await session.client.close()
            raise
        self._open.append(session)
        return session

    async def _probe(self, key: bytes | None) -> None:
        """Fail at once, and with the cause, where the client would wait out the deadline."""
        channel = await create_channel(
            self.address, self._settings.tls, self._roots, self._chain, key, _CHANNEL_OPTIONS
        )
        async with channel:
            try:
                await channel.unary_unary(_GET_SERVER_UUID)(b"")
            except grpc.RpcError as error:
                raise LabUnreachableError(
                    f"cannot connect to {self.address}. Check that the server is up, and that tls "
                    f"and ca_file match it. gRPC says: {error.details()}"
                ) from None

    async def _authorize(self, session: Session, offered: list[str]) -> None:
        settings, client = self._settings, session.client
        if settings.user_env and settings.password_env:
            service = await _load(client, offered, "AuthenticationService")
            features = [each for each in (session.feature, session.canceller) if each]
            granted = await session.execute(
                service.commands["Login"],
                UserIdentification=self._credentials.read(settings.user_env),
                Password=self._credentials.read(settings.password_env),
                RequestedServer=await client.get_server_uuid(),
                RequestedFeatures=[str(each.fully_qualified_identifier) for each in features],
            )
            token = self._credentials.keep(granted["AccessToken"])
            session.renew_at = time.monotonic() + granted["TokenLifetime"] / 2
        else:
            token = self._credentials.read(settings.token_env or "")
        service = await _load(client, offered, "AuthorizationService")
        session.token = await service.metadata["AccessToken"].from_native(client, token)


class _SilaFaultError(LabUnreachableError):
    """A call ended in a SiLA error, and its connection has been closed."""


def worded(error: Exception) -> str:
    """A SiLA error, with its kind."""
    return f"{getattr(error, 'identifier', '') or type(error).__name__}: {error}"


def _matching(offered: list[str], name: str) -> list[str]:
    return [each for each in offered if name.lower() in (each.lower(), each.lower().split("/")[-2])]


async def _load(client: Any, offered: list[str], name: str) -> Any:
    found = _matching(offered, name)
    if not found:
        known = offered if "/" in name else [each.split("/")[-2] for each in offered]
        raise LabUnreachableError(f"the server has no feature {name!r}. {suggest(name, known)}")
    if len(found) > 1:
        raise LabUnreachableError(f"{name!r} could be {' or '.join(found)}. Write it in full.")
    try:
        return await client.load_feature(found[0])
    except sila.ParseError as error:
        raise LabUnreachableError(f"cannot read the definition of {found[0]}: {error}") from None


def _certificate(folder: Path, name: str | None, key: str) -> bytes | None:
    text = None if name is None else read_file(folder, name, key)
    if text is not None and b"-----BEGIN CERTIFICATE-----" not in text:
        raise InputError(f"{key} {name!r} holds no certificate", "Give a PEM file.")
    return text


async def _close(sessions: list[Session]) -> None:
    while sessions:
        await sessions.pop().client.close()


def _close_soon(sessions: list[Session]) -> None:
    if sessions:
        asyncio.run_coroutine_threadsafe(_close(sessions), background_loop())
