"""The readings of a study's control designs, wave by wave."""

from collections.abc import Sequence

from lab_adapters.lab import Reading
from scheduler.state import events as ev
from scheduler.state.transitions import replay

ByWave = dict[int, list[Reading]]


def controls_by_wave(ledger: Sequence[ev.Event]) -> dict[str, dict[str, ByWave]]:
    """By campaign, design and wave. A well that failed has no values."""
    readings: dict[tuple[str, int], Reading] = {}
    for event in ledger:
        if isinstance(event, ev.JobEnded | ev.JobSettled):
            readings.update(((event.key, well), each) for well, each in enumerate(event.readings))
    found: dict[str, dict[str, ByWave]] = {}
    for state in replay(ledger).campaigns:
        if state.shape.controls:
            designs = found[state.shape.name] = {design: {} for design in state.shape.controls}
            for well, (wave, design) in state.control_wells.items():
                if well in readings:
                    designs[design].setdefault(wave, []).append(readings[well])
    return found
