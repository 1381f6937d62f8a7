"""Sending the alerts of `prepare` and `run` to the study's webhook."""

from collections.abc import Callable
from contextlib import closing

from scheduler.runner.foreground import Alert, JobWatch
from scheduler.service.webhooks import Webhooks, check_address
from scheduler.studyfile.study import Study


def job_watch(study: Study, on_notice: Callable[[str], object]) -> JobWatch:
    """Who hears of a study's jobs while no service runs."""
    if url := study.service.alert_webhook:
        with study.document.blaming("service", "alert_webhook"):
            check_address(url)

    def post(alert: Alert) -> None:
        if url:
            with closing(Webhooks()) as webhooks:
                # Waited for, since an unknown job ends the command.
                webhooks.announce(url, {"study": study.name, **alert._asdict()}).result()

    return JobWatch(on_notice, post, study.service.stalled_after)
