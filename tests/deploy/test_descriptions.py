"""The Compose file and the systemd unit, as their own tools and labquota's parser read them."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from scheduler.store.address import Address
from tests.command_line import parsed
from tests.deploy.tools import DEPLOY, ROOT, tool

pytestmark = pytest.mark.release


def settings_of_serve(monkeypatch, environment):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    return parsed("serve")


def compose_config(**environment):
    command = [tool("docker-compose"), "--env-file", os.devnull, "config", "--format", "json"]
    return subprocess.run(command, cwd=DEPLOY, env=environment, capture_output=True, text=True)


def test_compose_joins_the_three_services_and_publishes_only_the_proxy(monkeypatch, tmp_path):
    assert "PROXY_TLS" in compose_config(PROXY_DOMAIN="lab.example.org").stderr
    done = compose_config(PROXY_DOMAIN="lab.example.org", PROXY_TLS="internal")
    assert (done.returncode, done.stderr) == (0, "")
    services = json.loads(done.stdout)["services"]
    app, database, proxy = (services[name] for name in ("labquota", "postgres", "proxy"))
    assert [name for name, service in services.items() if "ports" in service] == ["proxy"]
    assert Path(app["build"]["context"], app["build"]["dockerfile"]) == DEPLOY / "Dockerfile"
    assert database["networks"].keys().isdisjoint(proxy["networks"])

    image = dict(re.findall(r"(LABQUOTA_\w+)=(\S+)", (DEPLOY / "Dockerfile").read_text()))
    secret = app["environment"]["LABQUOTA_DB_PASSWORD_FILE"]
    assert (
        secret == app["secrets"][0]["target"] == database["environment"]["POSTGRES_PASSWORD_FILE"]
    )
    (tmp_path / "password").write_text("hunter2\n")
    mounted = {"LABQUOTA_DB_PASSWORD_FILE": str(tmp_path / "password")}
    args = settings_of_serve(monkeypatch, image | app["environment"] | mounted)
    url, user = Address.of(args.db).url, database["environment"]["POSTGRES_USER"]
    assert (url.host, url.username, url.database, url.password) == (
        "postgres",
        user,
        user,
        "hunter2",
    )
    assert (args.url, args.file.parent) == (
        "https://lab.example.org",
        Path(app["volumes"][0]["target"]),
    )
    assert proxy["environment"]["PROXY_UPSTREAM"] == f"labquota:{args.port}"

    needed = set(re.findall(r"\{\$(\w+)\}", (DEPLOY / "Caddyfile").read_text()))
    assert needed <= proxy["environment"].keys()
    assert proxy["image"].replace(":", "=") in (ROOT / ".ci" / "deploy-tools").read_text()


def test_systemd_accepts_the_unit_and_rates_it_as_hardened(monkeypatch, tmp_path):
    # It checks that the program exists. The lines for PostgreSQL are switched on too.
    program = shutil.which("labquota", path=Path(sys.executable).parent)
    text = (DEPLOY / "labquota.service").read_text().replace("/opt/labquota/bin/labquota", program)
    unit = tmp_path / "labquota.service"
    unit.write_text(re.sub(r"^#(?=\w+=)", "", text, flags=re.M))
    analyze = tool("systemd-analyze")
    done = subprocess.run([analyze, "verify", unit], capture_output=True, text=True)
    assert (done.returncode, unit.name in done.stdout + done.stderr) == (0, False), done.stderr
    subprocess.run([analyze, "security", "--offline=true", "--threshold=20", unit], check=True)
    args = settings_of_serve(monkeypatch, dict(re.findall(r"^Environment=(\w+)=(.+)", text, re.M)))
    assert (args.host, args.log_format) == ("127.0.0.1", "json")
    assert int(re.search(r"TimeoutStopSec=(\d+)", text)[1]) > args.shutdown_seconds
