"""labquota as users get it: from a wheel, or from a git URL, and far from the checkout."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from email import message_from_bytes
from pathlib import Path

import pytest

from labquota import Client
from tests.packaging.test_dependencies import PACKAGES, ROOT
from tests.postgres import free_port
from tests.scheduler.service import rig
from tests.scheduler.service.player import play
from tests.small_study import CAMPAIGN

pytestmark = pytest.mark.release

UV = shutil.which("uv", path=Path(sys.executable).parent) or "uv"
AWAY = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}


def call(*words, cwd):
    done = subprocess.run(words, cwd=cwd, env=AWAY, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The tree as it stands, committed to a repository of its own, and checked out there."""
    folder = tmp_path_factory.mktemp("repository")
    call("git", "init", "--quiet", cwd=folder)
    call("git", f"--git-dir={folder / '.git'}", f"--work-tree={ROOT}", "add", ".", cwd=ROOT)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    call("git", *author, "commit", "--quiet", "--no-gpg-sign", "-m", "The tree", cwd=folder)
    call("git", "checkout-index", "--all", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    # With neither --sdist nor --wheel, the wheel is built from the sdist.
    call(UV, "build", "--python", sys.executable, "--out-dir", folder, cwd=repository)
    assert len([*folder.glob("*.tar.gz")]) == 1
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module", params=["wheel", "git"])
def scripts(request, repository, tmp_path_factory):
    """The programs of a new environment, which holds only what the package asks for."""
    folder = tmp_path_factory.mktemp(request.param)
    from_git = request.param == "git"
    source = f"git+{repository.as_uri()}" if from_git else request.getfixturevalue("wheel")
    call(UV, "venv", "--python", sys.executable, folder, cwd=folder)
    pins, programs = ROOT / "requirements" / "dev.txt", folder / "bin"
    call(UV, "pip", "install", "--python", programs / "python", "-c", pins, source, cwd=folder)
    yield programs
    shutil.rmtree(folder)  # It is large, and pytest would keep it.


def test_the_wheel_holds_the_packages_whole_and_their_licences(repository, wheel):
    with zipfile.ZipFile(wheel) as archive:
        members = archive.namelist()
        metadata = message_from_bytes(archive.read(next(m for m in members if "METADATA" in m)))
    tracked = call("git", "ls-files", *PACKAGES, cwd=repository).splitlines()
    assert {name for name in members if ".dist-info/" not in name} == set(tracked)
    assert {f"{package}/py.typed" for package in PACKAGES} <= set(members)
    assert metadata["License-Expression"] == "Apache-2.0"
    licences = {name for name in tracked if "LICENSE" in name} | {"LICENSE"}
    assert licences < {name.partition(".dist-info/licenses/")[2] for name in members}


def test_the_demo_runs(scripts, tmp_path):
    where = call(scripts / "python", "-c", "import scheduler as s; print(s.__file__)", cwd=tmp_path)
    assert Path(where).is_relative_to(scripts.parent)
    result = json.loads(call(scripts / "labquota", "demo", "--out", "demo", "--json", cwd=tmp_path))
    assert result["ending"] and result["measured"] > 0
    assert result["recommended"] in (tmp_path / "demo" / "report.html").read_text("utf-8")


def test_a_study_is_served_to_its_end(scripts, tmp_path):
    study = rig.live_study(tmp_path, agents=rig.outside("ada"), campaigns=CAMPAIGN)
    port = free_port()
    words = [scripts / "labquota", "serve", study, "--port", str(port)]
    with subprocess.Popen(words, cwd=tmp_path, env=AWAY) as service:
        try:
            rig.until(lambda: rig.answers(port) or service.poll() is not None)
            remote = rig.Remote(json.loads((tmp_path / "links.json").read_bytes()))
            for page in ("/dashboard", "/dashboard.js", "/docs", "/openapi.json"):
                assert remote.http.get(remote.links["url"] + page).status_code == 200, page
            play(Client(remote.trial("ada").base), 2, javascript=True)
            assert [trial["outcome"] for trial in remote.result()["trials"]] == [True]
        finally:
            service.terminate()
    assert service.returncode == 0
    assert "is intact" in call(scripts / "labquota", "audit", "--db", "study.db", cwd=tmp_path)
