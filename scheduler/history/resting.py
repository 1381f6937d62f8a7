"""Works out from a history which campaigns are resting.

A history has no row for a rest, so its rounds are stepped through as `run` would have.
"""

import math
from collections import deque
from collections.abc import Sequence

from scheduler.engine.plan import Plan
from scheduler.engine.registry import make_policy
from scheduler.engine.scheduling import Scheduler
from scheduler.history.rounds import LabHistory
from scheduler.state.timetable import Timetable, claim_of


def resting_campaigns(plan: Plan, history: LabHistory) -> dict[int, Sequence[str]]:
    """The policy's reasons, by campaign. None rests if the lab has not kept them in step."""
    settings = plan.settings
    if len({clock.opened > 0 for clock in history.clocks if clock.wave <= settings.waves}) < 2:
        return {}  # Either all are amid a wave, or one has just ended.
    scheduler = Scheduler(plan, make_policy(settings.policy, settings.options))
    timetable = Timetable(plan)
    queues = [deque(rounds) for rounds in history.rounds]
    left = math.inf if settings.budget is None else settings.budget - plan.spent_before
    while any(queues):
        if not (opening := timetable.due()):
            return {}
        under_way = {}
        for place, number in enumerate(opening):
            clock, queue = timetable.clocks[number], queues[number]
            if clock.opened == 0:
                quotas, why = scheduler.allocate(number, timetable.clocks, opening[place:], left)
                if timetable.would_rest(number, quotas):
                    timetable.resting[number] = why
                    continue
            if not queue or (queue[0].wave, queue[0].round) != (clock.wave, clock.opened + 1):
                return {}
            past = queue.popleft()
            timetable.open(number, past.quotas)
            left -= claim_of(plan.campaigns[number], past.round, past.quotas)
            if any(past.quotas):
                under_way[number] = past
        for number, past in under_way.items():
            left += claim_of(plan.campaigns[number], past.round, past.quotas) - past.spent
            for trace in past.traces:
                scheduler.observe(trace)
            timetable.close(number)
    return timetable.resting
