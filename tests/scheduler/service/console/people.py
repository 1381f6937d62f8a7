"""People at the console: one who only sends requests, and the helpers of one with a browser."""

import os
import re
import time
from pathlib import Path

import httpx

from tests.scheduler.reports.pages import Page
from tests.scheduler.service.rig import PATIENCE

DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 360, "height": 700}
SCRIPT = '"><script>alert(1)</script>'
TOO_WIDE = "document.documentElement.scrollWidth > innerWidth"


class Person:
    """A role's session without a browser. A reply is a `Page` with its `code`, `url` and `html`."""

    def __init__(self, remote, role):
        self.http = httpx.Client(timeout=PATIENCE, trust_env=False, verify=False)
        self.base = f"{remote.links['url']}/dashboard/{role}/"
        token = {"token": remote.links[f"{role}_token"]}
        assert self.http.post(f"{remote.links['url']}/dashboard/sign-in", data=token).is_redirect

    def get(self, path="", /, **query):
        return _read(self.http.get(self.base + path, params=query or None, follow_redirects=True))

    def follow(self, page, label):
        """Open the first link whose text or label begins with this."""
        href = next(href for name, href in page.links if name.startswith(label))
        return self.open(page.url.join(href))

    def open(self, url):
        while (reply := self.http.get(url, follow_redirects=True)).status_code == 429:
            time.sleep(0.2)
        return _read(reply)

    def browse(self):
        """Open one page of each kind that links lead to. Each must be there."""
        pages, seen = [self.get()], set()
        for page in pages:
            assert page.code == 200, (page.url, page.text)
            for target in (page.url.join(href) for _, href in page.links):
                kind = re.sub(r"jobs/[^/]+", "job", target.path), *target.params
                if kind not in seen:
                    seen.add(kind)
                    pages.append(self.open(target))
        return pages

    def submit(self, page, form=-1, files=None, **fields):
        """Send one of a page's forms, with these fields in place of what it holds."""
        action, held = page.forms[form]
        url, data = page.url.join(action) if action else page.url, held | fields
        return _read(self.http.post(url, data=data, files=files, follow_redirects=True))


class ConsolePage(Page):
    """A page with its `links` as label and address, and its `forms` as address and fields."""

    def __init__(self, html):
        self.html, self.links, self.forms, self._link = html, [], [], None
        super().__init__(html)

    def handle_starttag(self, tag, attrs):
        super().handle_starttag(tag, attrs)
        attrs = dict(attrs)
        sent = attrs.get("type") not in ("checkbox", "radio") or "checked" in attrs
        if tag == "a":
            self._link = attrs, len(self.texts)
        elif tag == "form":
            self.forms.append((attrs.get("action"), {}))
        elif tag == "input" and {"name", "value"} <= attrs.keys() and sent:
            self.forms[-1][1][attrs["name"]] = attrs["value"]

    def handle_endtag(self, tag):
        super().handle_endtag(tag)
        if tag == "a":
            attrs, start = self._link
            label = attrs.get("aria-label") or "".join(self.texts[start:]).strip()
            self.links.append((label, attrs["href"]))


def _read(response):
    page = ConsolePage(response.text)
    page.code, page.url = response.status_code, response.url
    return page


def expect(locator):
    from playwright.sync_api import expect

    return expect(locator)


def sign_in(page, remote, role="operator"):
    """Open a role's link in a tab."""
    page.goto(f"{remote.links['url']}/dashboard#token={remote.links[f'{role}_token']}")
    expect(page.locator("#role")).to_have_text(role.capitalize())


def tab_to(page, locator):
    """Press Tab until an element has the focus, as someone with no mouse would."""
    element = locator.element_handle()
    for _ in range(200):
        if element.evaluate("element => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    raise AssertionError(f"the keyboard cannot reach {locator}")


def check(page, name):
    """The page fits both widths, breaks no rule of axe-core, and has asked no other host.

    With LABQUOTA_SCREENSHOTS set to a folder, it saves a picture at each width there.
    """
    from axe_playwright_python.sync_playwright import Axe

    page.wait_for_load_state()
    before = page.viewport_size
    for label, size in (("desktop", DESKTOP), ("phone", PHONE)):
        page.set_viewport_size(size)
        if folder := os.environ.get("LABQUOTA_SCREENSHOTS"):
            page.screenshot(path=Path(folder) / f"{name}-{label}.png", full_page=True)
        assert not page.evaluate(TOO_WIDE), f"{name} is too wide for a {label}"
    page.set_viewport_size(before)
    found = Axe().run(page)
    assert not found.violations_count, found.generate_report()
    assert page.errors == []
    assert {httpx.URL(url).netloc for url in page.requests} == {httpx.URL(page.url).netloc}
