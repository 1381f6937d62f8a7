"""A PostgreSQL server of a test's own, on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from lab_adapters.conformance import wait_for


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Postgres:
    def __init__(self, folder, user):
        self._folder, self._user, self._data = folder, user, Path(folder, "data")
        self._port = free_port()
        self._call("initdb", "-A", "trust", "-U", "app", "-E", "UTF8", "--no-sync")
        with (self._data / "postgresql.conf").open("a") as settings:
            settings.write(f"listen_addresses = '127.0.0.1'\nport = {self._port}\n")
            settings.write("unix_socket_directories = ''\nfsync = off\n")

    def url(self, database="postgres"):
        return f"postgresql://app:hunter2@127.0.0.1:{self._port}/{database}"

    def new_database(self, name):
        import psycopg

        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def start(self):
        self._call("pg_ctl", "-l", self._data / "log", "-w", "start")

    def stop(self, mode="fast"):
        self._call("pg_ctl", "-m", mode, "-w", "stop")

    @contextmanager
    def pooled(self, database, mode):
        """The URL of a new database behind a PgBouncer that pools in this mode."""
        if not (program := shutil.which("pgbouncer") or shutil.which("/usr/sbin/pgbouncer")):
            pytest.skip("needs PgBouncer")
        self.new_database(database)
        port, settings = free_port(), Path(self._folder, f"{database}.ini")
        settings.write_text(
            f"[databases]\n{database} = host=127.0.0.1 port={self._port} user=app\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = any\npool_mode = {mode}\n"
        )

        def is_listening():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        with subprocess.Popen([program, "-q", settings], user=self._user) as pooler:
            try:
                wait_for(is_listening, "PgBouncer to listen")
                yield f"postgresql://app@127.0.0.1:{port}/{database}"
            finally:
                pooler.kill()

    def _call(self, program, *words):
        subprocess.run(
            [program, "-D", self._data, *words],
            check=True,
            user=self._user,
            cwd=self._folder,
            stdout=subprocess.DEVNULL,
        )


@contextmanager
def postgres_server():
    pytest.importorskip("psycopg")
    if not (shutil.which("initdb") and shutil.which("pg_ctl")):
        pytest.skip("needs PostgreSQL's initdb and pg_ctl")
    user = "postgres" if hasattr(os, "geteuid") and os.geteuid() == 0 else None  # It refuses root.
    # Not pytest's folder, which the other user cannot enter.
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        server = Postgres(folder, user)
        server.start()
        try:
            yield server
        finally:
            server.stop()
