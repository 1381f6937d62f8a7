"""Flags that may come from the environment: --log-level is LABQUOTA_LOG_LEVEL, and so on."""

import argparse
import os
from dataclasses import dataclass

from labquota_base.errors import InputError
from labquota_base.secret_variables import FILE_SUFFIX, secret_in

DATABASE = "LABQUOTA_DB"
DATABASE_PASSWORD = "LABQUOTA_DB_PASSWORD"
STUDY_NAME = "LABQUOTA_STUDY"
STUDY_FILE = "LABQUOTA_STUDY_FILE"

_SERVE_FLAGS = ("host", "port", "url", "log_format", "log_level", "shutdown_seconds")
_SERVE_SWITCHES = ("keep_agents", "exit_when_done")
_YES_OR_NO = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}


@dataclass(frozen=True)
class _Pending:
    """A flag's default while its variable is set. It is read only if the flag is not given."""

    variable: str
    action: argparse.Action


def offer(command: str, parser: argparse.ArgumentParser) -> None:
    """Let variables stand in for a command's flags, and say so in its help."""
    actions = {action.dest: action for action in parser._actions}
    for dest, variable in _variables(command, actions).items():
        action = actions[dest]
        action.help = f"{action.help} [{variable}]".replace("%(default)s", str(action.default))
        names = (variable, variable + FILE_SUFFIX) if variable == DATABASE else (variable,)
        if any(os.environ.get(name, "").strip() for name in names):
            action.required, action.default = False, _Pending(variable, action)
            action.nargs = action.nargs if action.option_strings else "?"
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for inner in action.choices.values():
                offer(command, inner)


def fill(args: argparse.Namespace) -> None:
    """Read the variables of the flags that were not given."""
    for dest, pending in vars(args).items():
        if isinstance(pending, _Pending):
            setattr(args, dest, _value(pending))
    if getattr(args, "db", None) and (password := secret_in(DATABASE_PASSWORD)):
        args.db = _with_password(args.db, password)


def _variables(command: str, actions: dict[str, argparse.Action]) -> dict[str, str]:
    # Never a flag such as --new-key or --seed, which a forgotten variable would apply unseen.
    flags = ["links", *(("db", "study") if "db" in actions else ())]
    flags += (*_SERVE_FLAGS, *_SERVE_SWITCHES) if command == "serve" else ()
    variables = {flag: f"LABQUOTA_{flag.upper()}" for flag in flags if flag in actions}
    return variables | ({"file": STUDY_FILE} if command in ("serve", "backup") else {})


def _value(pending: _Pending) -> object:
    variable, action = pending.variable, pending.action
    if variable == DATABASE:
        return _database()
    text = os.environ[variable].strip()
    if variable == STUDY_NAME and text.lower().endswith(".toml"):
        remedy = f"Name the file in {STUDY_FILE}."
        raise InputError("this is the study's name in the database", remedy, place=variable)
    choices = _YES_OR_NO if action.nargs == 0 else {each: each for each in action.choices or ()}
    if choices:
        if text.lower() not in choices:
            remedy = f"Choose from {', '.join(choices)}."
            raise InputError(f"{text!r} is not allowed", remedy, place=variable)
        return choices[text.lower()]
    try:
        return action.type(text) if callable(action.type) else text
    except argparse.ArgumentTypeError as error:
        raise InputError(str(error), "Correct or unset it.", place=variable) from None


def _database() -> str:
    from scheduler.store.address import Address

    text = (secret_in(DATABASE) or "").strip()
    try:
        Address.of(text)
    except InputError as error:
        variable = DATABASE if os.environ.get(DATABASE, "").strip() else DATABASE + FILE_SUFFIX
        raise InputError(error.problem, error.remedy, place=variable) from None
    return text


def _with_password(given: str, password: str) -> str:
    from scheduler.store.address import Address

    address = Address.of(given)
    if address.is_sqlite or address.url.password:
        return given
    return address.url.set(password=password).render_as_string(hide_password=False)
