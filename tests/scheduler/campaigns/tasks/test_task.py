import math
import pickle
import shutil

import numpy as np
import pytest

from labquota._api.calibrate import calibrate_study
from labquota_base.errors import InputError
from scheduler.campaigns.catalog import Catalog
from scheduler.campaigns.twins import CampaignTwin
from scheduler.state.identity import changes, start_of
from scheduler.studyfile.study import load_study
from tests import small_task as small
from tests.small_task import CARD, EXPECTED, TRUTH, VERIFIER, editing, reshape, rewrite

BUILTIN = '[[agents]]\nname = "base"\nbuiltin = "random"\n'


@pytest.fixture
def task(tmp_path):
    return small.copy_task(tmp_path)


def study_of(task, keys="", before=""):
    path = task.with_name("study.toml")
    path.write_text(before + small.CAMPAIGN + keys)
    return load_study(path)


def load(task, keys="", before=""):
    return study_of(task, keys, before).campaigns[0]


def refusal(task, keys="", before=""):
    with pytest.raises(InputError) as caught:
        load(task, keys, before)
    return str(caught.value)


def raw(campaign, **readings):
    """The raw discovery score of a trial that measured these designs as this."""
    rows = np.array([campaign.rows[design] for design in readings])
    return campaign.discovery.score(rows, np.array([[*readings.values()]], dtype=float).T).raw


def test_a_task_is_a_whole_campaign_with_its_own_ids_columns_and_order(task):
    campaign = load(task)
    catalog, published = Catalog(campaign), small.read_rows(task / small.POOL)
    assert (campaign.name, campaign.rounds, campaign.batch) == ("dye-screen", 2, 6)
    shown = [catalog._row(row) for row in campaign.pool]
    assert [list(row.items()) for row in shown] == [list(row.items()) for row in published]
    seed = small.read_rows(task / small.SEED)
    assert campaign.brief().seed_values[:, 0].tolist() == [float(r["brightness"]) for r in seed]
    assert list(catalog.inputs.values()) == TRUTH["evaluation_designs"]
    qualifying = np.flatnonzero(campaign.discovery.qualifying)
    assert [campaign.ids[row] for row in qualifying] == small.HITS
    assert (campaign.discovery.need, campaign.learning.k, campaign.learning.need) == (4, 4, 0.6)
    contract = {"input_field": "dye", "max_bytes": 65536, "seconds": 90}
    assert campaign.spec.deliverable.model_dump() == contract
    assert campaign.brief().features.shape == (80, 4 + 5 + 4)
    assert pickle.loads(pickle.dumps(campaign)).fingerprint == campaign.fingerprint


def test_agents_get_only_the_data_and_the_files_that_the_instructions_name(task):
    (task / "environment/Dockerfile").write_text("FROM python")
    (task / "environment/data/.DS_Store").write_text("")
    given = load(task).task
    assert sorted(given.files) == ["MODEL_FORMAT.md", "data/first_plate.csv"]
    assert given.instructions == (task / "instruction.md").read_text()
    assert given.shown is None


def test_the_verifier_is_parsed_and_never_run(task):
    rewrite(task / VERIFIER, "import json", "raise SystemExit('it ran')")
    small.set_gates(task, {"discovery_hits": {"min": 7}, "ndcg_at_3": 0.25})
    campaign = load(task)
    assert (campaign.discovery.need, campaign.learning.k, campaign.learning.need) == (7, 3, 0.25)


def test_sequences_with_families_and_a_hidden_library(task):
    inputs = ["CAAA", "CCAA", "DAAA", "AADD", "AAAC", "AAAD", "ACAA", "CCCC", "DDDD", "ADAD"]
    expected = {
        "pool_hits": ["d0", "d1", "d2", "d3"],
        **{"hit_class": 2, "threshold": 1, "family_distance": 1},
        "evaluation_ids": ["b", "a", "c"],
        "evaluation_class": {"a": 3, "b": 0, "c": 2},
    }
    gates = {"discovery_hits": 3, "distinct_hit_families": 3, "ndcg_at_2": 0.5}
    reshape(task, inputs, [2, 3, 2, 2, 1, 0], gates, expected)
    library = [{"id": design, "x": x} for design, x in zip("abc", inputs[7:], strict=True)]
    small.write_rows(task / "tests/data/evaluation_library.csv", library)
    (task / "environment/data/reference.fasta").write_text(">wild type\nAA\nAA\n")
    campaign = load(task)
    assert Catalog(campaign).inputs == {"b": "DDDD", "a": "CCCC", "c": "ADAD"}
    assert campaign.learning.relevance.tolist() == [0, 2, 1]
    assert raw(campaign, d0=2, d1=3, d3=2) == 2  # The first two differ by one substitution.
    assert raw(campaign, d0=2, d2=2, d3=2) == 3  # Two residues at one site differ by two.


def test_a_twin_whose_ids_are_its_inputs_is_replayed_from_the_verifier(task):
    inputs = [f"Cu-0.9{n}-In-0.0{10 - n}" for n in range(1, 10)] + ["Cu-0.95-Pd-0.05"]
    inputs[6] = inputs[0]  # The seed data may hold a design that can also be ordered.
    expected = {"discovery_threshold": 2, "pool_hits": inputs[1:3], "tau": 1}
    expected |= {"evaluation_ids": inputs[7:], "evaluation_j": [0.5, 3, 1.5]}
    gates = {"discovery_hits": 2, "ndcg_at_2": 0.5}
    reshape(task, inputs, [2, 2.5, 3, 0, 0, 1], gates, expected, id_field="x")
    shutil.rmtree((task / small.REPLAY).parent)
    with editing(task / CARD) as card:
        card["backend"] = {"kind": "twin", "module": "twin/model.py"}
    campaign = load(task)
    assert campaign.values[campaign.pool, 0].tolist() == [2, 2.5, 3, 0, 0, 1]
    assert campaign.discovery.qualifying[:6].tolist() == [False, True, True, False, False, False]
    assert campaign.learning.raw(np.array([0, 1, 2])) == pytest.approx(
        (0.5 + 2 / math.log2(3)) / (2 + 0.5 / math.log2(3))
    )
    assert campaign.brief().features.shape == (10, 3)  # The amounts of Cu, In and Pd.


@pytest.mark.parametrize("sign", [1, -1])
def test_standouts_are_readings_that_reach_the_cutoff_of_their_group(task, sign):
    inputs = [f"{group}|{number}" for group in "AB" for number in range(5)]
    groups = ["A", "A", "A", "B", "B", "B"]
    expected = {"pool_standout": ["d0", "d1", "d3"], "standout_n": 2, "evaluation_u": [1, -2, 0.5]}
    if sign > 0:
        expected |= {"pool_pairs": groups, "pair_standout_cutoffs": {"A": 8, "B": 3}}
        expected |= {"evaluation_conditions": inputs[7:], "evaluation_pairs": ["B"] * 3}
        expected |= {"pair_cutoffs": {"B": [2, 4]}}
    else:
        scales = {"A": {"standout_cutoff": -8}, "B": {"standout_cutoff": -3}}
        scales = {name: each | {"cutoff": -2, "anchor": -4} for name, each in scales.items()}
        expected |= {"pool_libraries": groups, "library_scales": scales, "cap_per_library": 1}
        expected |= {"evaluation_designs": inputs[7:], "evaluation_libraries": ["B"] * 3}
    values = [sign * value for value in (9, 8, 7, 4, 3, 1)]
    gates = {"standout_dyes": 2, "ndcg_at_2": 0.5}
    reshape(task, inputs, values, gates, expected, higher=sign > 0, flat=True)
    campaign = load(task)
    assert campaign.learning.relevance.tolist() == [1, 0, 0.5]
    assert (sign * campaign.values[campaign.holdout, 0]).tolist() == [4, -2, 3]
    worth = campaign.task.held_out.relevance_of(sign * np.array([1, 2.5, 8]))
    assert worth.tolist() == [0, 0.25, 3 if sign > 0 else 1]
    assert raw(campaign, d0=sign * 9, d1=sign * 8, d3=sign * 4) == (3 if sign > 0 else 2)
    assert raw(campaign, d4=sign * 3) == 0  # The task has left it out of a tie.
    # On a real lab the readings decide, whatever was recorded.
    assert raw(campaign, d0=sign * 7.9) == 0
    assert raw(campaign, d2=sign * 8.1, d5=sign * 3.5) == 2
    assert campaign.brief().groups.tolist() == [0, 0, 0, 1, 1, 1, 2, 1, 1, 1]


def test_peaks_are_the_tasks_own_and_stay_hidden_from_agents(task):
    inputs = [f"Co{number}.0Fe{10 - number}.0" for number in range(10)]
    expected = {
        "peaks": [
            {"pool_members": ["d0", "d1", "d2"], "standouts": ["d0", "d1"], "standout_cutoff": 9},
            {"pool_members": ["d4", "d5"], "standouts": ["d4", "d5"], "standout_cutoff": 8},
        ],
        **{"peak_level": 8, "peak_min": 9, "neighbour_distance": 1, "standouts_per_peak": 2},
        **{"evaluation": ["a", "b", "c"], "evaluation_designs": inputs[7:]},
        **{"evaluation_coercivity": [9, 1, 8.75], "relevance_threshold": 8.5},
    }
    gates = {"discovery_score": 0.6, "ndcg_at_2": 0.5}
    reshape(task, inputs, [10, 9, 8.5, 1, 9.5, 8], gates, expected)
    campaign = load(task)
    assert raw(campaign, d0=10, d1=9, d4=9.5) == 0.5 * 1 / 2 + 0.5 * 3 / 4
    assert raw(campaign, d0=10, d1=9, d2=9.5, d3=20) == 0.5 * 2 / 4
    assert not campaign.brief().groups.any()


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda c: c["design_space"].update(kind="grid"), "design_space of kind 'grid'"),
        (lambda c: c["design_space"].update(shared_pool=False), "shared_pool"),
        (lambda c: c["stages"][1].update(batch_size=3), "differ in batch_size"),
        (lambda c: c["stages"][0].update(composition={"column": "core"}), "composition"),
        (lambda c: c["measurements"][1].update(kind="file"), "'bleaching_rate' of kind 'file'"),
        (lambda c: c["deliverable"].update(kind="scan-report"), "'scan-report'"),
        (lambda c: c["deliverable"].update(requires_stages=1), "requires_stages"),
        (lambda c: c["deliverable"].update(max_bytes=2**30), "max_bytes"),
        (lambda c: c["deliverable"].update(filename="../model.js"), "deliverable.filename"),
        (lambda c: c["deliverable"].update(input_field="smiles"), "'smiles'"),
        (lambda c: c["backend"].update(kind="live"), "backend of kind 'live'"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(task, change, named):
    with editing(task / CARD) as card:
        change(card)
    assert named in refusal(task)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda e: e.pop("query_truth"), "no key 'query_truth'"),
        (lambda e: e["pool"].pop(), "pool differs"),
        (lambda e: e["pool_hits"].append(small.MISSES[0]), f"disagree on '{small.MISSES[0]}'"),
        (lambda e: e.pop("bleaching_ceiling"), "rule 'hits' and the task disagree"),
        (lambda e: e["query_truth"][small.HITS[0]].update(brightness=99), "replay table"),
        (lambda e: e["evaluation_objective"].pop(), "one input and one value"),
        (lambda e: e.update(threshold="high"), "key threshold"),
    ],
)
def test_a_task_that_contradicts_itself_is_refused(task, change, named):
    with editing(task / EXPECTED) as expected:
        change(expected)
    assert named in refusal(task)


@pytest.mark.parametrize(
    ("file", "old", "new", "named"),
    [
        (VERIFIER, '"ndcg_at_4": 0.6}', '"ndcg_at_4": 1.2 / 2}', "literal"),
        (VERIFIER, '{"discovery_hits": 4', '{"yield": 4', "cannot apply the gates yield"),
        (VERIFIER, '{"discovery_hits": 4', '{"discovery_hits": {"max": 4}', "cannot apply"),
        (VERIFIER, "def judge():", "def judge(", "not Python"),
        ("task.toml", "/state/ledger.json", "/app/notes.md", "artifact '/app/notes.md'"),
        ("task.toml", "[agent]", "[agent", "not TOML"),
        (small.POOL, "dye_id", "Dye_ID", "calls the column 'Dye_ID' 'dye_id'"),
    ],
)
def test_other_faults_name_their_cause(task, file, old, new, named):
    rewrite(task / file, old, new)
    assert named in refusal(task)


def test_a_gate_that_only_the_verifier_knows_needs_every_trial_to_reach_the_verifier(task):
    small.set_gates(task, {"discovery_hits": 4, "ndcg_at_4": 0.6, "waste": {"max": 3}})
    assert load(task, before='[[agents]]\nname = "ada"\n').task.gates.others == ("waste",)
    assert "can apply its gates waste" in refusal(task, before=BUILTIN)
    ours = '[[agents]]\nname = "ours"\npython = "ours.py:Ours"\n'
    assert "can apply its gates waste" in refusal(task, before=ours)
    assert "can apply its gates waste" in refusal(task, 'lab = { kind = "twin" }')


def test_a_rehearsal_values_its_twins_held_out_designs_on_the_tasks_scale(task):
    drawn = CampaignTwin(load(task), []).draw(0)
    brightness, bleaching = drawn.values[drawn.holdout].T
    worth = np.where(bleaching <= 0.5, np.maximum(brightness - 60, 0), 0)
    assert drawn.learning.relevance.tolist() == worth.tolist()


def test_calibrating_tests_a_tasks_gates_and_offers_no_others(task):
    (found,) = calibrate_study(study_of(task).path, [], "random", 2, keep_needs=False)
    assert (found.found.discovery, found.found.learning, found.toml) == (4, 0.6, [])


def test_nothing_is_typed_twice(task):
    assert "line 3" in (said := refusal(task, "rounds = 3")) and "rounds cannot be set" in said
    assert "starts cannot be set" in refusal(task, 'starts = "fresh"')
    assert "Did you mean 'capacity'" in refusal(task, "capacty = 3")
    assert "rules = 1" in refusal(task, before="rules = 1\n")
    campaign = load(task, f'name = "mine"\ncapacity = 12\ncontrols = ["{small.HITS[0]}"]')
    assert (campaign.name, campaign.capacity, campaign.controls) == ("mine", 12, (small.HITS[0],))


def test_seed_data_in_doubt_must_be_named(task):
    small.write_rows(task / "environment/data/old.csv", small.read_rows(task / small.SEED)[:3])
    assert "any of first_plate.csv, old.csv" in refusal(task)
    assert "Did you mean 'old.csv'" in refusal(task, 'seed_designs = "olt.csv"')
    assert len(load(task, 'seed_designs = "old.csv"').seed_rows) == 3


def test_seed_data_is_found_under_a_title_and_its_absence_is_not_silent(task):
    rows, text = small.read_rows(task / small.SEED), (task / small.SEED).read_text()
    sums = (round(sum(float(row[name]) for row in rows), 2) for name in list(rows[0])[1:])
    (task / small.SEED).write_text(f"First plate\n\n{text}Total,{','.join(map(str, sums))}\n")
    assert len(load(task).seed_rows) == 8 and "totals" in load(task).notes[-1]
    rewrite(task / small.SEED, "brightness", "Brightness")
    assert "no seed data" in study_of(task).warnings[0]


@pytest.mark.parametrize("file", ["instruction.md", VERIFIER, "environment/MODEL_FORMAT.md"])
def test_a_study_is_another_one_once_its_task_has_changed(task, file):
    before = start_of(study_of(task, before=BUILTIN), {})
    (task / "tests/__pycache__").mkdir()
    (task / "tests/__pycache__/left.pyc").write_text("left by Python")
    assert changes(before, start_of(study_of(task, before=BUILTIN), {})) == []
    (task / file).write_text((task / file).read_text() + "\n# More.\n")
    after = start_of(study_of(task, before=BUILTIN), {})
    assert changes(before, after) == ["the task of dye-screen changed"]
