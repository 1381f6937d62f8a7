import json

import numpy as np
import pytest

from priors.outcome.model import read_outcome_model
from scheduler.studyfile.study import load_study
from tests.priors.test_outcome_training import HEADER, made_up_pairs
from tests.small_study import study_text, write_study

TRUTH = {"agent_spread": 1.0, "interaction_spread": 0.6, "noise": 0.1}
PRIORS = '\n[priors]\nresults = ["record.csv"]\n'


def standardised(values):
    return (values - values.mean()) / values.std()


def write_record(folder):
    """Twelve agents on five campaigns, drawn from the model. A quarter of trials have no score."""
    rng = np.random.default_rng(5)
    means = TRUTH["agent_spread"] * standardised(rng.normal(size=(12, 1))) + rng.normal(0, 0.7, 5)
    interactions = rng.normal(size=(12, 5))
    # Their row means would add to the agents' spread, which would then not be the stated one.
    interactions -= interactions.mean(axis=1, keepdims=True)
    means += TRUTH["interaction_spread"] * standardised(interactions)
    rows = ["agent,campaign,trial,resolved,discovery"]
    for agent, campaign, trial in np.ndindex(12, 5, 8):
        margin = TRUTH["noise"] * (means[agent, campaign] + rng.normal())
        score = f"{1 + np.sinh(2 * margin) / 2:.6f}" if trial >= 2 else ""
        names = ("ada", "bob", "cy", *"defghijkl")[agent], ("north", *"pqrs")[campaign]
        rows.append(f"{names[0]},{names[1]},{trial},{int(margin >= 0)},{score}")
    (folder / "record.csv").write_text("\n".join(rows))
    return write_study(folder, study_text('policy = "race"') + PRIORS)


def write_pairs(path):
    """Nearly all these runs reach the hits needed, yet most fail, which misleads the default."""
    rows = [
        f"{p.agent},c,{p.instance},{k},4,20,8,{p.resolved},{r},{quota},{round(24 * score)}"
        for k, p in enumerate(made_up_pairs(600, 1))
        for r, (quota, score) in enumerate(zip(p.quotas, p.discovery, strict=True), 1)
    ]
    path.write_text("\n".join([HEADER, *rows]))
    return path


def test_the_fit_recovers_the_spreads_and_its_lines_make_a_valid_study(cli, tmp_path):
    study, pairs = write_record(tmp_path), write_pairs(tmp_path / "pairs.csv")
    status, out, err = cli("fit", study, "--pairs", pairs, "--draws", 1000, "--json")
    assert status == 0, err
    result = json.loads(out)
    priors = result["priors"]
    assert (priors["trials"], priors["scored_trials"]) == (480, 360)
    assert priors["diagnostics"]["divergences"] == 0
    for name, truth in TRUTH.items():
        assert truth / 2 < priors["spreads"][name]["low"] < truth
        assert truth < priors["spreads"][name]["high"] < truth * 2
    assert result["outcome_model"]["advantage"]["low"] > 0

    pasted = load_study(write_study(tmp_path, scheduler=f'policy = "race"\n{result["toml"]}'))
    assert pasted.settings.options == priors["options"]
    assert pasted.settings.pooling == priors["pooling"]
    assert pasted.outcome_model == read_outcome_model(tmp_path / "outcome-model.json")


def test_a_failed_fit_hands_over_nothing(cli, tmp_path):
    study, pairs = write_record(tmp_path), write_pairs(tmp_path / "pairs.csv")
    status, out, err = cli("fit", study, "--pairs", pairs, "--draws", 10)
    assert (status, out) == (1, "")
    assert "effective sample size" in err
    assert "--draws 2000" in err
    assert not (tmp_path / "outcome-model.json").exists()


def test_built_in_agents_make_their_own_pairs(cli, tmp_path):
    status, out, err = cli("fit", write_study(tmp_path), "--paired-runs", 150)
    assert status == 0
    assert "The priors are not fitted" in err
    assert "The default model's Brier score less yours" in out
    assert "pooling" not in out
    assert 0 < read_outcome_model(tmp_path / "outcome-model.json").base_rate < 1


def test_the_default_model_never_learns_from_a_split_that_judges_it(cli, tmp_path, monkeypatch):
    from simulations import default_outcome_model as recipe

    asked = []

    def pairs(world, splits):
        asked.append((world, set(splits)))
        return made_up_pairs(100, splits[0])

    monkeypatch.setattr(recipe, "world_pairs", pairs)
    status, out, _ = cli("fit", "--default-outcome-model", tmp_path / "model.json", "--json")
    assert status == 0
    assert (
        read_outcome_model(tmp_path / "model.json").base_rate
        == json.loads(out)["model"]["base_rate"]
    )
    assert [world for world, _ in asked] == ["tuning", "tuning", "tuning", "benchmark"]
    splits = [split for _, each in asked for split in each]
    splits += [
        split for world in ("tuning", "benchmark") for split in recipe.load_world(world).splits
    ]
    assert len(set(splits)) == len(splits)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--paired-runs", "0"], "nothing to fit"),
        (["--draws", "0"], "out of range"),
        (["--out", "no/such/folder.json"], "folder that exists"),
        (["--pairs", "missing.csv"], "missing.csv"),
    ],
)
def test_mistakes_are_explained(cli, tmp_path, flags, words):
    status, out, err = cli("fit", write_study(tmp_path), *flags)
    assert (status, out) == (2, "")
    assert words in err
