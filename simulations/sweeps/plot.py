"""Plots a comparison's regret against its cost."""

from pathlib import Path

from labquota_base.files import atomic_writer
from scheduler.reports.agent_styles import COLOURS
from scheduler.reports.figures import regret_ceiling
from simulations.sweeps.comparison import Comparison

DASHES = "-", "--", ":", "-."


def plot_regret(comparison: Comparison, path: Path) -> None:
    """Regret against cost, with a panel for each scenario."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    policies = comparison.to_json()["policies"]
    columns = min(len(comparison.references), 2)
    rows = -(-len(comparison.references) // columns)
    with rc_context(
        {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}
    ):
        figure = Figure(figsize=(2.5 + 5 * columns, 0.6 + 3.6 * rows), layout="constrained")
        for number, reference in enumerate(comparison.references, 1):
            axes = figure.add_subplot(rows, columns, number)
            rivals = [each for each in comparison.policies if each.scenario == reference.scenario]
            for place, each in enumerate(rivals):
                colour, dash = COLOURS[place % len(COLOURS)], DASHES[place // len(COLOURS) % 4]
                costs = [point.measured for point in each.curve]
                regrets, lows, highs = ([point.regret[k] for point in each.curve] for k in range(3))
                axes.plot(costs, regrets, dash, color=colour, label=each.name)
                axes.fill_between(costs, lows, highs, color=colour, alpha=0.12, linewidth=0)
                regret = each["regret"]
                half = regret.high - regret.value
                axes.errorbar(each["measured"].value, regret.value, half, fmt="o", color=colour)
            bar = reference["regret"].value
            axes.axhline(
                bar, color="black", linewidth=0.8, linestyle="--", label="reference's regret"
            )
            title = f"{reference.scenario} (the reference takes {reference['measured'].value:,.0f})"
            axes.set(title=title, xlabel=f"Mean {comparison.unit}", ylabel="Mean regret")
            own = [each for each in policies if each["scenario"] == reference.scenario]
            top = min(axes.get_ylim()[1], 1.1 * regret_ceiling(reference.to_json(), own))
            axes.set(xlim=(0, None), ylim=(-0.03 * top, top))  # Or the axis hides a regret of 0.
        figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
        figure.suptitle(
            f"Dots: where each policy stops. Lines: never stopping. 95% intervals over "
            f"{comparison.repeats:,} studies.",
            fontsize=9,
        )
        with atomic_writer(path) as file:
            figure.savefig(file, format="png", dpi=120)
