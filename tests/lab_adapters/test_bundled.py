import csv

import pytest

from lab_adapters.bundled import BUNDLED, bundled_path
from labquota_base.errors import InputError

SIZES = {
    "suzuki": 5760,
    "buchwald": 3955,
    "hplc": 1007,
    "pce10": 1040,
    "wf3": 1040,
    "gb1": 25015,
    "pard": 8000,
    "smn1": 6000,
    "dmsc": 6000,
    "trna": 1000,
    "intron": 1000,
    "fyn": 1000,
    "f1u": 2000,
    "snar": 66,
    "benzylation": 73,
    "fullerenes": 246,
    "suzuki-conditions": 247,
    "colours-3": 102,
    "colours-5": 241,
}
FOLDER = bundled_path("suzuki").parent


def read(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("name", BUNDLED)
def test_a_table_is_complete_described_and_credited(name):
    rows = read(bundled_path(name))
    assert len({next(iter(row.values())) for row in rows}) == len(rows) == SIZES[name]
    assert all(all(row.values()) for row in rows)
    assert f"{len(rows):,}" in BUNDLED[name].description
    credits = (FOLDER / "CREDITS.md").read_text(encoding="utf-8").splitlines()
    (line,) = (line for line in credits if line.startswith("|") and f"`{name}`" in line)
    assert BUNDLED[name].credit.split()[0] in line


def test_every_file_is_listed_and_has_its_licence():
    assert {path.stem for path in FOLDER.glob("*.csv")} == set(BUNDLED)
    notices = [path.read_text(encoding="utf-8") for path in FOLDER.glob("LICENSE.*")]
    assert len(notices) == 3
    assert all("Permission is hereby granted" in notice for notice in notices)


def test_an_unknown_table_suggests_the_nearest():
    with pytest.raises(InputError, match="Did you mean 'suzuki'"):
        bundled_path("susuki")


def test_wild_type_pard_neutralises_only_its_own_toxin():
    (wild_type,) = (row for row in read(bundled_path("pard")) if row["sequence"] == "DKE")
    assert float(wild_type["ParE3"]) > 3 > -3 > float(wild_type["ParE2"])


@pytest.mark.shared
def test_suzuki_agrees_with_an_independent_copy(shared):
    ours, theirs = read(bundled_path("suzuki")), read(shared / "data/tables/suzuki.csv")
    assert [float(row["yield"]) for row in ours] == pytest.approx(
        [float(row["yield"]) for row in theirs], abs=1e-7
    )
    for column in ("id", "ligand", "base", "solvent"):
        assert [row[column] for row in ours] == [row[column] for row in theirs]
    for column, levels in (("reactant_1", 7), ("reactant_2", 4)):
        pairs = {(our[column], their[column]) for our, their in zip(ours, theirs, strict=True)}
        assert len(pairs) == len({row[column] for row in ours}) == levels
