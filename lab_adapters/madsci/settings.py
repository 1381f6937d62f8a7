"""The keys of a `madsci` lab."""

from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from lab_adapters.remote.credentials import is_loopback
from lab_adapters.remote.orders import Part
from lab_adapters.remote.settings import RemoteSettings


def _address(url: str) -> str:
    if any(mark in url for mark in "@?#"):
        raise ValueError("an address cannot hold credentials or a query. Use token_env.")
    try:
        parts = urlsplit(url)
        is_whole = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_whole = False
    if not is_whole or not url.isprintable() or " " in url:
        raise ValueError('write a whole address, such as "http://127.0.0.1:2000"')
    return url.rstrip("/")


Address = Annotated[str, AfterValidator(_address)]


class MadsciSettings(RemoteSettings):
    """A MADSci node or, if `workflow` is given, a workcell."""

    url: Address
    """The address of the node or of the workcell manager."""
    action: Annotated[str, Field(pattern=r"^[\w-]+$")] = "measure"
    """The node's action."""
    workflow: str | None = None
    """A YAML or JSON file that defines the workcell's workflow."""
    data_url: Address | None = None
    """The address of the workcell's data manager."""
    step: str | None = None
    """The workflow step that returns the readings. By default, the last one."""
    parameters: dict[str, Part] = Field(default_factory=lambda: {"order": "order"})
    """The part of the order that each action argument or workflow input receives."""

    @model_validator(mode="after")
    def _is_node_or_workcell(self) -> Self:
        if (self.workflow is None) != (self.data_url is None):
            raise ValueError("a workcell needs both workflow and data_url, and a node neither")
        misplaced = "step" if self.workflow is None else "action"
        if misplaced in self.model_fields_set:
            raise ValueError("action is for a node, and step is for a workflow. Remove one.")
        for parts in (urlsplit(url) for url in (self.url, self.data_url) if url):
            if self.token_env and parts.scheme == "http" and not is_loopback(parts.hostname):
                raise ValueError("a token would cross the network in the clear. Use https.")
        return self
