import socket

import numpy as np
import pytest

from lab_adapters.registry import LabContext, make_lab
from labquota_base.errors import InputError

NODE = {"url": "http://127.0.0.1:2000"}
WORKCELL = NODE | {"data_url": "http://127.0.0.1:8004", "workflow": "flow.yaml"}
SILA = {"host": "127.0.0.1"}


@pytest.fixture
def context(tmp_path):
    (tmp_path / "flow.yaml").write_text("steps:\n  - name: read\n")
    (tmp_path / "broken.yaml").write_text("name: a\nsteps: [\n")
    (tmp_path / "empty.yaml").touch()
    return LabContext(tmp_path, {}, ("absorbance",), np.empty((0, 1)))


@pytest.mark.parametrize(
    ("kind", "settings", "message"),
    [
        ("madsi", {}, "Did you mean 'madsci'?"),
        ("replay", {"max_job": 1}, "Did you mean 'max_jobs'?"),
        ("madsci", {}, "needs the key 'url'"),
        ("madsci", {"urls": "x"}, "no key 'urls'. Did you mean 'url'?"),
        ("madsci", {"url": "127.0.0.1:2000"}, "write a whole address"),
        ("madsci", {"url": "http://127.0.0.1:port"}, "write a whole address"),
        ("madsci", {"url": "http://me:made-up@127.0.0.1"}, "cannot hold credentials"),
        ("madsci", NODE | {"token_env": "made-up"}, "name of an environment variable"),
        ("madsci", {"url": "http://robot.invalid", "token_env": "T"}, "in the clear"),
        ("madsci", NODE | {"timeout": 0}, "'timeout' cannot be 0. It must be greater than 0."),
        ("madsci", NODE | {"parameters": {"a": "design"}}, "Did you mean 'designs'?"),
        ("madsci", NODE | {"constants": {"order": 1}}, "both parameters and constants"),
        ("madsci", NODE | {"ranges": {"absorbance": [4, 0]}}, "[lowest, highest]"),
        ("madsci", NODE | {"ranges": {"absorbence": [0, 4]}}, "Did you mean 'absorbance'?"),
        ("madsci", NODE | {"ca_file": "empty.yaml"}, "holds no certificate"),
        ("madsci", NODE | {"workflow": "flow.yaml"}, "both workflow and data_url"),
        ("madsci", WORKCELL | {"action": "read"}, "action is for a node"),
        ("madsci", WORKCELL | {"step": "reed"}, "Did you mean 'read'?"),
        ("madsci", WORKCELL | {"workflow": "none.yaml"}, "cannot read workflow 'none.yaml'"),
        ("madsci", WORKCELL | {"workflow": "broken.yaml"}, "broken.yaml, line 3"),
        ("madsci", WORKCELL | {"workflow": "empty.yaml"}, "has no steps"),
        ("sila", {"host": "127.0.0.1:50052"}, "'host'"),
        ("sila", SILA | {"command": "Run"}, "a command needs its feature"),
        ("sila", SILA | {"response": "Values"}, "Name it with command"),
        ("sila", SILA | {"user_env": "U"}, "both user_env and password_env"),
        ("sila", SILA | {"tls": False, "ca_file": "ca.pem"}, "no use with tls = false"),
        ("sila", {"host": "robot.invalid", "tls": False, "token_env": "T"}, "in the clear"),
    ],
)
def test_a_mistake_is_named_with_its_remedy(context, kind, settings, message):
    with pytest.raises(InputError) as caught:
        make_lab(kind, settings, context)
    assert message in str(caught.value)
    assert "made-up" not in str(caught.value)


def test_sila_without_its_extra_says_how_to_install_it(context, monkeypatch):
    monkeypatch.setattr("lab_adapters.sila.find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"labquota\[sila\]"):
        make_lab("sila", SILA, context)


def test_a_lab_that_is_down_is_not_ready_and_nothing_is_written(context):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        health = make_lab("madsci", {"url": url}, context).health()
    assert not health.ready
    assert f"cannot connect to {url}" in health.message
    assert not (context.folder / ".labquota").exists()
