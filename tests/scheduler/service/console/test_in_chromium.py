from dataclasses import replace

import pytest

from scheduler.reports.page import render_report
from tests.scheduler.reports.pages import toy_facts
from tests.scheduler.service.console.people import TOO_WIDE, check, expect, sign_in
from tests.support import make_plan, shape

pytestmark = pytest.mark.extras


def test_a_link_signs_each_role_in_and_signing_out_ends_them_all(serve, page):
    remote = serve()
    page.goto(remote.links["url"] + "/dashboard/")
    check(page, "sign-in")
    for role in ("operator", "technician"):
        sign_in(page, remote, role)
        assert "token" not in page.url
        check(page, role)
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    assert page.context.cookies() == []


def test_a_report_of_fifty_long_names_fits_a_phone_and_asks_for_nothing(page, tmp_path):
    plan = make_plan(50, [shape(capacity=40)], policy="thompson")
    plan = replace(plan, agents=tuple(f"{'very-long_' * 6}{name}" for name in plan.agents))
    path = tmp_path / "report.html"
    path.write_text(render_report(toy_facts(plan)), encoding="utf-8")
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(path.as_uri())
    assert not page.evaluate(TOO_WIDE)
    assert (page.errors, page.requests) == ([], [path.as_uri()])
