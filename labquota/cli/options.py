"""The options that several commands share, and those that environment variables can set."""

import math
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import click

from labquota_base.errors import InputError
from labquota_base.secret_variables import FILE_SUFFIX, secret_in

DATABASE = "LABQUOTA_DB"
DATABASE_PASSWORD = "LABQUOTA_DB_PASSWORD"
STUDY_NAME = "LABQUOTA_STUDY"
STUDY_FILE = "LABQUOTA_STUDY_FILE"
PATH = click.Path(path_type=Path, readable=False)  # The code that opens it reports any problem.

_Function = TypeVar("_Function", bound=Callable[..., Any])


def number(most: float = math.inf, positive: bool = False) -> Callable[[str], float]:
    """The type of a number from 0 to `most`. Click's FloatRange would accept `nan`."""

    def number(text: str) -> float:
        if not (1e-9 if positive else 0) <= (value := click.FLOAT(text)) <= most:
            least = "above 0" if positive else "0 or more"
            limit = f" and at most {most:,.0f}" if most < math.inf else ""
            raise click.BadParameter(f"{text!r} is not a number that is {least}{limit}.")
        return float(value)

    return number


class _FromVariable(click.Parameter):
    """Trims and checks a variable's value. A blank variable counts as unset."""

    def resolve_envvar_value(self, ctx: click.Context) -> str | None:
        if ctx.resilient_parsing:
            return None
        if self.envvar == DATABASE:
            return _database_variable()
        text = os.environ.get(str(self.envvar), "").strip()
        if self.envvar == STUDY_NAME and text.lower().endswith(".toml"):
            remedy = f"Name the file in {STUDY_FILE}."
            raise InputError("this is the study's name in the database", remedy, place=STUDY_NAME)
        return text or None


class _VariableOption(_FromVariable, click.Option):
    pass


class _VariableArgument(_FromVariable, click.Argument):
    pass


def variable_option(flag: str, **settings: Any) -> Callable[[_Function], _Function]:
    """An option that a variable can set too: LABQUOTA_LOG_LEVEL for --log-level, and so on.

    Do not use it for a flag such as --new-key, which a forgotten variable would apply unnoticed.
    """
    variable = f"LABQUOTA_{flag[2:].replace('-', '_').upper()}"
    return click.option(flag, cls=_VariableOption, envvar=variable, show_envvar=True, **settings)


def _database_variable() -> str | None:
    if not (text := (secret_in(DATABASE) or "").strip()):
        return None
    from scheduler.store.address import Address

    try:
        Address.of(text)
    except InputError as error:
        variable = DATABASE if os.environ.get(DATABASE, "").strip() else DATABASE + FILE_SUFFIX
        raise InputError(error.problem, error.remedy, place=variable) from None
    return text


def _add_password(ctx: click.Context, _: click.Parameter, db: str | None) -> str | None:
    if not db or ctx.resilient_parsing or not (password := secret_in(DATABASE_PASSWORD)):
        return db
    from scheduler.store.address import Address

    address = Address.of(db)
    if address.is_sqlite or address.url.password:
        return db
    return address.url.set(password=password).render_as_string(hide_password=False)


_study = partial(click.argument, "file", type=PATH, metavar="STUDY")
study_file = _study(help="The study file. It is not changed.")
study_file_or_variable = _study(
    cls=_VariableArgument, envvar=STUDY_FILE, help=f"The study file. Default: {STUDY_FILE}."
)
database = partial(
    variable_option, "--db", type=click.Path(readable=False), metavar="URL", callback=_add_password
)
db = database(help="A SQLAlchemy URL or a SQLite file. Default: a .db file beside the study.")
stored_db = database(default="study.db", help="A SQLAlchemy URL or a SQLite file. It is only read.")
study_name = variable_option("--study", metavar="NAME", help="The study's name in the database.")
stored_study = variable_option("--study", metavar="NAME", help="The study. Default: the latest.")
policy = click.option("--policy", metavar="P", help="Use this policy instead of the study's.")
seed = click.option("--seed", type=int, metavar="N", help="Use this seed instead of the study's.")
