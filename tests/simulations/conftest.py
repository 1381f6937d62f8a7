import numpy as np
import pytest

from scheduler.campaigns.loading import load_campaign
from scheduler.campaigns.rules import LATEST_RULES
from scheduler.campaigns.spec import CampaignSpec


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("LABQUOTA_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def hill_folder(tmp_path_factory):
    """Holds hill.csv: 500 designs whose `height` is one smooth hill and whose `noise` is noise."""
    rng = np.random.default_rng(0)
    points = rng.random((500, 4))
    heights = 10 * np.exp(-4 * ((points - 0.7) ** 2).sum(axis=1))
    sides = points[:, 0] > 0.5
    columns = np.column_stack([points, sides, heights, rng.random(500)])
    folder = tmp_path_factory.mktemp("hill")
    header = "a,b,c,d,side,height,noise"
    np.savetxt(folder / "hill.csv", columns, "%.6f", ",", header=header, comments="")
    return folder


@pytest.fixture(scope="session")
def hill(hill_folder):
    """Makes a small campaign on that table, with any keys changed."""

    def make(seed=1, rules=LATEST_RULES, **changes):
        keys = {
            "name": "hill",
            "designs": "hill.csv",
            "factors": ["a", "b", "c", "d"],
            "objective": "height",
            "rounds": 4,
            "batch": 8,
            "seed_designs": 3,
            "holdout": 0.3,
            "discovery": {"rule": "standouts", "top": 60, "need": 12},
            "learning": {"k": 10, "need": 0.7},
        }
        spec = CampaignSpec.model_validate(keys | changes)
        return load_campaign(spec, hill_folder, seed, rules=rules)

    return make
