import json

import pytest

from labquota._api.run import run_study
from labquota._api.studies import allocate, load_study
from scheduler.engine.policies.even import Full
from scheduler.engine.registry import policy_names
from scheduler.history.rounds import LabHistory
from scheduler.state import events as ev
from tests.small_study import (
    CAMPAIGN,
    HISTORY_COLUMNS,
    SOUTH,
    study_text,
    write_history,
    write_study,
)

SCORED = f"{HISTORY_COLUMNS},discovery,learning,resolved"
DECISIONS = ev.RoundOpened | ev.CampaignRested


def history_of(folder, *rows, header=HISTORY_COLUMNS):
    path = folder / "history.csv"
    path.write_text("\n".join([header, *rows, ""]), encoding="utf-8")
    return path


def test_wells_that_a_row_did_not_need_count_as_shared(tmp_path):
    study = load_study(write_study(tmp_path))
    rows = "ada,north,1,1,4,4,0,4", "bob,north,1,1,4,4,0,1", "bob,north,1,2,4,4,0,2"
    path = history_of(tmp_path, *rows, header=f"{HISTORY_COLUMNS},measured")
    (rounds,) = LabHistory(study.plan(), study.campaigns, path).rounds
    assert [trace.shared for each in rounds for trace in each.traces] == [0, 3, 5]


@pytest.mark.parametrize("limits", ["stop_regret = 0", "budget = 70"])
@pytest.mark.parametrize("policy", policy_names())
def test_a_runs_own_history_gives_its_next_quotas(tmp_path, policy, limits):
    scheduler = f'policy = "{policy}"\nwaves = 2\n{limits}'
    study = load_study(write_study(tmp_path, scheduler=scheduler, campaigns=CAMPAIGN + SOUTH))
    events = []
    result = run_study(study, "sqlite://", on_event=events.append)
    compared, told = 0, {(each.wave, each.round): each.reasons for each in result.rounds}
    for count, event in enumerate(events):
        before = events[count - 1]
        if not isinstance(event, DECISIONS) or (
            isinstance(before, DECISIONS) and before.opening[1:]
        ):
            continue
        advice = allocate(study, write_history(tmp_path / "history.csv", events[:count]))
        assert advice.warnings == ()
        advised = {each.campaign: each for each in advice.rounds}
        together = events[count : count + len(event.opening)]
        opened = [each.campaign for each in together if isinstance(each, ev.RoundOpened)]
        assert [each.campaign for each in advice.rounds if each.status == "open"] == opened
        for decision in together:
            given = advised[decision.campaign]
            if isinstance(decision, ev.CampaignRested):
                assert given.reasons == decision.reasons
            else:
                assert given.reasons == told[decision.wave, decision.round][decision.campaign]
                assert (given.wave, given.round) == (decision.wave, decision.round)
                assert given.quotas == decision.quotas
                compared += 1
    assert compared == sum(isinstance(event, ev.RoundOpened) for event in events) > 2
    final = allocate(study, write_history(tmp_path / "history.csv", events))
    assert (final.ending, final.verdict.recommended) == (result.ending, result.recommended)
    assert [agent.estimate for agent in final.verdict.agents] == pytest.approx(
        [agent.estimate for agent in result.verdict.agents]
    )


def test_a_campaign_rests_until_a_wave_ends_elsewhere(tmp_path, monkeypatch):
    usual = Full.allocate

    def south_waits_for_news(policy, view):
        waits = view.shape.name == "south" and not view.evidence.updates
        return view.fund([], "", "no news yet") if waits else usual(policy, view)

    monkeypatch.setattr(Full, "allocate", south_waits_for_news)
    scheduler = 'policy = "full"\nstop_regret = 0'
    study = load_study(write_study(tmp_path, scheduler=scheduler, campaigns=CAMPAIGN + SOUTH))
    rows = ["ada,north,1,1,4,4,1", "ada,north,1,2,4,4,1"]
    south = allocate(study, history_of(tmp_path, rows[0])).rounds[1]
    assert (south.status, south.reasons["ada"]) == ("resting", "no news yet")
    assert allocate(study, history_of(tmp_path, *rows)).rounds[1].status == "open"


def test_a_campaign_that_lags_behind_still_gets_its_quotas(tmp_path):
    path = write_study(tmp_path, campaigns=CAMPAIGN + SOUTH)
    advice = allocate(path, history_of(tmp_path, "ada,north,1,1,4,4,1"))
    assert [(each.status, each.round) for each in advice.rounds] == [("open", 2), ("open", 1)]


def test_no_history_and_an_empty_one_are_round_1(cli, tmp_path):
    path = write_study(tmp_path, agents='[[agents]]\nname = "far"\n[[agents]]\nname = "near"\n')
    status, out, _ = cli("allocate", path, "--json")
    advice = json.loads(out)
    assert (status, advice["quotas"]) == (0, {"north": {"far": 4, "near": 4}})
    assert advice["campaigns"] == [{"name": "north", "status": "open", "wave": 1, "round": 1}]
    assert cli("allocate", path, "--history", history_of(tmp_path), "--json")[1] == out
    rested = history_of(tmp_path, "far,north,1,1,0,0,0")
    assert cli("allocate", path, "--history", rested, "--json")[1] == out
    assert advice["reasons"]["north"]["far"] in cli("allocate", path)[1]


def test_the_designs_need_no_readings(tmp_path):
    campaign = CAMPAIGN.split("seed_designs")[0] + CAMPAIGN.splitlines()[-2]
    path = write_study(tmp_path, campaigns=campaign)
    (tmp_path / "designs.csv").write_text("id,x,y\n" + "".join(f"{i},{i},1\n" for i in range(20)))
    assert sum(allocate(path).quotas["north"].values()) == 9


def test_the_budget_caps_the_quotas_and_ends_the_study(cli, tmp_path):
    path = write_study(tmp_path, scheduler='policy = "uniform"\nbudget = 6\nstop_regret = 0')
    first = "ada,north,1,1,4,4,1"
    assert sum(allocate(path, history_of(tmp_path, first)).quotas["north"].values()) == 2
    history = history_of(tmp_path, first, "bob,north,1,2,2,2,0")
    assert allocate(path, history).ending == "budget"
    out = cli("allocate", path, "--history", history)[1]
    assert "north is finished: the budget is spent" in out
    assert "The study is finished" in out


@pytest.mark.parametrize(
    ("rows", "outcome", "warning"),
    [
        ("4,4,2,,, | 4,4,2,,1.1,", True, None),
        ("4,4,2,,, | 4,2,2,1,0.9,", False, None),
        ("4,4,2,,, | 4,4,1,,,", False, None),
        ("4,4,2,,, | 4,4,2,,,yes", True, None),
        ("4,4,2,,, | 4,4,2,,,", None, "line 3: a finished trial has no outcome"),
        ("4,4,2,,, | 4,4,1,,,yes", True, "line 3: `resolved` disagrees"),
        ("3,3,2,,, | 4,4,2,,,yes", None, "line 3: `resolved` and `learning` are ignored"),
        ("4,4,2,,,no | 4,4,2,,,yes", True, "line 2: `resolved` and `learning` are ignored"),
        ("4,4,2,2,, | 4,4,2,,,no", False, "line 2: `discovery` does not fit the hits"),
        ("4,4,2,,, | 4,4,2,,85,", True, "line 3: `learning` is higher"),
    ],
)
def test_only_a_full_budget_trial_has_an_outcome(tmp_path, rows, outcome, warning):
    study = load_study(write_study(tmp_path))
    lines = [f"ada,north,1,{number},{row}" for number, row in enumerate(rows.split(" | "), 1)]
    history = LabHistory(study.plan(), study.campaigns, history_of(tmp_path, *lines, header=SCORED))
    assert [trace.outcome for each in history.rounds[0] for trace in each.traces] == [None, outcome]
    assert [warning in text for text in history.warnings] == ([True] if warning else [])


def test_a_spreadsheets_history_reads_like_a_clean_one(tmp_path):
    path = write_study(tmp_path)
    rows = ["ada,north,1,1,4,4,3,0.75,,", "ada,north,1,2,4,4,2,1.25,1.1,yes"]
    clean = allocate(path, history_of(tmp_path, *rows, header=SCORED))
    lines = [SCORED.upper(), *(row.replace("ada", " Ada") for row in reversed(rows))]
    text = "\r\n".join(lines).replace(",", ";").replace(".", ",")
    (tmp_path / "saved.csv").write_bytes(text.encode("utf-16"))
    assert allocate(path, tmp_path / "saved.csv") == clean


def test_an_accent_matches_however_it_is_spelt(tmp_path):
    path = write_study(tmp_path, study_text().replace("ada", "Zoe\u0308"))
    advice = allocate(path, history_of(tmp_path, "Zo\u00eb,north,1,1,4,4,1"))
    assert [agent.trials for agent in advice.verdict.agents] == [1, 0, 0]


def test_doubtful_columns_and_totals_are_warned_of(tmp_path):
    rows = [f"{agent},north,1,1,4,4,1,1" for agent in ("ada", "bob", "cy")]
    history = history_of(tmp_path, *rows, header=f"{HISTORY_COLUMNS},resolve")
    column, total = allocate(write_study(tmp_path), history).warnings
    assert "Did you mean 'resolved'?" in column
    assert "line 2: this round's quotas add up to more than the capacity" in total


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ("adda,north,1,1,4,4,1", "Did you mean 'ada'?"),
        ("bob,nort,1,1,4,4,1", "Did you mean 'north'?"),
        ("ada,north,1,1,2,2,0", "line 2 is for the same"),
        ("bob,north,0,1,4,4,1", "1 or more"),
        ("bob,north,1,3,4,4,1", "more than the rounds of north (2)"),
        ("bob,north,9,1,4,4,1", "raise `waves`"),
        ("bob,north,2,2,4,4,1", "no row for wave 2, round 1"),
        ("bob,north,1,1,5,4,1", "more than the batch"),
        ("bob,north,1,1,3,4,1", "more than the quota"),
        ("bob,north,1,1,4,2,3", "not a running total"),
        ("bob,north,1,1,4,4,-1", "0 or more"),
        ("bob,north,1,1,2.5,2,1", "whole number"),
        ("bob,north,1,1,4,four,1", "not a number"),
        ("bob,north,1,1,4,4,", "empty"),
    ],
)
def test_an_inconsistency_names_its_line(cli, tmp_path, row, expected):
    history = history_of(tmp_path, "ada,north,1,1,4,4,1", row)
    status, out, err = cli("allocate", write_study(tmp_path, study_text()), "--history", history)
    assert (status, out) == (2, "")
    assert f"{history}, line 3" in err
    assert expected in err


def test_a_missing_column_lists_the_columns(cli, tmp_path):
    history = history_of(tmp_path, header=HISTORY_COLUMNS.removesuffix(",hits"))
    status, _, err = cli("allocate", write_study(tmp_path), "--history", history)
    assert (status, "no column 'hits'" in err, "quota, ordered, hits" in err) == (2, True, True)
