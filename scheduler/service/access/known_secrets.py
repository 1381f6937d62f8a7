"""The secrets that a service is given, so that its log can hide them."""

from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import quote, urlsplit

from labquota_base.errors import InputError
from labquota_base.secret_variables import secret_in
from scheduler.service.launching.launcher import credential_names
from scheduler.store.address import Address
from scheduler.studyfile.study import Study

_SHORTEST_PATH = 8  # A webhook's path is often its password, but "/" and "/hook" are not.


def secrets_of(study: Study, db: str | None) -> Iterator[str]:
    """The database's password, the labs' credentials and the webhooks' addresses."""
    if db is not None:
        for password in Address.of(db).passwords:
            yield from (password, quote(password, safe=""))
    for name in credential_names(lab.adapter_settings for lab in study.lab_specs.values()):
        with suppress(InputError):  # Its adapter says so, when it needs it.
            yield (secret_in(name) or "").strip()
    for hook in filter(None, (study.service.alert_webhook, *(a.webhook for a in study.agents))):
        yield hook
        with suppress(ValueError):
            if len(path := urlsplit(hook).path) >= _SHORTEST_PATH:
                yield path
