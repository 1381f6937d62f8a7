import subprocess
import sys

import pytest

pytestmark = pytest.mark.extras


LAST = "actions/(reissue|stop)"  # After these, the other routes would refuse everything.


@pytest.mark.parametrize("prefix", ["/v1/", f"/api/(?!{LAST})", f"/api/{LAST}"])
def test_schemathesis_finds_no_server_error(serve, tmp_path, prefix):
    pytest.importorskip("schemathesis")
    remote = serve(service="requests_per_second = 10000", scheduler="waves = 2")
    remote.play(1)
    remote.reach("ordering", round=2)
    secret = remote.trial("ada").base.rpartition("/")[2]
    token = secret if prefix == "/v1/" else remote.links["operator_token"]
    # Real names take the requests past "there is no such thing"; a long-poll would take minutes.
    (tmp_path / "schemathesis.toml").write_text('[parameters]\nwait = 0\nkey = "c1-w1-r1-j1"\n')
    command = [sys.executable, "-c", "from schemathesis.cli import schemathesis; schemathesis()"]
    command += ["run", f"{remote.links['url']}/openapi.json", "--include-path-regex", f"^{prefix}"]
    command += ["-H", f"Authorization: Bearer {token}", "--seed", "1", "--max-examples", "12"]
    command += [
        "--checks",
        "not_a_server_error,status_code_conformance,response_schema_conformance",
    ]
    command += ["--phases", "coverage,fuzzing", "--suppress-health-check", "all"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, encoding="utf-8")
    assert (done.returncode, "passed" in done.stdout) == (0, True), done.stdout + done.stderr
