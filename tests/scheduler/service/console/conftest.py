from contextlib import ExitStack

import pytest

from scheduler.service.http.console.operator.recent import SlowParts
from tests.scheduler.service.conftest import bench, serve  # noqa: F401
from tests.scheduler.service.console.people import DESKTOP, PHONE, Person
from tests.scheduler.service.rig import PATIENCE


@pytest.fixture(autouse=True)
def no_forecast(request, monkeypatch):
    """A forecast takes seconds, so only a test with the `forecasts` fixture gets one."""
    if "forecasts" not in request.fixturenames:
        monkeypatch.setattr(SlowParts, "_forecast", lambda _: None)


@pytest.fixture
def forecasts():
    pass


@pytest.fixture
def page(serve, chromium):  # noqa: F811
    """A tab, with the `errors` of its console and the address of each of its `requests`."""
    from playwright.sync_api import expect

    expect.set_options(timeout=1000 * PATIENCE)
    with chromium.new_context(viewport=DESKTOP) as context:
        context.set_default_timeout(1000 * PATIENCE)
        page = context.new_page()
        page.errors, page.requests = [], []
        page.on("console", lambda said: is_fault(said) and page.errors.append(said.text))
        page.on("pageerror", lambda error: page.errors.append(str(error)))
        page.on("dialog", lambda dialog: page.errors.append(f"a script ran: {dialog.message}"))
        page.on("request", lambda request: page.requests.append(request.url))
        yield page


def is_fault(said):
    """Chromium also logs each refusal, which is an answer like any other."""
    return said.type == "error" and "responded with a status of 4" not in said.text


@pytest.fixture(params=[DESKTOP, PHONE], ids=["desktop", "phone"])
def either_page(page, request):
    """The tab at each width in turn."""
    page.set_viewport_size(request.param)
    return page


@pytest.fixture
def person():
    """Signs a role in to a service, without a browser."""
    with ExitStack() as stack:

        def sign_in(remote, role="operator"):
            stack.callback((signed_in := Person(remote, role)).http.close)
            return signed_in

        yield sign_in
