import json
from pathlib import Path

import pytest

import labquota
from lab_adapters.remote.credentials import Credentials
from scheduler.store.address import Address
from tests.command_line import COMMANDS, parsed
from tests.scheduler.service import rig

URL = "postgresql://app:hunter2@127.0.0.1/lab"
REQUIRED = {
    "run": ["s.toml"],
    "serve": ["s.toml"],
    "plan": ["s.toml"],
    "audit": [],
    "report": ["--out", "r.html"],
    "export": ["--out", "e"],
    "backup": ["s.toml", "--out", "b.zip"],
    "restore": ["b.zip", "--out", "r"],
}


@pytest.fixture
def environment(monkeypatch):
    def export(**values):
        for name, value in values.items():
            monkeypatch.setenv(f"LABQUOTA_{name}", str(value))

    return export


def test_variables_set_up_the_service_and_a_flag_beats_them(environment):
    environment(STUDY_FILE="a.toml", HOST="::1", PORT=" 9000 ", URL="https://lab.example")
    environment(LINKS="l.json", STUDY="spring", LOG_FORMAT="JSON", LOG_LEVEL="", KEEP_AGENTS="yes")
    environment(NEW_KEY="true", EXIT_WHEN_DONE="0")
    expected = {"file": Path("a.toml"), "host": "::1", "port": 9000, "url": "https://lab.example"}
    expected |= {"links": Path("l.json"), "study": "spring", "log_format": "json"}
    expected |= {"log_level": "info", "keep_agents": True, "exit_when_done": False}
    assert vars(parsed("serve")).items() >= (expected | {"new_key": False}).items()
    environment(PORT="never read")
    args = parsed("serve", "b.toml", "--port", "1")
    assert (args.file, args.port) == (Path("b.toml"), 1)
    for words in (["status"], ["operate", "pause", "--why", "lunch"]):
        assert (parsed(*words).links, parsed(*words).url) == (Path("l.json"), None)


def test_the_database_serves_every_command_that_takes_one(cli, environment, tmp_path):
    assert {name for name in COMMANDS if "--db URL" in cli(name, "--help")[1]} == set(REQUIRED)
    (tmp_path / "db").write_bytes(f"\ufeff{URL}\r\n".encode())
    environment(DB_FILE=tmp_path / "db")
    for name, words in REQUIRED.items():
        assert parsed(name, *words).db == URL
        assert parsed(name, *words, "--db", "mine.db").db == "mine.db"
        assert "hunter2" not in cli(name, "--help")[1]


def test_a_password_of_any_letters_may_come_apart_from_the_url(environment, tmp_path):
    (tmp_path / "password").write_text("p@ss/w:rd %41+\n")
    environment(DB="postgresql://app@127.0.0.1/lab", DB_PASSWORD_FILE=tmp_path / "password")
    assert Address.of(parsed("audit").db).url.password == "p@ss/w:rd %41+"
    assert [parsed("audit", "--db", db).db for db in (URL, "a.db")] == [URL, "a.db"]


@pytest.mark.parametrize(
    "values",
    [
        {"PORT": "http"},
        {"PORT": "70000"},
        {"URL": "lab.example"},
        {"LOG_LEVEL": "loud"},
        {"KEEP_AGENTS": "maybe"},
        {"SHUTDOWN_SECONDS": "nan"},
        {"STUDY": "study.toml"},
        {"DB": "mysql://app:hunter2@127.0.0.1/lab"},
        {"DB_FILE": URL},
        {"DB_FILE": __file__},
        {"DB": URL, "DB_FILE": "db"},
    ],
)
def test_a_bad_value_names_its_variable(cli, environment, values):
    environment(**values)
    status, _, err = cli("serve", "study.toml")
    assert (status, "hunter2" in err) == (2, False)
    assert all(f"LABQUOTA_{name}" in err for name in values), err


def test_secrets_come_from_files_and_reach_no_agent(cli, environment, monkeypatch, tmp_path):
    for name, text in {"key": "k" * 40, "robot": "robot-token"}.items():
        (tmp_path / name).write_text(text + "\n")
    environment(KEY_FILE=tmp_path / "key", DB=URL, DB_PASSWORD="hunter2")
    monkeypatch.setenv("ROBOT_TOKEN_FILE", str(tmp_path / "robot"))
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    monkeypatch.setenv("HARMLESS", "1")
    assert Credentials().read("ROBOT_TOKEN") == "robot-token"
    (tmp_path / "agent.py").write_text("import json, os; print(json.dumps(dict(os.environ)))")
    # Nobody orders, so this lab is never asked.
    lab = 'lab = { kind = "madsci", url = "http://127.0.0.1:1", token_env = "ROBOT_TOKEN" }\n'
    agents = rig.outside("ada") + 'command = ["{python}", "agent.py"]\n' + rig.outside("bob")
    path = rig.live_study(tmp_path, agents=agents, campaigns=rig.NO_LEARNING + lab)
    with labquota.serve(path, links=tmp_path / "links.json") as service:
        assert service.keyring.key == "k" * 40
        logs = (tmp_path / ".labquota").rglob
        seen = json.loads(rig.until(lambda: "".join(f.read_text() for f in logs("agent.log"))))
        (tmp_path / "token").write_text(service.keyring.links()["viewer_token"])
        environment(TOKEN_FILE=tmp_path / "token")
        assert cli("status", "--url", service.keyring.url)[0] == 0
    assert {"HARMLESS", "ASB_LAB_URL"} <= seen.keys()
    assert [name for name in seen if name.startswith(("LABQUOTA", "ROBOT", "CREDENTIALS"))] == []
