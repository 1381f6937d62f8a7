"""What the operator and viewers see, without the HTTP. No writer waits for the belief."""

from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

from scheduler.engine.registry import make_policy
from scheduler.engine.scheduling import Scheduler
from scheduler.engine.verdict import Verdict, verdict_of
from scheduler.results.result import StudyResult, result_of
from scheduler.runner.labs import LabRunner
from scheduler.runner.live import LiveStudy
from scheduler.service.agents.lab_api import LabApi
from scheduler.service.errors import RefusedError, quoted
from scheduler.service.operator.alerts import Alerts
from scheduler.state import events as ev
from scheduler.state.study_state import Casebook, LabJob
from scheduler.state.tasks import CollectOrders, Release

Document = dict[str, Any]


class Overview:
    """The status, the jobs, the operator's record and the result so far."""

    def __init__(self, live: LiveStudy, lab_api: LabApi, labs: LabRunner, alerts: Alerts) -> None:
        self._live, self._lab_api, self._labs, self._alerts = live, lab_api, labs, alerts
        self._verdict: tuple[Scheduler, int, Verdict] | None = None
        self._result: tuple[int, StudyResult] | None = None

    def status(self) -> Document:
        """Where the study stands now."""
        now = datetime.now(UTC)
        with self._live.reading() as book:
            machine, plan = book.machine, book.machine.plan
            state = "stopping" if machine.stopping else "paused" if machine.paused else "running"
            document = {
                "study": plan.name,
                "state": "ended" if machine.ended else state,
                "ending": machine.ended,
                "time": _time(now),
                "events": book.length,
                "ordered": machine.ordered,
                "measured": machine.measured,
                "spent": machine.spent,
                "budget": plan.settings.budget,
                "budget_left": None if plan.settings.budget is None else machine.budget_left,
                "agents": [self._agent(book, number) for number in range(len(plan.agents))],
                "campaigns": [self._campaign(book, n, now) for n in range(len(plan.campaigns))],
                "alerts": [alert._asdict() for alert in self._alerts.current(book)],
            }
        return document | {"verdict": asdict(self.verdict())}

    def need_of_operator(self) -> str | None:
        """Why the study cannot go on by itself, if it cannot."""
        with self._live.reading() as book:
            if book.machine.paused:
                return "The study is paused."
            for agent in (self._agent(book, n) for n in range(len(book.machine.plan.agents))):
                if agent["runs"] == "outside" and not agent["withdrawn"]:
                    return f"The agent {agent['name']!r} connects from outside."
            alerts = self._alerts.current(book)
        stuck = ("unknown", "approval", "failure")
        return next((alert.message for alert in alerts if alert.kind in stuck), None)

    def verdict(self) -> Verdict:
        """The verdict so far, worked out on a copy of the evidence."""
        with self._live.reading() as book:
            source = book.machine.scheduler
            updates, known = source.evidence.updates, self._verdict
            if known and known[0] is source and known[1] == updates:
                return known[2]
            traces = source.evidence.traces()
        settings, version = source.plan.settings, source.policy.version
        scheduler = Scheduler(source.plan, make_policy(settings.policy, settings.options, version))
        for trace in traces:
            scheduler.observe(trace)
        verdict = verdict_of(scheduler)
        self._verdict = source, updates, verdict
        return verdict

    def result(self) -> StudyResult:
        """What `run` and `report` would give for the ledger so far."""
        entries, known = self._live.entries(), self._result
        if known is None or known[0] != len(entries):
            events, times = [entry.event for entry in entries], [entry.at for entry in entries]
            known = self._result = len(entries), result_of(events, times=times)
        return known[1]

    def jobs(self) -> list[Document]:
        """Every job, oldest first."""
        with self._live.reading() as book:
            return [self._job(book, job) for job in book.jobs.values()]

    def job(self, key: str) -> Document:
        """One job with its wells."""
        with self._live.reading() as book:
            if (job := book.jobs.get(key)) is None:
                raise RefusedError(404, f"There is no job {quoted(key)}.")
            document, readings = self._job(book, job), job.readings[:]
        card = self._live.cards[job.campaign]
        results = [
            card.results({design: reading})[0]
            for design, reading in zip(job.designs, readings, strict=False)
        ]
        return document | {
            "id_field": card.id_field,
            "readouts": list(self._live.campaigns[job.campaign].readouts),
            "designs": list(job.designs),
            "results": results or None,
        }

    def interventions(self) -> list[Document]:
        """What the operator has done, oldest first."""
        return [
            {"sequence": entry.sequence, "at": _time(entry.at), "kind": type(entry.event).__name__}
            | {name: value for name, value in asdict(entry.event).items() if name != "readings"}
            for entry in self._live.entries()
            if isinstance(entry.event, ev.Intervention)
        ]

    def _agent(self, book: Casebook, number: int) -> Document:
        name = book.machine.plan.agents[number]
        spec, added = self._live.spec(book, name), book.added.get(name)
        return {
            "name": name,
            "runs": "builtin" if spec.builtin else "command" if spec.command else "outside",
            "version": added.version if added else book.machine.started.source["agents"][name],
            "withdrawn": number in book.machine.plan.withdrawn,
        }

    def _campaign(self, book: Casebook, number: int, now: datetime) -> Document:
        machine = book.machine
        state, clock, agents = (
            machine.campaigns[number],
            machine.clocks[number],
            machine.plan.agents,
        )
        name, task, job = state.shape.name, machine.task(number), book.job(state.shape.name)
        awaited: list[int] = []
        if state.round and isinstance(task, CollectOrders):
            step, awaited = "ordering", state.round.awaited
        elif isinstance(task, Release):
            for agent in task.finishing:
                key = book.trial(name, agent).key
                outside = self._live.spec(book, key.agent).builtin is None
                if outside and self._lab_api.standing(book, key, now).state == "deliver":
                    awaited.append(agent)
            step = "delivering" if awaited else "grading"
        elif job:
            waiting = "approval" if self._labs.awaits_approval(book, job) else "queued"
            step = "measuring" if job.sent_at else waiting
        elif not machine.opens_rounds or clock.wave > machine.plan.settings.waves:
            step = "finished"
        else:
            step = "ready" if number in machine.ready() else "resting"
        return {
            "name": name,
            "step": step,
            "wave": min(clock.wave, machine.plan.settings.waves),
            "round": clock.opened,
            "rounds": state.shape.rounds,
            "batch": state.shape.batch,
            "capacity": state.shape.capacity,
            "deadline": _time(book.deadline(name, now)),
            "quotas": dict(zip(agents, clock.quotas, strict=False)),
            "awaited": [agents[agent] for agent in awaited],
            "job": job and self._job(book, job),
            "ordered": state.ordered,
            "measured": state.measured,
            "failed": state.failed,
        }

    def _job(self, book: Casebook, job: LabJob) -> Document:
        abandoned = job.state == "waiting" and book.job(job.campaign) is not job
        return {
            "key": job.key,
            "lab_key": self._labs.lab_key(job.key),
            "campaign": job.campaign,
            "wave": job.wave,
            "round": job.round,
            "wells": len(job.designs),
            "state": "abandoned" if abandoned else job.state,
            "message": job.message,
            "since": _time(job.since),
            "sent_at": _time(job.sent_at),
        }


def _time(moment: datetime | None) -> str | None:
    return None if moment is None else moment.isoformat(timespec="seconds")
