"""What needs the operator's attention. Alerts follow from the state, and so end by themselves."""

import logging
from collections.abc import Mapping

from scheduler.results.result import overrun_of
from scheduler.runner.foreground import Alert
from scheduler.runner.jobs import HELD, UNREACHABLE
from scheduler.runner.live import LiveStudy
from scheduler.runner.restoration import Restoration
from scheduler.service.webhooks import Webhooks, check_address
from scheduler.state.study_state import StudyState

logger = logging.getLogger(__name__)


class Alerts:
    """Lists the alerts, and tells the log and the webhook of each new one."""

    def __init__(
        self,
        live: LiveStudy,
        restoration: Restoration,
        failures: Mapping[str, str],
        webhooks: Webhooks,
    ) -> None:
        self._live, self._restoration = live, restoration
        self._failures, self._webhooks = failures, webhooks
        self._url = live.study.service.alert_webhook
        if self._url:
            with live.study.document.blaming("service", "alert_webhook"):
                check_address(self._url)
        self._file_at_start = self._study_file()
        self._edited = False
        self._raised: set[tuple[str, str]] = set()

    def current(self, state: StudyState) -> list[Alert]:
        alerts = []
        for name in self._live.campaigns:
            if (job := state.job(name)) is None:
                continue
            what, said = f"Job {job.key} of {name}", f" ({job.message})" if job.message else ""
            if job.state == "unknown":
                message = (
                    f"{what} is unknown{said}. It is not sent again and keeps its budget. "
                    "Find out what happened, then settle it."
                )
                alerts.append(Alert("unknown", job.key, message, name))
            elif job.state == UNREACHABLE:
                message = f"{what}: the lab does not answer{said}. It will be asked again."
                alerts.append(Alert(UNREACHABLE, job.key, message, name))
            elif job.state == HELD:
                alerts.append(Alert(HELD, job.key, f"{what} is {job.message}", name))
            elif self._live.setup.is_stalled(job):
                message = (
                    f"{what} has been at the lab since {job.sent_at:%Y-%m-%d %H:%M} UTC{said}."
                )
                alerts.append(Alert("stalled", job.key, message, name))
            elif self._live.setup.awaits_approval(state, job):
                message = self._live.setup.approval_needed(job)
                alerts.append(Alert("approval", job.key, message, name))
        for campaign in state.campaigns:
            # Otherwise a lab that fails every job would use up the study's waves unnoticed.
            if (job := campaign.lost_job) and not state.stopping:
                message = (
                    f"Job {job.key} of {campaign.name} gave no readings "
                    f"({job.message or 'no reason given'}). "
                    "The study goes on: pause it if the lab needs mending."
                )
                alerts.append(Alert("lost", campaign.name, message, campaign.name))
            if overrun := overrun_of(campaign):
                alerts.append(Alert("over_budget", campaign.name, overrun, campaign.name))
        for key, trial in state.trials.items():
            if trial.progress and trial.progress.alert and not (trial.ruling or state.is_void(key)):
                subject = f"{key.agent} on {key.campaign}, wave {key.wave}"
                message = f"{subject}: {trial.progress.note}"
                alerts.append(Alert("verifier", subject, message, key.campaign))
        for agent, run in state.latest_runs.items():
            if run.fault and not state.ended:
                message = (
                    f"{agent} failed through no fault of its own ({run.fault}). Its trials get no "
                    f"outcome while that lasts, so see {run.transcript}, and pause if need be."
                )
                alerts.append(Alert("provider", agent, message, run.campaign))
        if not state.stopping and (doubt := self._restoration.warning()):
            alerts.append(Alert("restored", self._live.ledger.name, doubt))
        if self._edited:
            message = (
                "The study file has been edited. The study goes on as it was started, and a "
                "restart is refused if the edit changes its settings, agents or campaigns."
            )
            alerts.append(Alert("edited", self._live.study.path.name, message))
        for work, why in dict(self._failures).items():
            alerts.append(Alert("failure", work, f"Failed while {work}, and will try again: {why}"))
        return alerts

    def publish(self, leading: bool) -> None:
        """Report what is new. Of several processes, only the leader posts to the webhook."""
        self._edited = self._study_file() != self._file_at_start
        with self._live.reading() as state:
            alerts = self.current(state)
        for alert in alerts:
            if alert[:2] not in self._raised:
                about = {"event": "alert", "kind": alert.kind, "subject": alert.subject}
                logger.warning("%s", alert.message, extra=about)
                if self._url and (leading or alert.kind == "failure"):
                    document = {"study": self._live.ledger.name, **alert._asdict()}
                    self._webhooks.announce(self._url, document)
        self._raised = {(alert.kind, alert.subject) for alert in alerts}

    def _study_file(self) -> bytes | None:
        try:
            return self._live.study.path.read_bytes()
        except OSError:
            return None
