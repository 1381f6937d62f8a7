"""Credentials, which come from the environment and are kept out of all that is shown or stored."""

import ipaddress
import re
from typing import Annotated, Any

from pydantic import AfterValidator

from lab_adapters.lab import LabUnreachableError
from labquota_base.secret_variables import secret_in

HIDDEN = "[hidden]"


def _variable_name(name: str) -> str:
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):
        raise ValueError("give the name of an environment variable in capitals, not its value")
    return name


VariableName = Annotated[str, AfterValidator(_variable_name)]


def is_loopback(host: str | None) -> bool:
    """Whether traffic to a host stays on this machine, and so needs no encryption."""
    try:
        return ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return host == "localhost"


class Credentials:
    """Reads secrets as they are needed, and remembers them so as to hide them."""

    def __init__(self) -> None:
        self._seen: frozenset[str] = frozenset()

    def read(self, variable: str) -> str:
        """The secret in an environment variable."""
        if not (secret := (secret_in(variable) or "").strip()):
            raise LabUnreachableError(f"the environment variable {variable} is not set")
        return self.keep(secret)

    def keep(self, secret: str) -> str:
        """Hide from now on a secret that came from elsewhere, such as a login."""
        self._seen |= {secret} - {""}
        return secret

    def hide(self, value: Any) -> Any:
        """A JSON value with every secret in its text replaced. A lab may echo them."""
        if isinstance(value, str):
            for secret in sorted(self._seen, key=len, reverse=True):
                value = value.replace(secret, HIDDEN)
            return value
        if isinstance(value, dict):
            return {self.hide(key): self.hide(each) for key, each in value.items()}
        return [self.hide(each) for each in value] if isinstance(value, list) else value
