"""Small live studies, and ways to talk to them."""

import multiprocessing
import os
import time
from pathlib import Path

import httpx

from lab_adapters import registry
from scheduler.store.database import Database
from scheduler.store.ledger import Ledger
from tests.scheduler.service import bench_lab
from tests.small_study import CAMPAIGN, write_study

PATIENCE = 120  # Seconds. Nothing should take it, however loaded the machine is.
PLAYER = Path(__file__).with_name("player.py")
SKILLS = {"ada": 2, "bob": 0, "cy": 1}
ON_BENCH = 'lab = { kind = "bench" }\n'
NO_LEARNING = CAMPAIGN.replace("learning = { k = 5, tau = 8, need = 0.8 }\n", "")


def outside(*names):
    return "".join(f'[[agents]]\nname = "{name}"\n' for name in names)


def live_study(folder, scheduler="", service="", agents=None, campaigns=CAMPAIGN + ON_BENCH):
    """Unless told otherwise: ada and bob, each with one trial of 2 rounds of 4, on the bench."""
    defaults = {"policy": '"full"', "waves": 1, "stop_regret": 0.0}
    lines = [f"{key} = {value}" for key, value in defaults.items() if key not in scheduler]
    settings = "\n".join([*lines, scheduler, '[service]\npoll_every = "0.02s"', service])
    (folder / "bench").mkdir(parents=True, exist_ok=True)
    agents = outside("ada", "bob") if agents is None else agents
    return write_study(folder, scheduler=settings, agents=agents, campaigns=campaigns)


def until(condition):
    """The first true value of a condition."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never came to pass"
        time.sleep(0.02)
    return value


def stored(db, kind=object):
    with Database(db) as database:
        return [event for event in Ledger.read(database).events if isinstance(event, kind)]


class Caller:
    """One holder of a secret. A reply is its JSON, with the HTTP status as `code`."""

    def __init__(self, http, base, token=None):
        self.base, self._http = base, http
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}

    def ask(self, method, path, **options):
        headers = self._headers | options.pop("headers", {})
        response = self._http.request(method, self.base + path, headers=headers, **options)
        return response.json() | {"code": response.status_code}

    def get(self, path):
        return self.ask("GET", path)

    def post(self, path, body):
        return self.ask("POST", path, json=body)

    def order(self, designs):
        return self.post("/v1/experiments", {"designs": designs})

    def reach(self, state, **expected):
        """The trial's status, once it is as expected."""
        wanted = {"state": state, **expected}.items()
        return until(lambda: (s := self.get("/v1/status")).items() >= wanted and s)

    def best(self, count):
        """The most promising designs that the trial has not ordered."""
        jobs = [
            self.get(f"/v1/experiments/{j['job_id']}") for j in self.get("/v1/experiments")["jobs"]
        ]
        taken = {design for job in jobs for design in job["job"]["designs"]}
        ids = [row["id"] for row in self.get("/v1/catalog?stage=1")["designs"]]
        ids.sort(key=lambda design: -int(design[1]) - int(design[2]))
        return [design for design in ids if design not in taken][:count]

    def take_turn(self, stage):
        reply = self.order(self.best(self.reach("order", next_stage=stage)["quota"]))
        assert reply["ok"], reply
        return reply["job"]

    def deliver(self, source=None, sign=1):
        kind = "js-predictor" if source else "score-table"
        rows = self.get("/v1/holdout")["designs"]
        table = "".join(f"{row['id']},{sign * (int(row['x']) + int(row['y']))}\n" for row in rows)
        body = {"kind": kind, "format_version": 1, "source": source or "id,score\n" + table}
        return self.post("/v1/deliverables", body)


class Remote:
    """A running service, as its links file shows it."""

    def __init__(self, links):
        self.links = links
        self.http = httpx.Client(timeout=PATIENCE, trust_env=False, verify=False)
        self.operator = self.bearer(links["operator_token"])

    def bearer(self, token):
        return Caller(self.http, self.links["url"], token)

    def trial(self, agent, campaign="north", wave=1):
        trials = self.operator.get("/api/links")["trials"]
        (url,) = [
            t["url"]
            for t in trials
            if (t["agent"], t["campaign"], t["wave"]) == (agent, campaign, wave)
        ]
        return Caller(self.http, url)

    def act(self, action, **fields):
        return self.operator.post(
            f"/api/actions/{action}", {"who": "kim", "why": "a test", **fields}
        )

    def status(self):
        return self.operator.get("/api/status")

    def campaign(self, name="north"):
        return next(each for each in self.status()["campaigns"] if each["name"] == name)

    def reach(self, step, name="north", **expected):
        wanted = {"step": step, **expected}.items()
        return until(lambda: (c := self.campaign(name)).items() >= wanted and c)

    def alert(self, kind):
        return until(lambda: [a for a in self.status()["alerts"] if a["kind"] == kind])[0]

    def play(self, *stages, agents=("ada", "bob"), campaign="north"):
        for stage in stages:
            for agent in agents:
                self.trial(agent, campaign).take_turn(stage)

    def result(self):
        """The result, once the study has ended."""
        until(lambda: self.status()["state"] == "ended")
        return self.operator.get("/api/result")

    def trials(self):
        return {trial["agent"]: trial for trial in self.operator.get("/api/result")["trials"]}


def answers(port):
    try:
        return httpx.get(
            f"http://127.0.0.1:{port}/health", trust_env=False, verify=False
        ).is_success
    except httpx.TransportError:
        return False


def start_service(study, db, port, prepare=None, *arguments):
    """`labquota serve` in a process of its own. Where it can, a fork spares it the imports."""
    forking = "forkserver" in multiprocessing.get_all_start_methods()
    context = multiprocessing.get_context("forkserver" if forking else "spawn")
    if forking:
        context.set_forkserver_preload(["labquota._api.serve", "alembic.command", __name__])
    process = context.Process(target=_serve, args=(study, db, port, prepare, arguments))
    process.start()
    return process


def _serve(study, db, port, prepare, arguments):
    from labquota.cli.main import main

    registry.BUILT_IN[bench_lab.KIND] = bench_lab.FACTORY
    with study.with_name(f"{port}.log").open("a") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    if prepare:
        prepare(*arguments)
    links = study.with_name(f"{port}.json")
    words = ["serve", study, "--db", db, "--port", port, "--links", links]
    raise SystemExit(main([str(word) for word in words]))
