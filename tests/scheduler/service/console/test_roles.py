"""Who may use which page. The routes come from the console's own table, so new ones are covered."""

import re

from scheduler.service.http.console.routes import ROUTERS
from scheduler.service.http.console.sessions import ROLES, form_token
from tests.scheduler.service.console.people import Person

PREFIX = "/dashboard/{role}/"
PAGES = [
    (method, re.sub(r"\{[^}]*\}", "x", route.path.removeprefix(PREFIX)))
    for router in ROUTERS
    for route in router.routes
    for method in route.methods
    if route.path.startswith(PREFIX)
]
FAST = "requests_per_second = 10000"


def entitled(method, path):
    roles, section = {"operator"}, path.partition("/")[0]
    if section == "jobs":
        roles.add("technician")
    if method == "GET" and section not in ("actions", "links", "logs"):
        roles.add("viewer")
    return roles


def test_each_role_is_refused_every_other_roles_pages_and_forms(serve, person):
    remote = serve(service=FAST)
    people = {role: person(remote, role) for role in ROLES}
    assert {method for method, _ in PAGES} == {"GET", "POST"}
    for method, path in PAGES:
        admitted = set()
        for role, signed_in in people.items():
            form = {"_form": form_token(remote.service, role)} if method == "POST" else None
            for owner in ROLES:
                reply = signed_in.http.request(method, people[owner].base + path, data=form)
                assert reply.status_code < 500, (method, path)
                if reply.status_code not in (401, 403) and (owner, path) != ("technician", ""):
                    admitted.add((role, owner))
        allowed = {(role, role) for role in entitled(method, path)}
        # A page about a job may be kept from a viewer, since it is there to be filled in.
        optional = {("viewer", "viewer")} if path.startswith("jobs/x/") else set()
        assert allowed - optional <= admitted <= allowed, (method, path)


def test_only_the_entrance_is_open_and_no_token_is_a_session(serve):
    remote = serve(service=FAST)
    url, token = remote.links["url"], remote.links["operator_token"]
    elsewhere = {
        route.path
        for router in ROUTERS
        for route in router.routes
        if not route.path.startswith((PREFIX, "/api/"))
    }
    entrance = {f"/dashboard{end}" for end in ("", "/", ".js", "/sign-in", "/sign-out")}
    assert elsewhere == {"/", "/docs", "/dashboard/technician/", *entrance}
    for method, path in PAGES:
        headers = {"Authorization": f"Bearer {token}"}
        reply = remote.http.request(method, f"{url}/dashboard/operator/{path}", headers=headers)
        assert (reply.status_code, "north" in reply.text) == (401, False), path
    others = [remote.links[f"{role}_token"] for role in ("verifier", "metrics")]
    for secret in (*others, remote.links["agents"][0]["token"], remote.trial("ada").base[-32:], ""):
        reply = remote.http.post(f"{url}/dashboard/sign-in", data={"token": secret})
        assert (reply.status_code, "set-cookie" in reply.headers) == (401, False)
    signed_in = Person(remote, "operator")
    (cookie,) = signed_in.http.cookies.values()
    assert remote.bearer(cookie).get("/api/status")["code"] == 401
    assert signed_in.http.get(f"{url}/api/status").status_code == 401
    signed_in.http.close()


def test_a_form_from_another_page_and_a_replaced_token_are_refused(serve, person):
    remote = serve()
    operator, technician = person(remote), person(remote, "technician")
    form = operator.get("actions/pause")
    for token in ("", form_token(remote.service, "technician")):
        assert operator.submit(form, who="kim", why="lunch", _form=token).code == 403
    assert remote.status()["state"] == "running"
    assert operator.submit(form, who="kim", why="lunch").code == 200
    assert remote.status()["state"] == "paused"
    assert technician.get().code == 200
    remote.act("reissue", role="technician")
    assert (technician.get().code, operator.get().code) == (401, 200)
