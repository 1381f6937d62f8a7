"""Loading a campaign that has a space, with its twin or function."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import labquota
from labquota import InputError
from scheduler.campaigns.loading import resplit
from tests.small_space import BEST, HITS, MODEL, SCORE, measure, write_past, write_space
from tests.small_study import CAMPAIGN, write_study

TWIN = '{ kind = "twin", table = "past.csv" }'
INBOX = '{ kind = "inbox" }'


def load(folder, *more, **parts):
    return labquota.load_study(write_space(folder, *more, **parts)).campaigns[0]


@pytest.fixture
def past(tmp_path):
    """Sixty designs, none of which is near the best."""
    designs = load(tmp_path).space.draw(80, np.random.default_rng(0))
    return [design for design in designs if measure(design) < 80][:60]


def test_seed_designs_fill_the_space_better_than_random_ones(tmp_path):
    campaign = load(tmp_path, seeds="12")
    features, rng = campaign.designs.features, np.random.default_rng(0)

    def mean_gap(rows):
        return cdist(features, features[rows]).min(axis=1).mean()

    at_random = [mean_gap(rng.choice(len(features), 12, replace=False)) for _ in range(100)]
    splits = [resplit(campaign, seed).seed_rows for seed in range(5)]
    assert max(map(mean_gap, splits)) < np.quantile(at_random, 0.25)
    assert len(set(np.concatenate(splits))) > 50
    brief = campaign.brief()
    assert all(design["a"] + design["b"] <= 100 for design in brief.seed_designs)
    assert brief.seed_values[:, 0].tolist() == list(map(measure, brief.seed_designs))


def test_a_file_gives_seed_designs_with_the_readings_that_it_has(tmp_path):
    text = "T;Base;a;b;Yield\n80,4;DBU;10;70;61,5\n80,5;DBU;10;70;62,5\n40;TEA;0;5;\n"
    (tmp_path / "start.csv").write_text(text)
    campaign = load(tmp_path, lab=INBOX, seeds='"start.csv"')
    assert np.nanmax(campaign.values) == 62
    assert [campaign.designs.design(row)["base"] for row in campaign.unprepared] == ["TEA"]
    (tmp_path / "start.csv").write_text(text + "40;TEA;60;60;\n")
    with pytest.raises(InputError, match=r"start.csv, line 5: a \+ b is 120"):
        load(tmp_path, lab=INBOX, seeds='"start.csv"')


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"lab": ""}, "no recorded values to replay. Name a lab"),
        ({"lab": '{ kind = "twin" }'}, 'Add table = "past.csv"'),
        ({"lab": TWIN}, "There is no file .*past.csv"),
        ({"lab": '{ kind = "function", call = "model.py:mesure" }'}, "Did you mean 'measure'"),
        ({"lab": '{ kind = "function", call = "model.py" }'}, "file.py:name"),
        ({"model": "def measure(t, base, a, b): ..."}, "TypeError.*It gets one dict"),
        ({"model": "def measure(d): return {'gain': 1}"}, "a dict with a number for yield"),
        ({"model": "def measure(d:"}, "loading model.py raised SyntaxError"),
        ({"judged": 'discovery = { rule = "standouts", top = 3, need = 1 }'}, "give a `score`"),
        ({"judged": HITS.replace("need = 2", 'need = "auto"')}, "needs a whole table"),
        ({"judged": 'score = { rule = "best" }'}, "Add `range"),
        ({"more": "holdout = 0.3"}, "no designs to hold out"),
        ({"more": 'designs = "x.csv"'}, "`designs` is for a table"),
        ({"seeds": "0.5"}, "a count, a file of designs"),
        ({"seeds": "5000"}, "seed_designs"),
        ({"more": "controls = { t = 500 }"}, "controls: t is 500, and must be at most 120"),
        ({"more": "space.c = { low = 1, high = 1 }"}, r"space.c: low must be below high"),
        ({"more": "space.c = { low = 0, high = 1, log = true }"}, "needs a low above 0"),
        ({"more": "space.c = { low = 0, high = 1, stpe = 1 }"}, "Did you mean 'step'"),
        ({"more": "space.c = [1, 1.0]"}, "listed twice"),
        ({"more": "space.c = 3"}, "a range such as"),
        ({"more": "space.yield = [1, 2]"}, "'yield' is measured"),
    ],
)
def test_a_mistake_is_placed_and_has_a_remedy(tmp_path, parts, message):
    with pytest.raises(InputError, match=message) as refusal:
        load(tmp_path, **parts)
    assert "study.toml, line" in str(refusal.value)


def test_a_function_with_noise_of_its_own_gives_the_same_campaign_each_time(tmp_path):
    model = "import random\ndef measure(design):\n    return random.random()"
    assert load(tmp_path, model=model).identity == load(tmp_path, model=model).identity


def test_a_function_serves_a_table_too(tmp_path):
    (tmp_path / "model.py").write_text("def gain(d):\n    return {'gain': d['x'] * d['y']}")
    lab = 'lab = { kind = "function", call = "model.py:gain" }\n'
    path = write_study(tmp_path, campaigns=CAMPAIGN + lab)
    (tmp_path / "designs.csv").write_text("id,x,y\n" + "".join(f"d{n},{n},2\n" for n in range(60)))
    brief = labquota.load_study(path).campaigns[0].brief()
    assert brief.seed_values[:, 0].tolist() == [2 * each["x"] for each in brief.seed_designs]


def test_a_twin_finds_the_peak_between_past_rows_and_states_its_error_fairly(tmp_path, past):
    write_past(tmp_path, past * 2)  # A replicate must not predict its own held-out row.
    campaign = load(tmp_path, lab=TWIN)
    assert campaign.model([BEST])[0, 0] > max(map(measure, past)) + 5
    fresh = campaign.space.draw(500, np.random.default_rng(1))
    error = np.sqrt(np.mean((campaign.model(fresh)[:, 0] - list(map(measure, fresh))) ** 2))
    (accuracy,) = campaign.model.accuracy
    assert accuracy.measured == 60
    assert error / 2.5 < accuracy.rmse < 2.5 * error


def test_check_says_where_a_twin_extrapolates(tmp_path, past, cli):
    kept = [each for each in past if each["t"] < 90 and each["base"] == "DBU"]
    write_past(tmp_path, [*kept, kept[0] | {"base": "NMM"}])
    path = write_space(tmp_path, f"simulate_on = {TWIN}", lab=INBOX, judged=SCORE)
    status, out, err = cli("check", path)
    assert status == 0
    assert f"simulated on: a twin of past.csv (yield from {len(kept)} measured designs" in out
    assert "t was measured only from" in err
    assert "base was never 'TEA'" in err
    assert "'NMM' is not a choice of base" in err


def test_a_study_resumes_once_its_function_is_corrected(tmp_path, cli):
    broken = MODEL.replace("    return", "    assert a != 35, 'a slip'\n    return")
    (tmp_path / "own.py").write_text(
        "class Own:\n"
        "    def start(self, brief, rng): return self\n"
        f"    def choose(self, number, quota): return [{BEST}]\n"
        "    def observe(self, designs, values): pass\n"
    )
    parts = {"agents": ['name = "own"\npython = "own.py:Own"'], "judged": SCORE}
    status, _, err = cli("run", write_space(tmp_path, model=broken, **parts))
    assert (status != 0, "a slip" in err) == (True, True)
    result = labquota.run_study(write_space(tmp_path, **parts))
    assert [each.progress["own"].score for each in result.events if hasattr(each, "progress")] == [
        0.98
    ] * 3
