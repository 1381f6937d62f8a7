"""The example task, and copies of it in each of the shapes that published tasks have."""

import csv
import json
import shutil
from contextlib import contextmanager
from pathlib import Path

EXAMPLE = Path(__file__).resolve().parents[1] / "examples/tasks/dye-screen"
CARD = "environment/lab/campaign/campaign.json"
POOL = "environment/lab/campaign/catalog/pool.csv"
REPLAY = "environment/lab/campaign/replay/measurements.json"
SEED = "environment/data/first_plate.csv"
EXPECTED = "tests/data/expected.json"
VERIFIER = "tests/test_outputs.py"
CAMPAIGN = '[[campaigns]]\ntask = "dyes"\n'

TRUTH = json.loads((EXAMPLE / EXPECTED).read_text())
HITS = TRUTH["pool_hits"]
MISSES = [dye for dye in TRUTH["pool"] if dye not in HITS]
_TRUE_VALUES = dict(zip(TRUTH["evaluation_designs"], TRUTH["evaluation_objective"], strict=True))
PERFECT = f"const VALUES = {json.dumps(_TRUE_VALUES)}; const predict = (dye) => VALUES[dye] ?? 0;"


def copy_task(folder):
    return Path(shutil.copytree(EXAMPLE, folder / "dyes"))


@contextmanager
def editing(path):
    document = json.loads(path.read_text())
    yield document
    path.write_text(json.dumps(document))


def rewrite(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


def set_gates(task, gates):
    rewrite(task / VERIFIER, '{"discovery_hits": 4, "ndcg_at_4": 0.6}', repr(gates))


def read_rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def write_rows(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def show_holdout(task):
    rows = [{"dye_id": f"e{n}", "dye": dye} for n, dye in enumerate(TRUTH["evaluation_designs"])]
    write_rows(task / "environment/data/evaluation_dyes.csv", rows[::-1])
    return rows[::-1]


def reshape(task, inputs, values, gates, expected, *, higher=True, id_field="id", flat=False):
    """Make a task of two stages of 2 designs, with the readout y.

    The inputs are six that may be ordered, one of seed data, and three that are held out.
    """
    ids = inputs[:6] if id_field == "x" else [f"d{number}" for number in range(6)]
    write_rows(task / POOL, [{id_field: d, "x": x} for d, x in zip(ids, inputs, strict=False)])
    write_rows(task / SEED, [{"x": inputs[6], "y": 1.5}])
    table = {design: {"y": value} for design, value in zip(ids, values, strict=True)}
    (task / REPLAY).write_text(json.dumps({"format_version": 1, "values": table}))
    truth = dict(zip(ids, values, strict=True)) if flat else table
    (task / EXPECTED).write_text(json.dumps({"pool": ids, "query_truth": truth, **expected}))
    with editing(task / CARD) as card:
        card["design_id_field"], card["deliverable"]["input_field"] = id_field, "x"
        card["measurements"] = [{"name": "y", "higher_is_better": higher}]
        for stage in card["stages"]:
            stage["batch_size"] = 2
    set_gates(task, gates)
