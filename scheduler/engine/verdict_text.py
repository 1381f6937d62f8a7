"""A verdict in plain words."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from labquota_base.words import MOST_NAMED, chance, listed
from scheduler.engine.comparison import Basis, Comparison
from scheduler.engine.evidence import Trace
from scheduler.engine.goals import Challenge, Top
from scheduler.engine.plan import Plan


@dataclass(frozen=True)
class VerdictText:
    """The sentences that a verdict is made of."""

    plan: Plan
    outlook: Comparison
    bases: Sequence[Basis]

    def no_answer(self, any_trials: bool) -> str:
        if not any_trials or "live" not in self.bases:
            return "No results are in, so there is no verdict yet."
        return "Too few agents have results to compare, so there is no verdict yet."

    def nobody_passed(self, traces: Sequence[Trace], nearest: Sequence[Trace]) -> str:
        finished = sum(trace.outcome is not None for trace in traces)
        text = f"Nobody passed: 0 of {finished:,} finished trials were resolved."
        if nearest:
            names = self._names(dict.fromkeys(trace.agent for trace in nearest))
            gates = {"discovery" if t.discovery == t.weaker_score else "learning" for t in nearest}
            campaigns = dict.fromkeys(self.plan.campaign_names[t.campaign] for t in nearest)
            gate = f"the {gates.pop()} gate" if len(gates) == 1 else "a gate"
            share = nearest[0].weaker_score
            # Rounding must not make a miss look like a pass.
            share = share if share >= 1 else min(share, 0.99)
            text += f" {names} came nearest, with {share:.0%} of {gate} on {listed([*campaigns])}."
        return f"{text} The gates may be too hard."

    def answer(self, close: Sequence[int], either: bool) -> str:
        """The answer, how sure it is, and the rivals that are `close`."""
        plan, outlook = self.plan, self.outlook
        if len(plan.agents) - len(plan.withdrawn) == 1 and outlook.goal == Top():
            left = " left" * bool(plan.withdrawn)
            only = f"{self._names(outlook.answer)} is the only agent{left}"
            return f"{self._finding()}{only}, so there is nothing to compare."
        regret = plan.scale.gap(outlook.regret) if plan.scale else f"{outlook.regret:.3f}"
        opening = f"{self._finding()}{self._claim()}, and the expected regret is {regret}."
        group = list(dict.fromkeys([*outlook.tied, outlook.answer[-1], *close]))
        names, which = self._names(group, 5), "any of them" if group[2:] else "either"
        if len(group) == len(outlook.tied):
            ending = f"{which.capitalize()} will do." if either else "More trials could show a gap."
            return f"{opening} {ending}"
        if not close:
            return opening
        if either:
            return f"{opening} {names} are too close to call, and {which} will do."
        return f"{opening} The evidence does not yet separate {names}, and the gap may matter."

    def gaps(self) -> Iterator[str]:
        """The agents that the verdict leaves out, or knows only by their record."""
        sayings: dict[Basis, str] = {
            "none": "{} {} no results, and may be better.",
            "silent": "{} {} never placed an order, and cannot be ranked.",
            "record": "{} {} only a record, and no live results.",
        }
        for basis, saying in sayings.items():
            agents = self.outlook.answer if basis == "record" else range(len(self.bases))
            if own := [
                i for i in agents if self.bases[i] == basis and i not in self.plan.withdrawn
            ]:
                yield saying.format(self._names(own), "have" if own[1:] else "has")

    def _finding(self) -> str:
        """What the leader achieves, give or take half the width of its 90% interval."""
        scale, outlook = self.plan.scale, self.outlook
        if not scale or outlook.goal != Top():
            return ""
        leader, estimates = outlook.leader, outlook.estimates
        low, high = outlook.interval(leader)
        result = scale.with_error(estimates[leader], (high - low) / 2)
        verb = "find" if scale.name else "score"
        if outlook.tied:
            return f"The best agents {verb} {result}. "
        text = f"{self._names([leader])} {verb}s {result}"
        if outlook.runner_up is None:
            return f"{text}. "
        lead = scale.gap(estimates[leader] - estimates[outlook.runner_up])
        return f"{text}, {lead} {'more' if scale.best > scale.worst else 'less'} than the next. "

    def _claim(self) -> str:
        """The answer, and its chance of being right."""
        plan, outlook, goal = self.plan, self.outlook, self.outlook.goal
        answer, tied = outlook.answer, outlook.tied
        odds, chosen = _odds(outlook.probability), self._names(answer, len(answer))
        if isinstance(goal, Challenge):
            margin = plan.scale.gap(goal.margin) if plan.scale else f"{goal.margin:g}"
            it = f"the champion, {plan.agents[goal.champion]}" + f", by {margin}" * bool(
                goal.margin
            )
            tried = [i for i in goal.newcomers if i in outlook.ranked]
            claim = f"{self._names(tried)} {'do' if tried[1:] else 'does'} not beat"
            claim = claim if answer == (goal.champion,) else f"{chosen} beats"
            return f"{claim} {it}: the chance that this is right is {odds}"
        if not tied:
            if goal.k == 1:
                return f"{chosen} is recommended: its chance of being the best is {odds}"
            return f"{chosen} should go on: their chance of being the best {goal.k} is {odds}"
        if goal.k == 1:
            low, high = (_odds(pick(outlook.p_best[list(tied)])) for pick in (min, max))
            each = low if low == high else f"{low} to {high}"
            return f"{self._names(tied)} are tied: each one's chance of being the best is {each}"
        sure = [i for i in answer if i not in tied]
        places = "one place" if goal.k - len(sure) == 1 else f"{goal.k - len(sure)} places"
        lead = f"{self._names(sure, len(sure))} should go on, and " if sure else ""
        return (
            f"{lead}{self._names(tied)} are tied for {places}: with any choice, the chance of "
            f"having the best {goal.k} is about {chance(outlook.probability)}"
        )

    def _names(self, agents: Iterable[int], most: int = MOST_NAMED) -> str:
        return listed([self.plan.agents[agent] for agent in agents], most)


def _odds(probability: float) -> str:
    return chance(probability).replace(">", "over ").replace("<", "under ")
