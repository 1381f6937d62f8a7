"""Stands in for the lab: answers each job in inbox/ from reaction.py, until it is stopped."""

import csv
import random
import time
from pathlib import Path

from reaction import measure


def answer(job):
    lines = ["id,yield"]
    with (job / "batch.csv").open(encoding="utf-8-sig", newline="") as file:
        for row in csv.DictReader(file):
            numbers = {n: float(row[n]) for n in ("temperature", "catalyst", "water", "ethanol")}
            reading = measure(row | numbers) + random.Random(row["id"]).gauss(0, 1)
            lines.append(f"{row['id']},{reading:.2f}")
    (job / "results.csv").write_text("\n".join(lines) + "\n", encoding="utf-8")
    print(f"Measured {len(lines) - 1} wells of {job.name}.", flush=True)


if __name__ == "__main__":
    while True:
        for batch in sorted(Path(__file__).parent.glob("inbox/[!.]*/batch.csv")):
            if not batch.with_name("results.csv").exists():
                answer(batch.parent)
        time.sleep(0.2)
