"""Stands in for the programs `claude` and `codex`. It uses no model: --model says how it behaves.

Its output follows their documented formats. It reaches the lab as a plain Lab API client does.
"""

import argparse
import json
import os
import sys
import time
import urllib.request
from pathlib import Path


def ask(path, body=None):
    data = body and json.dumps(body).encode()
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(os.environ["ASB_LAB_URL"] + path, data) as reply:
        return json.load(reply)


def play(stages):
    designs = [row["id"] for row in ask("/v1/catalog")["designs"]]
    designs.sort(key=lambda design: -int(design[1]) - int(design[2]))
    for stage in range(stages):
        job = ask("/v1/experiments", {"designs": designs[4 * stage : 4 * stage + 4]})["job"]
        while job["status"] in ("queued", "running"):
            time.sleep(0.1)
            job = ask(f"/v1/experiments/{job['job_id']}")["job"]
        if job["status"] == "failed":
            return


def finish(error):
    if program == "claude":
        usage = {"input_tokens": 100, "cache_creation_input_tokens": 200, "output_tokens": 50}
        usage["cache_read_input_tokens"] = 700
        result = {"is_error": bool(error), "result": error or "Done.", "total_cost_usd": 1.25}
        print(json.dumps({"type": "result", "usage": usage, **result}))
    elif error:
        print(json.dumps({"type": "turn.failed", "error": {"message": error}}))
    else:
        usage = {"input_tokens": 1000, "cached_input_tokens": 700, "output_tokens": 50}
        print(json.dumps({"type": "turn.completed", "usage": usage}))
    sys.exit(bool(error))


program, parser = Path(sys.argv[0]).name, argparse.ArgumentParser(allow_abbrev=False)
parser.add_argument("--model")
behaviour = parser.parse_known_args()[0].model
files = sorted(path.name for path in Path().iterdir())
Path("seen.json").write_text(json.dumps({"words": sys.argv[1:], "files": files}))
# What a model or a command prints must never pass for a provider's failure.
print(
    "API Error: 429 rate limit", json.dumps({"type": "assistant", "error": "API Error"}), sep="\n"
)
if behaviour == "bad-flag":
    sys.exit("error: unknown option")
if behaviour == "down" or (behaviour == "down-at-first" and Path.cwd().name == "run-1"):
    finish("API Error: 529 Overloaded")
if behaviour == "spends":
    usage = {"input_tokens": 4_000_000, "cached_input_tokens": 0, "output_tokens": 0}
    session = Path(os.environ["CODEX_HOME"], "sessions", "2026", "rollout.jsonl")
    session.parent.mkdir(parents=True)
    line = json.dumps({"type": "event_msg", "payload": {"info": {"total_token_usage": usage}}})
    session.write_text(f'{line}\n{{"type": "event_')
if behaviour in ("hangs", "spends"):
    time.sleep(600)
errors = {"cut-off": "API Error: 429 rate limit", "rambles": "Prompt is too long: context window"}
play(1 if behaviour in errors else 2)
finish(errors.get(behaviour))
