"""Shows a running study on standard error."""

import sys

from tqdm import tqdm

from scheduler.engine.plan import Plan
from scheduler.state import events as ev


def notice(message: str) -> None:
    """Print a line on standard error, above any progress bar."""
    tqdm.write(message, file=sys.stderr)


class StudyProgress:
    """A bar of rounds on a terminal; in a log, a line for each wave. Call it with each event."""

    def __init__(self, plan: Plan) -> None:
        most = plan.settings.waves * sum(shape.rounds for shape in plan.campaigns)
        layout = "{desc} {bar} round {n} of at most {total} [{elapsed}]"
        self._bar = tqdm(total=most, file=sys.stderr, leave=False, disable=None, bar_format=layout)
        self._wave = 0
        self._ordered = 0

    def __call__(self, event: ev.Event) -> None:
        if isinstance(event, ev.OrderPlaced):
            self._ordered += len(event.designs)
        elif isinstance(event, ev.RoundOpened):
            label = f"Wave {event.wave}: {self._ordered:,} designs ordered so far"
            if self._bar.disable and event.wave > self._wave:
                notice(label)
            self._wave = max(self._wave, event.wave)
            self._bar.set_description_str(label, refresh=False)
            self._bar.update()

    def close(self) -> None:
        self._bar.close()
