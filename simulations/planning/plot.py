"""Plots what each way of running a study takes against how often it is right."""

from collections.abc import Iterable
from pathlib import Path

from labquota_base.files import atomic_writer
from scheduler.reports.agent_styles import COLOURS
from simulations.planning.results import Course, Forecast
from simulations.sweeps.statistics import Z


def plot_forecast(forecast: Forecast, path: Path) -> None:
    """A row for each course, with its wells, money, days and chance of a right answer."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    courses = forecast.courses
    panels: dict[str, list[Iterable[float]]] = {
        "All-in wells": [vars(each.wells).values() for each in courses],
        f"Money ({forecast.currency})": [vars(each.money).values() for each in courses],
        "Days": [vars(each.days).values() for each in courses],
        "Right answer (%)": [_percent(each) for each in courses],
    }
    colours = [COLOURS[0] if each is forecast.course else "dimgrey" for each in courses]
    with rc_context({"text.parse_math": False}):
        figure = Figure(figsize=(11, 1.3 + 0.4 * len(courses)), layout="constrained")
        for axes, title in zip(figure.subplots(1, len(panels), sharey=True), panels, strict=True):
            lows, middles, highs = zip(*panels[title], strict=True)
            axes.hlines(range(len(courses)), lows, highs, colours, linewidth=2)
            axes.scatter(middles, range(len(courses)), color=colours, clip_on=False, zorder=3)
            axes.set(xlabel=title, xlim=(0, None), ylim=(len(courses) - 0.5, -0.5))
            axes.set_yticks(range(len(courses)), [each.name for each in courses])
            axes.xaxis.set_major_formatter("{x:,.10g}")
            axes.locator_params("x", nbins=4)
            axes.spines[["top", "right"]].set_visible(False)
            axes.grid(axis="x", alpha=0.3)
        axes.set(xlim=(0, 100))
        caption = "Medians with 80% intervals. The chance has its 95% sampling interval."
        figure.suptitle(caption, fontsize=9)
        with atomic_writer(path) as file:
            figure.savefig(file, format="png", dpi=120)


def _percent(course: Course) -> list[float]:
    return [100 * (course.p_correct + side * Z * course.p_correct_se) for side in (-1, 0, 1)]
