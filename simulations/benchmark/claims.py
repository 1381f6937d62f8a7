"""Whether the claims of `race` hold in hard cases: small studies, noise and dropped trials."""

from collections.abc import Sequence
from dataclasses import fields, replace

import numpy as np

from scheduler.campaigns.campaign import Campaign
from scheduler.studyfile.shapes import shape_of
from simulations.benchmark.measures import CLAIMS, claims
from simulations.benchmark.race_variants import FullThenPooled
from simulations.benchmark.runner import BenchmarkRunner
from simulations.benchmark.tables import Table, Tables, percent, times
from simulations.sources.bank import BankedRuns, graded
from simulations.sources.noisy import NoisySource
from simulations.sources.source import PROTOCOL_SCENARIOS
from simulations.sources.tables import Bank, TableSource
from simulations.sweeps import statistics as st
from simulations.sweeps.arms import Arm
from simulations.sweeps.play import Played

STUDIES = 100  # On each split, for each choice of campaigns.
NOISY_STUDIES = 100  # On each split.
IDENTICAL_STUDIES = 100
TWIN_STUDIES = 1000
SCENARIOS = "honest", "cold"
FEWEST_HITS = 2


def small(runner: BenchmarkRunner) -> Tables:
    """The claims on one campaign and on two, with the world's gates and with small ones."""
    short = [_first_round_only(source) for source in runner.sources]
    short = [
        replace(a, record_bank=b.bank) for a, b in zip(short, [*short[1:], short[0]], strict=True)
    ]
    every, rows = len(runner.world.specs), []
    for sources, counts in ((runner.sources, (1, 2)), (short, (1, 2, every))):
        needs = [shape.hits_needed for source in sources for shape in source.plan.campaigns]
        for count in counts:
            for scenario, played in zip(SCENARIOS, _play(runner, sources, count), strict=True):
                case = [f"{min(needs):.0f} to {max(needs):.0f}", str(count), scenario]
                rows.append([*case, st.mean(played["regret"]).text(4), *claims(played)])
    return {"small": Table(["Hits needed", "Campaigns", "Scenario", "Regret", *CLAIMS], rows)}


def twins(runner: BenchmarkRunner) -> Tables:
    """`race` among five optimisers without a record, on each twin alone and on all of them."""
    runner = replace(runner, world_name="optimisers")
    (source,) = runner.sources
    choices = {each.name: source.of_campaigns([n]) for n, each in enumerate(source.campaigns)}
    cases, rows = [("cold", runner.reference), ("cold", Arm("race"))], []
    for name, chosen in (choices | {"all together": source}).items():
        full, race = runner.play(cases, TWIN_STUDIES, [chosen])
        rows.append(
            [
                name,
                times(st.ratio(full["all_in_first"], race["all_in"])),
                st.mean(full["regret"]).text(3),
                st.excess_regret(race, full).text(3),
                *(percent(st.share(race[what])) for what in ("covered", "lead_covered")),
            ]
        )
    header = ["Twin", "All-in saving", "Reference's regret", "`race`'s, over it"]
    return {"twins": Table([*header, "Rate covered", "Lead covered"], rows)}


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


def _play(runner: BenchmarkRunner, sources: Sequence[TableSource], count: int) -> list[Played]:
    """Play each scenario on `count` campaigns, rotating which campaigns are used."""
    cases, every = [(scenario, Arm("race")) for scenario in SCENARIOS], len(sources[0].campaigns)
    if count >= every:
        return runner.play(cases, STUDIES * every, sources)
    choices = ([(first + step) % every for step in range(count)] for first in range(every))
    parts = [runner.play(cases, STUDIES, [a.of_campaigns(c) for a in sources]) for c in choices]
    return [Played.joined(played) for played in zip(*parts, strict=True)]


def _first_round_only(source: TableSource) -> TableSource:
    """A copy of the source whose campaigns end after one round and have no learning gate."""
    columns = list(zip(*source.bank, strict=True))
    campaigns = list(map(_shortened, source.campaigns, columns))
    bank: Bank = [list(map(_first_round, campaigns, row)) for row in source.bank]
    plan = replace(source.plan, campaigns=tuple(shape_of(each, "study") for each in campaigns))
    return replace(source, plan=plan, campaigns=campaigns, bank=bank)


def _shortened(campaign: Campaign, by_agent: Sequence[BankedRuns]) -> Campaign:
    """A one-round campaign whose gate is the mean hits of an agent at the upper quartile."""
    spec = campaign.spec.model_copy(update={"rounds": 1, "learning": None})
    short = replace(campaign, spec=spec).with_needs(discovery=1)
    hits = [_first_round(short, runs).discovery.mean() for runs in by_agent]
    return short.with_needs(discovery=max(round(np.quantile(hits, 0.75)), FEWEST_HITS))


def _first_round(campaign: Campaign, runs: BankedRuns) -> BankedRuns:
    return graded(campaign, runs.orders[:, : campaign.batch], runs.learning)
