"""The operator's work in a browser. `check` tries each page at both widths, and runs axe-core."""

from dataclasses import replace

import pytest

from scheduler.reports.page import render_report
from scheduler.state import events as ev
from tests.scheduler.reports.pages import toy_facts
from tests.scheduler.service.console.people import SCRIPT, TOO_WIDE, check, expect, sign_in, tab_to
from tests.scheduler.service.rig import NO_LEARNING, ON_BENCH, outside, stored
from tests.support import make_plan, shape

pytestmark = pytest.mark.extras

LONG = "long" * 12


def press(page, name, role="link"):
    """Reach a link or a button with Tab, and press Enter."""
    tab_to(page, page.get_by_role(role, name=name).first)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def type_in(page, label, text):
    tab_to(page, page.get_by_label(label).first)
    page.keyboard.insert_text(text)


def test_an_operator_runs_a_study_by_keyboard_alone(serve, either_page):
    page, lab = either_page, 'controls = 1\nlab = { kind = "bench", replicates = 3 }\n'
    # The checks do not depend on the width at which the work is done, so they are made once.
    look = check if page.viewport_size["width"] > 400 else lambda *_: None
    remote = serve(
        scheduler="budget = 400\nwaves = 2",
        service="approve_rounds = true",
        agents=outside("ada", LONG),
        campaigns=NO_LEARNING + lab,
    )
    sign_in(page, remote)
    remote.play(1, agents=("ada", LONG))
    expect(page).to_have_title("(1) Now · study")
    look(page, "now")
    press(page, "Review the cost")
    expect(page.locator(".facts")).to_contain_text("Physical wells15")
    look(page, "approval")
    type_in(page, "Your name", "kim")
    press(page, "Approve round", "button")
    expect(page.get_by_role("region", name="north")).to_contain_text("round 2 of 2")

    press(page, "Readings")
    look(page, "readings")
    design = remote.trial("ada").get("/v1/experiments/job-0001")["job"]["designs"][0]
    type_in(page, "Design", design)
    press(page, "Search", "button")
    press(page, f"Correct: {design}")
    type_in(page, "New gain", "2.5")
    press(page, "See what it changes", "button")
    look(page, "correction")
    expect(page.get_by_label("Your name")).to_have_value("kim")
    type_in(page, "Reason", SCRIPT)
    press(page, "Record correction", "button")
    expect(page.get_by_role("row", name=design)).to_contain_text("gain 2.5")
    press(page, "ada")
    expect(page.get_by_role("group", name="Order 1")).to_contain_text("2.5")
    look(page, "trial")
    press(page, "Log")
    expect(page.get_by_role("row").nth(1)).to_contain_text(f"to 2.5kim {SCRIPT}")
    look(page, "log")

    press(page, "Agents")
    look(page, "agents")
    press(page, "Add agent")
    look(page, "add-agent")
    type_in(page, "Agent", "cy")
    type_in(page, "Reason", "a newcomer")
    press(page, "Add agent", "button")
    look(page, "agent-links")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    tab_to(page, copy := page.get_by_role("button", name="Copy: north, wave 2"))
    page.keyboard.press("Enter")
    expect(copy).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == remote.trial("cy", wave=2).base
    assert [each.who for each in stored(remote.db, ev.Intervention)] == ["kim"] * 3
    assert page.errors == []


def test_pages_follow_the_study_and_signing_out_forgets_the_name(serve, bench, page):
    remote = serve(scheduler="retries = 1", campaigns=NO_LEARNING + ON_BENCH)
    page.goto(remote.links["url"] + "/dashboard/")
    check(page, "sign-in")
    sign_in(page, remote)
    assert "token" not in page.url
    (bench / "fail").write_text("r1-j1")
    remote.play(1)
    page.get_by_role("link", name="Results", exact=True).click()
    figures = page.locator("#figures")
    fold = figures.locator("details", has_text="The chances as a table")
    fold.locator("summary").click()
    remote.play(2)
    expect(figures).to_contain_text(remote.result()["sentence"])
    expect(fold).to_have_attribute("open", "")
    expect(fold.locator("summary")).to_be_focused()
    check(page, "results")
    page.get_by_role("link", name="See each round's quotas").click()
    check(page, "quotas")
    for name in ("Trials", "Actions", "Links"):
        page.get_by_role("navigation", name="Pages").get_by_role("link", name=name).click()
        expect(page.get_by_role("heading", level=1)).to_have_text(name)
        check(page, name.lower())

    page.get_by_role("link", name="Replace: viewer").click()
    page.get_by_label("Your name").fill("kim")
    page.get_by_label("Reason").fill("it leaked")
    page.get_by_role("button", name="Replace").dblclick()
    expect(page.locator("#news")).to_contain_text("no longer works")
    assert len(stored(remote.db, ev.SecretReissued)) == 1
    page.get_by_role("link", name="Jobs").click()
    failed, completed = (page.locator(".badge", has_text=t).first for t in ("Failed", "Completed"))
    look = "badge => [getComputedStyle(badge).color, getComputedStyle(badge, '::before').content]"
    assert not set(failed.evaluate(look)) & set(completed.evaluate(look))
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    assert page.context.cookies() == []


def test_a_viewer_follows_without_a_button_until_its_token_is_replaced(serve, page):
    remote = serve()
    sign_in(page, remote, "viewer")
    remote.act("pause")
    expect(page.locator("#now")).to_contain_text("The study is paused.")
    assert page.locator("button, .button").all_inner_texts() == ["Sign out"]
    remote.act("reissue", role="viewer")
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    page.evaluate("document.querySelector('main').append(document.createElement('button'))")
    with pytest.raises(AssertionError, match="button-name"):  # So the check can fail.
        check(page, "faulty")


def test_a_report_of_fifty_long_names_fits_a_phone_and_asks_for_nothing(page, tmp_path):
    plan = make_plan(50, [shape(capacity=40)], policy="thompson")
    plan = replace(plan, agents=tuple(f"{'very-long_' * 6}{name}" for name in plan.agents))
    path = tmp_path / "report.html"
    path.write_text(render_report(toy_facts(plan)), encoding="utf-8")
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(path.as_uri())
    assert not page.evaluate(TOO_WIDE)
    assert (page.errors, page.requests) == ([], [path.as_uri()])
