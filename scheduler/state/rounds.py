"""One open round: its orders, its jobs, its retries and its replacements."""

from collections.abc import Callable, Mapping, Sequence
from itertools import chain

from lab_adapters.lab import Reading, WellStatus
from scheduler.state.errors import OrderRefusedError, TransitionError
from scheduler.state.events import Purpose
from scheduler.state.tasks import CollectOrders, DrawSeeds, Measure, Release, Task
from scheduler.state.trials import Asked, Order, Trial
from scheduler.state.wells import CONTROLS, EVERYONE, OWN, Wanted, Wells


class OpenRound:
    """Moves from collecting orders, through measuring, to release.

    Attributes:
        task: What it is waiting for.
        orders: Each agent's designs, replacements included.
        claim: How many wells it may still be charged for; the budget keeps them free.
        confirmations: How many wells the budget keeps free to confirm its finished trials.
        purpose: What its current job is for, if the study ordered that job for itself.
        released: Whether its trials have been shown their results.
        confirmed: Whether its confirmations have been ordered.
        allows_repeats: Whether a trial may order a design again. It then gets the reading that it
            has, which uses its quota but no well.
        replacing: Whether it has asked for replacements of lost wells.
        approved: Whether the operator has let it go to the lab.
        sent: The key of the last job that was handed to the lab.
        recount_losses: Whether a reading that it counted on may have been retracted.
        caps_results: False in a study of release 0.1, whose ledger may rest on extra readings.
        controls: The control designs that are yet to join its first job.
        earlier_parts: The readings so far of a job that was split between periods.
        later_parts: The designs that were split off its current job.
    """

    confirmations = 0
    allows_repeats = False
    purpose: Purpose | None = None
    released = confirmed = approved = False
    sent = ""
    recount_losses = _has_recalled = False
    controls: tuple[str, ...] = ()
    earlier_parts: tuple[Reading, ...] = ()
    later_parts: tuple[str, ...] = ()
    _excused: frozenset[int] = frozenset()

    def __init__(
        self,
        collect: CollectOrders,
        finishing: tuple[int, ...],
        wells: Wells,
        trials: dict[int, Trial],
        retries: int,
        caps_results: bool,
    ) -> None:
        self.caps_results = caps_results
        self.task: Task = collect
        self.orders: dict[int, tuple[str, ...]] = {}
        self.claim = sum(collect.quotas.values())
        self._collect = collect
        self._release = Release(*collect[:3], tuple(collect.quotas), finishing)
        self._wells = wells
        self._trials = trials
        self._retries = self._retries_left = retries
        self._fresh_orders: dict[int, tuple[str, ...]] = {}
        self._wanted: Wanted = {}
        self._jobs = 0
        self.replacing = False
        wells.start_round()

    @property
    def awaited(self) -> list[int]:
        """The agents that may still order."""
        quotas = self.task.quotas if isinstance(self.task, CollectOrders) else {}
        waiting = [agent for agent in quotas if agent not in self._fresh_orders]
        return [a for a in waiting if a not in self._excused] if self._excused else waiting

    @property
    def finishing(self) -> tuple[int, ...]:
        """The agents whose full-budget trials end with it."""
        return self._release.finishing

    @property
    def reserved(self) -> int:
        """How many designs the budget keeps free for its steps after the current one."""
        return self.confirmations + (self._first_job if self._is_seeding else 0)

    @property
    def unsent(self) -> int:
        """How many designs it may still send to the lab, retries aside."""
        task = self.task
        at_lab = len(task.designs) if isinstance(task, Measure) and self.sent == task.key else 0
        return self.claim + self.reserved - at_lab

    @property
    def _is_seeding(self) -> bool:
        return isinstance(self.task, DrawSeeds) or self.purpose == "seed"

    @property
    def _first_job(self) -> int:
        return sum(self._collect.quotas.values()) + len(self.controls)

    def awaits(self, agent: int) -> bool:
        """Whether an agent may still order."""
        funded = isinstance(self.task, CollectOrders) and agent in self.task.quotas
        return funded and agent not in self._fresh_orders and agent not in self._excused

    def results(self, agent: int) -> dict[str, Reading]:
        """The usable readings of an agent's own orders, which never outnumber its first one."""
        known, designs = self._known(agent), self.orders.get(agent, ())
        results = {design: known[design] for design in designs if design in known}
        if self.replacing and self.caps_results:
            # Another trial's replacement may have measured what this one has since replaced.
            size = len(designs) - len(self._fresh_orders.get(agent, ()))
            filled = [design for design in results if design in self._trials[agent].missing]
            for design in filled[: max(len(results) - size, 0)]:
                del results[design]
        return results

    def place(self, agent: int, designs: tuple[str, ...], keep: bool = True) -> None:
        """Accept an order, or refuse it and change nothing."""
        self.check(agent, designs)
        trial = self._trials[agent]
        if self.allows_repeats and not keep:  # It has no readings to answer a repeat from.
            designs = tuple(design for design in designs if design not in trial.designs)
        trial.designs.update(designs)
        if trial.missing:
            trial.missing = {d: lost_in for d, lost_in in trial.missing.items() if d not in designs}
        if keep:
            self._end_turn(agent).place(Order(self._collect.round, designs))
        if self.allows_repeats:
            designs = tuple(dict.fromkeys(designs))
        self._fresh_orders[agent] = designs
        self.orders[agent] = self.orders.get(agent, ()) + designs

    def check(self, agent: int, designs: tuple[str, ...]) -> None:
        """Raise an OrderRefusedError unless an order may be placed."""
        if not isinstance(self.task, CollectOrders):
            raise OrderRefusedError("Orders for this round are closed.")
        quota = self.task.quotas.get(agent, 0)
        if agent in self._fresh_orders:
            raise OrderRefusedError("This trial has already ordered in this round.")
        if agent in self._excused:
            raise OrderRefusedError("This trial has given up its quota in this round.")
        if not 1 <= len(designs) <= quota:
            raise OrderRefusedError(f"The order has {len(designs)} designs; the quota is {quota}.")
        if self.allows_repeats:
            return
        trial, distinct = self._trials[agent], set(designs)
        if len(distinct) < len(designs) or not trial.designs.isdisjoint(distinct):
            trial.refuse_repeats(designs, self._repeatable(agent))

    def excuse(self, agent: int, note: str) -> None:
        """Stop waiting for an agent's order."""
        if not self.awaits(agent):
            raise TransitionError("No order is awaited from this trial.")
        self._excused |= {agent}
        self._end_turn(agent).note = note

    def add_controls(self, controls: tuple[str, ...]) -> None:
        """Have its first job measure these too, whatever the agents order."""
        self.controls = controls
        self.claim += len(controls)

    def await_seeds(self, count: int) -> None:
        """Begin with a wave's fresh seed designs, and take orders only after them."""
        self.task = DrawSeeds(*self._collect[:2])
        self.claim = count

    def order_own(self, purpose: Purpose, designs: tuple[str, ...]) -> None:
        """Measure designs for the study itself, and then go on from where the round was."""
        self.purpose, self._retries_left = purpose, self._retries
        if purpose != "seed":
            self.confirmed, self.confirmations, self.approved = True, 0, False
        self._measure_own(designs)

    def end_own(self) -> None:
        """Go on without any more of the wells that the study ordered for itself."""
        self.purpose, self._retries_left, self.claim = None, self._retries, 0
        self.earlier_parts, self.later_parts = (), ()
        if self.released:
            self.task = self._release
        else:
            self.task, self.approved = self._collect, False  # The orders need their own approval.
            self.claim = self._first_job

    def control_wells(self) -> range:
        """Which wells of the current job are controls. They come last."""
        wells = sum(map(len, self._wanted.values())) - len(self.earlier_parts)
        first = wells - len(self._wanted.get(CONTROLS, ()))
        return range(max(first, 0), wells - len(self.later_parts))

    def requote(self, quotas: dict[int, int], finishing: tuple[int, ...]) -> None:
        """Change the quotas while the first orders are being collected."""
        self.task = self._collect = self._collect._replace(quotas=quotas)
        self._release = self._release._replace(agents=tuple(quotas), finishing=finishing)
        self.claim = sum(quotas.values()) + len(self.controls)

    def expel(self, agent: int) -> None:
        """Take a trial out of the round. Wells that are already part of a job stay in it."""
        self.orders.pop(agent, None)
        self._fresh_orders.pop(agent, None)
        self._release = self._release._replace(
            agents=tuple(other for other in self._release.agents if other != agent),
            finishing=tuple(other for other in self._release.finishing if other != agent),
        )
        if self._is_seeding:
            quotas = {other: q for other, q in self._collect.quotas.items() if other != agent}
            self._collect = self._collect._replace(quotas=quotas)
        elif isinstance(self.task, Release):
            self.task = self._release
        elif isinstance(self.task, CollectOrders):
            quotas = {other: quota for other, quota in self.task.quotas.items() if other != agent}
            self.task = self.task._replace(quotas=quotas)
            self.claim = sum(quotas.values()) + len(self.controls)

    def close_orders(self) -> int:
        """Send the orders to the lab, and return how many designs need no well of their own."""
        for agent in self.awaited:
            self._end_turn(agent).note = f"No order arrived in round {self._collect.round}."
        wanted, shared = self._needed()
        if shared:
            new = {owner: set(designs) for owner, designs in wanted.items()}
            for agent, designs in sorted(self._fresh_orders.items()):
                left = new.get(agent) or new.get(EVERYONE, set())
                before = len(left)
                left.difference_update(designs)  # The first to want a design has its well.
                self._trials[agent].shared += len(designs) - before + len(left)
        if self.controls:
            wanted[CONTROLS], self.controls = list(self.controls), ()
        self._measure(wanted)
        return shared

    def recall(self, agent: int, affordable: Callable[[int], bool]) -> tuple[int, int]:
        """Expel a trial, and drop the unsent wells that no other needs.

        Returns how many designs no longer count as ordered, and how many of those as shared.
        """
        order, shared_before = self._fresh_orders.get(agent, ()), self._needed()[1]
        self.expel(agent)
        self._has_recalled, task = True, self.task
        if self.purpose and isinstance(task, Measure):
            needed_by = self.finishing if self.released else self._release.agents
            if not needed_by and self.sent != task.key:
                self.end_own()
            return 0, 0
        if not (order and isinstance(task, Measure)):
            return len(order) * isinstance(task, CollectOrders), 0
        if self.sent == task.key and not self.later_parts:
            return 0, 0
        needed, shared = self._needed()
        wells = [(owner, design) for owner, designs in self._wanted.items() for design in designs]
        sent = len(self.earlier_parts) + len(task.designs) * (self.sent == task.key)
        rest = [(o, d) for o, d in wells[sent:] if o == CONTROLS or d in needed.get(o, ())]
        dropped, is_retry = len(wells) - sent - len(rest), self._retries_left < self._retries
        self._wanted = {}
        for owner, design in wells[:sent] + rest:
            self._wanted.setdefault(owner, []).append(design)
        if dropped:
            self.later_parts = tuple(design for _, design in rest)
            self.claim -= dropped
        if dropped and self.sent != task.key:
            self.task = task._replace(designs=())
            self.end_job((), affordable)
        unshared = shared_before - shared
        return (0, 0) if is_retry else (dropped + unshared, unshared)

    def decline(self, task: Measure) -> int:
        """Give up an unsent job for good. Returns how many designs would have shared its wells."""
        orders, needed = self._fresh_orders, self._needed()[0]
        asked = sum(len(set(orders[agent]) - self._known(agent).keys()) for agent in orders)
        unshared = 0 if self.purpose else asked - sum(map(len, needed.values()))
        self.task = task._replace(designs=task.designs + self.later_parts)
        self.later_parts = ()
        self.end_job((), affordable=lambda _: False)
        return unshared

    def split(self, task: Measure, size: int) -> None:
        """Keep the first designs of its job, and leave the rest for the next job."""
        self.later_parts = task.designs[size:] + self.later_parts
        self.task = task._replace(designs=task.designs[:size])

    def end_job(self, readings: Sequence[Reading], affordable: Callable[[int], bool]) -> None:
        """Take a job's readings; then go on to its rest, a retry, replacements or the release."""
        if self.earlier_parts or self.later_parts:
            assert isinstance(self.task, Measure)
            failures = (Reading(WellStatus.FAILED),) * len(self.task.designs)
            self.earlier_parts += tuple(readings) or failures
            if rest := self.later_parts:
                self.later_parts = ()
                self._next_job(rest)
                return
            readings, self.earlier_parts = self.earlier_parts, ()
        if self.purpose:
            designs = self._wanted[OWN]
            good = [bool(reading.values) for reading in readings] or [False] * len(designs)
            again = tuple(design for design, ok in zip(designs, good, strict=True) if not ok)
            retry = again and self._retries_left and affordable(len(again))
            self._retries_left -= 1
            self._measure_own(again if retry else ())
            return
        failed = self._wells.store(self._wanted, readings)
        if failed and self._has_recalled:  # A recalled order's wells are not tried again.
            failed = self._needed()[0] | {o: failed[o] for o in failed if o == CONTROLS}
        if failed and failed.keys() == {CONTROLS}:
            failed = {}  # Controls alone are not worth keeping every agent waiting.
        if failed and self._retries_left and affordable(sum(map(len, failed.values()))):
            self._retries_left -= 1
            self._measure(failed)
            return
        lost = self._note_losses() if failed else {}
        if lost and not self.replacing and affordable(sum(lost.values())):
            self.replacing, self._retries_left, self._fresh_orders = True, self._retries, {}
            self.task, self.claim = self._collect._replace(quotas=lost), sum(lost.values())
            self._excused = frozenset()
            return
        self._finish(any_lost=bool(lost))

    def _needed(self) -> tuple[Wanted, int]:
        """The wells that the latest orders need, and how many designs need none of their own."""
        orders = self._fresh_orders
        if self.allows_repeats:
            known = {agent: self._known(agent) for agent in orders}
            orders = {a: tuple(d for d in orders[a] if d not in known[a]) for a in orders}
        wanted = self._wells.wanted(orders)
        return wanted, sum(map(len, self._fresh_orders.values())) - sum(map(len, wanted.values()))

    def _known(self, agent: int) -> Mapping[str, Reading]:
        """The readings that may answer an agent's order. A trial's own earlier ones come first."""
        known = self._wells.of(agent)
        if self.allows_repeats and (trial := self._trials.get(agent)):
            return {**known, **trial.readings(self._collect.round - 1)}
        return known

    def _end_turn(self, agent: int) -> Trial:
        assert isinstance(self.task, CollectOrders)
        trial = self._trials[agent]
        trial.steps.append(Asked(self.task.round, self.task.quotas[agent]))
        return trial

    def _repeatable(self, agent: int) -> list[str]:
        """What the lab lost in earlier rounds, and of this round only a batch lost whole."""
        missing, now = self._trials[agent].missing, self._collect.round
        lost_whole = () if self.results(agent) else self.orders.get(agent, ())
        return [*lost_whole, *(design for design in missing if missing[design] < now)]

    def _note_losses(self) -> dict[int, int]:
        """How many wells of its latest order each agent has lost, if any."""
        counts = {}
        for agent, designs in self._fresh_orders.items():
            known = self._known(agent)
            if lost := [design for design in designs if design not in known]:
                self._trials[agent].missing |= dict.fromkeys(lost, self._collect.round)
                counts[agent] = len(lost)
        return counts

    def _measure_own(self, designs: tuple[str, ...]) -> None:
        if designs:
            self._measure({OWN: list(designs)})
        else:
            self.end_own()

    def _measure(self, wanted: Wanted) -> None:
        if not wanted:
            self._finish(any_lost=False)
            return
        self._wanted = wanted
        self._next_job(tuple(chain(*wanted.values())))

    def _next_job(self, designs: tuple[str, ...]) -> None:
        self._jobs += 1
        campaign, wave, number, _ = self._collect
        self.claim = len(designs)
        key = f"c{campaign + 1}-w{wave}-r{number}-j{self._jobs}"
        self.task = Measure(campaign, key, designs, wave)

    def _finish(self, any_lost: bool) -> None:
        if any_lost or self.replacing or self.recount_losses:
            for agent, designs in self.orders.items():
                replacements = len(self._fresh_orders.get(agent, ())) if self.replacing else 0
                lost = len(designs) - replacements - len(self.results(agent))
                self._trials[agent].lost_to_lab += lost
        self.task, self.claim = self._release, 0
