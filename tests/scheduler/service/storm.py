"""Kills a service outright at seeded points while agents play, and checks what it promised."""

import json
import os
import random
import threading
from collections import Counter
from contextlib import suppress
from datetime import timedelta
from itertools import count, pairwise

import httpx
import psutil
import pytest

from labquota import Client, TrialOverError, audit
from scheduler.state import events as ev
from scheduler.store.database import Database
from scheduler.store.ledger import Ledger
from tests.postgres import free_port
from tests.scheduler.service import bench_lab, rig
from tests.scheduler.service.player import play
from tests.small_space import SPACE, measure
from tests.small_study import CAMPAIGN, SOUTH
from tests.technician import BARE_TABLE

POINTS = (
    "before a commit",
    "after a commit",
    "after an order is stored",
    "after the intent is stored",
    "before the lab starts",
    "after the lab starts",
)
CAPACITY, PERIOD_SECONDS = 9, 1
ROBOT = f'[labs.robot]\nkind = "bench"\ncapacity = {CAPACITY}\nperiod = "{PERIOD_SECONDS}s"\n'
ON_ROBOT = 'lab = "robot"\n'
IN_SPACE = f"""
[[campaigns]]
name = "space"
objective = "yield"
rounds = 3
batch = 4
seed_designs = 3
starts = "fresh"
score = {{ rule = "best", range = [0, 100], confirm = 2 }}{SPACE}"""
# Its table has no values, and every trial passes discovery, so each needs its held-out wells.
ON_DEMAND = (
    CAMPAIGN.replace("designs.csv", "bare.csv")
    .replace("at_least = 11, need = 4", "at_least = 2, need = 1")
    .replace("k = 5, tau = 8, need = 0.8", 'rule = "gain", k = 5, tau = 8, need = 15')
) + 'starts = "fresh"\nholdout_measured = "on-demand"\n'
LAYOUTS = {
    "two labs": CAMPAIGN + rig.ON_BENCH + SOUTH + rig.ON_BENCH,
    "robot and on demand": ON_DEMAND + ON_ROBOT + SOUTH + ON_ROBOT + ROBOT,
    "robot and space": CAMPAIGN + ON_ROBOT + IN_SPACE + ON_ROBOT + ROBOT,
}


def arm(point, passes, note):
    """In the service's process: die on reaching a point, having passed it some times."""
    import sqlalchemy as sa

    from scheduler.runner.live import LiveStudy

    reached, announce = count(), LiveStudy._announce

    def milestone(name):
        if name == point and next(reached) >= passes:
            note.write_text(point)
            psutil.Process(os.getpid()).kill()

    def announce_or_die(live):
        milestone("after a commit")
        last = live.entries()[-1].event
        if isinstance(last, ev.OrderPlaced):
            milestone("after an order is stored")
        if isinstance(last, ev.JobSent):
            milestone("after the intent is stored")
        announce(live)

    def committing(connection):
        if not connection.get_execution_options().get("reading"):
            milestone("before a commit")

    bench_lab.milestone, LiveStudy._announce = milestone, announce_or_die
    sa.event.listen(sa.Engine, "commit", committing)


def weather(folder, seed, kills, waves, db=None, layout="two labs"):
    """Run one study to its end through up to `kills` kills. Returns how many fell at each point."""
    # With one retry a job could be given up for lost, and then the agents' orders would differ.
    settings = f"waves = {waves}\nretries = 50"
    study = rig.live_study(folder, settings, campaigns=LAYOUTS[layout])
    (folder / "bare.csv").write_text(BARE_TABLE)
    db, port, note = db or folder / "study.db", free_port(), folder / "killed"
    lot, fallen = random.Random(seed), Counter()
    acknowledged, players = [], []
    with Database(db, writable=True):
        pass
    for life in count():
        point = POINTS[life % len(POINTS)]
        plan = (arm, point, lot.randrange(8 if "commit" in point else 2), note)
        process = rig.start_service(study, db, port, *(plan if fallen.total() < kills else ()))
        try:
            _attend(process, folder / f"{port}.json", players, acknowledged)
        finally:
            process.kill()
            process.join()
        killed = note.exists()
        with Database(db) as database, database.transaction() as connection:
            begun = connection.exec_driver_sql("SELECT count(*) FROM studies").scalar()
        if begun:
            _check(db, folder, acknowledged[:])
        if not killed:
            break
        fallen[point] += 1
        note.unlink()
    assert rig.stored(db, ev.StudyEnded), (folder / f"{port}.log").read_text()
    assert all(player.succeeded for player in players)
    rounds = rig.stored(db, ev.RoundOpened)
    funded = sum(quota > 0 for event in rounds for quota in event.quotas.values())
    assert len(acknowledged) == len(rig.stored(db, ev.OrderPlaced)) == funded
    assert len(rounds) == waves * 5
    if layout == "two labs":
        assert funded == waves * 2 * 5
    else:
        assert rig.stored(db, ev.JobSplit), "no job ever had to wait"
    if layout == "robot and on demand":
        _check_judging(db)
    return fallen


def _check_judging(db):
    """Each held-out design that a predictor ranked first was ordered once, and no other was."""
    ranked = [event for event in rig.stored(db, ev.PredictorRanked) if event.judged]
    orders = [event for event in rig.stored(db, ev.WellsOrdered) if event.purpose == "holdout"]
    wells = [design for event in orders for design in event.designs]
    assert wells
    assert sorted(wells) == sorted({design for event in ranked for design in event.top})


def _attend(process, links_file, players, acknowledged):
    """Be the operator until the service dies, or the study and its agents have ended."""

    def over():
        if not process.is_alive():
            return True
        if not links_file.exists():
            return False
        links = json.loads(links_file.read_text())
        if not players:
            players.extend(_player(trial, acknowledged) for trial in links["trials"])
        remote = rig.Remote(links)
        with suppress(httpx.TransportError), remote.http:
            for job in remote.operator.get("/api/jobs")["jobs"]:
                ran = job["lab_key"] in bench_lab.executions(links_file.with_name("bench"))
                if job["state"] == "unknown" and not ran:
                    remote.act("settle-job", job=job["key"], outcome="not-run")
            if not any(player.is_alive() for player in players):
                return remote.status()["state"] == "ended"
        return False

    rig.until(over)


def _player(trial, acknowledged):
    def heard(job):
        acknowledged.append((trial["campaign"], trial["agent"], tuple(job["designs"])))

    def run():
        plays = _play_in_space if trial["campaign"] == "space" else play
        plays(Client(trial["url"]), rig.SKILLS[trial["agent"]], heard)
        thread.succeeded = True

    thread = threading.Thread(target=run, daemon=True)
    thread.succeeded = False
    thread.start()
    return thread


def _play_in_space(lab, skill, heard):
    """Order by values. Each order's first design is the same for every agent."""
    with suppress(TrialOverError):
        for stage, quota in enumerate(lab.quotas()):
            designs = [
                {"t": 60.1 + stage, "base": "DBU", "a": place * (skill + 1), "b": 50}
                for place in range(quota)
            ]
            heard(job := lab.submit(designs))
            for row, values in zip(lab.results(job["job_id"]), job["values"], strict=True):
                assert row["yield"] == pytest.approx(measure(values)), "a well went astray"


def _check(db, folder, acknowledged):
    events = rig.stored(db)
    orders = [(e.campaign, e.agent, e.designs) for e in events if isinstance(e, ev.OrderPlaced)]
    assert not Counter(acknowledged) - Counter(orders), "an acknowledged order was lost"
    runs = [key.partition("-")[2] for key in bench_lab.executions(folder / "bench")]
    assert len(runs) == len(set(runs)), "an experiment ran twice"
    sent = {event.key for event in events if isinstance(event, ev.JobSent)}
    refunded = {event.key for event in events if isinstance(event, ev.JobSettled)}
    assert set(runs) <= sent - refunded, "an experiment ran without a stored intent, or for free"
    assert audit(db).problems == ()
    _check_periods(db, folder / "bench")


def _check_periods(db, bench):
    """Count each period's wells from what the bench really ran."""
    ran = {p.stem.partition("-")[2]: len(json.loads(p.read_text())) for p in bench.glob("runs/*")}
    with Database(db) as database:
        entries = Ledger.read(database).entries
    wells = {}
    for entry in entries:
        if isinstance(entry.event, ev.PeriodStarted):
            wells[entry.at] = 0
        elif isinstance(entry.event, ev.JobSent) and wells:
            began = max(wells)
            assert entry.at < began + timedelta(seconds=PERIOD_SECONDS), "a job is in no period"
            wells[began] += ran.get(entry.event.key, 0)
    assert max(wells.values(), default=0) <= CAPACITY, "a period exceeded the capacity"
    assert all((b - a).total_seconds() >= PERIOD_SECONDS for a, b in pairwise(wells))
