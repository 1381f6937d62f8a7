"""Follows the Dockerfile without a container engine, with its paths moved into a folder."""

import fnmatch
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.deploy.tools import DEPLOY, ROOT
from tests.postgres import free_port
from tests.scheduler.service import rig

pytestmark = [pytest.mark.release, pytest.mark.skipif(os.name != "posix", reason="needs sh")]


def stages(root):
    """Each stage's instructions, as pairs of a verb and its text."""
    text = (DEPLOY / "Dockerfile").read_text().replace("\\\n", " ")
    text = re.sub(r"(?<![\w.])/(opt|src|study)\b", lambda found: f"{root}{found[0]}", text)
    found = []
    for line in text.splitlines():
        if line and not line.startswith("#"):
            verb, _, rest = line.partition(" ")
            found += [[]] * (verb == "FROM")
            found[-1].append((verb, rest.strip()))
    return found


def copy_context(source, target):
    """What .dockerignore lets through. It may have only the three forms that are read here."""
    rules = [line for line in (ROOT / ".dockerignore").read_text().splitlines() if line[0] != "#"]
    kept = [rule[1:] for rule in rules if rule.startswith("!")]
    dropped = [rule[3:] for rule in rules if rule.startswith("**/")]
    assert rules == ["*", *(f"!{name}" for name in kept), *(f"**/{name}" for name in dropped)]

    def ignore(folder, names):
        others = set(names) - set(kept) if Path(folder) == source else set()
        return others.union(*(fnmatch.filter(names, pattern) for pattern in dropped))

    shutil.copytree(source, target, ignore=ignore, dirs_exist_ok=True)


def test_no_secret_gets_into_the_build_context(tmp_path):
    secrets = ["links.json", "deploy/secrets/db_password", "labquota/a.db", "priors/.labquota/key"]
    for name in [*secrets, "labquota/_api/demo.py"]:
        (tmp_path / "tree" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "tree" / name).touch()
    copy_context(tmp_path / "tree", tmp_path / "context")
    assert [file.name for file in (tmp_path / "context").rglob("*") if file.is_file()] == [
        "demo.py"
    ]


def test_the_steps_install_a_pinned_service_that_passes_the_health_check(tmp_path):
    build, final = stages(tmp_path)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "python").symlink_to(Path(sys.executable).resolve())
    clean = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHON", "VIRTUAL_ENV"))}
    clean["PATH"] = os.pathsep.join([str(tmp_path / "bin"), os.defpath])
    for verb, rest in build:
        if verb == "WORKDIR":
            (folder := Path(rest)).mkdir()
        elif verb == "COPY":
            assert rest == ". ."
            copy_context(ROOT, folder)
        elif verb == "RUN":
            subprocess.run(rest, shell=True, check=True, env=clean, cwd=folder)
        else:  # To compile every package would take longer than all the rest.
            assert verb == "FROM" or (verb, rest) == ("ENV", "UV_COMPILE_BYTECODE=1")
    for left_behind in (folder, tmp_path / "opt" / "uv"):
        shutil.rmtree(left_behind)

    image = dict(final)
    assert int(image["USER"]) > 0
    assert f"--uid {image['USER']} " in image["RUN"]
    pins = set(re.findall(r"^\S+==\S+", (ROOT / "requirements/extras.txt").read_text(), re.M))
    records = Path(image["COPY"].split()[-1]).glob("lib/*/site-packages/*.dist-info")
    installed = {record.stem.lower().replace("-", "==").replace("_", "-") for record in records}
    assert [name.partition("==")[0] for name in installed - pins] == ["labquota"]
    assert any(name.startswith("psycopg==") for name in installed)

    given = dict(pair.replace("$PATH", os.defpath).split("=") for pair in shlex.split(image["ENV"]))
    variables = clean | given | {"LABQUOTA_HOST": "127.0.0.1", "LABQUOTA_PORT": str(free_port())}
    study = rig.live_study(Path(image["WORKDIR"]), campaigns=rig.NO_LEARNING).parent
    check = json.loads(image["HEALTHCHECK"].partition(" CMD ")[2])

    def healthy():
        status = subprocess.run(check, env=variables, capture_output=True).returncode
        assert status in (0, 1)  # Docker reserves 2.
        return status == 0

    assert not healthy()
    command = json.loads(image["ENTRYPOINT"]) + json.loads(image["CMD"])
    with subprocess.Popen(command, env=variables, cwd=study, stderr=subprocess.PIPE) as service:
        try:
            log = [json.loads(service.stderr.readline())]
            rig.until(lambda: service.poll() is not None or healthy())
            assert healthy()
        finally:
            service.terminate()
        log += map(json.loads, service.stderr)
    assert (service.returncode, log[-1]["event"]) == (0, "stopped")
