"""Loads a peer's package, or says how to get it."""

from importlib import import_module
from typing import Any

from labquota_base.errors import InputError


def require(module: str) -> Any:
    """A module of the extra `peers`."""
    try:
        return import_module(module)
    except ImportError as error:
        remedy = 'Run `make peers`, or `pip install ".[peers]"`, in labquota\'s folder.'
        raise InputError(f"this policy needs {module}, which is not installed", remedy) from error
