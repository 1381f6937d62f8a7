"""TLS and credentials, each on a server of its own."""

import subprocess
from contextlib import closing, contextmanager

import pytest

from lab_adapters.conformance import check_completed_once, new_job, wait_for
from tests.lab_adapters.real_labs.rigs import RUN_PLATE, Rig, check_works, running_lab
from tests.lab_adapters.real_labs.servers import python_of

pytestmark = [pytest.mark.real_labs, pytest.mark.xdist_group("tls")]

CERTIFICATES = """
import pathlib, uuid
from sila.framework.encryption.certificate import create_certificate
for name in ("server", "other"):
    made = create_certificate(str(uuid.uuid4()), ip_addresses=["127.0.0.1"])
    pathlib.Path(f"{name}.pem").write_bytes(made.pem_certificate)
    pathlib.Path(f"{name}.key").write_bytes(made.pem_private_key)
"""


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")
    subprocess.run([python_of("sila"), "-c", CERTIFICATES], cwd=folder, check=True)
    return folder


@contextmanager
def secure_rig(name, folder, certificates, *options):
    pytest.importorskip("sila")
    tls = ("--cert", certificates / "server.pem", "--key", certificates / "server.key")
    with running_lab(name, folder, *tls, *options) as lab, closing(Rig(lab, folder)) as rig:
        rig.settings |= {"ca_file": str(certificates / "server.pem")}
        if rig.kind == "sila":
            rig.settings["tls"] = True
        else:
            rig.settings["url"] = rig.settings["url"].replace("http:", "https:")
        yield rig


def test_tls_and_a_login(tmp_path, certificates, monkeypatch):
    login = {"user_env": "LAB_USER", "password_env": "LAB_PASSWORD"}
    monkeypatch.setenv("LAB_USER", "admin")
    with secure_rig("sila2-keyed", tmp_path, certificates, "--login") as rig:
        assert "AccessToken" in rig.open().health().message
        monkeypatch.setenv("LAB_PASSWORD", "made-up-password")
        health = rig.open(**login).health()
        assert "AuthenticationFailed" in health.message
        assert "made-up" not in health.message
        monkeypatch.setenv("LAB_TOKEN", "made-up-token")
        assert "InvalidAccessToken" in rig.open(token_env="LAB_TOKEN").health().message
        monkeypatch.setenv("LAB_PASSWORD", "admin")
        untrusting = rig.open(**login, ca_file=str(certificates / "other.pem"))
        assert not untrusting.health().ready
        assert rig.executions("") == 0
        check_works(rig, **login)
        check_works(rig, **login, **RUN_PLATE)


def test_a_stale_token_costs_nothing(tmp_path, certificates, monkeypatch):
    monkeypatch.setenv("LAB_USER", "admin")
    monkeypatch.setenv("LAB_TOKEN", "made-up-token")
    with secure_rig("sila2-command", tmp_path, certificates, "--login") as rig:
        lab = rig.open(user_env="LAB_USER", password_env="LAB_USER")
        first, second, third = (new_job(rig) for _ in range(3))
        lab.submit(first)
        check_completed_once(rig, lab, first)
        rig.servers[0].kill()
        rig.servers[0].start()
        assert not lab.submit(second).held
        check_completed_once(rig, lab, second)

        refused = rig.open(token_env="LAB_TOKEN")
        refused.submit(third)
        wait_for(lambda: refused.poll(third.key).held, "a second token to fail")
        assert rig.executions(third.key) == 0
        check_completed_once(rig, lab, third)


def test_tls_with_a_client_certificate(tmp_path, certificates, monkeypatch):
    monkeypatch.setenv("LAB_KEY", (certificates / "other.key").read_text())
    client = certificates / "other.pem"
    with secure_rig("unitelabs-keyed", tmp_path, certificates, "--clients", client) as rig:
        check_works(rig, cert_file=str(client), key_env="LAB_KEY")
        assert not rig.open().health().ready


def test_https_to_a_madsci_node(tmp_path, certificates):
    with secure_rig("node", tmp_path, certificates) as rig:
        check_works(rig)
        assert "CERTIFICATE_VERIFY_FAILED" in rig.open(ca_file=None).health().message
