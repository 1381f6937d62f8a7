"""The client against scripted replies, for the trouble that a real service seldom has."""

import json
import random
import re
import shutil
import ssl
import subprocess
import sys

import pytest

from labquota import Client, InputError, RefusedError, ServiceAwayError
from labquota._client import transport

OK = (200, b'{"ok": true, "state": "order"}')


@pytest.fixture
def pauses(monkeypatch):
    """Puts the transport on a clock that moves only when it sleeps, and lists its sleeps."""

    class Clock(list):
        sleep = list.append

        def monotonic(self):
            return sum(self)

    monkeypatch.setattr(transport, "time", clock := Clock())
    return clock


@pytest.fixture
def script(listen):
    """A link that gives these replies in turn and then the last for ever. None hangs up."""

    def start(*replies):
        left = list(replies)

        def respond(request):
            reply = left.pop(0) if len(left) > 1 else left[0]
            if isinstance(reply, bytes):
                request.wfile.write(reply)
            elif reply:
                request.reply(*reply)

        return listen(respond) + "/t/link-secret"

    return start


@pytest.mark.parametrize(
    "trouble",
    [
        None,
        b"HTTP/1.1 200 OK\r\nServ",
        b'HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{"ok": tr',
        (502, b"<html>Bad gateway</html>"),
        (503, b'{"ok": false, "error": "The lab is away."}'),
        (429, b"", [("Retry-After", "soon")]),
    ],
)
def test_trouble_is_retried_and_mentioned_once(script, pauses, trouble):
    notices = []
    client = Client(script(trouble, trouble, OK), on_notice=notices.append)
    assert client.status()["state"] == "order"
    assert len(pauses) == 2 and len(notices) == 1 and "secret" not in notices[0]


@pytest.mark.parametrize(
    "reply",
    [OK, (302, b"", [("Location", "https://127.0.0.1/t/link-secret")]), b"GET /t/link-secret\n\n"],
)
def test_a_programs_debug_log_shows_its_own_requests_and_not_the_link(script, listen, reply):
    program = """
import logging, sys, httpx, labquota
logging.basicConfig(level=logging.DEBUG)
try:
    labquota.Client(sys.argv[1], sys.argv[3], patience=0).status()
except labquota.LabquotaError:
    logging.exception("It failed")
httpx.get(sys.argv[2] + "/its-own", trust_env=False)
"""
    own = listen(lambda request: request.reply(200))
    command = [sys.executable, "-c", program, script(reply), own, "token-secret"]
    log = subprocess.run(command, capture_output=True).stderr
    assert b"/its-own" in log and b"httpcore.http11" in log and b"secret" not in log


def test_retries_leave_the_agents_random_numbers_alone(script, pauses):
    before = random.getstate()
    Client(script((503,), OK)).status()
    assert pauses and random.getstate() == before


def test_a_proxy_in_the_environment_never_sees_the_link(script, monkeypatch):
    monkeypatch.setenv("http_proxy", script((200, b'{"ok": true, "state": "proxied"}')))
    monkeypatch.setenv("no_proxy", "")
    assert Client(script(OK)).status()["state"] == "order"


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_a_private_certificate_is_refused_at_once_until_it_is_named(listen, tmp_path, monkeypatch):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    words = ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=lab"]
    words += ["-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
    subprocess.run(words, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    client = Client(listen(lambda request: request.reply(*OK), tls), patience=0)
    with pytest.raises(InputError, match=r"not trusted: self.signed.*SSL_CERT_FILE"):
        client.status()
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    assert client.status()["state"] == "order"


def test_the_pause_that_the_service_asks_for_is_kept(script, pauses):
    Client(script((429, b"", [("Retry-After", 7)]), OK)).status()
    assert pauses == [7]


def test_patience_ends_and_the_message_keeps_the_link_secret(script, pauses):
    with pytest.raises(ServiceAwayError, match="status 503") as away:
        Client(script((503,)), patience=30).status()
    assert sum(pauses) == pytest.approx(30) and len(pauses) < 20
    assert "secret" not in str(away.value)


def test_a_refusal_is_not_retried(script, pauses):
    with pytest.raises(RefusedError, match="Too many") as refusal:
        Client(script((400, b'{"ok": false, "error": "Too many."}'), OK)).submit(["a"])
    assert refusal.value.status == 400 and not pauses


@pytest.mark.parametrize("reply", [(200, b"<html>"), (404, b"[]"), (302, b"", [("Location", "/")])])
def test_a_server_that_is_no_lab_is_a_mistake_in_the_link(script, reply):
    with pytest.raises(InputError, match="Check the link"):
        Client(script(reply)).status()


@pytest.mark.parametrize(
    "url", ["", "127.0.0.1/t/secret", "http://127.0.0.1:port/secret", "http://127.0.0.1/a secret"]
)
def test_a_bad_link_is_a_mistake(cli, monkeypatch, url):
    monkeypatch.delenv("ASB_LAB_URL", raising=False)
    status, out, err = cli("agent", "status", "--url", url)
    assert (status, out) == (2, "") and "link" in err and "secret" not in err


def test_an_absent_service_has_its_own_exit_status(cli, script):
    status, _, err = cli("agent", "status", "--url", script(None), "--patience", 0)
    assert status == 1 and "safe to try the same again" in err


def test_the_instructions_name_only_real_actions(cli):
    status, out, _ = cli("agent", "--json", "instructions")
    actions = set(re.findall(r"labquota agent ([^\s`]+)", json.loads(out)["instructions"]))
    assert status == 0 and {"wait", "order", "deliver"} <= actions
    assert [cli("agent", action, "--help")[0] for action in actions] == [0] * len(actions)


def test_the_client_and_its_commands_load_no_heavy_package():
    code = "import sys, labquota.cli.agent; print({'numpy', 'httpx', 'pydantic'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.skipif(sys.platform == "win32", reason="a closed pipe is another error there")
def test_a_reader_that_stops_early_causes_no_traceback(script):
    link = script((200, json.dumps({"ok": True, "designs": [{"id": "d" * 99}] * 9999}).encode()))
    command = [sys.executable, "-m", "labquota", "agent", "holdout", "--url", link]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as agent:
        assert agent.stdout.readline() == b"id\n"
        agent.stdout.close()
        assert (agent.stderr.read(), agent.wait()) == (b"", 0)
