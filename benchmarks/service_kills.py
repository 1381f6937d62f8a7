"""Kills `labquota serve` at seeded points, and checks its promises after every kill.

From the repository's root: python -m benchmarks.service_kills [--kills 100] [--layout NAME]
"""

import argparse
import tempfile
import time
from collections import Counter
from itertools import count
from pathlib import Path

import psutil

from tests.scheduler.service import storm

KILLS_PER_STUDY = 18
WAVES = 4


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100, help="at least this many")
    parser.add_argument("--layout", choices=storm.LAYOUTS, default="two labs", help="of the study")
    options, began = parser.parse_args(), time.monotonic()
    killed: Counter[str] = Counter()
    for seed in count(1):
        with tempfile.TemporaryDirectory() as folder:
            killed += storm.weather(
                Path(folder), seed, KILLS_PER_STUDY, WAVES, None, options.layout
            )
        if killed.total() >= options.kills:
            break
    for point, kills in killed.items():
        print(f"{kills:4} {point}")
    print(
        f"{killed.total():4} kills in {seed} studies: no order lost, no experiment repeated, every "
        f"audit passed.\n{time.monotonic() - began:.0f} s; load {psutil.getloadavg()[0]:.1f} on "
        f"{psutil.cpu_count()} cores."
    )


if __name__ == "__main__":
    main()
