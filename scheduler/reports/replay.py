"""One pass over a ledger, which gathers what a study's result leaves out."""

from collections import Counter, defaultdict
from datetime import datetime
from typing import Any

from scheduler.engine.comparison import Contenders
from scheduler.engine.evidence import Trace
from scheduler.results.result import StudyResult
from scheduler.state import events as ev
from scheduler.state.study_state import StudyState
from scheduler.state.tasks import CollectOrders, Release
from scheduler.state.transitions import apply
from scheduler.state.trials import Trial, TrialKey

# A step costs time in proportion to the campaigns. So when many campaigns finish their rounds one
# at a time, they share steps, or a report's time would grow with the square of their number.
MOST_STEPS_PER_ROUND = 6

Document = dict[str, Any]
Chances = dict[int, dict[str, float]]  # Each agent's P(best), by the length of the ledger.


class Replay:
    """A study step by step.

    Args:
        chances: What an earlier pass over the same ledger worked out. This one adds to it.

    Attributes:
        steps: P(best) at the start, and whenever enough new results led to a decision.
        histories: Each trial after each round in which it was funded. Void ones are left out.
        wave_steps: By campaign, the step at which each of its waves began.
        unused: By campaign, the quota that agents let go.
        resting: The policy's reasons, for each campaign that it has last left without a wave.
    """

    def __init__(self, result: StudyResult, chances: Chances | None = None) -> None:
        started = result.events[0]
        assert isinstance(started, ev.StudyStarted)
        self.state = StudyState(started, result.policy)
        self.steps: list[Document] = []
        self.histories: dict[TrialKey, list[Trace]] = defaultdict(list)
        self.wave_steps: dict[str, list[int]] = defaultdict(list)
        self.unused: Counter[str] = Counter()
        self.resting: dict[str, dict[str, str]] = {}
        self._chances = {} if chances is None else chances
        self._fresh_orders: Counter[str] = Counter()
        self._released: list[Document] = []
        self._rounds_per_step = len(result.plan.campaigns) / MOST_STEPS_PER_ROUND
        self._scheduler = self.state.scheduler

        self._add_step()
        times = result.times or [ev.NO_TIME] * len(result.events)
        for event, at in zip(result.events[1:], times[1:], strict=True):
            self._take(event, at)
        latest = {agent.name: agent.p_best for agent in result.verdict.agents}
        # A correction or a withdrawal moves the belief without any round.
        if self._released or latest != self.steps[-1]["p_best"]:
            self._add_step()

    @property
    def trials(self) -> list[Trial]:
        """Every trial that has had a quota and is not void."""
        return [trial for key, trial in self.state.trials.items() if not self.state.is_void(key)]

    def _take(self, event: ev.Event, at: datetime) -> None:
        deciding = isinstance(event, ev.RoundOpened | ev.CampaignRested)
        intervened = self._scheduler is not self.state.scheduler
        if deciding and (intervened or len(self._released) >= self._rounds_per_step):
            self._add_step()
        closing = isinstance(event, ev.OrdersClosed | ev.RoundReleased)
        task = self.state.task(getattr(event, "campaign", "")) if closing else None
        apply(self.state, event, at)
        match event:
            case ev.RoundOpened():
                self.resting.pop(event.campaign, None)
                self.wave_steps[event.campaign] += [len(self.steps) - 1] * (event.round == 1)
            case ev.CampaignRested():
                self.resting[event.campaign] = event.reasons
            case ev.OrderPlaced():
                self._fresh_orders[event.campaign] += len(event.designs)
            case ev.OrdersClosed() if isinstance(task, CollectOrders):
                self._count_orders(event.campaign, task)
            case ev.RoundReleased() if isinstance(task, Release):
                place = {"campaign": event.campaign, "wave": task.wave, "round": task.round}
                self._released.append(place)
                for agent in event.progress:
                    key = TrialKey(agent, event.campaign, task.wave)
                    self.histories[key].append(self.state.trace(key))
            case ev.TrialRegraded() | ev.OutcomeCorrected():
                key = TrialKey(event.agent, event.campaign, event.wave)
                self.histories[key][-1] = self.state.trace(key)
            case ev.TrialVoided():
                self.histories.pop(TrialKey(event.agent, event.campaign, event.wave), None)

    def _count_orders(self, campaign: str, closed: CollectOrders) -> None:
        ordered = self._fresh_orders.pop(campaign, 0)
        self.unused[campaign] += max(sum(closed.quotas.values()) - ordered, 0)

    def _add_step(self) -> None:
        state, length = self.state, self.state.length
        if length not in self._chances:
            contenders = Contenders(state.plan, state.scheduler.evidence)
            p_best = contenders.compare(state.scheduler.belief.outlook()).p_best.tolist()
            self._chances[length] = dict(zip(state.plan.agents, p_best, strict=True))
        self.steps.append(
            {
                "step": len(self.steps),
                "rounds": self._released,
                "measured": state.measured,
                "p_best": self._chances[length],
            }
        )
        self._released, self._scheduler = [], state.scheduler
