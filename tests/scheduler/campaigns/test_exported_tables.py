"""Design tables with the extra rows and placeholders that exports have."""

from pathlib import Path

import pytest

from labquota_base.errors import InputError
from scheduler.campaigns.loading import load_campaign

EXPORTS = Path(__file__).parents[2] / "fixtures" / "exports"
FACTORS = ["temperature", "equivalents"]


@pytest.fixture
def designs(spec):
    def load(name, **keys):
        settings = spec(designs=name, factors=FACTORS, objective="yield", **keys)
        return load_campaign(settings, EXPORTS, 0).designs

    return load


@pytest.mark.parametrize("keys", [{}, {"id": "id"}])
@pytest.mark.parametrize(
    ("name", "count", "note"),
    [
        ("11-pending-designs.csv", 8, "Left out 4 of 12"),
        ("12-second-header-row.csv", 12, "units at line 2"),
        ("13-row-of-dashes.csv", 12, "dashes on line 2"),
    ],
)
def test_rows_that_are_not_designs_are_left_out_with_a_note(designs, name, count, note, keys):
    loaded = designs(name, **keys)
    assert (len(loaded.ids), list(loaded.numeric)) == (count, FACTORS)
    assert note in " ".join(loaded.notes)


def test_a_table_with_no_header_is_told_so(designs):
    with pytest.raises(InputError, match="no header"):
        designs("14-no-header.csv")
