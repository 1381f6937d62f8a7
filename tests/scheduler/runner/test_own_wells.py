"""Fresh seed designs and confirmations, in whole studies."""

from collections import Counter

import numpy as np
import pytest

import labquota
from lab_adapters.lab import Reading, WellStatus
from lab_adapters.replay import ReplayLab
from scheduler.state import events as ev
from scheduler.state.transitions import replay
from simulations.agents.roster import RECIPES
from simulations.sources.bank import run_start
from tests.scheduler.reports.test_export import rows_of
from tests.scheduler.service import rig
from tests.small_study import CAMPAIGN, write_study

FRESH = CAMPAIGN + 'starts = "fresh"\n'
CONFIRMED = (
    CAMPAIGN.split("holdout")[0] + 'score = { rule = "best", range = [0, 40], confirm = 3 }\n'
)
THREE_WAVES = 'policy = "full"\nwaves = 3\nstop_regret = 0'
TWO = "".join(f'[[agents]]\nname = "{name}"\nbuiltin = "random"\n' for name in ("ada", "bob"))


class Watched:
    """A random agent that keeps its briefs."""

    def __init__(self, agent):
        self.agent, self.briefs = agent, []

    def start(self, brief, rng):
        self.briefs.append(brief)
        return self.agent.start(brief, rng)

    def __repr__(self):
        return "Watched()"


def ordered(events, purpose):
    return [e.designs for e in events if isinstance(e, ev.WellsOrdered) and e.purpose == purpose]


def test_each_wave_measures_and_pays_for_seed_designs_that_its_trials_share(tmp_path, monkeypatch):
    monkeypatch.setitem(RECIPES, "random", watched := Watched(RECIPES["random"]))
    read = ReplayLab._read
    monkeypatch.setattr(
        ReplayLab,
        "_read",
        lambda *given: Reading(WellStatus.MEASURED, {"gain": read(*given).values["gain"] + 0.5}),
    )
    scheduler = f"{THREE_WAVES}\nshare_measurements = false"
    path = write_study(tmp_path, scheduler=scheduler, agents=TWO, campaigns=FRESH)
    result, (campaign,) = labquota.run_study(path), labquota.load_study(path).campaigns
    starts = ordered(result.events, "seed")
    assert len(set(starts)) == 3
    assert result.measured == result.ordered + 3 * 3
    for brief, start in zip(watched.briefs, np.repeat(starts, 2, axis=0), strict=True):
        assert [brief.ids[row] for row in brief.seed_rows] == list(start)
        assert np.array_equal(brief.seed_values, campaign.values[brief.seed_rows] + 0.5)
        assert set(brief.pool) == set(campaign.pool) - set(brief.seed_rows)
    assert labquota.audit(path.with_suffix(".db")).ok
    labquota.export_study(path.with_suffix(".db"), tmp_path / "export")
    purposes = Counter(row["purpose"] for row in rows_of(tmp_path / "export/measurements.csv"))
    assert purposes == {"seed": 3 * 3, "order": result.ordered}


def test_an_outside_agent_waits_for_its_waves_seed_designs_and_cannot_order_them(tmp_path):
    service = "approve_rounds = true"
    path = rig.live_study(tmp_path, agents=rig.outside("ada"), campaigns=FRESH, service=service)
    with labquota.serve(path) as service:
        remote = rig.Remote(service.keyring.links())
        ada = remote.trial("ada")
        remote.reach("approval")
        assert ada.get("/v1/seed?wait=0")["code"] == 409
        catalog = {row["id"] for row in ada.get("/v1/catalog")["designs"]}
        remote.act("approve", campaign="north")
        seeds = [row["id"] for row in labquota.Client(ada.base).seed()]
        assert (len(seeds), len(catalog), catalog & set(seeds)) == (3, 75 - 3, set())
        assert ada.order(seeds)["code"] == 400
        assert ada.order(sorted(catalog)[:4])["ok"]
        remote.reach("approval")  # The orders are not covered by the seed designs' approval.


def test_banked_runs_of_one_number_share_their_start(tmp_path):
    (campaign,) = labquota.load_study(write_study(tmp_path, campaigns=FRESH)).campaigns
    starts = [tuple(run_start(campaign, run).seed_rows) for run in (0, 0, 1)]
    assert starts[0] == starts[1] != starts[2]
    assert run_start(campaign, 0).discovery is campaign.discovery


def test_fresh_starts_need_a_count(tmp_path):
    path = write_study(tmp_path, campaigns=FRESH.replace("seed_designs = 3", "seed_designs = 0.1"))
    with pytest.raises(labquota.InputError, match="give a count"):
        labquota.load_study(path)


def test_a_confirmed_score_is_the_mean_of_fresh_readings_and_follows_corrections(
    tmp_path, monkeypatch
):
    noise, read = np.random.default_rng(0), ReplayLab._read
    monkeypatch.setattr(
        ReplayLab,
        "_read",
        lambda *given: Reading(
            WellStatus.MEASURED, {"gain": read(*given).values["gain"] + noise.normal(5, 1)}
        ),
    )
    path = write_study(tmp_path, scheduler=THREE_WAVES, agents=TWO, campaigns=CONFIRMED)
    state = replay(labquota.run_study(path).events)
    assert len(state.trials) == 6
    for key, trial in state.trials.items():
        own = trial.readings(2)
        best = max(own, key=lambda design: own[design].values["gain"])
        fresh = [r for d, r in state.own_readings("north", key.wave, "confirm") if d == best]
        assert (len(fresh), trial.progress.final) == (3, True)
        assert trial.progress.score == pytest.approx(
            np.mean([r.values["gain"] for r in fresh]) / 40
        )

    job = [job for job in state.jobs.values() if job.purpose == "confirm"][-1]
    well = job.designs.index(best)
    with labquota.serve(path) as service:
        values = {"gain": job.readings[well].values["gain"] + 12}
        signed = {"who": "pat", "why": "typo", "well": well + 1}
        correct = labquota.ACTIONS["correct-result"]
        service.controls.perform(correct(job=job.key, design=best, values=values, **signed))
        corrected = replay(service.overview.result().events).trials[key]
    assert corrected.progress.score == pytest.approx(trial.progress.score + 12 / 3 / 40)
