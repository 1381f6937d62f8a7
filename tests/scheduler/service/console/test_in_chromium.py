import json
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from scheduler.reports.page import render_report
from scheduler.state import events as ev
from tests.scheduler.reports.pages import toy_facts
from tests.scheduler.service.rig import NO_LEARNING, ON_BENCH, outside, stored, until
from tests.support import make_plan, shape

pytestmark = pytest.mark.extras

SCRIPT = "<script>alert(1)</script>"
ON_INBOX = 'lab = { kind = "inbox" }\n'
TOO_WIDE = "document.documentElement.scrollWidth > innerWidth"


def expect(locator):
    from playwright.sync_api import expect

    return expect(locator)


def sign_in(page, remote, role="operator"):
    page.goto(remote.links["url"])
    page.get_by_role("textbox", name="Token").fill(remote.links[f"{role}_token"])
    page.keyboard.press("Enter")
    expect(page.locator("#role")).to_have_text(role.capitalize())


def act(page, title, panel="#now", **fields):
    """Opens an action's form, fills it in and sends it. Returns the dialog."""
    page.locator(panel).get_by_role("button", name=title).click()
    dialog = page.get_by_role("dialog", name=title)
    for name, value in {"who": "kim", "why": "a test", **fields}.items():
        field = dialog.locator(f"[name={name}], [data-readout={name}]")
        if name == "content":
            field.set_input_files({"name": "plate.csv", "mimeType": "text/csv", "buffer": value})
        elif field.evaluate("field => field.tagName") == "SELECT":
            field.select_option(value)
        else:
            field.fill(value)
    dialog.get_by_role("button", name=title).click()
    return dialog


def assert_clean(page, remote):
    assert page.errors == []
    assert [url for url in page.requests if not url.startswith(remote.links["url"] + "/")] == []


def test_an_operator_watches_a_round_pauses_and_settles_an_unknown_job(serve, bench, page):
    remote = serve(agents=outside("ada", SCRIPT), campaigns=NO_LEARNING + ON_BENCH)
    sign_in(page, remote)
    card, figures = page.get_by_role("region", name="north"), page.locator("#figures")
    expect(card).to_contain_text("Wave 1, round 1 of 2")
    expect(card).to_contain_text("(in 7 h")
    expect(figures).to_contain_text("no verdict yet")
    reasons = figures.locator(".reasons details").filter(has_text="ada").first
    reasons.locator("summary").click()

    remote.trial("ada").take_turn(1)
    expect(card.locator(".awaited")).to_have_text(SCRIPT)
    remote.trial(SCRIPT).take_turn(1)
    expect(card).to_contain_text("Wave 1, round 2 of 2")
    expect(figures).to_contain_text("So far, ")
    expect(reasons).to_have_attribute("open", "")
    expect(reasons.locator("summary")).to_be_focused()

    act(page, "Pause")
    expect(card).to_contain_text("held while paused")
    assert remote.status()["state"] == "paused"
    act(page, "Resume")
    expect(page.locator("#now")).to_contain_text("The study is running.")

    (bench / "forget").touch()
    remote.play(2, agents=("ada", SCRIPT))
    expect(page.locator("#now .alert")).to_contain_text("is unknown")
    remote.act("pause")  # Or the bench would forget the retry too.
    expect(act(page, "Settle job", outcome="not-run", why=SCRIPT)).to_be_hidden()
    (bench / "forget").unlink()
    act(page, "Resume")
    expect(page.locator("#now")).to_contain_text("The study has ended.")
    expect(page.get_by_role("group", name="Lab jobs")).to_contain_text(SCRIPT)
    expect(figures).to_contain_text(remote.result()["sentence"])
    assert [(each.who, each.charged) for each in stored(remote.db, ev.JobSettled)] == [
        ("kim", False)
    ]
    assert_clean(page, remote)


def test_an_operator_uploads_results_and_corrects_one(serve, page):
    remote = serve(campaigns=NO_LEARNING + ON_INBOX)
    remote.play(1)
    key = remote.reach("measuring")["job"]["key"]
    until(lambda: remote.campaign()["job"]["state"] == "queued")
    designs = remote.operator.get(f"/api/jobs/{key}")["job"]["designs"]
    table = "id;gain\n" + "".join(f"{design};12,5\n" for design in designs)
    sign_in(page, remote)

    dialog = act(page, "Upload results", content=table.replace("gain", "loss").encode())
    expect(dialog.get_by_role("alert")).to_contain_text("plate.csv")
    assert "400" in page.errors.pop()  # Chromium logs every refusal.
    page.keyboard.press("Escape")
    act(page, "Upload results", content=table.encode())
    expect(page.get_by_role("region", name="north")).to_contain_text("round 2 of 2")

    page.get_by_text("All operator actions").click()
    act(page, "Correct result", "#actions", job=key, design=designs[0], gain="77.5")
    best = page.get_by_role("group", name="Best designs of north")
    expect(best.get_by_role("row").nth(1)).to_contain_text(f"{designs[0]}77.5")
    expect(best.get_by_role("row").nth(2)).to_contain_text("12.5")

    act(page, "Change capacity", "#actions", campaign="north", capacity="12")
    expect(page.locator("#figures")).to_contain_text("capacity 12")
    act(page, "Reissue secret", "#actions", role="operator")
    token = page.get_by_role("dialog").get_by_role("textbox", name="New links").input_value()
    assert remote.bearer(token).get("/api/status")["ok"]
    page.keyboard.press("Escape")
    with page.expect_download() as saving:
        page.get_by_role("button", name="Save report").click()
    assert "77.5" in saving.value.path().read_text("utf-8")
    assert_clean(page, remote)


def test_each_of_the_other_forms_reaches_the_ledger(serve, page):
    remote = serve(
        scheduler="waves = 2",
        service="approve_rounds = true",
        agents=outside("ada", "bob"),
        campaigns=NO_LEARNING.replace("rounds = 2", "rounds = 1") + ON_BENCH,
    )
    sign_in(page, remote)
    page.get_by_text("All operator actions").click()

    def records(kind, title, panel="#actions", **fields):
        act(page, title, panel, **fields)
        expect(page.locator("#done")).to_contain_text(f"{title}: recorded")
        (event,) = stored(remote.db, kind)
        assert (event.who, event.why) == ("kim", "a test")
        return event

    assert records(ev.DeadlineExtended, "Extend deadline", "#now", by="90m").seconds == 5400
    remote.play(1)
    key = remote.reach("approval")["job"]["key"]
    assert records(ev.RoundApproved, "Approve round", "#now").campaign == "north"
    remote.reach("ordering", wave=2)
    expect(page.locator("#now")).to_contain_text("Leading so far")

    bob = {"campaign": "north", "agent": "bob"}
    assert records(ev.QuotaOverridden, "Override quota", **bob, quota="0").quota == 0
    ruling = records(ev.OutcomeCorrected, "Correct outcome", **bob, wave="1", outcome="failed")
    assert (ruling.agent, ruling.outcome) == ("bob", False)
    assert records(ev.TrialVoided, "Void trial", **bob, wave="1").agent == "bob"
    design = remote.operator.get(f"/api/jobs/{key}")["job"]["designs"][0]
    retraction = records(ev.ReadingCorrected, "Retract result", job=key, design=design)
    assert (retraction.design, retraction.reading.values) == (design, {})
    assert records(ev.AgentAdded, "Add agent", agent=SCRIPT, version="v2").version == "v2"
    assert "/" in page.get_by_role("dialog").get_by_role("textbox").input_value()
    page.keyboard.press("Escape")
    assert records(ev.AgentWithdrawn, "Withdraw agent", agent=SCRIPT).agent == SCRIPT
    records(ev.StudyStopped, "Stop")
    expect(page.locator("#now")).to_contain_text("The study has ended.")
    expect(page.locator("#figures")).to_contain_text("The operator voided it.")
    assert_clean(page, remote)


def test_it_works_by_keyboard_on_a_phone(serve, page):
    remote = serve(agents=outside("ada", "long" * 20))
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(remote.links["url"])
    expect(page.get_by_role("textbox", name="Token")).to_be_focused()
    page.keyboard.insert_text(remote.links["operator_token"])
    page.keyboard.press("Enter")
    expect(page.locator("#figures")).to_contain_text("Quotas and their reasons")
    assert not page.evaluate(TOO_WIDE)
    for _ in range(5):
        if page.evaluate("document.activeElement.textContent") != "Pause":
            page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    page.keyboard.type("kim")
    page.keyboard.press("Tab")
    page.keyboard.type("lunch\n")
    expect(page.locator("#now").get_by_role("button", name="Resume")).to_be_focused()
    assert [(each.who, each.why) for each in stored(remote.db, ev.StudyPaused)] == [
        ("kim", "lunch")
    ]
    page.goto(remote.links["url"] + "/docs")
    expect(page.get_by_role("heading", name="POST /v1/experiments")).to_be_visible()
    assert_clean(page, remote)


def test_a_viewer_sees_no_button_and_is_signed_out_with_its_token(serve, page):
    remote = serve()
    sign_in(page, remote, "viewer")
    expect(page.locator("#figures")).to_contain_text("no verdict yet")
    assert page.get_by_role("button").all_inner_texts() == ["Save report", "Sign out"]
    assert_clean(page, remote)
    remote.act("reissue", role="viewer")
    expect(page.get_by_role("alert")).to_contain_text("has been replaced")
    assert "ada" not in page.locator("main").text_content().split()


def test_another_site_cannot_act_for_a_signed_in_operator(serve, page, tmp_path):
    remote = serve()
    sign_in(page, remote)
    assert page.context.cookies() == []
    url, body = remote.links["url"] + "/api/actions/pause", json.dumps({"who": "x", "why": "y"})
    (tmp_path / "site").mkdir()
    form = f'<form method="post" action="{url}"><button>Send</button></form>'
    (tmp_path / "site" / "index.html").write_text(form)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever, args=[0.02], daemon=True).start()
        page.goto(f"http://127.0.0.1:{site.server_port}/")
        site.shutdown()
    options = {"method": "POST", "body": body, "mode": "no-cors", "credentials": "include"}
    page.evaluate("([url, options]) => fetch(url, options)", [url, options])
    with page.expect_response(url) as answer:
        page.get_by_role("button").click()
    assert answer.value.status == 401
    assert remote.status()["state"] == "running"


def test_a_report_of_fifty_long_names_fits_a_phone_and_asks_for_nothing(page, tmp_path):
    plan = make_plan(50, [shape(capacity=40)], policy="thompson")
    plan = replace(plan, agents=tuple(f"{'very-long_' * 6}{name}" for name in plan.agents))
    path = tmp_path / "report.html"
    path.write_text(render_report(toy_facts(plan)), encoding="utf-8")
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(path.as_uri())
    assert not page.evaluate(TOO_WIDE)
    assert (page.errors, page.requests) == ([], [path.as_uri()])
