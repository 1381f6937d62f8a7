"""Listens on a port, and runs the application on uvicorn in a thread."""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn

from labquota_base.errors import InputError, LabquotaError
from scheduler.runner.builtin_agents import Roster
from scheduler.service.http.app import create_app
from scheduler.service.http.health import ProcessHealth
from scheduler.service.service import Service
from scheduler.store.ledger import Ledger
from scheduler.studyfile.study import Study

LOOPBACK = "127.0.0.1"
_BACKLOG = 2048


def listen(host: str, port: int) -> socket.socket:
    """A listening socket. Port 0 takes any free one."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except (OSError, OverflowError, TypeError) as error:
        problem = f"cannot listen on {host}, port {port}: {getattr(error, 'strerror', error)}"
        raise InputError(
            problem, "Choose another --port or --host (LABQUOTA_PORT, LABQUOTA_HOST)."
        ) from None
    # Connections inherit it. Without it, each reply waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    """Where a socket can be reached."""
    host, port = listener.getsockname()[:2]
    host = socket.gethostname() if host in ("0.0.0.0", "::") else host
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


@contextmanager
def http_server(service: Service, listener: socket.socket) -> Iterator[ProcessHealth]:
    """Answer requests for as long as the block lasts."""
    app = create_app(service)
    config = uvicorn.Config(
        app,
        access_log=False,  # A link's path is its secret.
        log_config=None,
        lifespan="off",
        ws="none",
        backlog=_BACKLOG,
        server_header=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=5,
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=[[listener]], name="http", daemon=True)
    thread.start()
    try:
        while not server.started:
            if not thread.is_alive():
                raise LabquotaError("The HTTP server did not start.")
            time.sleep(0.01)
        yield app.state.health
    finally:
        app.state.health.drain()
        server.should_exit = True
        thread.join()


@contextmanager
def served_on_loopback(study: Study, ledger: Ledger, roster: Roster) -> Iterator[Service]:
    """Serve a study on a free port of this machine, for the agents that it starts itself."""
    with listen(LOOPBACK, 0) as listener:
        service = Service(study, ledger, roster, url_of(listener))
        service.supervisor.runs.stop_all()  # Any that outlived an earlier run has a dead link.
        with http_server(service, listener), service:
            yield service
