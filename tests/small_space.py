"""A small study in a space, whose best yield is 98 on the edge of its constraint."""

MODEL = """\
from math import exp


def measure(design):
    t, a, b = design["t"], design["a"], design["b"]
    distance = ((t - 87.5) / 40) ** 2 + ((a - 35) / 45) ** 2 + ((b - 65) / 45) ** 2
    return 98 * exp(-distance) * (1 if design["base"] == "DBU" else 0.7)
"""
FUNCTION = '{ kind = "function", call = "model.py:measure" }'
HITS = 'discovery = { rule = "hits", at_least = 90, need = 2 }'
SCORE = 'score = { rule = "best", range = [0, 100] }'
SPACE = """
constraints = [{ sum = ["a", "b"], at_most = 100 }]
space.t = { low = 30, high = 120, step = 0.5 }
space.base = ["DBU", "TEA"]
space.a = { low = 0, high = 100, step = 1 }
space.b = { low = 0, high = 100, step = 1 }
"""
BEST = {"t": 87.5, "base": "DBU", "a": 35, "b": 65}

_names = {}
exec(MODEL, _names)
measure = _names["measure"]


def write_space(
    folder,
    more="",
    *,
    lab=FUNCTION,
    judged=HITS,
    agents=("gp-ucb", "random"),
    seeds="6",
    rounds=3,
    batch=4,
    scheduler="",
    model=MODEL,
):
    """An agent is the name of a built-in one, or the keys of its table."""
    (folder / "model.py").write_text(model)
    tables = [each if "=" in each else f'name = "{each}"\nbuiltin = "{each}"' for each in agents]
    lines = [
        f'[scheduler]\npolicy = "full"\nwaves = 1\nstop_regret = 0.0\n{scheduler}',
        '[service]\npoll_every = "0.02s"',
        *(f"[[agents]]\n{table}" for table in tables),
        f'[[campaigns]]\nname = "north"\nobjective = "yield"\nrounds = {rounds}\nbatch = {batch}',
        f"seed_designs = {seeds}" if seeds else "",
        f"lab = {lab}" if lab else "",
        judged,
        more,
        SPACE,
    ]
    path = folder / "study.toml"
    path.write_text("\n".join(lines))
    return path


def write_past(folder, designs):
    rows = [",".join(map(str, [*design.values(), round(measure(design), 2)])) for design in designs]
    (folder / "past.csv").write_text("\n".join([",".join([*designs[0], "yield"]), *rows, ""]))
