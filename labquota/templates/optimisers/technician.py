"""Stands in for the lab: answers each job in inbox/ from reaction.py, until it is stopped."""

import json
import random
import time
from pathlib import Path

from reaction import measure


def answer(job):
    lines = ["id,yield"]
    for well in json.loads((job / "request.json").read_text(encoding="utf-8"))["wells"]:
        name, design = well["design"], well["factors"]  # The values are text.
        numbers = {n: float(design[n]) for n in ("temperature", "catalyst", "water", "ethanol")}
        lines.append(f"{name},{measure(design | numbers) + random.Random(name).gauss(0, 1):.2f}")
    (job / "results.csv").write_text("\n".join(lines) + "\n", encoding="utf-8")
    print(f"Measured {len(lines) - 1} wells of {job.name}.", flush=True)


if __name__ == "__main__":
    while True:
        for batch in sorted(Path(__file__).parent.glob("inbox/[!.]*/batch.csv")):
            if not batch.with_name("results.csv").exists():
                answer(batch.parent)
        time.sleep(0.2)
