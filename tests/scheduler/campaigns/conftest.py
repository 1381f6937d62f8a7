import pytest

from scheduler.campaigns.loading import load_campaign
from scheduler.campaigns.rules import Rules
from scheduler.campaigns.spec import CampaignSpec

SETTINGS = {
    "name": "toy",
    "designs": "toy.csv",
    "factors": ["x"],
    "objective": "y",
    "rounds": 2,
    "batch": 3,
    "discovery": {"rule": "hits", "at_least": 5, "need": 1},
}


@pytest.fixture
def spec():
    """Makes a small campaign's settings, with some keys replaced."""
    return lambda **keys: CampaignSpec.model_validate(SETTINGS | keys)


@pytest.fixture
def load(tmp_path, spec):
    """Writes columns to a table and loads it. `x` defaults to 0, 1, 2, ...

    By default the designs keep the table's order, so that a test can name them by their rows.
    """

    def load(columns, seed=0, rules=Rules.TABLE_ORDER, **keys):
        columns = {"x": range(len(next(iter(columns.values()))))} | columns
        rows = [columns, *zip(*columns.values(), strict=True)]
        # A new name each time, since a rewrite can fall within one tick of the file's clock.
        folder = tmp_path / str(len(list(tmp_path.iterdir())))
        folder.mkdir()
        text = "".join(",".join(map(str, row)) + "\n" for row in rows)
        (folder / "toy.csv").write_text(text, encoding="utf-8")
        return load_campaign(spec(**keys), folder, seed, rules=rules, recorded="lab" not in keys)

    return load
