"""`labquota serve`: the live service."""

import argparse
import logging
import math
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from labquota.cli.logs import FORMATS, LEVELS, Redactor, service_log
from labquota.cli.output import print_json
from labquota.cli.signals import StopSignals
from labquota_base.errors import InputError, LabquotaError

if TYPE_CHECKING:
    from scheduler.service.service import Service

logger = logging.getLogger(__name__)

EXAMPLE = "labquota serve study.toml --db sqlite:///study.db --port 8750 --links links.json"
DEFAULT_PORT = 8750


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="STUDY", help="the study file")
    parser.add_argument(
        "--db",
        metavar="URL",
        help="a SQLAlchemy URL or a SQLite file (default: a .db file beside the study)",
    )
    parser.add_argument(
        "--port",
        type=_port,
        default=DEFAULT_PORT,
        metavar="P",
        help="default: %(default)s; 0 for any",
    )
    parser.add_argument(
        "--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)"
    )
    parser.add_argument(
        "--links",
        type=Path,
        metavar="FILE",
        help="where to write the links and tokens (default: links.json beside the study)",
    )
    parser.add_argument(
        "--url", type=_url, help="what links begin with, if agents come through a proxy"
    )
    parser.add_argument("--study", metavar="NAME", help="its name in the database")
    parser.add_argument("--policy", metavar="P", help="in place of the file's policy")
    parser.add_argument("--seed", type=int, metavar="N", help="in place of the file's seed")
    parser.add_argument(
        "--keep-agents", action="store_true", help="leave command agents running on exit"
    )
    parser.add_argument("--new-key", action="store_true", help="replace every link and token")
    parser.add_argument(
        "--exit-when-done",
        action="store_true",
        help="print the result and exit when the study ends",
    )
    parser.add_argument("--log-format", choices=FORMATS, default="text", help="default: text")
    parser.add_argument("--log-level", choices=LEVELS, default="info", help="default: info")
    parser.add_argument(
        "--shutdown-seconds",
        type=_seconds,
        default=60.0,
        metavar="S",
        help="how long a stop waits for a lab that is being handed a job (default: 60)",
    )


def run(args: argparse.Namespace) -> int:
    with service_log(args.log_format, args.log_level) as redactor, StopSignals() as stop:
        try:
            with suppress(KeyboardInterrupt):  # A signal before anything had begun.
                _serve(args, redactor, stop)
        except LabquotaError as error:
            if args.log_format == "text":
                raise
            logger.error("%s", error, extra={"event": "failed"})
            return 2 if isinstance(error, InputError) else 1
        except Exception:
            logger.exception("Unexpected failure", extra={"event": "failed"})
            return 1
    return 0


def _serve(args: argparse.Namespace, redactor: Redactor, stop: StopSignals) -> None:
    from labquota._api.serve import serve
    from labquota._api.studies import load_study
    from labquota.cli.results import print_result
    from scheduler.service.access.known_secrets import secrets_of

    study = load_study(args.file, policy=args.policy, seed=args.seed)
    for secret in secrets_of(study, args.db):
        redactor.keep(secret)
    for warning in study.warnings:
        logger.warning("%s", warning)
    if args.host not in ("127.0.0.1", "::1", "localhost") and "https:" not in (args.url or ""):
        logger.warning("The service speaks plain HTTP. Beyond this machine, put a TLS proxy first.")
    links = args.links or args.file.with_name("links.json")
    stop.interrupts = False
    with serve(
        study,
        args.db,
        host=args.host,
        port=args.port,
        url=args.url,
        links=links,
        name=args.study,
        new_key=args.new_key,
        shutdown_seconds=args.shutdown_seconds,
    ) as service:
        redactor.keep(service.keyring.key)
        service.keeps_agents = args.keep_agents
        url = service.keyring.url
        about = {"event": "started", "study": service.live.ledger.name, "url": url}
        logger.info("Serving at %s. The links and tokens are in %s.", url, links, extra=about)
        logger.info("The dashboard is at %s/dashboard.", url)
        _wait(service, stop, args.exit_when_done)
        cause = f" on {stop.received}" if stop.received else ""
        logger.info("Stopping%s.", cause, extra={"event": "stopping"})
    if args.json:
        print_json(service.overview.result().to_json())
    elif service.ended and args.log_format == "text":
        print_result(service.overview.result())
    advice = "" if service.ended else " The same command resumes the study."
    logger.info("Stopped.%s", advice, extra={"event": "stopped"})


def _wait(service: "Service", stop: StopSignals, exit_when_done: bool) -> None:
    while not service.ended:
        if stop.wait(0.2):
            return
    sentence = service.overview.verdict().sentence
    logger.info("The study has ended. %s", sentence, extra={"event": "StudyEnded"})
    # Even when it is to exit, it stays for long enough to tell the agents so.
    stop.wait(1 if exit_when_done else math.inf)


def _port(text: str) -> int:
    if not (text.isdecimal() and int(text) < 2**16):
        raise argparse.ArgumentTypeError(f"{text!r} is not a port from 0 to 65535")
    return int(text)


def _seconds(text: str) -> float:
    with suppress(ValueError):
        if 0 <= float(text) <= 86_400:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds, from 0 to a day")


def _url(text: str) -> str:
    with suppress(ValueError):
        if text.startswith(("http://", "https://")) and urlsplit(text).hostname:
            return text
    raise argparse.ArgumentTypeError("this is not an address that starts with https:// or http://")
