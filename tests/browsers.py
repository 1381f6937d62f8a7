"""The installed Chromium and Firefox, with their own traffic turned off."""

import base64
import json
import re
import shutil
import subprocess

import pytest

CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
# Pages come from files or from 127.0.0.1, so no name need ever be looked up.
FIREFOX_PREFERENCES = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.usage.uploadEnabled": False,
    "app.normandy.enabled": False,
    "browser.newtabpage.enabled": False,
    "dom.ipc.processPrelaunch.enabled": False,
}
PATIENCE = 120


def installed(*names):
    path = next(filter(None, map(shutil.which, names)), None)
    return path or pytest.skip(f"needs {names[0]} on PATH")


@pytest.fixture(scope="module")
def chromium():
    playwright = pytest.importorskip("playwright.sync_api")
    path = installed("chromium", "chromium-browser", "chrome")
    with (
        playwright.sync_playwright() as driver,
        driver.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS) as browser,
    ):
        yield browser


class FirefoxTab:
    """A few methods of Playwright's page, over WebDriver BiDi. Playwright cannot drive an ESR."""

    def __init__(self, socket):
        self._socket = socket
        self.send("session.new", capabilities={})
        self._id = self.send("browsingContext.create", type="tab")["context"]

    def send(self, method, **params):
        self._socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        reply = json.loads(self._socket.recv(PATIENCE))
        assert reply["type"] == "success", reply
        return reply["result"]

    def goto(self, url):
        self.send("browsingContext.navigate", context=self._id, url=url, wait="complete")

    def set_viewport_size(self, size):
        self.send("browsingContext.setViewport", context=self._id, viewport=size)

    def evaluate(self, function, argument=None):
        code = f"JSON.stringify(({function})({json.dumps(argument)}))"
        target = {"context": self._id}
        reply = self.send("script.evaluate", expression=code, target=target, awaitPromise=False)
        return json.loads(reply["result"]["value"])

    def screenshot(self, path):
        return self._saved(path, "browsingContext.captureScreenshot")

    def pdf(self, path, format):
        page = {"A4": {"width": 21.0, "height": 29.7}}[format]
        return self._saved(path, "browsingContext.print", page=page, shrinkToFit=False)

    def _saved(self, path, method, **params):
        content = base64.b64decode(self.send(method, context=self._id, **params)["data"])
        path.write_bytes(content)
        return content


@pytest.fixture(scope="module")
def firefox_tab(tmp_path_factory):
    connect = pytest.importorskip("websockets.sync.client").connect
    profile = tmp_path_factory.mktemp("firefox")
    lines = (f"user_pref({json.dumps(each)[1:-1]});" for each in FIREFOX_PREFERENCES.items())
    (profile / "user.js").write_text("\n".join(lines))
    words = "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"
    program = installed("firefox-esr", "firefox")
    with subprocess.Popen(
        [program, *words, "about:blank"], stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            said = (re.search(r"ws://127\.0\.0\.1:\d+", line) for line in process.stderr)
            address = f"{next(filter(None, said))[0]}/session"
            with connect(
                address, proxy=None, max_size=None, open_timeout=PATIENCE, ping_interval=None
            ) as socket:
                yield FirefoxTab(socket)
        finally:
            process.kill()
