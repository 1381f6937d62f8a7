"""Time and memory, as ratios within one run. Times are CPU times unless they say otherwise."""

import runpy
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np
import psutil
from threadpoolctl import threadpool_limits

from labquota_base.errors import LabquotaError
from priors.outcome.model import default_outcome_model
from priors.record.records import Record
from scheduler.engine.beliefs.beta import BetaBelief
from scheduler.engine.evidence import Clock, Trace
from scheduler.engine.plan import CampaignShape, Plan, SchedulerSettings
from scheduler.engine.policies.paper import Paper
from scheduler.engine.policies.paper_forecast import forecast
from scheduler.engine.policy import RoundView
from scheduler.engine.scheduling import Scheduler
from simulations.benchmark.arms import RIVALS
from simulations.benchmark.runner import BenchmarkRunner
from simulations.benchmark.tables import Table, Tables, times
from simulations.sweeps import statistics as st
from simulations.sweeps.arms import Arm

PLAIN_LOOPS = Path(__file__).parents[2] / "tests" / "reference_paper.py"
REPEATS = 25


class Size(NamedTuple):
    """A made-up study with close agents, none above the threshold: the most work for `paper`."""

    agents: int = 8
    campaigns: int = 6
    batch: int = 48
    level: bool = False  # No live result yet, so that every agent could take the lead.

    def after_one_wave(self, arm: Arm, seed: int) -> Scheduler:
        rng = np.random.default_rng(seed)
        agents = tuple(f"agent {number}" for number in range(self.agents))
        shapes = tuple(
            CampaignShape(f"campaign {number}", 4, self.batch, 3 * self.batch, self.batch)
            for number in range(self.campaigns)
        )
        records = tuple(
            Record(agent, shape.name, int(score >= 1), 1, score)
            for agent in agents
            for shape in shapes
            for score in (np.array([0.8, 0.9, 1.1]) + rng.uniform(-0.09, 0.09, 3)).tolist()
        )
        settings = SchedulerSettings(stop_regret=0.0)
        plan = Plan("speed", seed, agents, shapes, settings, default_outcome_model(), records)
        scheduler = Scheduler(plan, arm.factory()())
        for campaign, shape in enumerate(() if self.level else shapes):
            for agent in rng.choice(self.agents, 3, replace=False).tolist():
                score, size = rng.normal(0.93, 0.15), shape.full_budget
                scheduler.observe(
                    Trace(agent, campaign, 1, 4, size, size, 0, score, None, score >= 1)
                )
        return scheduler


def _decide(scheduler: Scheduler) -> None:
    """Update the belief, and allocate the next wave's first round in every campaign."""
    campaigns = tuple(range(len(scheduler.plan.campaigns)))
    clocks = [Clock(2)] * len(campaigns)
    scheduler.allocate(campaigns, clocks)


def _seconds(scheduler: Scheduler, clock: Callable[[], float]) -> float:
    start = clock()
    _decide(scheduler)
    return clock() - start


def _peak_bytes(scheduler: Scheduler) -> int:
    tracemalloc.start()
    try:
        _decide(scheduler)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def _cost(policy: str, size: Size, repeats: int) -> tuple[float, float]:
    """The median seconds of a decision, and the most megabytes that one needed."""

    def studies() -> list[Scheduler]:
        return [size.after_one_wave(Arm(policy), seed) for seed in range(repeats)]

    _decide(studies()[0])  # Compiles and imports.
    # pybandits works in a process of its own, whose CPU time is not ours.
    clock = time.perf_counter if policy == "pybandits" else time.process_time
    seconds = median(_seconds(each, clock) for each in studies())
    return seconds, max(map(_peak_bytes, studies())) / 1e6


def _growth(policy: str, small: Size, large: Size, repeats: int) -> list[str]:
    """The larger study's time and memory over the smaller's.

    The two are timed in turns, since a shared machine's speed wanders.
    """
    sizes, seconds = (small, large), []
    for seed in range(repeats + 1):
        pair = [size.after_one_wave(Arm(policy), seed) for size in sizes]
        seconds.append([_seconds(each, time.process_time) for each in pair])
    shorter, longer = np.array(seconds[1:]).T  # The first includes compiling.
    less, more = (
        max(_peak_bytes(size.after_one_wave(Arm(policy), seed)) for seed in range(repeats))
        for size in sizes
    )
    return [times(st.ratio(longer, shorter)), f"{more / less:.1f}x"]


def _against_plain_loops(repeats: int) -> list[str]:
    """`paper`, sampling included, against the plain loops given the same samples."""
    plain = runpy.run_path(str(PLAIN_LOOPS))["allocate"]
    policy, ratios = Paper(), []
    for seed in range(repeats + 1):
        scheduler = Size().after_one_wave(Arm("paper"), seed)
        plan, belief = scheduler.plan, scheduler.belief
        assert isinstance(belief, BetaBelief)
        estimates, shape = belief.estimates.tolist(), plan.campaigns[0]
        view = RoundView(
            plan, belief, scheduler.evidence, [Clock(2)], 0, (0,), shape.capacity, np.inf
        )
        twin = replace(view)
        tie_breaks = twin.rng.random(len(estimates)).tolist()
        contenders, sampled = forecast(twin, policy.samples)
        futures = np.ones((len(estimates), *sampled.shape[1:])) * belief.estimates[:, None, None]
        futures[contenders] = sampled
        given = estimates, futures.tolist(), 0.5, shape.batch, shape.capacity, tie_breaks
        lots = twin.rng.random(shape.capacity).tolist()
        start = time.process_time()
        fast = policy.allocate(view).quotas
        middle = time.process_time()
        slow = plain(*given, lots)
        ratios.append((time.process_time() - middle) / (middle - start))
        if list(fast) != slow:
            raise LabquotaError(f"`paper` gave {fast}, but the plain loops gave {slow}.")
    ratios = ratios[1:]  # The first includes compiling.
    spread = f"{median(ratios):.0f}x faster ({min(ratios):.0f} to {max(ratios):.0f}), equal quotas"
    return ["`paper` against plain loops", spread, ""]


def speed(runner: BenchmarkRunner) -> Tables:
    """The cost of a decision: by policy, by size, and against plain loops."""
    repeats = 1 if runner.quick else REPEATS
    with threadpool_limits(1):
        policies = [name for name in ("paper", "race", *RIVALS) if name not in runner.without]
        costs = {name: _cost(name, Size(), repeats) for name in policies}
        rows = [_against_plain_loops(repeats)] if PLAIN_LOOPS.is_file() else []
        for policy in ("paper", "race"):
            larger = {
                "agents": Size(agents=80),
                "campaigns": Size(campaigns=60),
                "capacity and batch": Size(batch=480),
            }
            for name, size in larger.items():
                growth = _growth(policy, Size(), size, repeats)
                rows.append([f"`{policy}`, ten times the {name}", *growth])
        growth = _growth("paper", Size(level=True), Size(80, level=True), repeats)
        rows.append(["`paper`, ten times the agents, all level", *growth])
        seconds, megabytes = _cost("race", Size(100, 20), repeats)
        rows.append(
            ["`race`, 100 agents and 20 campaigns", f"{seconds:.3f} s", f"{megabytes:.0f} MB"]
        )
    by_policy = [
        [name, f"{1000 * seconds:.1f} ms", f"{seconds / costs['paper'][0]:.2f}x"]
        for name, (seconds, _) in costs.items()
    ]
    return {
        "decisions": Table(["Policy", "A decision", "Over paper's"], by_policy),
        "scaling": Table(["Case", "Time", "Peak memory"], rows),
    }


def throughput(runner: BenchmarkRunner) -> Tables:
    """A thousand banked studies on all cores, with nothing saved from before."""
    sweeper, rows = replace(runner.sweeper, folder=None, cluster=None), []
    studies = runner.size(1000)
    for arm in (Arm("race"), Arm("paper").changed(stop_regret=0.0)):
        start = time.perf_counter()
        sweeper.play(runner.sources[0], [("honest", arm)], studies)
        seconds = time.perf_counter() - start
        family = [psutil.Process(), *psutil.Process().children()]
        memory = sum(process.memory_info().rss for process in family) / 1e9
        stops = "never stopping" if arm.settings else "as shipped"
        rows.append(
            [f"{arm.name}, {stops}", f"{studies:,}", f"{seconds:.0f} s", f"{memory:.2f} GB"]
        )
    return {
        "throughput": Table(["Policy", "Studies", "Wall time", "Memory of all processes"], rows)
    }
