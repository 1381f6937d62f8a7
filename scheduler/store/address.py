"""Where a database is. Only `Address.url` holds the password."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from labquota_base.errors import InputError

_FORMS = (
    "Give the path of a SQLite file, sqlite:///study.db or postgresql://user:password@host/name. "
    "In a password, write @ as %40."
)


@dataclass(frozen=True)
class Address:
    """A SQLite or PostgreSQL database. As text, it has no password."""

    url: URL = field(repr=False)

    @classmethod
    def of(cls, given: str | os.PathLike[str]) -> "Address":
        """The address in a SQLAlchemy URL, or that of a SQLite file."""
        text = os.fspath(given)
        mistyped = text.startswith(("sqlite:", "postgres:", "postgresql:", "postgresql+"))
        if text and "://" not in text and not mistyped:
            return cls(URL.create("sqlite", database=text))
        try:
            url = make_url(text)
        except (ArgumentError, ValueError):  # Their messages may quote the password.
            raise InputError("the database URL cannot be read", _FORMS) from None
        if url.drivername == "postgres":
            url = url.set(drivername="postgresql")
        if url.drivername == "postgresql":
            url = url.set(drivername="postgresql+psycopg")
        backend = url.get_backend_name()
        if backend not in ("sqlite", "postgresql"):
            raise InputError(f"a ledger cannot be kept in {backend!r}", _FORMS)
        # After an @ in a password, the rest of it is taken for the host or the database.
        if backend == "postgresql" and "@" in f"{url.host}{url.database}":
            raise InputError("the database URL has a second @", _FORMS)
        if backend == "sqlite" and url.host:
            raise InputError("a SQLite URL needs three slashes before the path", _FORMS)
        return cls(url)

    @property
    def is_sqlite(self) -> bool:
        return self.url.get_backend_name() == "sqlite"

    @property
    def file(self) -> Path | None:
        """The file of a SQLite database, unless it is in memory."""
        name = self.url.database
        return Path(name).expanduser() if self.is_sqlite and name and name != ":memory:" else None

    @property
    def passwords(self) -> list[str]:
        """The passwords in the URL, whether before the host or in the query."""
        return [*filter(None, (self.url.password, *self.url.normalized_query.get("password", ())))]

    def scrub(self, message: str) -> str:
        """A driver's message without the password."""
        for password in self.passwords:
            message = message.replace(password, "***")
        return message

    def __str__(self) -> str:
        return str(self.file or self.url.set(query={}).render_as_string(hide_password=True))
