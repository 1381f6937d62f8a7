"""Stores what a user of this release would have on disk, for every later release to open.

`make fixtures` runs it.
"""

import argparse
import contextlib
import json
import shutil
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from unittest import mock

import labquota
from lab_adapters.inbox.lab import InboxLab
from priors.outcome.model import read_outcome_model
from scheduler.state import events as ev
from tests.compatibility.stored import RELEASES, clients, json_of, model_answers
from tests.priors.test_outcome_training import HEADER, made_up_pairs
from tests.scheduler.service import rig
from tests.scheduler.service.player import PREDICTOR, play, ranked
from tests.scheduler.service.storm import IN_SPACE, ON_DEMAND
from tests.small_space import MODEL
from tests.small_study import AGENTS, CAMPAIGN, SOUTH, write_history, write_study
from tests.technician import INBOX, Technician

PRIORS = '[priors]\nresults = ["record.csv"]\n'
RECORD = """agent,campaign,trial,resolved,discovery,learning
ada,north,1,yes,1.25,1.1
ada,south,1,no,0.75,1.05
bob,north,1,no,1.0,0.9
bob,south,1,yes,1.5,1.1
cy,north,1,yes,1.0,1.0
cy,south,1,no,0.75,0.8
"""
FITTED = """outcome_model = "outcome-model.json"
prior_strength = 2.83
pooling = 4
options = { agent_spread = 1.1, interaction_spread = 1.5, noise = 0.2, thrift = 0.0 }
"""
# On a grid, neighbours are exact ties, which each processor's BLAS breaks in its own way.
BUILT_IN = AGENTS.replace("neighbours-greedy", "ridge-greedy")
LIVE_AGENTS = rig.outside("ada", "bob") + '[[agents]]\nname = "cy"\nbuiltin = "ridge-greedy"\n'
NORTH = CAMPAIGN.replace("designs.csv", "bare.csv") + INBOX
LIVE_CAMPAIGNS = NORTH + SOUTH + CAMPAIGN.replace("north", "west") + "controls = 1\n"
ROBOT_SETTINGS = 'waves = 2\nstop_regret = 0.0\nrehearsals = 2\ngoal = { kind = "top", k = 2 }'
ROBOT_CAMPAIGNS = f"""{ON_DEMAND.replace("bare.csv", "designs.csv")}lab = "table"
{IN_SPACE}lab = "robot"

[labs.table]
kind = "replay"

[labs.robot]
kind = "function"
call = "model.py:measure"
capacity = 10
"""


def main(words=None, releases=RELEASES):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--overwrite", action="store_true", help="only before it is released")
    overwrite = parser.parse_args(words).overwrite
    target = releases / ".".join(labquota.__version__.split(".")[:2])
    if target.exists() and not overwrite:
        sys.exit(
            f"{target} exists, and users may hold files like it. Raise the version in "
            "pyproject.toml, or if this one has not been released, give --overwrite (FORCE=1)."
        )
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        with _unplaced(scratch):
            makers = {"offline": _offline, "live": _live, "robot": _robot}
            expected = {name: make(Path(name)) for name, make in makers.items()}
        Path("expected.json").write_text(json.dumps(expected) + "\n")
        for file in [path for path in Path().rglob("*") if path.is_file()]:
            if "-lock" in file.name:
                file.unlink()
                continue
            for place in (scratch, Path(labquota.__file__).parents[1]):
                assert bytes(Path(place)) not in file.read_bytes(), f"{file} names this machine"
        shutil.rmtree(target, ignore_errors=True)
        shutil.copytree(scratch, target)
    print(f"Wrote {target}.")


def _unplaced(scratch):
    """The inbox tells the ledger where it waits, and the hash chain allows no later edit."""
    poll = InboxLab.poll

    def polled(lab, key):
        report = poll(lab, key)
        return replace(report, message=report.message.replace(scratch, "."))

    return mock.patch.object(InboxLab, "poll", polled)


def _offline(folder):
    """A finished study under `paper`, and one on every default that `run` left half done."""
    folder.mkdir()
    study = write_study(folder, scheduler="", agents=PRIORS + BUILT_IN, campaigns=CAMPAIGN + SOUTH)
    (folder / "record.csv").write_text(RECORD)
    db = folder / "study.db"
    paper = labquota.run_study(study, db, policy="paper", name="paper")
    labquota.export_study(db, folder / "export")
    (folder / "export" / "posterior.nc").unlink()  # Large, and only ArviZ reads it.
    released = [n for n, e in enumerate(paper.events) if isinstance(e, ev.RoundReleased)]
    history = write_history(folder / "history.csv", paper.events[: released[3] + 1])

    whole = _run_half(study, db)
    advice = json_of("allocate", study, "--history", history, "--policy", "paper")
    return {
        "paper": paper.to_json(),
        "whole": whole.to_json(),
        "allocate": advice["campaigns"],
        "priors": {"agents": json_of("priors", folder / "export")["agents"]},
    }


def _run_half(study, db):
    """Store the first half of a study, and return the result that the whole of it has."""
    whole, seen = labquota.run_study(study, "sqlite://"), []

    def interrupt(event):
        seen.append(event)
        if len(seen) == len(whole.events) // 2:
            raise KeyboardInterrupt

    with contextlib.suppress(KeyboardInterrupt):
        labquota.run_study(study, db, on_event=interrupt)
    return whole


def _robot(folder):
    """Half a study with a goal, rehearsals, judging on demand, a scored space and a capacity."""
    folder.mkdir()
    (folder / "model.py").write_text(MODEL)
    study = write_study(
        folder, scheduler=ROBOT_SETTINGS, agents=BUILT_IN, campaigns=ROBOT_CAMPAIGNS
    )
    _run_half(study, folder / "study.db")
    half = labquota.read_result(folder / "study.db")
    kinds = {ev.RehearsalEnded, ev.PredictorRanked, ev.WellsOrdered, ev.PeriodStarted}
    assert kinds <= set(map(type, half.events)), "the stored half lacks some of what it is for"
    shutil.rmtree(folder / "__pycache__", ignore_errors=True)
    return {"result": half.to_json(), "audit": json_of("audit", "--db", folder / "study.db")}


def _live(folder):
    """A served study with a fitted model and a prepared campaign, stopped in mid-work."""
    folder.mkdir()
    _fit(folder)
    campaigns = LIVE_CAMPAIGNS.replace("capacity = 9", "capacity = 12")
    settings = f'waves = 2\nstop_regret = 0.0\n{FITTED}\n[service]\npoll_every = "0.05s"\n'
    study = write_study(
        folder, scheduler=settings, agents=PRIORS + LIVE_AGENTS, campaigns=campaigns
    )
    (folder / "record.csv").write_text(RECORD)
    rows = (folder / "designs.csv").read_text().splitlines()
    (folder / "bare.csv").write_text("".join(row.rpartition(",")[0] + "\n" for row in rows))
    with Technician(folder) as technician:
        labquota.prepare_study(study)
    db, links = folder / "study.db", folder / "links.json"
    with labquota.serve(study, links=links) as service:
        seen = _play(rig.Remote(service.keyring.links()), technician)
    assert not labquota.backup(study, "backup.zip").problems
    return {
        **seen,
        "result": labquota.read_result(db).to_json(),
        "audit": json_of("audit", "--db", db),
        "model": model_answers(read_outcome_model(folder / "outcome-model.json")),
    }


def _fit(folder):
    rows = [
        f"{p.agent},c,{p.instance},{k},4,20,8,{p.resolved},{r},{quota},{round(8 * score)}"
        for k, p in enumerate(made_up_pairs(120, 1))
        for r, (quota, score) in enumerate(zip(p.quotas, p.discovery, strict=True), 1)
    ]
    (folder / "pairs.csv").write_text("\n".join([HEADER, *rows, ""]))
    json_of("fit", write_study(folder), "--pairs", folder / "pairs.csv")


def _play(remote, technician):
    """Leave north with a job at the lab, south after a wave, and west with one order in."""

    def act(action, **fields):
        reply = remote.act(action, **fields)
        assert reply["ok"], reply

    def order(agent, campaign):
        lab = trials[agent, campaign, 1]
        status = lab.wait(rig.PATIENCE)
        assert status["state"] == "order", f"the policy does not fund {agent} on {campaign}"
        done = {row["id"] for row in lab.results()}
        left = ranked([row["id"] for row in lab.catalog() if row["id"] not in done], 1)
        return lab.submit(left[: status["quota"]])

    revoked = remote.trial("bob", "west").base
    act("reissue", agent="bob", campaign="west", wave=1)
    trials = clients(remote.operator.get("/api/links"))
    for round_number in (1, 2):
        order("ada", "north"), order("bob", "north")
        job = remote.reach("measuring", round=round_number)["job"]["key"]
        rig.until(lambda: len([*technician.inbox.glob("*/batch.csv")]) > len(technician.batches))
        if round_number == 1:
            technician.work()
            remote.reach("ordering", round=2)
            design = remote.operator.get(f"/api/jobs/{job}")["job"]["designs"][0]
            act("correct-result", job=job, design=design, values={"gain": 12.5})
    for _ in range(3):
        order("ada", "south"), order("bob", "south")
    trials["ada", "south", 1].deliver(PREDICTOR)
    play(trials["bob", "south", 1], 0)
    rig.until(lambda: remote.campaign("south")["wave"] == 2)
    act("correct-outcome", campaign="south", agent="cy", wave=1, outcome="failed")
    placed = order("ada", "west")
    act("override-quota", campaign="west", agent="bob", quota=3)
    act("extend-deadline", campaign="west", by="2h")
    act("capacity", campaign="west", capacity=10)
    act("add-agent", agent="dee", builtin="random")
    act("withdraw-agent", agent="dee")
    act("pause")
    act("resume")
    return {
        "revoked": revoked,
        "at_lab": job,
        "placed": placed["designs"],
        "results": trials["ada", "south", 1].results(),
    }


if __name__ == "__main__":
    main()
