"""`labquota serve`: the live service."""

import logging
import math
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import click

import labquota
from labquota.cli import options
from labquota.cli.options import PATH, number, variable_option
from labquota.cli.output import describe_result, print_json
from labquota.cli.parsing import command, wants_json
from labquota.cli.running.signals import StopSignals
from labquota_base.errors import InputError, LabquotaError

if TYPE_CHECKING:
    from scheduler.service.service import Service

logger = logging.getLogger("labquota.cli.serve")  # Users filter JSON logs by this name.

_FORMATS = click.Choice(["text", "json"], case_sensitive=False)
_LEVELS = click.Choice(["debug", "info", "warning", "error"], case_sensitive=False)


def _url(text: str) -> str:
    with suppress(ValueError):
        if text.startswith(("http://", "https://")) and urlsplit(text).hostname:
            return text
    raise click.BadParameter("this is not an address that starts with https:// or http://")


@command(example="serve study.toml --db sqlite:///study.db --port 8750 --links links.json")
@options.study_file_or_variable
@options.db
@options.study_name
@options.policy
@options.seed
@variable_option("--host", default="127.0.0.1", help="The address to listen on.")
@variable_option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8750,
    metavar="P",
    help="The port, or 0 for any.",
)
@variable_option(
    "--links",
    type=PATH,
    metavar="FILE",
    help="Where to write the links and tokens. Default: links.json beside the study.",
)
@variable_option(
    "--url", type=_url, metavar="URL", help="The address that links begin with, behind a proxy."
)
@variable_option("--keep-agents", is_flag=True, help="Leave command agents running on exit.")
@click.option("--new-key", is_flag=True, help="Replace every link and token.")
@variable_option("--exit-when-done", is_flag=True, help="Exit when the study ends.")
@variable_option("--log-format", type=_FORMATS, default="text", help="The format of the log.")
@variable_option("--log-level", type=_LEVELS, default="info", help="The lowest level to log.")
@variable_option(
    "--shutdown-seconds",
    type=number(86_400),
    default=60.0,
    help="How long a stop waits for a lab that is being handed a job.",
)
def serve(log_format: str, log_level: str, **settings: Any) -> int:
    """Run a live study with outside agents and slow labs."""
    from labquota.cli.running.logs import service_log

    with service_log(log_format, log_level) as redactor, StopSignals() as stop:
        try:
            with suppress(KeyboardInterrupt):  # A signal came before anything had begun.
                service = _serve(redactor.keep, stop, **settings)
                if wants_json():
                    print_json(service.overview.result().to_json())
                elif service.ended and log_format == "text":
                    print(*describe_result(service.overview.result()), sep="\n")
                advice = "" if service.ended else " The same command resumes the study."
                logger.info("Stopped.%s", advice, extra={"event": "stopped"})
        except LabquotaError as error:
            if log_format == "text":
                raise
            logger.error("%s", error, extra={"event": "failed"})
            return 2 if isinstance(error, InputError) else 1
        except Exception:
            logger.exception("Unexpected failure", extra={"event": "failed"})
            return 1
    return 0


def _serve(hide: Callable[[str], object], stop: StopSignals, **flags: Any) -> "Service":
    """Serve until it is time to stop. `hide` keeps a secret out of the log."""
    from labquota._api.run import load_to_run
    from scheduler.service.access.known_secrets import secrets_of

    study = load_to_run(flags["file"], flags["db"], flags["policy"], flags["seed"])
    for secret in secrets_of(study, flags["db"]):
        hide(secret)
    for warning in study.warnings:
        logger.warning("%s", warning)
    local = flags["host"] in ("127.0.0.1", "::1", "localhost")
    if not local and "https:" not in (flags["url"] or ""):
        logger.warning("The service speaks plain HTTP. Beyond this machine, put a TLS proxy first.")
    links = flags["links"] or flags["file"].with_name("links.json")
    passed = {name: flags[name] for name in ("host", "port", "url", "new_key", "shutdown_seconds")}
    stop.interrupts = False
    with labquota.serve(study, flags["db"], links=links, name=flags["study"], **passed) as service:
        hide(service.keyring.key)
        service.keeps_agents = flags["keep_agents"]
        url = service.keyring.url
        about = {"event": "started", "study": service.live.ledger.name, "url": url}
        logger.info("Serving at %s. The links and tokens are in %s.", url, links, extra=about)
        logger.info("The dashboard is at %s/dashboard.", url)
        _wait(service, stop, flags["exit_when_done"])
        cause = f" on {stop.received}" if stop.received else ""
        logger.info("Stopping%s.", cause, extra={"event": "stopping"})
    return service


def _wait(service: "Service", stop: StopSignals, exit_when_done: bool) -> None:
    while not service.ended:
        if stop.wait(0.2):
            return
    sentence = service.overview.verdict().sentence
    logger.info("The study has ended. %s", sentence, extra={"event": "StudyEnded"})
    # Even when it is to exit, it stays for long enough to tell the agents so.
    stop.wait(1 if exit_when_done else math.inf)
