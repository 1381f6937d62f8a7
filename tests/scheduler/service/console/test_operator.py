"""The operator's pages, without a browser."""

import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import labquota
from labquota._api.prepare import prepare_study
from scheduler.state import events as ev
from tests import rehearsing
from tests.scheduler.rehearsals import test_outside_agents as rehearsals
from tests.scheduler.service import bench_lab
from tests.scheduler.service.console.people import SCRIPT
from tests.scheduler.service.rig import (
    CAMPAIGN,
    NO_LEARNING,
    ON_BENCH,
    PATIENCE,
    live_study,
    outside,
    stored,
    until,
)

SIGNED = {"who": "kim", "why": "a test"}
PLAIN = NO_LEARNING + ON_BENCH
FAST = "requests_per_second = 10000"


def designs_on(page):
    rows = page.table("Readings, newest first") if "No reading fits" not in page.text else {}
    return sorted(name.split()[0] for name in rows if name != "Design")


def test_an_approval_shows_every_well_and_an_old_form_approves_nothing(serve, person, bench):
    lab = 'cost = 2.5\ncontrols = 2\nlab = { kind = "bench", replicates = 3 }\n'
    remote = serve(
        scheduler="budget = 500", service="approve_rounds = true", campaigns=NO_LEARNING + lab
    )
    operator = person(remote)
    remote.play(1)
    remote.reach("approval")
    assert "1 thing needs a person" in operator.get().text
    form = operator.follow(operator.get(), "Review the cost")
    wells = form.table("The wells of job c1-w1-r1-j1")
    assert wells["Agents' orders"] == ["4", "× 3", "12", "30 USD"]  # noqa: RUF001
    assert wells["Controls"][2:] == ["6", "15 USD"]
    assert {"18", "45 USD", "455 USD"} <= {text.strip() for text in form.texts}
    assert "covers 1 more attempt at each failed well and the replacement" in form.text
    assert "The round is approved." in operator.submit(form, **SIGNED).text
    remote.play(2)
    remote.reach("approval", round=2)
    assert [remote.status()[key] for key in ("measured", "spent")] == [18, 45]

    refused = operator.submit(form, **SIGNED)
    assert (refused.code, "changed since you saw it" in refused.text) == (409, True)
    assert len(stored(remote.db, ev.RoundApproved)) == 1
    operator.submit(operator.follow(refused, "Decline instead"), **SIGNED)
    assert (remote.result()["measured"], len(bench_lab.executions(bench))) == (18, 1)
    offered = {label for label, href in operator.get("actions").links if "actions/" in href}
    assert (offered, "actions/" in operator.get("agents").html) == (set(), False)
    assert operator.get("actions/pause").code == 409


def test_every_reading_is_found_by_its_design_job_plate_agent_or_kind(serve, person, tmp_path):
    lab = 'controls = 1\nlab = { kind = "inbox", plate = 96, replicates = 20, settle = 0.0 }\n'
    remote = serve(service=FAST, campaigns=CAMPAIGN + lab)
    operator, ada, bob = person(remote), remote.trial("ada"), remote.trial("bob")
    ada.reach("order")
    best = ada.best(6)
    assert ada.order(best[:4])["ok"] and bob.order(best[2:])["ok"]
    key = until(lambda: (job := remote.campaign()["job"]) and job["state"] == "queued" and job)[
        "key"
    ]
    (folder,) = tmp_path.glob(f"inbox/*{key}")
    wells = json.loads((folder / "request.json").read_text())["wells"]
    rows = "".join(f"{well['design']},7.25\n" for well in wells)
    (folder / "results.csv").write_text("id,gain\n" + rows)
    remote.reach("ordering", round=2)

    def found(**query):
        return designs_on(operator.get("readings", **query))

    in_job = sorted({well["design"] for well in wells})
    seeds, held_out = (
        sorted(row["id"] for row in ada.get(f"/v1/{table}")["designs"])
        for table in ("seed", "holdout")
    )
    assert (found(job=key), len(in_job)) == (in_job, 7)
    assert (found(agent="ada"), found(agent="bob")) == (sorted(best[:4]), sorted(best[2:]))
    assert found(kind="control") == sorted(set(in_job) - set(best))
    assert (found(kind="seed"), found(kind="holdout")) == (seeds, held_out)
    assert found(plate=2) == sorted({well["design"] for well in wells if well["plate"] == 2})
    assert found(plate=3) == found(design="none") == found(agent="ada", kind="seed") == []
    page = operator.get("readings", design=best[2].upper())
    places = [well["well"] for well in wells if well["design"] == best[2]]
    assert (designs_on(page), "ada, bob" in page.text) == ([best[2]], True)
    assert set(places) <= set(page.text.replace(",", " ").split())
    viewer = person(remote, "viewer")
    assert designs_on(viewer.get("readings", kind="holdout")) == []
    assert "actions/" not in viewer.get("readings").html


def test_a_correction_does_what_its_preview_said_and_the_log_finds_it(serve, person):
    lab = 'lab = { kind = "bench", ranges = { gain = [0, 20] } }\n'
    remote = serve(service=FAST, campaigns=NO_LEARNING.replace("need = 4", "need = 8") + lab)
    remote.play(1, 2)
    before, operator = remote.result(), person(remote)
    assert [trial["outcome"] for trial in before["trials"]] == [True, True]
    form = operator.follow(operator.get("readings", agent="ada"), "Correct")
    well = dict(form.url.params)
    for text, words in [
        ("21", "from 0 to 20"),
        ("1,5", "a point"),
        ("nan", "a point"),
        ("", "Give"),
    ]:
        refused = operator.get("actions/correct-result", **well, **{"value.gain": text})
        assert (refused.code, words in refused.text, "Record" in refused.text) == (400, True, False)
    preview = operator.get("actions/correct-result", **well, **{"value.gain": "1.5"})
    old, new = preview.table("Old and new values")["gain"]
    changes = list(preview.table("Trials that are scored again").values())[1:]
    assert (new, [(was.split()[0], now.split()[:3]) for was, now in changes]) == (
        "1.5",
        [("Resolved", ["Failed", "changed", "7"])] * 2,
    )
    assert remote.result() == before

    assert "1.5" in operator.submit(preview, **SIGNED).text
    assert [(t["outcome"], t["hits"]) for t in remote.result()["trials"]] == [(False, 7)] * 2
    assert operator.submit(preview, **SIGNED).code == 409
    retraction = operator.follow(operator.get("actions/correct-result", **well), "Retract")
    assert "Retracted" in operator.submit(retraction, who="lee", why="a bubble").text
    assert well["design"] in designs_on(operator.get("readings", agent="bob"))
    log = operator.get("log", text=f"KIM {well['design']}").text
    assert (f"gain from {old} to 1.5" in log, "a bubble" in log) == (True, False)
    assert "gain from 1.5 to none" in operator.get("log", text="bubble").text

    seed = operator.follow(operator.get("readings", kind="seed"), "Correct")
    preview = operator.get("actions/correct-setup", **seed.url.params, **{"value.gain": "19.75"})
    assert "19.75" in operator.submit(preview, **SIGNED).text
    assert labquota.audit(remote.db).ok


def test_prepared_readings_are_found_by_their_job(serve, person, tmp_path):
    path = live_study(
        tmp_path, campaigns=NO_LEARNING + 'lab = { kind = "inbox", plate = 96, settle = 0.0 }\n'
    )
    table = tmp_path / "designs.csv"
    (campaign,) = labquota.load_study(path).campaigns
    seeds = sorted(campaign.ids[row] for row in campaign.seed_rows)
    lines = table.read_text().splitlines()
    blanked = (f"{line.rpartition(',')[0]}," if line[:3] in seeds else line for line in lines)
    table.write_text("\n".join(blanked) + "\n")
    with ThreadPoolExecutor(1) as pool:
        prepared = pool.submit(prepare_study, path)
        (folder,) = until(lambda: list(tmp_path.glob("inbox/prepare-*")))
        (folder / "results.csv").write_text("id,gain\n" + "".join(f"{d},4.5\n" for d in seeds))
        prepared.result()
    page = person(serve(path)).get("readings", job=folder.name, plate=1)
    assert (designs_on(page), page.text.count("gain 4.5")) == (seeds, 3)
    for well in json.loads((folder / "request.json").read_text())["wells"]:
        (row,) = (r for r in page.tables["Readings, newest first"] if well["design"] in r[0])
        assert row[2].endswith(f"plate 1: {well['well']}")


def test_the_log_has_every_action_and_comes_in_pages(serve, person):
    remote = serve(service=FAST)
    for capacity in range(10, 65):
        remote.act("capacity", campaign="north", capacity=capacity)
    operator = person(remote)
    first = operator.get("log", text="capacity")
    second = operator.follow(first, "Older")
    assert [page.text.count("Capacity changed") for page in (first, second)] == [50, 5]
    assert ("capacity 10" in second.text, "Older" in second.text) == (True, False)


def test_each_other_form_reaches_the_ledger(serve, person, bench):
    remote = serve(scheduler="waves = 2", service=FAST, campaigns=PLAIN)
    operator = person(remote)

    def records(kind, page, label, **fields):
        reply = operator.submit(operator.follow(page, label), **SIGNED, **fields)
        assert "of the ledger" in reply.text, reply.text
        event = stored(remote.db, kind)[-1]
        assert (event.who, event.why) == ("kim", "a test")
        return event

    remote.reach("ordering")
    assert records(ev.DeadlineExtended, operator.get(), "Extend", by="90m").seconds == 5400
    menu, bob = operator.get("actions"), {"campaign": "north", "agent": "bob"}
    wrong = operator.submit(operator.follow(menu, "Change"), **bob, capacity="many", **SIGNED)
    assert (wrong.code, "Capacity: " in wrong.text, 'value="many"' in wrong.html) == (400, 1, 1)
    assert records(ev.CapacityChanged, menu, "Change", **bob, capacity="12").capacity == 12
    (bench / "forget").touch()
    remote.play(1)
    remote.alert("unknown")
    records(ev.StudyPaused, operator.get(), "Pause")
    assert not records(ev.JobSettled, operator.get(), "Settle", outcome="not-run").charged
    (bench / "forget").unlink()
    records(ev.StudyResumed, operator.get(), "Resume")
    remote.play(2)
    remote.reach("ordering", wave=2)
    assert records(ev.QuotaOverridden, menu, "Override", **bob, quota="0").quota == 0
    rounds = list(operator.get("results/quotas", agent="bob").table("Quotas").values())[1:]
    assert [cell.split()[:2] for (cell,) in rounds] == [["bob", "0"], ["bob", "4"], ["bob", "4"]]
    assert "et by kim: a test" in rounds[0][0]
    trial = operator.get("trials/one", **bob, wave=1)
    assert records(ev.OutcomeCorrected, trial, "Correct outcome", outcome="failed").outcome is False
    assert records(ev.TrialVoided, trial, "Void").agent == "bob"
    assert records(ev.AgentWithdrawn, operator.get("agents"), "Withdraw: bob").agent == "bob"
    assert records(ev.SecretReissued, operator.get("links"), "Replace: viewer").role == "viewer"
    records(ev.StudyStopped, menu, "Stop")
    assert operator.get("log").text.count("a test") == len(stored(remote.db, ev.Intervention)) == 11

    form = operator.follow(operator.get("links"), "Replace: operator")
    new = operator.submit(form, **SIGNED)
    assert (operator.get().code, operator.submit(new).code) == (401, 200)


def test_a_new_agent_has_links_that_stay_and_no_place_in_the_standing(serve, person):
    remote = serve(campaigns=PLAIN, scheduler="waves = 2")
    operator = person(remote)
    for stage in (1, 2):  # Both fail, so that a newcomer's prior is the highest estimate.
        for trial in map(remote.trial, ("ada", "bob")):
            trial.reach("order", next_stage=stage)
            assert trial.order(trial.best(100)[-4:])["ok"]
    remote.reach("ordering", wave=2)
    added = operator.submit(operator.get("actions/add-agent"), agent="cy/2", **SIGNED)
    link = remote.trial("cy/2", wave=2).base
    later = operator.follow(operator.get("links"), "cy/2")
    assert link in added.html and link in later.html
    standing = operator.get().table("Standing")
    assert (list(standing)[-1], standing["cy/2"]) == ("cy/2", ["No results"])
    assert "cy/2 is recommended" not in operator.get().text


def test_a_trials_page_has_its_orders_cost_and_log_and_text_stays_text(serve, person, tmp_path):
    command = json.dumps([sys.executable, "-c", f"print({SCRIPT!r})"])
    agents = outside("ada").replace("ada", SCRIPT.replace('"', '\\"')) + "price = 12.5\n"
    agents += f'[[agents]]\nname = "bob"\ncommand = {command}\n'
    path = live_study(tmp_path, "", FAST, agents, PLAIN.replace('"north"', json.dumps(SCRIPT)))
    table = tmp_path / "designs.csv"
    table.write_text(table.read_text().replace("\nd", "\nd<script>"))
    remote = serve(path)
    operator, trial = person(remote), remote.trial(SCRIPT, SCRIPT)
    for stage in (1, 2):
        trial.reach("order", next_stage=stage)
        ids = [row["id"] for row in trial.get("/v1/catalog")["designs"]]
        assert trial.order(ids[stage : 8 + stage : 2])["ok"]
    remote.result()
    first = operator.get("trials/one", agent=SCRIPT, campaign=SCRIPT, wave=1)
    assert {"8 USD", "12.50 USD"} <= {text.strip() for text in first.texts}
    assert [name.split()[0] for name in first.table("Order 2")][1:] == ids[2:10:2]
    bob = {"agent": "bob", "campaign": SCRIPT, "wave": 1}
    second = operator.get("trials/one", **bob)
    assert SCRIPT in second.text.partition("The agent's log")[2]
    assert operator.follow(second, "Save").html.strip() == SCRIPT
    assert "The agent's log" not in person(remote, "viewer").get("trials/one", **bob).text

    form = operator.follow(operator.get("readings"), "Correct")
    fix = operator.get("actions/correct-result", **form.url.params, **{"value.gain": "1"})
    pages = [first, second, form, fix, operator.submit(fix, who=SCRIPT, why=SCRIPT)]
    pages += [operator.get(p) for p in ("", "agents", "trials", "results", "log", "links", "jobs")]
    pages += [operator.get("links", agent=SCRIPT), operator.get("log", text=SCRIPT)]
    pages += [operator.get("readings", design=SCRIPT), operator.get("actions/void-trial", **bob)]
    pages += [operator.get("actions/correct-result", job=SCRIPT)]
    for page in pages:
        assert "&lt;script&gt;" in page.html, page.url
        assert [tag for tag, _ in page.tags].count("script") == 1, page.url


def test_no_page_waits_for_the_forecast(serve, person, forecasts, monkeypatch):
    monkeypatch.setattr("labquota._api.plan.usual_repeats", lambda _: 3)
    remote = serve(scheduler="waves = 2\nshare_measurements = false", service=FAST, campaigns=PLAIN)
    remote.play(1, 2)
    remote.reach("ordering", wave=2)
    operator, forecast, go_on, calls = person(remote), remote.service.forecast, Event(), []
    remote.service.forecast = lambda events: calls.append(go_on.wait(PATIENCE)) or forecast(events)
    assert ["being worked out" in operator.get().text for _ in range(2)] == [True] * 2
    go_on.set()
    until(lambda: time.sleep(0.3) or "being worked out" not in operator.get().text)
    assert ("Wells16 16 to 16" in operator.get().text, calls) == (True, [True])


def test_a_rehearsal_has_a_page_and_no_wells(serve, person, monkeypatch):
    rehearsing.install(monkeypatch.setitem)
    remote = serve(scheduler=rehearsals.SETTINGS, service=FAST, agents=rehearsals.FORGETFUL)
    rehearsals.first_wave(remote)
    (trial := rehearsals.rehearsal(remote, 3)).take_turn(1)
    trial.reach("order", next_stage=2)
    operator = person(remote)
    page = operator.follow(operator.get("trials"), "ada on north, rehearsal 1")
    assert (len(page.table("Order 1")), "No wells" in page.text) == (5, True)
    assert "actions/" not in page.html
    assert "Yet to rehearse: ada" in operator.browse()[0].text
