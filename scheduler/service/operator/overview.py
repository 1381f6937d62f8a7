"""What the operator and viewers see, without the HTTP. No writer waits for the belief."""

from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

from scheduler.engine.registry import make_policy
from scheduler.engine.scheduling import Scheduler
from scheduler.engine.verdict import Verdict, verdict_of
from scheduler.results.money import currency_of, describe_money, trial_costs
from scheduler.results.result import StudyResult, result_of
from scheduler.runner.due import need_of_operator
from scheduler.runner.labs import Labs
from scheduler.runner.live import LiveStudy
from scheduler.service.agents.lab_api import LabApi
from scheduler.service.errors import RefusedError, quoted
from scheduler.service.operator.alerts import Alerts
from scheduler.service.operator.lab_status import lab_status
from scheduler.service.operator.timeliness import applicable
from scheduler.state import events as ev
from scheduler.state.study_state import StudyState
from scheduler.state.tasks import CollectOrders, DrawSeeds, Release
from scheduler.state.trials import LabJob

Document = dict[str, Any]


class Overview:
    """The status, the jobs, the operator's record and the result so far."""

    def __init__(self, live: LiveStudy, lab_api: LabApi, labs: Labs, alerts: Alerts) -> None:
        self._live, self._lab_api, self._labs, self._alerts = live, lab_api, labs, alerts
        self._verdict: tuple[Scheduler, int, Verdict] | None = None
        self._result: tuple[int, StudyResult] | None = None

    def status(self) -> Document:
        """Where the study stands now."""
        return self.progress() | {"verdict": asdict(self.verdict())}

    def progress(self) -> Document:
        """The status without the verdict, which can be slow to work out."""
        now = datetime.now(UTC)
        with self._live.reading() as state:
            plan = state.plan
            phase = "stopping" if state.stopping else "paused" if state.paused else "running"
            costs, currency = trial_costs(state), currency_of(state)
            return {
                "study": plan.name,
                "state": "ended" if state.ended else phase,
                "ending": state.ended,
                "time": _time(now),
                "events": state.length,
                "ordered": state.ordered,
                "measured": state.measured,
                "setup_wells": state.setup_wells,
                "all_in": state.all_in,
                "spent": state.spent,
                "money": state.spent + sum(trial.cost or 0 for trial in costs),
                "currency": currency,
                "money_sentence": describe_money(costs, state.spent, currency),
                "budget": plan.settings.budget,
                "budget_left": None if plan.settings.budget is None else state.budget_left,
                "agents": [self._agent(state, number) for number in range(len(plan.agents))],
                "campaigns": [self._campaign(state, n, now) for n in range(len(plan.campaigns))],
                "labs": [lab_status(state, lab, now) for lab in state.labs.values()],
                "actions": applicable(state, self._live.setup),
                "alerts": [alert._asdict() for alert in self._alerts.current(state)],
            }

    def need_of_operator(self) -> str | None:
        """Why the study cannot go on by itself, if it cannot."""
        with self._live.reading() as state:
            if need := need_of_operator(state, self._live.setup):
                return need
            alerts = self._alerts.current(state)
        stuck = ("unknown", "failure")
        return next((alert.message for alert in alerts if alert.kind in stuck), None)

    def verdict(self) -> Verdict:
        """The verdict so far, worked out on a copy of the evidence."""
        with self._live.reading() as state:
            source = state.scheduler
            rehearsals = source.evidence.rehearsals[:]
            updates, known = source.evidence.updates + len(rehearsals), self._verdict
            if known and known[0] is source and known[1] == updates:
                return known[2]
            traces = source.evidence.traces()
        settings, version = source.plan.settings, source.policy.version
        policy = make_policy(settings.policy, settings.options, version)
        verdict = verdict_of(Scheduler(source.plan, policy, traces, rehearsals))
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
        with self._live.reading() as state:
            return [self._job(state, job) for job in state.jobs.values()]

    def job(self, key: str) -> Document:
        """One job with its wells."""
        with self._live.reading() as state:
            if (job := state.jobs.get(key)) is None:
                raise RefusedError(404, f"There is no job {quoted(key)}.")
            document, readings = self._job(state, job), job.readings[:]
        card = self._lab_api.cards[job.campaign]
        results = [
            card.results([(design, {}, reading)])[0]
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

    def _agent(self, state: StudyState, number: int) -> Document:
        name = state.plan.agents[number]
        spec = self._live.setup.agent(state, name)
        return {
            "name": name,
            "runs": "builtin" if spec.in_process else "command" if spec.is_launched else "outside",
            "version": state.version_of(name),
            "withdrawn": number in state.plan.withdrawn,
        }

    def _campaign(self, state: StudyState, number: int, now: datetime) -> Document:
        campaign, clock, agents = state.campaigns[number], state.clocks[number], state.plan.agents
        name, task, job = campaign.name, campaign.task, state.job(campaign.name)
        awaited = [trial.key for trial in campaign.awaited]
        if isinstance(task, CollectOrders):
            step = "ordering"
        elif isinstance(task, Release):
            awaited = [
                key
                for key in (campaign.trials[agent].key for agent in task.finishing)
                if not self._live.setup.is_builtin(state, key)
                and self._lab_api.standing(state, key, now).state in ("deliver", "revise")
            ]
            step = "delivering" if awaited else "grading"
        elif isinstance(task, DrawSeeds):
            step = "queued"
        elif job:
            waiting = "approval" if self._live.setup.awaits_approval(state, job) else "queued"
            if waiting == "queued" and not state.designs_that_fit(job):
                waiting = "waiting"
            step = "measuring" if job.sent_at else waiting
        elif campaign.rehearsing:
            step, awaited = "rehearsing", list(state.under_way(name))
        elif not state.opens_rounds or state.is_finished(number):
            step = "finished"
        elif state.awaits_period(number):
            step = "waiting"
        else:
            step = "ready" if state.is_ready(number) else "resting"
        return {
            "name": name,
            "step": step,
            "wave": min(clock.wave, state.plan.settings.waves),
            "round": clock.opened,
            "rounds": campaign.shape.rounds,
            "batch": campaign.shape.batch,
            "capacity": campaign.shape.capacity,
            "deadline": _time(state.deadline(name, now)),
            "quotas": dict(zip(agents, clock.quotas, strict=False)),
            "awaited": [key.agent for key in awaited],
            "job": job and self._job(state, job),
            "ordered": campaign.ordered,
            "measured": campaign.measured,
            "failed": campaign.failed,
        }

    def _job(self, state: StudyState, job: LabJob) -> Document:
        shape = state.campaign(job.campaign).shape
        abandoned = job.state == "waiting" and state.job(job.campaign) is not job
        return {
            "key": job.key,
            "lab_key": self._labs.lab_key(job.key),
            "campaign": job.campaign,
            "wave": job.wave,
            "round": job.round,
            "wells": len(job.designs),
            "physical_wells": len(job.designs) * shape.replicates,
            "cost": len(job.designs) * shape.cost,
            "state": "abandoned" if abandoned else job.state,
            "outcome": job.outcome,
            "message": job.message,
            "since": _time(job.since),
            "sent_at": _time(job.sent_at),
        }


def _time(moment: datetime | None) -> str | None:
    return None if moment is None else moment.isoformat(timespec="seconds")
