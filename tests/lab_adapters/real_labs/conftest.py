from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from tests.lab_adapters.real_labs.rigs import EVERY, MADSCI, Rig, running_lab


def pytest_collection_modifyitems(items):
    """Put the tests of one lab next to each other, since only one lab runs at a time."""
    places = [n for n, item in enumerate(items) if Path(__file__).parent in item.path.parents]

    def lab_number(item):
        name = getattr(item, "callspec", None) and item.callspec.params.get("lab_name")
        return EVERY.index(name) if name else len(EVERY)

    for place, item in zip(places, sorted((items[n] for n in places), key=lab_number), strict=True):
        items[place] = item


@pytest.fixture(scope="session")
def switch_to(tmp_path_factory):
    """Gives a running lab by name, and stops the one before it."""
    current = {}
    with ExitStack() as stack:

        def switch(name):
            if name not in current:
                current.clear()
                stack.close()
                folder = tmp_path_factory.mktemp(name)
                current[name] = stack.enter_context(running_lab(name, folder))
            return current[name]

        yield switch


@pytest.fixture
def rig(lab_name, switch_to, tmp_path):
    if lab_name not in MADSCI:
        pytest.importorskip("sila")
    with closing(Rig(switch_to(lab_name), tmp_path)) as rig:
        if lab_name in MADSCI:  # These listen before they are ready.
            rig.wait_until_ready()
        yield rig
