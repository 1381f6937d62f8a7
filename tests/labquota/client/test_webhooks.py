import json
import logging
import threading
import time
from contextlib import closing, suppress

import pytest

from labquota_base.errors import InputError
from scheduler.service.webhooks import Webhooks

NEWS = {"campaign": "north", "url": "http://127.0.0.1/t/link-secret"}


@pytest.fixture
def webhooks():
    with closing(Webhooks(deadline=60, pauses=(0, 0))) as webhooks:
        yield webhooks


@pytest.mark.parametrize(
    ("statuses", "accepted"),
    [
        ([204], True),
        ([None, 503, 200], True),
        ([429, 500, None], False),
        ([404], False),
        ([307], False),
    ],
)
def test_retries_are_bounded_and_no_secret_is_logged(listen, webhooks, caplog, statuses, accepted):
    caplog.set_level(logging.DEBUG)
    heard = []

    def respond(request):
        heard.append((request.path, json.loads(request.body), request.headers["Idempotency-Key"]))
        if status := statuses[len(heard) - 1]:
            request.reply(status, headers=[("Location", "/hook-secret/")])

    url = listen(respond) + "/hook-secret?key=1"
    assert webhooks.announce(url, NEWS, "ada").result(120) is accepted
    assert heard == [("/hook-secret?key=1", NEWS, heard[0][2])] * len(statuses)
    assert ("'ada' failed" in caplog.text) is not accepted
    assert "secret" not in caplog.text and "127.0.0.1" not in caplog.text


def test_a_stuck_receiver_holds_up_neither_the_caller_nor_another_receiver(listen, webhooks):
    released, heard = threading.Event(), []

    def stuck(request):
        released.wait(120)
        heard.append(json.loads(request.body)["n"])
        request.reply(200)

    url = listen(stuck)
    held = [webhooks.announce(url, {"n": n}) for n in range(3)]
    assert webhooks.announce(listen(lambda request: request.reply(200)), NEWS).result(120)
    assert not held[0].done()
    released.set()
    assert held[-1].result(120) and heard == [0, 1, 2]


def test_a_reply_that_trickles_for_ever_meets_the_deadline(listen):
    def trickle(request):
        with suppress(OSError):
            while request.wfile.write(b"H"):
                time.sleep(0.02)

    with closing(Webhooks(deadline=0.2, pauses=())) as webhooks:
        assert webhooks.announce(listen(trickle), NEWS).result(120) is False


def test_closing_ends_the_wait_for_a_retry(listen):
    heard = threading.Semaphore(0)
    webhooks = Webhooks(pauses=[3600])
    posted = webhooks.announce(listen(lambda request: heard.release()), NEWS)
    assert heard.acquire(timeout=120)
    webhooks.close()
    assert posted.result(120) is False and not heard.acquire(blocking=False)


def test_nothing_is_taken_after_closing(listen, webhooks):
    webhooks.close()
    assert webhooks.announce(listen(lambda request: request.reply(200)), NEWS).result(0) is False


@pytest.mark.parametrize(
    "url", ["secret", "ftp://127.0.0.1/secret", "http://127.0.0.1:x/secret", "http:///secret"]
)
def test_a_bad_address_is_refused_without_being_quoted(webhooks, url):
    with pytest.raises(InputError) as refusal:
        webhooks.announce(url, NEWS)
    assert "secret" not in str(refusal.value)
