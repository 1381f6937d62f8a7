"""A plain agent, as a script over HTTP and as an in-process one that chooses the same."""

import random
import sys

from labquota import Client, TrialOverError

PREDICTOR = "function predict(design) { const d = JSON.parse(design); return +d.x + +d.y; }"


def ranked(ids, skill):
    """Ids are d00 to d99, and their digits add up to about their value."""

    def appeal(design):
        return skill * (int(design[1]) + int(design[2])) + 10 * random.Random(design).random()

    return sorted(ids, key=appeal, reverse=True)


class LocalPlayer:
    def __init__(self, skill):
        self._skill = skill

    def start(self, brief, rng):
        attempt = LocalPlayer(self._skill)
        attempt._brief = brief
        attempt._left = ranked([brief.ids[row] for row in brief.pool], self._skill)
        return attempt

    def choose(self, round_number, quota):
        chosen, self._left = self._left[:quota], self._left[quota:]
        return [self._brief.ids.index(design) for design in chosen]

    def observe(self, rows, values):
        pass

    def predict(self):
        ids = [self._brief.ids[row] for row in self._brief.holdout]
        return [int(design[1]) + int(design[2]) for design in ids]


def play(lab, skill, heard=lambda job: None, javascript=False):
    """See one trial through. `heard` gets each job that the service acknowledged."""
    try:
        for quota in lab.quotas():
            done = {row["id"] for row in lab.results()}
            left = ranked([row["id"] for row in lab.catalog() if row["id"] not in done], skill)
            heard(lab.submit(left[:quota]))
        if lab.wait()["state"] == "deliver":
            if javascript:
                lab.deliver(PREDICTOR)
            else:
                lab.deliver_scores({r["id"]: int(r["x"]) + int(r["y"]) for r in lab.holdout()})
    except TrialOverError:
        pass


if __name__ == "__main__":
    for link in sys.argv[2:] or [None]:
        play(Client(link, patience=120), float(sys.argv[1]), javascript=sys.argv[1] == "2")
