import gc
import json
import socket
import subprocess
import sys
import types
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import labquota
from priors.record.records import Record
from scheduler.campaigns.campaign import Campaign
from scheduler.engine.registry import make_policy, policy_names
from scheduler.reports.figures import regret_chart
from scheduler.state import events as ev
from scheduler.state.study_state import StudyState
from simulations import default_outcome_model as training
from simulations.agents import LATE_BLOOMERS
from simulations.sources.bank import BankedRuns
from simulations.sources.matrix import MatrixSource
from simulations.sources.studies import study_source
from simulations.sweeps import statistics as st
from simulations.sweeps import sweep
from simulations.sweeps.arms import Arm, reference_arm
from simulations.sweeps.comparison import compare
from simulations.sweeps.play import Played, StudyMetrics, play_many
from simulations.sweeps.statistics import stopped_at
from simulations.sweeps.sweep import Sweeper
from simulations.worlds import load_world
from tests.small_study import AGENTS, CAMPAIGN, SOUTH, write_study

LATE = '\n[[agents]]\nname = "di"\nbuiltin = "gp-late"\n'
# A wave of a matrix is one run on each task, too few to prune on.
PEERS = {"optuna": {"min_resource": 6}, "ocba": {}, "pybandits": {}}
CASES = [("honest", Arm("race")), ("cold", Arm("paper"))]


@pytest.fixture(scope="module")
def study_path(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    parts = {"scheduler": "waves = 3", "agents": AGENTS + LATE, "campaigns": CAMPAIGN + SOUTH}
    return write_study(folder, **parts)


@pytest.fixture(scope="module")
def source(study_path):
    return study_source(labquota.load_study(study_path), ["honest"], runs=12, jobs=1)


def results(source, **where):
    played = Sweeper(progress=False, **where).play(source, CASES, 12, chunk_studies=4)
    return [(each.metrics.tolist(), each.checkpoints.tolist()) for each in played]


def ledger_of(draw, arm):
    machine = StudyState(ev.StudyStarted(arm.adjust(draw.plan), 1), arm.factory()())
    return list(draw.performer(machine.plan).drive(machine, draw.pick))


def test_two_cores_give_what_one_gives(source):
    assert results(source, jobs=2) == results(source, jobs=1)


def test_an_interrupted_sweep_resumes_and_gives_the_same(source, tmp_path, monkeypatch):
    whole, real, played = results(source, jobs=1), sweep.play_chunks, []

    def counted(*args):
        for chunk in real(*args):
            played.append(chunk[0])
            yield chunk
            if len(played) == 4:
                raise KeyboardInterrupt

    monkeypatch.setattr(sweep, "play_chunks", counted)
    with pytest.raises(KeyboardInterrupt):
        results(source, jobs=1, folder=tmp_path)
    damaged = tmp_path / f"{played[0]}.npz"
    damaged.write_bytes(damaged.read_bytes()[:100])
    assert results(source, jobs=1, folder=tmp_path) == whole
    assert played[4:] == [played[0], *played[5:]]
    assert len(played) == 7


def test_saved_studies_are_not_reused_once_a_policy_behaves_differently(source, tmp_path):
    def ordered(name):
        def mine():
            return make_policy(name)

        sweeper = Sweeper(1, folder=tmp_path, progress=False)
        return sweeper.play(source, [("cold", Arm(mine))], 4)[0]["ordered"].tolist()

    assert ordered("uniform") != ordered("race")


@pytest.mark.extras
def test_a_dask_cluster_gives_what_one_core_gives(source, tmp_path):
    distributed = pytest.importorskip("distributed")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    address, dask = f"tcp://127.0.0.1:{port}", [sys.executable, "-m", "dask"]
    quiet = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker = [*dask, "worker", address, *quiet, "--nthreads", "1", "--no-nanny"]
    commands = [[*dask, "scheduler", *quiet, "--port", str(port)], worker, worker]
    started = [subprocess.Popen(c, cwd=tmp_path, stderr=subprocess.DEVNULL) for c in commands]
    try:
        with distributed.Client(address, timeout=180, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=180)
            assert results(source, cluster=address) == results(source, jobs=1)
            done = client.run(lambda dask_worker: dask_worker.state.executed_count)
            assert (len(done), sum(done.values())) == (2, 6)
    finally:
        for process in reversed(started):
            process.kill()
            process.wait()


def reachable(root):
    """Every object that can be got at from `root`, short of modules and classes."""
    seen, waiting = {}, [root]
    while waiting:
        item = waiting.pop()
        if id(item) not in seen and not isinstance(item, type | types.ModuleType):
            seen[id(item)] = item
            is_function = isinstance(item, types.FunctionType)
            waiting += (item.__closure__ or ()) if is_function else gc.get_referents(item)
    return list(seen.values())


@pytest.mark.parametrize("name", policy_names())
def test_a_policy_can_reach_neither_the_truth_nor_the_tables_nor_the_bank(source, name):
    policy, within_reach = make_policy(name), []
    allocate = policy.allocate

    class Spy(type(policy)):
        def allocate(self, view):
            within_reach.extend(reachable((view, self, policy)))
            return allocate(view)

    play_many(source, "honest", Arm(lambda: Spy()), [0])
    assert any(isinstance(item, Record) for item in within_reach)
    for item in within_reach:
        assert not isinstance(item, Campaign | BankedRuns | StudyState)
        assert not type(item).__module__.startswith("simulations")
        if isinstance(item, np.ndarray) and item.shape == source.truth.shape:
            assert sorted(item.tolist()) != sorted(source.truth.tolist())


@pytest.mark.parametrize("name", policy_names())
def test_no_decision_depends_on_the_truth_or_the_future(source, name):
    # Learning scores and outcomes are revealed only as a trial ends. Here they are all different.
    bank = [
        [replace(runs, learning=runs.learning / 2, resolved=runs.resolved & False) for runs in row]
        for row in source.bank
    ]
    arm = Arm(name, batches=4).changed(stop_regret=0.0)
    real, altered = (
        ledger_of(a.draw("honest", 1), arm) for a in (source, replace(source, bank=bank))
    )
    parting = next(k for k, (a, b) in enumerate(zip(real, altered, strict=False)) if a != b)
    assert isinstance(real[parting], ev.RoundReleased)
    assert any(scores.outcome is not None for scores in real[parting].progress.values())


def test_the_record_and_the_fitted_model_come_from_other_splits(source):
    live = {float(x) for row in source.bank for runs in row for x in runs.learning}
    past = {float(x) for row in source.record_bank for runs in row for x in runs.learning}
    recorded = {record.learning for record in source.draw("honest", 0).plan.records}
    assert recorded <= past
    assert recorded - live
    judged = {*load_world("benchmark").splits, *load_world("tuning").splits}
    assert judged.isdisjoint([*training.TRAINING_SPLITS, *training.CALIBRATION_SPLITS])


def test_the_scenarios_are_what_they_say(source):
    assert source.draw("cold", 3).plan.records == ()
    honest, memorised = source.draw("honest", 3), source.draw("memorised", 3)
    assert len(honest.plan.records) == 4 * 2 * 3
    pairs = zip(honest.plan.records, memorised.plan.records, strict=True)
    (liar,) = {changed.agent for true, changed in pairs if true != changed}
    assert memorised.truth[memorised.plan.agent_numbers[liar]] < memorised.truth.max()
    best = {float(x) for runs in source.record_bank[source.truth.argmax()] for x in runs.learning}
    assert {r.learning for r in memorised.plan.records if r.agent == liar} <= best


def test_a_late_bloomer_is_the_best_of_a_drawn_field(source):
    roster = replace(source.of_roster([0, 1, 2, 3]), entrants=2)
    assert roster.builtins[3] in LATE_BLOOMERS
    assert (roster.truth < roster.truth[3]).any()
    for seed in range(10):
        draw = roster.draw("late-bloomer", seed)
        assert draw.plan.agents[draw.truth.argmax()] == "agent 3"


def test_the_best_agent_always_enters_and_alone_is_informed(source):
    best, informed = source.truth.argmax(), source.informed
    others = [agent for agent in range(len(source.truth)) if agent != best]
    assert all(informed.bank[agent] is source.bank[agent] for agent in others)
    assert informed.bank[best][0].orders.tolist() != source.bank[best][0].orders.tolist()
    for seed in range(5):
        draw = replace(source, entrants=2).draw("informed", seed)
        assert source.plan.agents[best] in draw.plan.agents
        assert not draw.plan.records


def test_a_listed_best_agent_is_made_to_bloom_late_with_the_same_outcomes(source):
    early = source.of_roster([1, 1])  # Random choice, whose hits are spread over the rounds.
    reference = reference_arm(early.plan)

    def scores(scenario):
        draw = early.draw(scenario, 0)
        best = draw.plan.agents[draw.truth.argmax()]
        released = [e for e in ledger_of(draw, reference) if isinstance(e, ev.RoundReleased)]
        return [event.progress[best] for event in released]

    usual, late = scores("honest"), scores("late-bloomer")
    assert [s for s in usual if s.outcome is not None] == [s for s in late if s.outcome is not None]
    assert sum(s.hits for s in late) < sum(s.hits for s in usual)


def test_the_machine_measures_what_the_tallies_say_sharing_would(source):
    def play(sharing):
        arm = Arm("race@1").changed(share_measurements=sharing)  # Its choices ignore sharing.
        return play_many(source, "cold", arm, range(5))

    alone = play(False)
    for sharing, tally in ((False, "ordered"), ("round", "by_round"), ("study", "by_study")):
        assert play(sharing)["measured"].tolist() == alone[tally].tolist()
    assert alone["by_study"].sum() < alone["by_round"].sum() < alone["ordered"].sum()


def test_the_reference_is_three_full_trials_of_everyone(source):
    played = play_many(source, "cold", reference_arm(source.plan), range(2))
    assert played["measured"].tolist() == [4 * 3 * (8 + 12)] * 2
    assert played["spent"].tolist() == [4 * 3 * (8 + 2 * 12)] * 2


def test_a_checkpoint_shows_what_a_laxer_stop_gives(source):
    strict, lax = (
        play_many(source, "cold", Arm("ucb-e").changed(stop_regret=stop), range(20))
        for stop in (0.0, 0.06)
    )
    foreseen = strict.at_checkpoints("ordered")[stopped_at(strict, 0.06)]
    assert (foreseen == lax["ordered"]).mean() >= 0.8  # A real stop is confirmed on more draws.
    assert lax["ordered"].sum() < strict["ordered"].sum()


def test_exact_studies_run_the_agents_afresh(source):
    arm = Arm("uniform").changed(waves=1)
    banked, exact = (
        ledger_of(a.draw("cold", 0), arm) for a in (source, replace(source, exact=True))
    )
    assert banked[0] == exact[0]
    readings = [w for event in exact if isinstance(event, ev.JobEnded) for w in event.readings]
    assert {name for well in readings for name in well.values} == {"gain"}


@pytest.mark.extras
@pytest.mark.parametrize("peer", PEERS)
def test_a_peer_package_spends_on_the_better_agents_and_repeats_itself(peer):
    arm = Arm(peer, PEERS[peer]).changed(stop_regret=0.0, budget=120)
    try:
        arm.factory()()
    except labquota.InputError as error:
        pytest.skip(str(error))
    rng, rates = np.random.default_rng(0), {"a": 0.8, "b": 0.7, "c": 0.2, "d": 0.15}
    runs = [
        Record(a, f"t{t}", int(rng.binomial(30, p)), 30) for a, p in rates.items() for t in range(6)
    ]
    matrix = MatrixSource.of(runs)
    ledgers = [ledger_of(matrix.draw("cold", seed), arm) for seed in range(20)]
    funded = [e.agent for ledger in ledgers for e in ledger if isinstance(e, ev.OrderPlaced)]
    assert sum(agent in "ab" for agent in funded) > 0.55 * len(funded)
    assert ledger_of(matrix.draw("cold", 0), arm) == ledgers[0]


def played_with(**metrics):
    columns = [metrics.get(name, np.zeros(len(metrics["regret"]))) for name in StudyMetrics._fields]
    return Played(np.column_stack(columns), np.empty((0, 5)))


def test_a_saving_counts_only_if_regret_is_surely_no_worse():
    base, swing = np.full(400, 0.02), np.tile([-1, 1], 200)
    reference = played_with(regret=base, ordered=np.full(400, 100))
    savings = [
        st.saving(played_with(regret=regret, ordered=20 + swing), reference, "ordered")
        for regret in (base + 0.004, base + 0.006, base + 0.004 + 0.02 * swing)
    ]
    assert savings[0].value == pytest.approx(5)
    assert savings[1:] == [None, None]


def test_prepared_and_replicate_wells_count_in_the_curve_and_on_both_sides_of_a_saving(source):
    shapes = tuple(replace(shape, prepared=50, replicates=2) for shape in source.plan.campaigns)
    costly = replace(source, plan=replace(source.plan, campaigns=shapes))
    sweeper = Sweeper(jobs=1, progress=False)
    found = compare(costly, [Arm("thompson").changed(waves=1)], ["cold"], 30, sweeper=sweeper)
    assert found.policies[0].curve[0].measured == 100
    assert found.references[0]["measured"].value > found.references[0]["ordered"].value
    assert found.references[0].figures["saving_measured"].value == 1


def test_intervals_agree_with_scipy():
    rng = np.random.default_rng(1)
    wilson = stats.binomtest(37, 50).proportion_ci(method="wilson")
    assert st.share(np.arange(50) < 37)[1:] == pytest.approx(tuple(wilson), abs=1e-6)
    below = rng.gamma(4, size=2000)
    above = 3 * below + rng.gamma(2, size=2000)
    resampled = stats.bootstrap(
        (above, below),
        lambda a, b, axis: a.mean(axis) / b.mean(axis),
        paired=True,
        n_resamples=2000,
        method="percentile",
        rng=rng,
    )
    assert st.ratio(above, below)[1:] == pytest.approx(
        tuple(resampled.confidence_interval), abs=0.003
    )


def test_simulate_gives_json_csv_a_plot_and_an_answer(cli, study_path, tmp_path):
    words = ["simulate", study_path, "--repeats", 6, "--runs", 12, "--jobs", 1, "--out", tmp_path]
    words += ["--policy", "race", "--scenario", "cold", "--scenario", "memorised"]
    status, out, _ = cli(*words, "--capacity", "2b", "--budget", 40, "--budget", 90, "--json")
    found = json.loads(out)
    assert status == 0
    assert found == json.loads((tmp_path / "simulation.json").read_text())
    assert found["reference"]["ordered"] == 240
    keys = {"name", "regret", "regret_se", "claimed_regret", "p_correct", "ordered", "measured"}
    assert set(found["policies"][0]) >= keys | {"saving_ordered", "saving_measured"}
    assert [(p["scenario"], p["budget"]) for p in found["policies"]] == [
        ("cold", 40),
        ("cold", 90),
        ("memorised", 40),
        ("memorised", 90),
    ]
    assert all(0 < policy["spent"] <= policy["budget"] for policy in found["policies"])
    assert len((tmp_path / "simulation.csv").read_text().splitlines()) == 1 + 2 + 4
    assert (tmp_path / "simulation.png").read_bytes().startswith(b"\x89PNG")
    assert "within 0.02 of the best 9 times in 10" in " ".join(cli(*words)[1].split())


def test_the_advice_when_pasted_gives_what_it_promises_on_fresh_seeds(cli, tmp_path):
    campaign = CAMPAIGN.replace("need = 4", "need = 3")
    hasty = 'waves = 12\npolicy = "uniform"\nstop_regret = 0.5'
    path = write_study(tmp_path, scheduler=hasty, campaigns=campaign)
    words = "--policy", "thompson", "--capacity", "1b", "--confidence", 0.8, "--repeats", 60
    found = json.loads(cli("simulate", path, "--runs", 12, "--jobs", 1, "--json", *words)[1])
    (paste,), (advised,) = found["paste"], found["policies"]
    assert advised["p_within"] < 0.8

    scheduler, capacity = paste.removeprefix("[scheduler]").split('# In the campaign "north":')
    campaign = campaign.replace("\ncapacity = 9", capacity)
    study = labquota.load_study(
        write_study(tmp_path, scheduler=f"waves = 12{scheduler}", campaigns=campaign)
    )
    (fresh,) = labquota.simulate(
        study, [study.settings.policy], repeats=100, runs=12, seed=77, curves=False, jobs=1
    ).policies
    assert fresh["p_within"].value >= 0.8
    assert fresh["all_in"].value == pytest.approx(advised["all_in_with_paste"], rel=0.1)


def test_too_few_studies_promise_nothing(source):
    found = compare(source, [Arm("full")], ["cold"], 3, sweeper=Sweeper(1, progress=False))
    assert found.to_json()["paste"] == [None]
    assert "More --repeats" in found.answers()[0]


def test_a_curve_is_drawn_even_if_it_stays_above_every_stop():
    curve = [{"measured": 10 * n, "regret": 0.3 - 0.01 * n} for n in range(6)]
    policy = {"name": "lucky", "measured": 10, "regret": 0.0, "curve": curve}
    (series,) = regret_chart({"regret": 0.0}, [policy], "wells").series
    assert len(series.line) > 3


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--policy", "rase"], "Did you mean 'race'"),
        (["--scenario", "memorized"], "Did you mean 'memorised'"),
        (["--capacity", "lots"], "batches such as 3b"),
        (["--budget", "-5"], "'budget' is -5"),
        (["--repeats", "1"], "2 or more"),
        (["--results", "runs.csv"], "just one thing"),
        (["--success", "gates"], "only the runs given with --results"),
    ],
)
def test_simulate_names_a_mistake(cli, study_path, flags, message):
    status, _, err = cli("simulate", study_path, "--runs", 12, "--jobs", 1, *flags)
    assert status == 2
    assert message in err


def test_the_example_policy_runs(study_path):
    example = Path(__file__).parents[2] / "examples" / "own_policy.py"
    out = subprocess.run(
        [sys.executable, example, study_path], capture_output=True, text=True, check=True
    )
    assert [line.split(":")[0] for line in out.stdout.splitlines()[:3]] == [
        "LikelyBest",
        "race",
        "paper",
    ]
