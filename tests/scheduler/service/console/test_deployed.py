"""The console as it is deployed: behind a proxy with a prefix, with webhooks, on PostgreSQL."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

import labquota
from scheduler.state import events as ev
from tests.postgres import free_port, postgres_server
from tests.scheduler.service import rig
from tests.scheduler.service.console.people import expect, sign_in

SIGNED = {"who": "kim", "why": "a test"}
PLAIN = rig.NO_LEARNING + rig.ON_BENCH
APPROVING = "approve_rounds = true\nrequests_per_second = 10000\n"
PREFIX = "/labs/robot-1"


class Proxy(BaseHTTPRequestHandler):
    """Passes on what is under the prefix, without it, and rewrites nothing in a reply."""

    def do_GET(self):
        if not self.path.startswith(PREFIX + "/"):
            self.server.strays.append(self.path)
            return self.send_error(404)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        url = self.server.upstream + self.path.removeprefix(PREFIX)
        request = httpx.Request(self.command, url, headers=self.headers.items(), content=body)
        reply = self.server.transport.handle_request(request)
        self.send_response_only(reply.status_code)
        for header in reply.headers.multi_items():
            self.send_header(*header)
        self.end_headers()
        return self.wfile.write(reply.read())

    do_POST = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def proxied(tmp_path, webhook):
    """A study under the prefix. Its alerts and ada's turns go to the webhook."""
    agents = rig.outside("ada") + f'webhook = "{webhook[0]}"\n' + rig.outside("bob")
    path = rig.live_study(tmp_path, "", f'{APPROVING}alert_webhook = "{webhook[0]}"', agents, PLAIN)
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy,
        httpx.HTTPTransport(verify=False) as proxy.transport,
    ):
        port, url = free_port(), f"http://127.0.0.1:{proxy.server_port}{PREFIX}"
        proxy.upstream, proxy.strays = f"http://127.0.0.1:{port}", []
        threading.Thread(target=proxy.serve_forever, args=[0.02], daemon=True).start()
        with labquota.serve(path, port=port, url=url) as service:
            remote = rig.Remote(service.keyring.links())
            with remote.http:
                yield remote
        proxy.shutdown()
        assert proxy.strays == []


def test_webhooks_and_every_link_work_under_a_prefix(proxied, webhook, person):
    def posted(**fields):
        return rig.until(lambda: [n for n in webhook[1] if n.items() >= fields.items()])

    url, operator = proxied.links["url"], person(proxied)
    rig.Caller(proxied.http, posted(state="order")[0]["url"]).take_turn(1)
    proxied.trial("bob").take_turn(1)
    (alert,) = posted(kind="approval")
    assert alert["message"] in operator.get().text
    operator.submit(operator.follow(operator.get(), "Review the cost"), **SIGNED)
    rig.until(lambda: len(posted(state="order")) == 2)
    proxied.play(2)
    rig.until(lambda: len(posted(kind="approval")) == 2)

    pages = operator.browse()
    assert [str(page.url).startswith(url + "/") for page in pages] == [True] * len(pages)
    assert len(pages) > 25
    assert f"{url}/dashboard#token=" in operator.get("links").html
    assert f"{url}/t/" in operator.get("links", agent="ada").html


@pytest.mark.extras
def test_a_browser_signs_in_acts_and_follows_under_a_prefix(proxied, page):
    sign_in(page, proxied)
    proxied.play(1)
    page.get_by_role("link", name="Review the cost").click()
    page.get_by_label("Your name").fill("kim")
    page.get_by_role("button", name="Approve round").click()
    expect(page.get_by_role("region", name="north")).to_contain_text("round 2 of 2")
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    assert (page.context.cookies(), page.errors) == ([], [])


@pytest.mark.extras
def test_on_postgres_a_form_from_one_process_is_judged_by_another(serve, spawn, person, tmp_path):
    with postgres_server() as server:
        path, db = (
            rig.live_study(tmp_path, "", APPROVING, None, PLAIN),
            server.new_database("pages"),
        )
        here = serve(path, db)
        there, operator = spawn(path, db), person(here)

        def elsewhere(page):
            page.url = page.url.copy_with(port=httpx.URL(there.links["url"]).port)
            return page

        here.play(1)
        here.reach("approval")
        form = elsewhere(operator.follow(operator.get(), "Review the cost"))
        assert "The round is approved." in operator.submit(form, **SIGNED).text
        there.play(2)
        here.reach("approval", round=2)
        assert operator.submit(form, **SIGNED).code == 409

        well = operator.follow(operator.get("readings"), "Correct").url.params
        preview = operator.get("actions/correct-result", **well, **{"value.gain": "0.125"})
        assert operator.submit(elsewhere(preview), who="Zoë", why="50% of a \\ slip").code == 200
        assert "gain 0.125" in operator.get("readings", design=well["design"]).text
        assert "to 0.125" in operator.get("log", text="zoë 50% \\").text
        assert (len(rig.stored(db, ev.Intervention)), labquota.audit(db).ok) == (2, True)
        here.stop()
