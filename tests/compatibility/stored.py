"""The files that earlier releases left, and ways to use them."""

import contextlib
import io
import json
import shutil
from pathlib import Path

from labquota import Client
from labquota.cli.main import main
from priors.outcome.model import History

RELEASES = Path(__file__).with_name("releases")
EVERY_RELEASE = sorted(folder.name for folder in RELEASES.iterdir() if folder.is_dir())


def copy_of(release, folder):
    """A release's files, in a place where they may be changed."""
    return Path(shutil.copytree(RELEASES / release, folder / release))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def json_of(*words):
    """What a command that succeeds prints with --json."""
    with contextlib.redirect_stdout(io.StringIO()) as out:
        assert main([*map(str, words), "--json"]) == 0, words
    return json.loads(out.getvalue())


def moved(links, url):
    """Stored links at another address, since their own port may be taken."""
    return json.loads(json.dumps(links).replace(links["url"], url))


def clients(links):
    """A client for each trial, by agent, campaign and wave."""
    return {(t["agent"], t["campaign"], t["wave"]): Client(t["url"]) for t in links["trials"]}


def model_answers(model):
    histories = History(1.0, 8.0, 0.25, 0.25), History(9.0, 8.0, 0.75, 1.0)
    return [[model.probability(h), model.hit_rate(h, 80, 1.0, True)] for h in histories]
