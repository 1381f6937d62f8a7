"""A study whose jobs wait at the bench, and the files that a plate reader would make of them."""

import csv
import io

from scheduler.service.http.console.sessions import form_token
from tests.scheduler.service import rig

FIRST, SECOND = "c1-w1-r1-j1", "c1-w1-r2-j1"
PLATE = "plate = 96, ranges = { gain = [0, 50] }"
AGENTS = "".join(f'{rig.outside(name)}builtin = "random"\n' for name in ("ada", "bob"))


def campaign(lab=PLATE, keys=""):
    return f'{rig.NO_LEARNING}{keys}\nlab = {{ kind = "inbox", {lab} }}\n'


def at_bench(serve, campaigns=None, **parts):
    """A served study, once its first job is at the bench."""
    parts = {"agents": AGENTS, "service": "requests_per_second = 10000", **parts}
    remote = serve(campaigns=campaigns or campaign(), **parts)
    remote.technician = remote.bearer(remote.links["technician_token"])
    reach(remote, FIRST)
    return remote


def reach(remote, key, state="queued"):
    def job():
        found = remote.operator.get(f"/api/jobs/{key}").get("job")
        return found and found["state"] == state and found

    return rig.until(job)


def worklist(remote, key=FIRST):
    headers = {"Authorization": f"Bearer {remote.links['technician_token']}"}
    reply = remote.http.get(f"{remote.links['url']}/api/jobs/{key}/worklist", headers=headers)
    assert reply.headers["content-type"].startswith("text/csv"), reply.text
    return list(csv.DictReader(io.StringIO(reply.text)))


def grid(label, values):
    """A block of a reader's export, from the text of each well."""
    rows = [
        "\t".join([row, *(str(values.get(f"{row}{n}", "")) for n in range(1, 13))])
        for row in "ABCDEFGH"
    ]
    return "\n".join([label, "\t".join(["", *map(str, range(1, 13))]), *rows, "", ""])


def numbered(rows):
    """A value for each well that tells it from the others."""
    return {row["well"]: 10.5 + number for number, row in enumerate(rows)}


def export(values, first="OD600", second="Signal"):
    """A reader's file with a block of no interest before that of these values."""
    return (grid(first, dict.fromkeys(values, 0.4)) + grid(second, values)).encode()


def recorded(remote, key=FIRST):
    """Each design's recorded gain, or None."""
    return {row["id"]: row.get("gain") for row in reach(remote, key, "ended")["results"]}


class Technician:
    def __init__(self, person, remote):
        self.person = person(remote, "technician")
        self.get, self.token = self.person.get, form_token(remote.service, "technician")

    def send(self, verb, key=FIRST, files=None, **fields):
        """Send a job's form, even if its page no longer offers it."""
        page = self.get("jobs")
        page.forms = [(f"jobs/{key}/{verb}", {"_form": self.token, "who": "Kim"})]
        return self.person.submit(page, files=files, **fields)

    def upload(self, data, key=FIRST, name="plate.txt"):
        return self.send("results", key, [("file", (name, data))])

    def again(self, preview, **fields):
        return self.person.submit(preview, **fields)

    def record(self, preview, **fields):
        return self.again(preview, **{"record": "yes", "who": "Kim", **fields})


def said(page):
    return " ".join(" ".join(page.texts).split())
