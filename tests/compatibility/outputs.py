"""The keys of what commands print, routes answer and files hold, on the first release's studies."""

import csv
import json
import tempfile
from collections import defaultdict
from functools import cache
from pathlib import Path

import labquota
from tests.compatibility.stored import copy_of, json_of
from tests.scheduler.service import rig

NAMES = {"ada", "bob", "cy", "dee", "north", "south", "west"}
ONE_AGENT = "agent,campaign,resolved\nada,north,yes\n"  # Too few for PyMC, which takes minutes.
_KINDS = {bool: "boolean", int: "number", float: "number", str: "string", list: "array"}


def keys():
    facts = defaultdict(list)
    for subject, document in (_printed() | served()["replies"]).items():
        _add_document(facts, subject, document)
    return facts


def _add_document(facts, subject, value):
    facts[subject] += [] if value is None else [f"gives {_KINDS.get(type(value), 'object')}"]
    if isinstance(value, list):
        for each in value:
            _add_document(facts, f"{subject}[]", each)
    elif isinstance(value, dict):
        for key, each in value.items():
            _add_document(facts, f"{subject}.{'*' if key in NAMES else key}", each)


def _printed():
    with tempfile.TemporaryDirectory() as scratch:
        root = copy_of("0.1", Path(scratch))
        offline, live = root / "offline", root / "live"
        study, db = offline / "study.toml", live / "study.db"
        sweep = ["--policy", "full", "--repeats", 3, "--runs", 4, "--jobs", 1]
        commands = [
            ("init", root / "new"),
            ("check", study),
            ("priors", offline / "record.csv"),
            ("prepare", live / "study.toml"),
            ("calibrate", study, "--campaign", "north", "--splits", 4, "--reference", "random"),
            ("allocate", study, "--history", offline / "history.csv", "--policy", "paper"),
            ("run", study, "--policy", "paper", "--study", "paper"),
            ("simulate", study, *sweep),
            ("plan", study, "--repeats", 2, "--budget", 50, "--jobs", 1),
            ("audit", "--db", db),
            ("backup", live / "study.toml", "--out", root / "again.zip"),
            ("restore", root / "backup.zip", "--out", root / "restored"),
            ("report", "--db", db, "--out", root / "report.html"),
            ("export", "--db", db, "--out", root / "export"),
        ]
        printed = {words[0]: json_of(*words) for words in commands}
        (offline / "record.csv").write_text(ONE_AGENT)
        printed["fit"] = json_of("fit", study, "--pairs", live / "pairs.csv")
        for table in (root / "export").glob("*.csv"):
            with table.open(encoding="utf-8-sig") as file:
                printed[f"export's {table.name}"] = dict.fromkeys(next(csv.reader(file)))
        request = next(live.glob("inbox/*-r2-*/request.json"))
        return printed | {"the inbox's request.json": json.loads(request.read_bytes())}


@cache
def served():
    """The OpenAPI document, and the replies of a live study."""
    with tempfile.TemporaryDirectory() as scratch:
        live = copy_of("0.1", Path(scratch)) / "live"
        links = live / "links.json"
        with labquota.serve(live / "study.toml", links=links):
            remote = rig.Remote(json.loads(links.read_bytes()))
            replies = {"the links file": remote.links}
            replies["operate"] = json_of("operate", "pause", "--why", "x", "--links", links)
            replies["links"] = json_of("links", "--agent", "ada", "--links", links)
            replies["status"] = json_of("status", "--links", links)
            replies["status"]["alerts"].clear()  # They come as the stored study ages.
            replies["status --jobs"] = json_of("status", "--jobs", "--links", links)
            for route in ("actions", "jobs/c1-w1-r1-j1", "verifier/trials"):
                replies[f"GET /api/{route}"] = remote.operator.get(f"/api/{route}")
            trial = remote.trial("ada", "south")
            for route in (
                "campaign",
                "status",
                "catalog?stage=1",
                "seed",
                "holdout",
                "experiments",
            ):
                replies[f"GET /v1/{route}"] = trial.get(f"/v1/{route}")
            job = replies["GET /v1/experiments"]["jobs"][0]["job_id"]
            replies["GET /v1/experiments/JOB"] = trial.get(f"/v1/experiments/{job}")
            assert {reply.pop("code", 200) for reply in replies.values()} == {200}
            document = remote.http.get(f"{remote.links['url']}/openapi.json").json()
    return {"openapi": document, "replies": replies}
