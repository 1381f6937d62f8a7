import pytest

from tests import rehearsing
from tests.scheduler.service.conftest import bench, serve, spawn  # noqa: F401


@pytest.fixture(autouse=True)
def eager(monkeypatch):
    rehearsing.install(monkeypatch.setitem)
