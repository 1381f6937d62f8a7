"""A study that runs in a moment, and the pieces to vary it."""

import csv
from collections import Counter

from scheduler.state import events as ev

AGENTS = """
[[agents]]
name = "ada"
builtin = "ridge-greedy"

[[agents]]
name = "bob"
builtin = "random"

[[agents]]
name = "cy"
builtin = "neighbours-greedy"
"""

CAMPAIGN = """
[[campaigns]]
name = "north"
designs = "designs.csv"
id = "id"
factors = ["x", "y"]
objective = "gain"
rounds = 2
batch = 4
capacity = 9
seed_designs = 3
holdout = 0.25
discovery = { rule = "hits", at_least = 11, need = 4 }
learning = { k = 5, tau = 8, need = 0.8 }
"""

SOUTH = CAMPAIGN.replace("north", "south").replace("rounds = 2", "rounds = 3") + "cost = 2\n"
HISTORY_COLUMNS = "agent,campaign,wave,round,quota,ordered,hits"


def study_text(scheduler='policy = "paper"\nwaves = 2', agents=AGENTS, campaigns=CAMPAIGN):
    return f"seed = 3\n\n[scheduler]\n{scheduler}\n{agents}{campaigns}"


def write_study(folder, text=None, **parts):
    """Writes the study with its table of 100 designs, and returns its path."""
    rows = [
        f"d{x}{y},{x},{y},{x + y + (x * 7 + y * 3) % 5 - 2}" for x in range(10) for y in range(10)
    ]
    (folder / "designs.csv").write_text("\n".join(["id,x,y,gain", *rows, ""]))
    path = folder / "study.toml"
    path.write_text(study_text(**parts) if text is None else text, encoding="utf-8")
    return path


def write_history(path, ledger):
    """Writes the closed rounds of a ledger as a lab would have recorded them."""
    rows, open_rows, hits, seen = [], {}, Counter(), set()
    sharing = {shape.name: shape.sharing for shape in ledger[0].plan.campaigns}
    for event in ledger[1:]:
        if isinstance(event, ev.RoundOpened):
            place = {"campaign": event.campaign, "wave": event.wave, "round": event.round}
            open_rows[event.campaign] = {
                agent: {"agent": agent, **place, "quota": quota, "ordered": 0, "hits": 0}
                | {"measured": 0}
                for agent, quota in event.quotas.items()
            }
            rows += open_rows[event.campaign].values()
        elif isinstance(event, ev.OrderPlaced):
            own = open_rows[event.campaign]
            row, scope = own[event.agent], {"study": 1, "round": 3}.get(sharing[event.campaign], 4)
            place = (event.campaign, row["wave"], row["round"], event.agent)[:scope]
            new = {(place, design) for design in event.designs} - seen
            seen |= new
            row["ordered"] = len(event.designs)
            row["measured"] += len(new)
            next(iter(own.values()))["measured"] -= len(new)  # It gets all the job's wells below.
        elif isinstance(event, ev.JobEnded):
            next(iter(open_rows[event.campaign].values()))["measured"] += len(event.readings)
        elif isinstance(event, ev.RoundReleased):
            for agent, progress in event.progress.items():
                row = open_rows[event.campaign][agent]
                trial = agent, event.campaign, row["wave"]
                row |= {"hits": progress.hits - hits[trial], "discovery": progress.discovery}
                row["learning"], hits[trial] = progress.learning, progress.hits
    with path.open("w", newline="") as file:
        columns = [*HISTORY_COLUMNS.split(","), "discovery", "learning", "measured"]
        writer = csv.DictWriter(file, columns)
        writer.writeheader()
        writer.writerows(rows)
    return path
