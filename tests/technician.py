"""A technician who answers an inbox from another thread, with the values of the small study."""

import csv
import threading
from collections import Counter

from tests.small_study import CAMPAIGN, write_study

INBOX = 'lab = { kind = "inbox", settle = 0 }\n'
BARE_TABLE = "id,x,y\n" + "".join(f"d{x}{y},{x},{y}\n" for x in range(10) for y in range(10))


def gain(design):
    x, y = int(design[1]), int(design[2])
    return x + y + (x * 7 + y * 3) % 5 - 2


def write_bare_study(folder, campaigns=CAMPAIGN + INBOX, **parts):
    """The small study, with a table that has ids and factors and nothing else."""
    path = write_study(folder, campaigns=campaigns, **parts)
    (folder / "designs.csv").write_text(BARE_TABLE)
    return path


class Technician:
    """Works while its block lasts, and saves as a German spreadsheet does.

    Attributes:
        batches: The wells of each job that it has measured, by the job's folder.
    """

    def __init__(self, folder, read=gain):
        self.inbox, self.read, self.batches = folder / "inbox", read, {}
        self._done = threading.Event()

    @property
    def wells(self):
        return Counter(design for batch in self.batches.values() for design in batch)

    def work(self):
        for batch in self.inbox.glob("*/batch.csv"):
            if batch.parent.name not in self.batches:
                with batch.open() as file:
                    designs = [row["id"] for row in csv.DictReader(file)]
                self.batches[batch.parent.name] = designs
                rows = [f"{d};{self.read(d)}".replace(".", ",") for d in sorted(designs)]
                draft = batch.with_name("unsaved")
                draft.write_text("\n".join(["Platte", "ID;Gain", *rows, ""]), encoding="utf-16")
                draft.rename(batch.with_name("results.csv"))

    def __enter__(self):
        def shift():
            while not self._done.wait(0.01):
                self.work()

        self._thread = threading.Thread(target=shift, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._done.set()
        self._thread.join()
