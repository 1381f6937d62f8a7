import pytest

from labquota._api.run import run_study
from tests.small_study import CAMPAIGN, SOUTH, write_study


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """The folder and the result of a study on two campaigns, of which south minimises."""
    folder = tmp_path_factory.mktemp("study")
    south = SOUTH.replace("at_least = 11", "at_most = 7") + 'direction = "min"\n'
    return folder, run_study(write_study(folder, campaigns=CAMPAIGN + south))
