"""Writes the benchmark's figures into its page, and into a data file and a plot beside it."""

import json
import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from labquota_base.files import atomic_writer, write_file
from scheduler.reports.agent_styles import COLOURS
from simulations.benchmark.tables import Table, Tables, filled


def publish(page: Path, tables: Tables) -> None:
    """Replace these tables wherever they are kept. The data file keeps its other tables."""
    write_file(page, filled(page.read_text(encoding="utf-8"), tables))
    data = page.with_suffix(".json")
    kept = json.loads(data.read_text(encoding="utf-8")) if data.is_file() else {}
    kept |= {name: table._asdict() for name, table in tables.items()}
    text = json.dumps(kept, ensure_ascii=False, indent=1)
    write_file(data, re.sub(r"\n {4}|\n {3}(?=[]\"])", "", text) + "\n")  # A row to a line.
    if "curves" in tables:
        plot_curves(tables["curves"], page.with_suffix(".png"))


def plot_curves(curves: Table, path: Path) -> None:
    """Regret against all-in wells, with a column for each world and a row for each scenario."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator

    lines = defaultdict(list)
    for world, scenario, policy, *numbers in curves.rows:
        lines[world, scenario, policy].append(list(map(float, numbers)))
    worlds, scenarios, policies = (list(dict.fromkeys(part)) for part in zip(*lines, strict=True))
    colours = dict(zip(policies, ["black", *COLOURS], strict=False))
    figure = Figure(figsize=(1.4 + 3 * len(worlds), 2.2 * len(scenarios)), layout="constrained")
    panels = figure.subplots(len(scenarios), len(worlds), sharex="col", squeeze=False)
    for (world, scenario, policy), points in lines.items():
        axes = panels[scenarios.index(scenario), worlds.index(world)]
        wells, regret, _, high = np.array(points).T
        axes.plot(wells, regret, color=colours[policy])
        end = wells[-1], regret[-1], high[-1] - regret[-1]
        axes.errorbar(*end, fmt="o", markersize=4, color=colours[policy], label=policy)
        if policy == "reference":
            axes.axhline(regret[0], color="black", linewidth=0.6, linestyle="--")
            axes.set(xscale="log", xlim=(wells[0] / 30, 1.3 * wells[0]))
            axes.set(ylim=(0, max(2.5 * high[0], 0.012)))
            axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
            axes.xaxis.set_major_formatter("{x:,.0f}")
            axes.minorticks_off()
            axes.set_title(f"{world}, {scenario}", fontsize=10)
            axes.spines[["top", "right"]].set_visible(False)
    figure.supxlabel("Mean all-in wells", fontsize=10)
    figure.supylabel("Mean regret", fontsize=10)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    with atomic_writer(path) as file:
        figure.savefig(file, format="png", dpi=90)
