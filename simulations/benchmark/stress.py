"""Whether the claims of `race` hold on a bad instrument, and when trials are dropped."""

from dataclasses import fields, replace

from simulations.benchmark.measures import CLAIMS, claims
from simulations.benchmark.race_variants import FullThenPooled
from simulations.benchmark.runner import BenchmarkRunner
from simulations.benchmark.tables import Table, Tables
from simulations.sources.noisy import NoisySource
from simulations.sources.source import PROTOCOL_SCENARIOS
from simulations.sweeps import statistics as st
from simulations.sweeps.arms import Arm

NOISY_STUDIES = 100  # On each split.
IDENTICAL_STUDIES = 100


def noisy(runner: BenchmarkRunner) -> Tables:
    """The claims under noise and drift, with each kind of sharing."""
    sources = [
        NoisySource(*(getattr(source, f.name) for f in fields(source))) for source in runner.sources
    ]
    rows = []
    for sharing in ("round", "study"):
        cases = [(s, Arm("race").changed(share_measurements=sharing)) for s in PROTOCOL_SCENARIOS]
        for scenario, played in zip(
            PROTOCOL_SCENARIOS, runner.play(cases, NOISY_STUDIES, sources), strict=True
        ):
            rows.append([sharing, scenario, st.mean(played["regret"]).text(4), *claims(played)])
    return {"noisy": Table(["Sharing", "Scenario", "Regret", *CLAIMS], rows)}


def identical(runner: BenchmarkRunner) -> Tables:
    """The bias of the estimates of eight copies of the agent whose rate is nearest a half."""
    sources = [
        source.of_roster([int(abs(source.truth - 0.5).argmin())] * 8) for source in runner.sources
    ]
    full = replace(runner.reference, policy=FullThenPooled)
    arms = {
        "every trial is finished": full,
        "half are dropped at half-time": replace(full, options={"drop": True}),
        "the same, and the belief ignores them": replace(
            full, options={"drop": True, "use_unfinished": False}
        ),
        "race as shipped": Arm("race"),
    }
    results = runner.play([("cold", arm) for arm in arms.values()], IDENTICAL_STUDIES, sources)
    rows = [
        [
            name,
            st.mean(played["error"]).text(3),
            st.mean(played["error"] - results[0]["error"]).text(3),
        ]
        for name, played in zip(arms, results, strict=True)
    ]
    return {"identical": Table(["Study", "Estimate less truth", "Less the first row's"], rows)}
