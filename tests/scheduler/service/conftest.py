import json
from contextlib import ExitStack

import pytest

import labquota
from lab_adapters import registry
from tests.postgres import free_port
from tests.scheduler.service import bench_lab, rig


@pytest.fixture(autouse=True)
def bench(tmp_path, monkeypatch):
    """The folder of the lab that studies mean by `kind = "bench"`."""
    monkeypatch.setitem(registry.BUILT_IN, bench_lab.KIND, bench_lab.FACTORY)
    monkeypatch.delenv("LABQUOTA_KEY", raising=False)
    (tmp_path / "bench").mkdir()
    return tmp_path / "bench"


@pytest.fixture
def serve(tmp_path):
    """Serves a study in this process. A second call stops the first service and resumes."""
    with ExitStack() as stack:

        def start(path=None, db=None, new_key=False, **parts):
            stack.close()
            path = path or rig.live_study(tmp_path, **parts)
            links = tmp_path / "links.json"
            service = stack.enter_context(labquota.serve(path, db, links=links, new_key=new_key))
            remote = rig.Remote(json.loads(links.read_text()))
            remote.service, remote.path, remote.db = service, path, db or path.with_suffix(".db")
            remote.stop = stack.close
            stack.callback(remote.http.close)
            return remote

        yield start


@pytest.fixture
def spawn():
    """Serves a study in another process."""
    with ExitStack() as stack:

        def start(path, db, *preparation, wait=True):
            port = free_port()
            process = rig.start_service(path, db, port, *preparation)
            stack.callback(process.join)
            stack.callback(process.kill)

            def connect():
                rig.until(lambda: rig.answers(port) or not process.is_alive())
                log = path.with_name(f"{port}.log")
                assert process.is_alive(), log.read_text()
                remote = rig.Remote(json.loads(path.with_name(f"{port}.json").read_text()))
                remote.process, remote.log = process, log
                stack.callback(remote.http.close)
                return remote

            return connect() if wait else connect

        yield start
