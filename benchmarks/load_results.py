"""Time `labquota priors` on a million trials: python benchmarks/load_results.py [csv|jsonl]"""

import json
import random
import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from priors.record.loading import load_records
from priors.summaries.benchmarks import summarise
from priors.summaries.estimates import estimate_priors

ROWS = 1_000_000
COLUMNS = ("agent", "campaign", "trial", "resolved", "discovery", "learning")


def trials() -> Iterator[tuple[object, ...]]:
    draw = random.Random(0)
    for row in range(ROWS):
        scores = [round(draw.uniform(0.5, 1.5), 4) for _ in range(2)]
        yield f"agent-{row % 50}", f"campaign-{row // 50 % 20}", row, int(min(scores) >= 1), *scores


def write(path: Path) -> None:
    with path.open("w", encoding="utf-8") as file:
        if path.suffix == ".csv":
            file.write(",".join(COLUMNS) + "\n")
            file.writelines(",".join(map(str, row)) + "\n" for row in trials())
        else:
            rows = (dict(zip(COLUMNS, row, strict=True)) for row in trials())
            file.writelines(json.dumps(row) + "\n" for row in rows)


def main(suffix: str = "csv") -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"results.{suffix}")
        write(path)
        start = time.process_time()
        loaded = load_records([path])
        read = time.process_time()
    estimate_priors(loaded.records, strength=2, pooling=2)
    summarise(*loaded.by_rule[0])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / (2**20 if sys.platform == "darwin" else 2**10)
    print(
        f"{len(loaded.records):,} trials from {suffix}: loaded in {read - start:.1f} s of CPU, "
        f"summarised in {time.process_time() - read:.1f} s, peak {megabytes:.0f} MB"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
