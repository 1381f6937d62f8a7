"""The keys of a `sila` lab."""

from typing import Annotated, Self

from pydantic import Field, StrictBool, model_validator

from lab_adapters.remote.credentials import VariableName, is_loopback
from lab_adapters.remote.settings import RemoteSettings

KEYED_FEATURE = "org.labquota/measurement/BatchMeasurement/v1"
_FOR_A_COMMAND = ("parameters", "constants", "response", "responses", "busy_errors")


class SilaSettings(RemoteSettings):
    """A SiLA 2 server with the BatchMeasurement feature or with any observable command."""

    host: Annotated[str, Field(pattern=r"^([\w.-]+|[0-9a-fA-F:]*:[0-9a-fA-F]*:[0-9a-fA-F:]*)$")]
    """The server's host name or address."""
    port: Annotated[int, Field(gt=0, lt=65536, strict=True)] = 50052
    """The server's port."""
    tls: StrictBool = True
    """Whether to use TLS. The server's certificate must name `host`."""
    feature: str = KEYED_FEATURE
    """The feature's plain or fully qualified name."""
    command: str | None = None
    """The observable command to call, for a feature other than BatchMeasurement."""
    response: str | None = None
    """The response that holds the readings, if the command has several."""
    responses: dict[str, str] = Field(default_factory=dict)
    """In place of `response`, the response that holds each readout, by readout."""
    busy_errors: tuple[str, ...] = ()
    """Defined errors which mean that nothing ran, so that the job can be sent later."""
    cert_file: str | None = None
    """A client certificate, for a server that asks for one."""
    key_env: VariableName | None = None
    """The environment variable that holds the client certificate's PEM key."""
    user_env: VariableName | None = None
    """The environment variable that holds a user name for the AuthenticationService."""
    password_env: VariableName | None = None
    """The environment variable that holds that user's password."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        given = self.model_fields_set
        for key in _FOR_A_COMMAND:
            if key in given and self.command is None:
                raise ValueError(f"{key} is for an observable command. Name it with command.")
        if self.command is not None and not (self.parameters and "feature" in given):
            raise ValueError('a command needs its feature, and parameters = { Name = "order" }')
        for one, other in (("cert_file", "key_env"), ("user_env", "password_env")):
            if (one in given) != (other in given):
                raise ValueError(f"give both {one} and {other}, or neither")
        for one, other in (("response", "responses"), ("token_env", "user_env")):
            if {one, other} <= given:
                raise ValueError(f"give {one} or {other}, not both")
        if not self.tls and (self.ca_file or self.cert_file):
            raise ValueError("certificates have no use with tls = false")
        if not self.tls and (self.token_env or self.user_env) and not is_loopback(self.host):
            raise ValueError("credentials would cross the network in the clear. Use TLS.")
        return self
