"""`labquota read` shows what an inbox would make of a file."""

import json
from pathlib import Path

EXPORTS = Path(__file__).parents[2] / "fixtures" / "exports"
TWO_READS = EXPORTS / "01-gen5-two-reads.txt"
STUDY = """
[[campaigns]]
name = "screen"
designs = "designs.csv"
factors = ["x"]
objective = "yield"
rounds = 1
batch = 2
discovery = { rule = "hits", at_least = 5, need = 1 }
lab = { kind = "inbox", plate = 96, blocks = { yield = "signal" }, ranges = { yield = [0, 2] } }
"""


def test_a_file_in_doubt_has_its_blocks_listed(cli):
    status, out, err = cli("read", TWO_READS, "--json")
    facts = json.loads(out)
    assert [(it["label"], it["line"]) for it in facts["blocks"]] == [("OD600", 12), ("signal", 12)]
    assert (status, facts["readings"]) == (2, [])
    assert "blocks = " in err


def test_a_readout_or_a_setting_chooses_the_block(cli):
    for flags in (["--readout", "signal"], ["--set", "blocks.yield = 2"]):
        status, out, _ = cli("read", TWO_READS, *flags)
        assert (status, out.splitlines()[-1].split()) == (0, ["B12", "measured", "2.12"])
    assert cli("read", TWO_READS, "--set", "reduce = max")[0] == 2


def test_a_studys_lab_settings_apply(cli, tmp_path):
    (tmp_path / "designs.csv").write_text("x\n" + "".join(f"{x}\n" for x in range(20)))
    (tmp_path / "study.toml").write_text(STUDY)
    status, out, err = cli("read", TWO_READS, "--study", tmp_path / "study.toml", "--json")
    assert status == 0, err
    readings = json.loads(out)["readings"]
    assert readings[0] == {"id": "A1", "status": "measured", "values": {"yield": 1.01}, "note": ""}
    assert (readings[-1]["status"], readings[-1]["values"]) == ("above_range", {"yield": 2})


def test_a_list_of_ids_that_look_like_wells_is_shown_by_id(cli):
    flags = ["--readout", "area", "--set", 'reduce = "max"', "--json"]
    readings = json.loads(cli("read", EXPORTS / "04-hplc-peaks.csv", *flags)[1])["readings"]
    assert (len(readings), readings[0]["id"], readings[0]["values"]) == (6, "d1", {"area": 1005.6})


def test_pending_wells_are_shown_with_a_warning(cli):
    status, _, err = cli("read", EXPORTS / "11-pending-wells.csv")
    assert (status, "would wait" in err) == (0, True)
