"""A lab that is a SiLA 2 server. It needs the optional extra `sila`."""

from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

from lab_adapters.registry import LabContext
from lab_adapters.remote.credentials import Credentials
from lab_adapters.remote.lab import RemoteLab
from lab_adapters.settings import refuse_misspelt
from lab_adapters.sila.settings import SilaSettings
from labquota_base.errors import InputError


def make(settings: Mapping[str, Any], context: LabContext) -> RemoteLab:
    """A SiLA lab: any observable command if the settings name one, and otherwise our feature."""
    chosen, credentials = SilaSettings.read("sila", settings), Credentials()
    refuse_misspelt(chosen.ranges, context.readouts, "the sila lab's 'ranges'")
    if find_spec("sila") is None:
        remedy = "Install it with: pip install 'labquota[sila]'"
        raise InputError("a sila lab needs the optional extra `sila`", remedy)
    from lab_adapters.sila.connection import Connection
    from lab_adapters.sila.keyed import KeyedLink
    from lab_adapters.sila.observable import ObservableLink

    connection = Connection(chosen, context.folder, credentials)
    link = KeyedLink(connection) if chosen.command is None else ObservableLink(connection, chosen)
    return RemoteLab("sila", link, chosen, context.journal, credentials)
