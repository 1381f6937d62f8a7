"""Shows progress on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from tqdm import tqdm

from labquota.cli.output import notice
from scheduler.engine.plan import Plan
from scheduler.state import events as ev

track = partial(tqdm, leave=False, disable=None)  # It draws a bar only on a terminal.


@contextmanager
def study_progress(plan: Plan) -> Iterator[Callable[[ev.Event], None]]:
    """A listener for events that draws a bar of rounds, or in a log writes a line for each wave."""
    wave = ordered = 0

    def show(event: ev.Event) -> None:
        nonlocal wave, ordered
        if isinstance(event, ev.OrderPlaced):
            ordered += len(event.designs)
        elif isinstance(event, ev.RoundOpened):
            label = f"Wave {event.wave}: {ordered:,} designs ordered so far"
            if bar.disable and event.wave > wave:
                notice(label)
            wave = max(wave, event.wave)
            bar.set_description_str(label, refresh=False)
            bar.update()
        elif isinstance(event, ev.RehearsalsOrdered):
            label = f"Rehearsals ordered: {event.total:,}"
            if bar.disable:
                notice(label)
            bar.set_description_str(label)

    most = plan.settings.waves * sum(shape.rounds for shape in plan.campaigns)
    layout = "{desc} {bar} round {n} of at most {total} [{elapsed}]"
    with track(total=most, bar_format=layout) as bar:
        yield show
