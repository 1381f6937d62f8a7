"""`race` with ideas taken out, with other thrift or sizes, and with agents run afresh."""

from collections.abc import Sequence
from dataclasses import replace

from simulations.benchmark import race_variants
from simulations.benchmark.arms import MAIN_SCENARIOS, arm_for
from simulations.benchmark.measures import at_equal_regret
from simulations.benchmark.runner import BenchmarkRunner
from simulations.benchmark.tables import Table, Tables, times
from simulations.benchmark.tuning import frozen_arm
from simulations.sources.tables import TableSource
from simulations.sweeps import statistics as st
from simulations.sweeps.arms import Arm, reference_arm
from simulations.sweeps.play import Played

RACE = Arm("race")
AGAINST = "Regret added", "Wells", "Rounds", "Wells at equal regret"
ABLATION_STUDIES = 450  # On each split, like the others.
SIZE_STUDIES = 50
THRIFTS = 0.1, 0.2, 0.35, 0.6
EXACT_STUDIES = {"race": 30, "paper": 15}


def _assuming(**changes: object) -> Arm:
    return Arm(race_variants.Assuming, {"changes": changes})


ABLATIONS = {
    "outcomes only, no gate scores": Arm(race_variants.Coarser, {"keeps_weaker": False}),
    "one score for both gates": Arm(race_variants.Coarser, {"keeps_weaker": True}),
    "no pooling across campaigns": _assuming(agent_spread=0.001, interaction_spread=2.4),
    "the record is never doubted": _assuming(doubt=0.0),
    "fresh starts are not paired": _assuming(start_share=0.0),
    "sharing is ignored in costs": Arm(race_variants.FullSize),
    "lost trials are finished": Arm(race_variants.Finishing),
    "Thompson sampling allocates": Arm(race_variants.ThompsonAllocation, {"most": 2}),
    "one campaign at a time": Arm(race_variants.OneCampaignAtATime),
    "all capacity is used": Arm("race", {"thrift": 0.0}),
    "never stops early": RACE.changed(stop_regret=0.0),
    "also drops slow starters": Arm(race_variants.Dropping),
}


def _over_worlds(runners: Sequence[BenchmarkRunner], arms: Sequence[Arm]) -> Played:
    """The studies of all these worlds, each of which has an arm, with and without a record."""
    parts = []
    for runner, arm in zip(runners, arms, strict=True):
        parts += runner.play([(scenario, arm) for scenario in MAIN_SCENARIOS], ABLATION_STUDIES)
    return Played.joined(parts)


def _against(name: str, played: Played, base: Played) -> list[str]:
    costs = (times(st.ratio(played[cost], base[cost])) for cost in ("all_in", "rounds"))
    return [name, st.excess_regret(played, base).text(4), *costs, at_equal_regret(played, base)]


def ablations(runners: Sequence[BenchmarkRunner]) -> Tables:
    """The effect on regret and cost of changing each part of `race`."""
    whole, *others = (
        _over_worlds(runners, [arm] * len(runners)) for arm in (RACE, *ABLATIONS.values())
    )
    rows = [_against(name, played, whole) for name, played in zip(ABLATIONS, others, strict=True)]
    return {"ablations": Table(["Variant", *AGAINST], rows)}


def thrift(runners: Sequence[BenchmarkRunner]) -> Tables:
    """How `thrift` trades wells for rounds, against `race@1`."""
    first = _over_worlds(runners, [arm_for(runner, "race@1", "cold") for runner in runners])
    rows = []
    for bar in THRIFTS:
        played = _over_worlds(runners, [Arm("race", {"thrift": bar})] * len(runners))
        rows.append(_against(str(bar), played, first))
    return {"thrift": Table(["`thrift`", *AGAINST], rows)}


def _of_size(source: TableSource, agents: int) -> TableSource:
    """A source whose studies have this many agents. The roster is repeated if it is too short."""
    roster = list(range(len(source.builtins)))
    return replace(source.of_roster(roster * -(-agents // len(roster))), entrants=agents)


def sizes(runner: BenchmarkRunner) -> Tables:
    """`race` and Thompson sampling with few and many agents, and little and much capacity."""
    rows = []
    for agents, batches in ((4, 3), (32, 3), (8, 1), (8, 5)):
        sources = [_of_size(source, agents) for source in runner.sources]
        for scenario in ("honest", "cold"):
            arms = [
                replace(frozen_arm(name, scenario), batches=batches)
                for name in ("race", "thompson")
            ]
            reference = reference_arm(sources[0].draw(scenario, 0).plan)
            cases = [(scenario, arm) for arm in (reference, *arms)]
            full, race, thompson = runner.play(cases, SIZE_STUDIES, sources)
            rows.append(
                [
                    str(agents),
                    f"{batches}b",
                    scenario,
                    st.mean(race["regret"]).text(4),
                    st.excess_regret(race, full).text(4),
                    times(st.ratio(race["regret"], race["claimed"])),
                    times(st.ratio(full["ordered"], race["ordered"])),
                    "yes" if st.saving(race, full, "ordered") else "no",
                    at_equal_regret(thompson, race),
                ]
            )
    header = ["Agents", "Capacity", "Scenario", "Regret", "Over the reference", "Over the claim"]
    return {
        "sizes": Table([*header, "Cost ratio", "Valid", "thompson's cost at equal regret"], rows)
    }


def exact(runner: BenchmarkRunner) -> Tables:
    """How far drawing from the bank differs from running the agents afresh."""
    afresh = [replace(source, exact=True) for source in runner.sources]
    rows = []
    for policy, studies in EXACT_STUDIES.items():
        case = [("honest", frozen_arm(policy, "honest"))]
        (banked,), (real,) = runner.play(case, studies), runner.play(case, studies, afresh)
        rows.append(
            [
                policy,
                f"{len(real):,}",
                st.mean(banked["regret"]).text(4),
                st.excess_regret(real, banked).text(4),
                *(times(st.ratio(real[cost], banked[cost])) for cost in ("ordered", "measured")),
            ]
        )
    header = ["Policy", "Studies", "Regret, banked", "Exact, over it"]
    return {
        "exact": Table([*header, "Ordered, exact over banked", "Measured, shared by study"], rows)
    }
