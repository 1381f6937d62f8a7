"""The command that forecasts a study: `plan`."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import labquota
from labquota.cli import options
from labquota.cli.output import notice, paragraph, respond, table
from labquota.cli.parsing import command
from labquota_base.errors import InputError

if TYPE_CHECKING:
    from simulations.planning.results import Course


@command(example="plan study.toml --plot plan.png")
@options.study_file
@options.database(help="The database of a running study, to forecast what is left of it.")
@options.stored_study
@click.option("--spread", type=float, help="Without a record: the deviation of the agents' rates.")
@click.option(
    "--capacity",
    "capacities",
    multiple=True,
    help="An option to try: designs a round, batches (3b) or a multiple (2x). Repeatable.",
)
@click.option("--budget", "budgets", type=float, multiple=True, help="A budget to try. Repeatable.")
@click.option("--repeats", type=int, help="The possible studies to play. Default: 30 to 150.")
@click.option("--tolerance", default=0.02, help="The regret that you accept.")
@click.option("--confidence", default=0.9, help="How often regret must be within the tolerance.")
@click.option("--plot", type=options.PATH, metavar="FILE", help="Draw the table in this PNG file.")
@click.option("--jobs", default=-1, metavar="N", help="The cores to use, or -1 for all.")
def plan(file: Path, db: str | None, study: str | None, plot: Path | None, **settings: Any) -> None:
    """Forecast a study's wells, money and days, and its chance of a right answer."""
    from simulations.planning.plot import plot_forecast

    if plot and plot.suffix.lower() != ".png":
        raise InputError("the plot is a PNG file", "End its name in .png.", plot)
    forecast = labquota.plan_study(file, db, name=study, **settings)
    for note in forecast.notes:
        notice(note)
    if plot:
        plot_forecast(forecast, plot)
        notice(f"Wrote {plot}")
    respond(forecast.to_json(), _describe(forecast))


def _describe(forecast: labquota.Forecast) -> Iterator[str]:
    course, currency = forecast.course, forecast.currency
    if so_far := forecast.so_far:
        wells, money = so_far["wells"], so_far["money"]
        yield f"So far it has taken {wells:,} wells and {money:,.0f} {currency}."
    yield paragraph(forecast.sentence).lstrip() + "\n"
    within = f"within {forecast.goal.tolerance:g}"
    header = "", "all-in wells", currency, "days", "right", within, "regret"
    yield table(header, map(_row, forecast.courses))
    error = 100 * max(each.p_correct_se for each in forecast.courses)
    yield paragraph(
        f"These are medians with 80% intervals over {course.studies:,} possible studies, in which "
        f"the agents' rates have a standard deviation of {forecast.spread:.2f}. The chances have "
        f"a standard error of up to {error:.1f} points, which more --repeats would narrow."
    )
    if forecast.so_far:
        yield paragraph(forecast.advice)
    else:
        yield paragraph(f"{forecast.advice} For that, set these in the study file:")
        yield f"\n{forecast.advised.paste}"


def _row(course: Course) -> list[object]:
    chances = f"{course.p_correct:.0%}", f"{course.p_within:.0%}", f"{course.regret:.3f}"
    return [course.name, course.wells, course.money, course.days, *chances]
