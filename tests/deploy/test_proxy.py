"""Runs the shipped Caddyfile on loopback, with Caddy's own authority in place of a public one."""

import json
import socket
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import httpx
import psutil
import pytest

import labquota
from tests.deploy.tools import DEPLOY, tool
from tests.postgres import free_port
from tests.scheduler.service import rig

pytestmark = pytest.mark.release


@contextmanager
def caddy(folder, config, plain, secure, upstream):
    """Yields a TLS context that trusts it."""
    variables = {"PROXY_DOMAIN": "127.0.0.1", "PROXY_BIND": "127.0.0.1", "PROXY_TLS": "internal"}
    variables |= {"PROXY_HTTP_PORT": str(plain), "PROXY_HTTPS_PORT": str(secure)}
    variables |= {"PROXY_UPSTREAM": f"127.0.0.1:{upstream}", "HOME": str(folder)}
    command, log = [tool("caddy"), "run", "--config", config], folder / "caddy.log"
    with (
        log.open("w") as out,
        subprocess.Popen(command, env=variables, stdout=out, stderr=out) as p,
    ):
        try:
            rig.until(lambda: p.poll() is not None or "certificate obtained" in log.read_text())
            assert p.poll() is None, log.read_text()
            addresses = {each.laddr for each in psutil.Process(p.pid).net_connections()}
            assert addresses == {("127.0.0.1", plain), ("127.0.0.1", secure)}
            trust = ssl.create_default_context(cafile=next(folder.rglob("root.crt")))
            rig.until(lambda: shakes_hands(trust, secure))
            yield trust
        finally:
            p.terminate()


def shakes_hands(trust, port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)) as link:
        trust.wrap_socket(link, server_hostname="127.0.0.1").close()
        return True


def break_off_a_reply(port, ask):
    """Stand in for a service that dies in the middle of a reply."""
    with socket.create_server(("127.0.0.1", port)) as server, ThreadPoolExecutor(1) as pool:
        server.settimeout(rig.PATIENCE)
        asked = pool.submit(ask)
        with server.accept()[0] as connection:
            connection.recv(2**16)
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{")
        assert isinstance(asked.exception(), httpx.TransportError)


def test_a_study_runs_through_the_proxy_and_no_secret_reaches_its_logs(tmp_path):
    plain, secure, upstream = free_port(), free_port(), free_port()
    study, url = rig.live_study(tmp_path, campaigns=rig.CAMPAIGN), f"https://127.0.0.1:{secure}"
    with (
        caddy(tmp_path, DEPLOY / "Caddyfile", plain, secure, upstream) as trust,
        httpx.Client(verify=trust, trust_env=False, timeout=rig.PATIENCE) as http,
    ):
        with labquota.serve(study, port=upstream, url=url) as service:
            remote = rig.Remote(links := service.keyring.links())
            remote.http, remote.operator = http, rig.Caller(http, url, links["operator_token"])
            ada, bob = remote.trial("ada"), remote.trial("bob")
            ada.take_turn(1)
            with pytest.raises(httpx.ReadTimeout):  # An agent that hangs up.
                ada.ask("GET", "/v1/quota?wait=50", timeout=0.3)
            with ThreadPoolExecutor(1) as pool:
                poll = pool.submit(ada.get, "/v1/quota?wait=50")
                with pytest.raises(TimeoutError):
                    poll.result(timeout=1)
                bob.take_turn(1)
                assert poll.result()["next_stage"] == 2
            remote.play(2)
            for trial, padding in ((ada, 0), (bob, 15 * 2**20)):
                trial.reach("deliver")
                rows = trial.get("/v1/holdout")["designs"]
                table = "id,score\n" + "".join(f"{row['id']},{row['x']}\n" for row in rows)
                body = json.dumps({"kind": "score-table", "format_version": 1, "source": table})
                assert trial.ask("POST", "/v1/deliverables", content=" " * padding + body)["ok"]
            assert remote.result()["ordered"] == 16
            redirect = http.get(ada.base.replace(url, f"http://127.0.0.1:{plain}"))
            assert redirect.headers["Location"].endswith(ada.base[-32:])
            http.get(bob.base, headers={"Host": "another.test", "Referer": ada.base})
        away = [ada.get("/v1/status"), remote.status()]
        assert [(reply["code"], reply["ok"]) for reply in away] == [(503, False)] * 2
        break_off_a_reply(upstream, lambda: ada.get("/v1/status"))
    text = (tmp_path / "caddy.log").read_text()
    assert [s for s in (ada.base[-32:], bob.base[-32:], links["operator_token"]) if s in text] == []
    quoting = {json.loads(line)["logger"] for line in text.splitlines() if '"request":' in line}
    assert quoting >= {"http.log.access.log0", "http.handlers.reverse_proxy"}
    assert "connection refused" in text
