import json

import pytest

from labquota_base.errors import InputError
from priors.record.records import Record
from scheduler.state import events as ev
from simulations.benchmark import plain_ucb_e
from simulations.benchmark.tables import Table, filled
from simulations.sources.matrix import MatrixSource
from simulations.sweeps.arms import Arm, reference_arm
from simulations.sweeps.comparison import STUDIES_FOR_A_SAVING, compare
from simulations.sweeps.play import play_many
from simulations.sweeps.sweep import Sweeper
from tests.simulations.test_sweeps import ledger_of

# Each run has a score of its own, by which it can be followed.
RUNS = [
    Record(agent, f"t{task}", int(run < wins), 1, 100 * wins + 10 * task + run, cost=wins + 1.0)
    for agent, wins in (("a", 3), ("b", 1), ("c", 0))
    for task in range(4)
    for run in range(3)
]


@pytest.mark.parametrize("scenario", ["cold", "honest"])
@pytest.mark.parametrize("policy", ["race", "ucb-e", "paper", "uniform"])
def test_every_run_is_used_at_most_once_as_either_record_or_replay(policy, scenario):
    draw = MatrixSource.of(RUNS).draw(scenario, 2)
    ledger = ledger_of(draw, Arm(policy).changed(stop_regret=0.0))
    released = [event for event in ledger if isinstance(event, ev.RoundReleased)]
    replayed = [scores.discovery for event in released for scores in event.progress.values()]
    recorded = [record.discovery for record in draw.plan.records]
    assert len(recorded) == (12 if scenario == "honest" else 0)
    assert len({*replayed, *recorded}) == len(replayed + recorded)
    # Only race leaves runs unused, once they cannot change the answer.
    assert len(replayed + recorded) == len(RUNS) or (policy == "race" and replayed)


def test_a_run_costs_its_price_or_else_one():
    def spent(runs):
        matrix = MatrixSource.of(runs)
        reference = reference_arm(matrix.draw("cold", 0).plan)
        return play_many(matrix, "cold", reference, [0])["spent"][0], matrix.notes

    assert spent(RUNS) == (12 * (4 + 2 + 1), ())
    assert spent([*RUNS, Record("a", "t0", 1)]) == (
        37,
        ("1 runs have no price, so every run costs 1.",),
    )


def test_a_task_that_some_agent_has_not_run_is_left_out():
    matrix = MatrixSource.of([*RUNS, Record("c", "extra", 5, 5)])
    assert sorted(matrix.draw("cold", 0).truth) == pytest.approx([0, 1 / 3, 1])
    assert "Left out 1 tasks" in matrix.notes[0]


def test_single_runs_cannot_also_be_a_record():
    with pytest.raises(InputError, match="Choose the scenario cold"):
        MatrixSource.of(RUNS[::3]).draw("honest", 0)


def compared(scenarios, repeats):
    sweeper = Sweeper(jobs=1, progress=False)
    arms = [Arm("thompson")]
    return compare(MatrixSource.of(RUNS), arms, scenarios, repeats, curves=False, sweeper=sweeper)


def test_the_reference_uses_every_run_that_its_own_scenario_leaves():
    references = compared(["honest", "cold"], 2).references
    assert [each["ordered"].value for each in references] == [24, 36]


def test_a_source_that_workers_cannot_import_plays_on_several_cores():
    class FromAScript:
        def draw(self, scenario, seed):
            return MatrixSource.of(RUNS).draw(scenario, seed)

    cases = [("cold", Arm("race"))]
    (several,) = Sweeper(2, progress=False).play(FromAScript(), cases, 8, chunk_studies=2)
    assert (several.metrics == play_many(FromAScript(), *cases[0], range(8)).metrics).all()


def test_a_few_lucky_studies_show_no_saving():
    few, enough = (compared(["cold"], n).policies[0] for n in (3, STUDIES_FOR_A_SAVING))
    assert few["excess_regret"] == enough["excess_regret"] == (0, 0, 0)
    assert few.to_json()["saving_ordered"] is few.to_json()["saving_measured"] is None
    assert enough.to_json()["saving_ordered"] > 1


def test_all_scenarios_of_a_matrix_are_those_that_it_can_have(cli, tmp_path):
    path = tmp_path / "runs.csv"
    path.write_text("agent,campaign,successes,trials\na,t,2,3\nb,t,1,3\n")
    flags = ["--scenario", "all", "--repeats", 2, "--jobs", 1, "--no-curves", "--json"]
    references = json.loads(cli("simulate", "--results", path, *flags)[1])["references"]
    assert [each["scenario"] for each in references] == ["honest", "memorised", "cold"]


@pytest.mark.shared
@pytest.mark.parametrize(("name", "runs"), [("asb-v0.1-trials", 144), ("naturebench", 1170)])
def test_the_published_matrices_replay(cli, shared, name, runs):
    path = shared / "data" / "results" / f"{name}.csv"
    flags = ["--repeats", 2, "--budget", 40, "--jobs", 1, "--no-curves", "--json"]
    status, out, _ = cli("simulate", "--results", path, *flags)
    found = json.loads(out)
    assert (status, found["reference"]["ordered"], found["reference"]["regret"]) == (0, runs, 0)
    assert [0 < policy["ordered"] <= 40 for policy in found["policies"]] == [True, True]


def test_figures_go_into_their_own_places_in_the_document():
    document = "a\n<!-- one -->\nold\n<!-- end -->\nb\n<!-- two -->\nkept\n<!-- end -->\n"
    assert filled(document, {"one": Table(["x"], [["1"]])}) == document.replace(
        "old", "| x |\n| --- |\n| 1 |"
    )


def test_published_ucb_e_ends_on_the_best_agent_and_uses_each_run_once():
    uneven = [*RUNS, Record("b", "t0", 1)]
    regrets = plain_ucb_e.regrets(MatrixSource.of(uneven), 1.0, replays=200, most_runs=1000)
    assert regrets.shape == (200, len(uneven))
    assert not regrets[:, -1].any()
    # After one run of each, `b` ties with `a` if it passed, and wins half of those ties.
    passes = (2 / 4 + 3 / 3) / 4
    assert regrets[:, 2].mean() == pytest.approx(passes / 2 * (1 - passes), abs=0.05)
