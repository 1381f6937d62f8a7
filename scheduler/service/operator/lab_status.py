"""What the status says of each lab that has a capacity."""

from datetime import datetime
from typing import Any

from scheduler.reports.formats import counted, listed
from scheduler.state.periods import LabPeriods
from scheduler.state.study_state import StudyState


def lab_status(state: StudyState, lab: LabPeriods, now: datetime) -> dict[str, Any]:
    """A lab's use in this period, and what waits for a later one."""
    over = lab.is_over(now)
    used, left = (0, lab.limit.capacity) if over else (lab.used, lab.left)
    wells = lab.waiting(left)
    campaigns = [each.name for each in lab.campaigns if state.awaits_period(each.number)]
    waiting = [f"{counted(wells, 'well')} must wait for a later period."] if wells else []
    if campaigns and not state.ended:
        waiting.append(f"There is no room yet for a new round of {listed(campaigns)}.")
    use = f"{lab.limit.name} has been sent {used:,} of this period's {lab.limit.capacity:,} wells."
    if state.ended:
        use = f"The study took {counted(lab.count, 'period')} of {lab.limit.name}."
    ends = None if over or state.ended else lab.ends
    return {
        "name": lab.limit.name,
        "capacity": lab.limit.capacity,
        "period_seconds": lab.limit.seconds,
        "periods": lab.count,
        "used": used,
        "period_ends": ends and ends.isoformat(timespec="seconds"),
        "waiting_wells": wells,
        "waiting_campaigns": campaigns,
        "sentence": " ".join([use, *waiting]),
    }
