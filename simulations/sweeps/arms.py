"""An arm of a comparison: a policy with its options and study settings."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pkgutil import resolve_name
from typing import Any, cast

from pydantic import ValidationError

from labquota_base.errors import InputError, suggest
from scheduler.engine.plan import CampaignShape, Plan, SchedulerSettings
from scheduler.engine.policy import Policy
from scheduler.engine.registry import checked_options, policy_class, policy_names, unversioned
from simulations.rehearsals.play import TwinUse

PolicyFactory = Callable[..., Policy]
REFERENCE_TRIALS = 3

# A live study cannot name these: one needs the truth, and the others keep state of their own.
SIMULATION_ONLY = {
    "oracle": "simulations.oracle:Oracle",
    "optuna": "simulations.peers.optuna_pruner:OptunaPruner",
    "ocba": "simulations.peers.ocba:Ocba",
    "pybandits": "simulations.peers.pybandits_client:Pybandits",
}


def simulated_policy(name: str) -> PolicyFactory:
    """The class of any policy that can be simulated."""
    if name in SIMULATION_ONLY:
        return cast(PolicyFactory, resolve_name(SIMULATION_ONLY[name]))
    if unversioned(name) not in policy_names():
        known = [*policy_names(), *SIMULATION_ONLY]
        raise InputError(f"there is no policy {name!r}", suggest(name, known))
    return policy_class(name)


@dataclass(frozen=True)
class Arm:
    """A policy to simulate.

    Attributes:
        policy: Its name, or its class.
        options: The arguments of its constructor.
        settings: Keys of `[scheduler]` to change, such as `budget`, `waves` or `stop_regret`.
        capacity: Every campaign's capacity, in designs.
        batches: The same, in multiples of each campaign's batch.
        label: Its name in tables; by default, the policy's.
        lab_limits: Whether it keeps to the labs' capacities.
        times: Multiplies the capacity of every campaign and lab.
        twins: How it comes by banked twins, if `rehearsals` is set. See `StudyTwins`.
    """

    policy: str | PolicyFactory
    options: Mapping[str, object] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)
    capacity: int | None = None
    batches: float | None = None
    label: str = ""
    lab_limits: bool = True
    times: float | None = None
    twins: TwinUse = "earned"

    @property
    def policy_name(self) -> str:
        policy = self.policy
        return policy if isinstance(policy, str) else getattr(policy, "__name__", "custom")

    @property
    def name(self) -> str:
        return self.label or self.policy_name

    def changed(self, **settings: Any) -> "Arm":
        """The same arm with other settings."""
        return replace(self, settings={**self.settings, **settings})

    def with_capacity(self, text: str) -> "Arm":
        """The same arm with so many designs a round, or batches as in 3b, or a multiple: 2x."""
        if text.isdecimal() and int(text) > 0:
            return replace(self, capacity=int(text))
        found = re.fullmatch(r"(\d{1,6}\.?\d*)?([bx])", text)
        if found and (size := float(found[1] or 1)):
            return replace(self, batches=size) if found[2] == "b" else replace(self, times=size)
        remedy = "Give a number of designs, batches such as 3b, or a multiple such as 2x."
        raise InputError(f"the capacity is {text!r}", remedy)

    def factory(self) -> Callable[[], Policy]:
        """Makes a fresh policy for each study."""
        build = simulated_policy(self.policy) if isinstance(self.policy, str) else self.policy
        options = checked_options(build, self.options)
        return lambda: build(**options)

    def adjust(self, plan: Plan) -> Plan:
        """A drawn study's plan under this arm."""
        keys = {**plan.settings.__dict__, **self.settings, "policy": self.policy_name}
        try:
            settings = SchedulerSettings(**keys)
        except ValidationError as error:
            first = error.errors()[0]
            problem = f"the setting {first['loc'][0]!r} is {first['input']!r}"
            raise InputError(problem, f"{first['msg']}.") from error
        shapes = []
        for shape in plan.campaigns:
            capacity = self.capacity or max(1, round((self.batches or 0) * shape.batch))
            changes: dict[str, Any] = (
                {"capacity": capacity} if self.capacity or self.batches else {}
            )
            if "share_measurements" in self.settings:
                changes["sharing"] = settings.share_measurements
            if self.times:
                changes |= _scaled(shape, self.times, plan)
            if shape.lab and not self.lab_limits:
                changes["lab"] = None
            shapes.append(replace(shape, **changes) if changes else shape)
        return replace(plan, settings=settings, campaigns=tuple(shapes))


def _scaled(shape: CampaignShape, times: float, plan: Plan) -> dict[str, Any]:
    batches = math.ceil(times * (shape.capacity // shape.batch))
    lab, least = shape.lab, max(each.replicates for each in plan.campaigns)
    return {
        "capacity": shape.batch * max(batches, 1),
        "lab": lab and replace(lab, capacity=max(round(times * lab.capacity), least)),
    }


def reference_arm(plan: Plan) -> Arm:
    """Three full trials of every agent on every campaign, or all runs of a recorded matrix."""
    waves = max(map(max, plan.trials_on_file)) if plan.trials_on_file else REFERENCE_TRIALS
    settings = {"waves": waves, "stop_regret": 0.0, "budget": None, "share_measurements": False}
    return Arm("full", {}, settings, batches=len(plan.agents), label="reference", lab_limits=False)
