"""Who is signed in to the console.

A page's path names its role, and each role has its own cookie, so one browser can hold several. A
session is derived from its role's token. So it works in every process, ends when the token is
replaced, and is not itself a token for the API.
"""

import hmac
import re
from collections.abc import Mapping

from scheduler.service.access.keys import Holder
from scheduler.service.service import Service

ROLES = ("operator", "viewer", "technician")
_PAGE = re.compile(rf"/dashboard/({'|'.join(ROLES)})/")


def role_of(path: str) -> str | None:
    """Whose page this is, if it is one that needs a session."""
    return found[1] if (found := _PAGE.match(path)) else None


def cookie_name(service: Service, use: str) -> str:
    """A browser sends a host's cookies to each of its ports, so they are named for their study."""
    return f"labquota-{service.live.ledger.run_id}-{use}"


def session(service: Service, role: str) -> str:
    return _derived(service, role, "session")


def form_token(service: Service, role: str) -> str:
    """What each form carries, to show that it came from one of the console's own pages."""
    return _derived(service, role, "form")


def signed_in(service: Service, role: str | None, cookies: Mapping[str, str]) -> Holder | None:
    """The role's holder, if these cookies hold its session."""
    if role and matches(cookies.get(cookie_name(service, role), ""), session(service, role)):
        return Holder(role)
    return None


def matches(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())


def _derived(service: Service, role: str, use: str) -> str:
    return hmac.digest(service.keyring.secret(Holder(role)).encode(), use.encode(), "sha256").hex()
