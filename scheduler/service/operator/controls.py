"""The operator's actions without the HTTP. Each becomes a ledger event, or changes nothing."""

import logging
import threading
from typing import Any

from lab_adapters.lab import Reading
from labquota_base.errors import InputError
from scheduler.campaigns.catalog import Catalog
from scheduler.runner.builtin_agents import Roster
from scheduler.runner.grades import Grader
from scheduler.runner.jobs import HELD, UNREACHABLE
from scheduler.runner.labs import Labs
from scheduler.runner.live import LiveStudy, Writer
from scheduler.service.access.keys import STAFF, Holder, Keyring
from scheduler.service.errors import RefusedError, quoted
from scheduler.service.operator import actions as act
from scheduler.service.operator.corrections import job_named, setup_correction, well_correction
from scheduler.service.operator.timeliness import refuse_if_outdated
from scheduler.service.operator.typed_results import readings_from_rows
from scheduler.state import events as ev
from scheduler.state.errors import TransitionError
from scheduler.state.identity import version_of
from scheduler.state.study_state import StudyState
from scheduler.state.trials import TrialKey
from scheduler.studyfile.durations import seconds_of
from scheduler.studyfile.schema import AgentSpec

logger = logging.getLogger(__name__)

_LONGEST_EXTENSION_SECONDS = 366 * 86_400
_OUTCOMES = {"resolved": True, "failed": False, "none": None}


class Controls:
    """Checks an action against the study and records it."""

    def __init__(
        self,
        live: LiveStudy,
        keyring: Keyring,
        grader: Grader,
        labs: Labs,
        roster: Roster,
    ) -> None:
        self._live, self._keyring = live, keyring
        self._grader, self._labs, self._roster = grader, labs, roster

    def perform(self, action: act.Action) -> dict[str, Any]:
        """Take an action. The reply has its place in the ledger, and any secret that it made.

        Raises:
            RefusedError: It names what is not there (404), is malformed (400) or untimely (409).
        """
        try:
            with self._live.writing() as writer:
                refuse_if_outdated(action, writer.entries)
                event = self._event(action, writer)
                reply: dict[str, Any] = {"sequence": writer.record(event)}
                if isinstance(event, ev.ReadingCorrected):
                    for trial in writer.state.resting_on(writer.state.jobs[event.key], event.well):
                        self._grader.regrade(writer, trial)
                settled = writer.state.jobs[event.key] if isinstance(event, ev.JobSettled) else None
        except TransitionError as refusal:
            raise RefusedError(409, str(refusal)) from None
        except InputError as mistake:
            if mistake.file:  # The database's fault, not the request's.
                raise
            raise RefusedError(400, str(mistake)) from None
        kind = type(event).__name__
        logger.info("%s by %s: %s", kind, action.who, action.why, extra={"event": kind})
        if settled and not settled.readings:
            threading.Thread(target=self._labs.withdraw, args=[settled], daemon=True).start()
        return reply | self._secrets_made(event)

    def _event(self, action: act.Action, writer: Writer) -> ev.Event:
        state = writer.state
        signed = {"who": action.who, "why": action.why}
        campaign, known = getattr(action, "campaign", None), ", ".join(self._live.campaigns)
        if campaign is not None and campaign not in self._live.campaigns:
            raise RefusedError(404, f"There is no campaign {quoted(campaign)}. There are: {known}.")
        agent = None if isinstance(action, act.AddAgent) else getattr(action, "agent", None)
        if agent is not None and agent not in state.plan.agents:
            raise RefusedError(404, f"There is no agent {quoted(agent)}.")
        match action:
            case act.Pause():
                return ev.StudyPaused(**signed)
            case act.Resume():
                return ev.StudyResumed(**signed)
            case act.Stop():
                return ev.StudyStopped(**signed)
            case act.SetCapacity():
                return ev.CapacityChanged(action.campaign, action.capacity, **signed)
            case act.AddAgent():
                return self._addition(action)
            case act.WithdrawAgent():
                return ev.AgentWithdrawn(action.agent, True, **signed)
            case act.ExtendDeadline():
                return ev.DeadlineExtended(action.campaign, _extension(action, writer), **signed)
            case act.OverrideQuota():
                return ev.QuotaOverridden(action.campaign, action.agent, action.quota, **signed)
            case act.Approve() | act.Decline():
                return self._ruling(action, state)
            case act.CorrectResult() | act.RetractResult():
                return well_correction(self._live.study, state, action)
            case act.CorrectSetup():
                return setup_correction(self._live, state, action)
            case act.CorrectOutcome():
                trial = state.trials.get(TrialKey(action.agent, action.campaign, action.wave))
                if not (trial and trial.finished and trial.scored == trial.funded):
                    raise RefusedError(409, "Only a graded full-budget trial has an outcome.")
                outcome = _OUTCOMES[action.outcome]
                return ev.OutcomeCorrected(
                    action.campaign, action.agent, action.wave, outcome, **signed
                )
            case act.VoidTrial():
                return ev.TrialVoided(action.campaign, action.agent, action.wave, True, **signed)
            case act.SettleJob():
                return self._settlement(action, state)
            case act.Reissue():
                role, name, campaign, wave = self._holder(action, state)
                return ev.SecretReissued(role, name, campaign, wave, **signed)
        raise TypeError(f"{type(action).__name__} is not an action")

    def _addition(self, action: act.AddAgent) -> ev.AgentAdded:
        listed = next((each for each in self._live.study.agents if each.name == action.agent), None)
        if listed and (action.builtin or action.version):
            raise RefusedError(400, "The study file lists this agent, so give only its name.")
        spec = listed or AgentSpec(
            name=action.agent, builtin=action.builtin, version=action.version or ""
        )
        for name, campaign in self._live.campaigns.items():
            if spec.in_process and campaign.task and campaign.task.gates.others:
                problem = f"Only its verifier can apply all the gates of {name}"
                raise RefusedError(400, f"{problem}, and it judges no built-in agent.")
        about = version_of(spec, self._roster.version), spec.builtin, spec.remembers, spec.price
        return ev.AgentAdded(action.agent, *about, who=action.who, why=action.why)

    def _ruling(self, action: act.Approve | act.Decline, state: StudyState) -> ev.Event:
        job, signed = state.job(action.campaign), {"who": action.who, "why": action.why}
        if job is None or not self._live.setup.awaits_approval(state, job):
            raise RefusedError(409, f"No round of {action.campaign} waits for approval.")
        if action.job not in (None, job.key):
            raise RefusedError(409, f"The job that waits for approval is now {job.key}.")
        if isinstance(action, act.Decline):
            return ev.RoundDeclined(action.campaign, job.key, **signed)
        return ev.RoundApproved(action.campaign, **signed)

    def _settlement(self, action: act.SettleJob, state: StudyState) -> ev.JobSettled:
        job, readings = job_named(state, action.job), tuple[Reading, ...]()
        if state.job(job.campaign) is not job or job.sent_at is None:
            raise RefusedError(409, f"{job.key} is not at a lab.")
        if (action.outcome == "measured") != (action.results is not None):
            raise RefusedError(400, "Give results if, and only if, the outcome is measured.")
        if action.results is not None:
            id_field = Catalog(self._live.campaigns[job.campaign]).id_field
            readouts = self._live.campaigns[job.campaign].readouts
            readings = readings_from_rows(action.results, job.designs, id_field, readouts)
        elif not (
            job.state in ("unknown", UNREACHABLE, HELD)
            or self._live.setup.is_stalled(job)
            or state.stopping  # Nothing is retried any more.
        ):
            raise RefusedError(
                409, f"The lab still has {job.key}, so a retry could run it twice. Wait for it."
            )
        charged = action.outcome != "not-run"
        return ev.JobSettled(
            job.campaign, job.key, readings, charged, who=action.who, why=action.why
        )

    def _holder(self, action: act.Reissue, state: StudyState) -> Holder:
        given = [part is not None for part in (action.agent, action.campaign, action.wave)]
        needed = [action.role not in STAFF, action.role == "trial", action.role == "trial"]
        if given != needed:
            raise RefusedError(
                400, "A trial needs agent, campaign and wave; an agent its name; a role nothing."
            )
        if action.agent and self._live.setup.agent(state, action.agent).in_process:
            raise RefusedError(404, "A built-in agent has no link.")
        is_begun = (action.agent, action.campaign, action.wave) in state.rehearsals
        if action.wave and action.wave > state.plan.settings.waves and not is_begun:
            raise RefusedError(404, f"The study has no wave {action.wave}.")
        return Holder(action.role, action.agent or "", action.campaign or "", action.wave or 0)

    def _secrets_made(self, event: ev.Event) -> dict[str, Any]:
        if isinstance(event, ev.SecretReissued):
            holder = Holder(event.role, event.agent, event.campaign, event.wave)
            if holder.role == "trial":
                return {"url": self._keyring.link(holder.trial)}
            return {"token": self._keyring.secret(holder)}
        if isinstance(event, ev.AgentAdded) and event.builtin is None:
            if (listed := self._live.setup.agents.get(event.agent)) and listed.in_process:
                return {}
            trials = self._keyring.links(event.agent)["trials"]
            return {"token": self._keyring.secret(Holder("agent", event.agent)), "trials": trials}
        return {}


def _extension(action: act.ExtendDeadline, writer: Writer) -> float:
    seconds, deadline = seconds_of(action.by), writer.state.deadline(action.campaign, writer.now)
    if deadline is None:
        raise RefusedError(409, f"{action.campaign} is not waiting for any agent.")
    if seconds + (deadline - writer.now).total_seconds() > _LONGEST_EXTENSION_SECONDS:
        raise RefusedError(400, "A deadline can be a year away at most.")
    return seconds
