"""Times the console's pages with 50 agents and 100,000 readings, and with a tenth of each.

Both studies have two campaigns on an inbox with plates. Each wave funds five agents in turn, for
five rounds of 20 designs, so a job has 100 wells in both. A page's time is the CPU time of the
service and its client for one request over HTTP. It exits with 1 if a page takes over three times
as long in the large study.

    python -m benchmarks.console_pages
"""

import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

import httpx

import labquota
from lab_adapters.lab import Reading, WellStatus
from labquota._api.run import opening_of
from scheduler.runner.grades import Grader
from scheduler.runner.live import LiveStudy
from scheduler.state import events as ev
from scheduler.state.tasks import Measure, Release
from scheduler.store.database import Database
from scheduler.store.ledger import Ledger

MOST_RATIO, PASSES, REQUESTS = 3, 5, 7
FUNDED, ROUNDS, BATCH = 5, 5, 20
SIGNED = {"who": "kim", "why": "as planned"}
DESIGNS = {f"d{x:02}{y:02}": (x, y) for x in range(60) for y in range(60)}
CAMPAIGN = f"""
[[campaigns]]
name = "NAME"
designs = "designs.csv"
id = "id"
factors = ["x", "y"]
objective = "gain"
rounds = {ROUNDS}
batch = {BATCH}
capacity = {FUNDED * BATCH}
seed_designs = 20
discovery = {{ rule = "hits", at_least = 90, need = 12 }}
lab = {{ kind = "inbox", plate = 96 }}
"""
TRIAL = "agent=agent-0&campaign=north&wave=1"
PAGES = {
    "Now": "",
    "Jobs": "jobs",
    "A job": "jobs/c1-w1-r1-j1",
    "Readings": "readings",
    "Readings of a design": "readings?design=d3030",
    "Readings of no design": "readings?design=none",
    "Readings of a job": "readings?job=c1-w1-r1-j1",
    "Readings of a plate": "readings?plate=2",
    "Readings of an agent": "readings?agent=agent-0",
    "Seed readings": "readings?kind=seed",
    "A correction's preview": "actions/correct-result?job=c1-w1-r1-j1&design=FIRST&well=1"
    "&value.gain=1",
    "Trials": "trials",
    "A trial": f"trials/one?{TRIAL}",
    "Agents": "agents",
    "Results": "results",
    "Quotas": "results/quotas",
    "Log": "log",
    "Log, searched": "log?text=withdrawn",
    "Actions": "actions",
    "An approval": "actions/approve?campaign=north",
    "An agent's links": "links?agent=agent-0",
}


def write_study(folder: Path, agents: int, waves: int) -> Path:
    rows = (f"{name},{x},{y},{x + y}\n" for name, (x, y) in DESIGNS.items())
    (folder / "designs.csv").write_text("id,x,y,gain\n" + "".join(rows))
    text = f"[scheduler]\nwaves = {waves + 1}\nstop_regret = 0.0\nbudget = 1e6\n"
    text += "share_measurements = false\n"
    text += "[service]\napprove_rounds = true\nrequests_per_second = 10000\n"
    text += "".join(f'[[agents]]\nname = "agent-{n}"\nprice = 2.5\n' for n in range(agents))
    text += "".join(CAMPAIGN.replace("NAME", name) for name in ("north", "south"))
    (path := folder / "study.toml").write_text(text)
    return path


def play(path: Path, waves: int) -> None:
    """Record so many whole waves, and leave the next one waiting for approval."""
    study, lot = labquota.load_study(path), random.Random(1)
    with (
        Database(path.with_suffix(".db"), writable=True) as database,
        (live := LiveStudy(study, Ledger.create(database, opening_of(study)))).writing() as writer,
    ):
        state, record, grader = writer.state, writer.record, Grader(live)
        for name, campaign in live.campaigns.items():
            pool = [campaign.ids[row] for row in campaign.pool]
            for step in range(waves * ROUNDS + 1):
                (wave, number), agents = divmod(step, ROUNDS), state.plan.agents
                funded = [agents[(wave * FUNDED + n) % len(agents)] for n in range(FUNDED)]
                if number == 0:
                    chosen = {agent: lot.sample(pool, ROUNDS * BATCH) for agent in funded}
                reasons = dict.fromkeys(agents, "it is not its turn")
                reasons |= dict.fromkeys(funded, "it is its turn")
                quotas = dict.fromkeys(funded, BATCH)
                record(ev.RoundOpened(name, wave + 1, number + 1, quotas, reasons, (name,)))
                for agent in funded:
                    record(ev.OrderPlaced(name, agent, tuple(chosen[agent][number::ROUNDS])))
                record(ev.OrdersClosed(name))
                if wave == waves:
                    break
                job = state.campaign(name).awaiting(Measure)[1]
                gains = (sum(DESIGNS[design]) + lot.gauss(0, 2) for design in job.designs)
                readings = tuple(Reading(WellStatus.MEASURED, {"gain": each}) for each in gains)
                record(ev.RoundApproved(name, **SIGNED))
                record(ev.JobSent(name, job.key))
                record(ev.JobEnded(name, job.key, readings))
                release = state.campaign(name).awaiting(Release)[1]
                trials = [state.campaign(name).trials[agent] for agent in release.agents]
                scores = {t.key.agent: grader.scores(state, t, number + 1, None) for t in trials}
                record(ev.RoundReleased(name, scores))


def time_pages(agents: int, waves: int) -> dict[str, list[float]]:
    """Each page's median milliseconds in each pass."""
    with tempfile.TemporaryDirectory() as folder, httpx.Client(trust_env=False) as http:
        study = write_study(Path(folder), agents, waves)
        play(study, waves)
        with labquota.serve(study) as service:
            links = service.keyring.links()
            service.forecast = None  # No page waits for it, but its thread's time would count.
            with service.live.reading() as state:
                readings = sum(len(job.readings) for job in state.jobs.values())
                first = state.jobs["c1-w1-r1-j1"].designs[0]
            http.base_url, http.timeout = httpx.URL(links["url"]), httpx.Timeout(None)
            http.post("/dashboard/sign-in", data={"token": links["operator_token"]})
            http.headers["Authorization"] = f"Bearer {links['operator_token']}"
            verdict, report = (seconds(http, f"/api/{p}") for p in ("status", "dashboard/figures"))
            print(
                f"{agents} agents, {readings:,} readings. After a round, the verdict takes "
                f"{verdict:.2f} s and the report {report:.1f} s, which no page waits for."
            )
            times: dict[str, list[float]] = {name: [] for name in PAGES}
            for _ in range(PASSES):
                for name, path in PAGES.items():
                    url = f"/dashboard/operator/{path.replace('FIRST', first)}"
                    taken = [seconds(http, url) for _ in range(REQUESTS)]
                    times[name].append(1000 * statistics.median(taken))
            return times


def seconds(http: httpx.Client, url: str) -> float:
    began = time.process_time()
    http.get(url).raise_for_status()
    return time.process_time() - began


def main() -> int:
    small, large = time_pages(5, 10), time_pages(50, 100)
    print(
        f"\n{'Page':24}{'Small, ms':>10}{'Large, ms':>10}{'Ratio':>7}  Range over {PASSES} passes"
    )
    ratios = []
    for name in PAGES:
        few, many = statistics.median(small[name]), statistics.median(large[name])
        low, high = min(large[name]) / max(small[name]), max(large[name]) / min(small[name])
        ratios.append(many / few)
        print(f"{name:24}{few:10.1f}{many:10.1f}{many / few:7.2f}  {low:.2f} to {high:.2f}")
    return int(max(ratios) > MOST_RATIO)


if __name__ == "__main__":
    sys.exit(main())
