"""The geometry of a space: a box with steps, cut by linear constraints.

A point is a row with a number for each factor. Nothing here knows the factors' names.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from labquota_base.arrays import Bools, Floats

# An optimiser that works in single precision misses a bound by up to this share.
SLACK = 1e-6
_ROUNDING = 1e-11
_TRIES = 6
_MOST_SOLVED = 60
_MOST_NODES = 20_000


@dataclass(frozen=True, eq=False)
class Region:
    """The points with `low <= point <= high` and `least <= weights @ point <= most`.

    Attributes:
        step: Each factor's step from `low`, or 0 if it is continuous. `high` is on a step.
        log: Whether each factor has a logarithmic scale.
        weights: A row for each constraint, and a column for each factor.
    """

    low: Floats
    high: Floats
    step: Floats
    log: Bools
    weights: Floats
    least: Floats
    most: Floats

    def broken(self, points: Floats) -> Bools:
        """Which constraints each point breaks."""
        sums = points @ self.weights.T
        slack = (np.abs(points) * np.where(self.step, _ROUNDING, SLACK)) @ np.abs(self.weights.T)
        return np.asarray((sums < self.least - slack) | (sums > self.most + slack))

    def to_unit(self, points: Floats) -> Floats:
        """Points scaled to 0..1, each factor on its own scale."""
        low, high = self._scaled(self.low), self._scaled(self.high)
        return (self._scaled(points) - low) / np.where(high > low, high - low, 1.0)

    def on_steps(self, points: Floats, offset: Floats | float = 0.5) -> Floats:
        """Points moved into the box and onto its steps. Random offsets round without bias."""
        stepped = self.low + np.floor((points - self.low) / self._unit + offset) * self.step
        return np.clip(np.where(self.step, stepped, points), self.low, self.high)

    def nearest(self, point: Floats) -> Floats | None:
        """The closest point of the region, or None if none is found."""
        from scipy.optimize import Bounds, LinearConstraint, milp  # Slow to import.

        # The unknowns are each factor's distance from `low` in units, and then from the target.
        target, eye = (point - self.low) / self._unit, np.eye(len(point))
        size = (self.high - self.low) / self._unit
        weights, least, most = self._in_units(self._unit)
        solution = milp(
            np.concatenate([0 * size, 1 / np.maximum(size, 1)]),
            integrality=np.concatenate([self.step > 0, 0 * size]),
            bounds=Bounds(0, np.concatenate([size.round(), np.inf + size])),
            constraints=[
                LinearConstraint(np.hstack([weights, 0 * weights]), least, most),
                LinearConstraint(np.block([[eye, eye], [-eye, eye]]), [*target, *-target]),
            ],
            options={"node_limit": _MOST_NODES},
        )
        if solution.x is None:
            return None
        found = self.on_steps(self.low + solution.x[: len(point)] * self._unit)
        return None if self.broken(found).any() else found

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """So many points, spread about evenly over the region. They need not be distinct."""
        # Half a step beyond each end gives the ends the same chance as the other steps.
        low = np.where(self.log, self.low, self.low - self.step / 2)
        low, high = self._scaled(low), self._scaled(self.high + self.step / 2)
        found, walks = np.empty((0, len(low))), False
        for _ in range(_TRIES):
            size = (2 * count + 50 if len(self.weights) else count, len(low))
            points = self._unscaled(rng.uniform(low, high, size))
            if walks:
                points = self._walked(points, rng)
            kept = self.settled(points, rng.random(size) if walks else 0.5)
            found = np.vstack([found, kept])
            if len(found) >= count:
                return found[:count]
            walks = walks or len(kept) < len(points) / 8
        # Hardly any steps meet the constraints, so only a solver finds them.
        solved = [self.nearest(point) for point in points[:_MOST_SOLVED]]
        found = np.vstack([found, *(point for point in solved if point is not None)])
        return np.resize(rng.permutation(found), (count if len(found) else 0, len(low)))

    def shifted(self, points: Floats, shifts: Floats) -> Floats:
        """Points moved by shares of each factor's range, and kept in the box."""
        low, high = self._scaled(self.low), self._scaled(self.high)
        return self._unscaled(np.clip(self._scaled(points) + shifts * (high - low), low, high))

    def settled(self, points: Floats, offset: Floats | float) -> Floats:
        """Those of some points that are in the region once they are rounded.

        Each equality is met by solving for one of its factors. A continuous factor keeps five or
        six digits, so that a worklist is readable and the processor's last digit changes no id.
        """
        size = np.where(self.log, points, np.maximum(self.high - self.low, 1e-300))
        digit = 10 ** (np.floor(np.log10(size)) - 5)
        points = np.where(self.step, points, (points / digit).round() * digit)
        points = self.on_steps(points, offset)
        if solved := self._solved_factors:
            equal = self.least == self.most
            missing = self.least[equal] - points @ self.weights[equal].T
            points[:, solved] += missing @ np.linalg.pinv(self.weights[equal][:, solved]).T
            points = self.on_steps(points)
        return points[~self.broken(points).any(axis=1)]

    @cached_property
    def _unit(self) -> Floats:
        return np.where(self.step, self.step, self.high - self.low)

    @cached_property
    def _solved_factors(self) -> list[int]:
        """A factor for each independent equality. The finest are the likeliest to hit a step."""
        weights, chosen = self.weights[self.least == self.most], list[int]()
        fineness = np.abs(weights).sum(axis=0) * self.step
        for factor in np.lexsort((self.low - self.high, fineness)).tolist():
            if len(weights) and np.linalg.matrix_rank(weights[:, [*chosen, factor]]) > len(chosen):
                chosen.append(factor)
        return chosen

    @cached_property
    def _corners(self) -> Floats:
        """Extreme points of the region without its steps, as shares of each range."""
        from scipy.optimize import Bounds, LinearConstraint, milp

        eye = np.eye(len(self.low))
        # With a little of every factor in it, each aim has one solution, whatever the solver.
        tilts = np.random.default_rng(0).normal(size=(4 * len(eye), len(eye)))
        aims = np.vstack([100 * eye, -100 * eye, 0 * eye, 0 * eye]) + tilts
        limits = LinearConstraint(*self._in_units(self.high - self.low))
        solutions = [milp(aim, bounds=Bounds(0, 1), constraints=limits).x for aim in aims]
        return np.array([corner for corner in solutions if corner is not None])

    def _walked(self, points: Floats, rng: np.random.Generator) -> Floats:
        """The points with their constrained factors drawn by hit-and-run (Smith, 1984).

        Directions follow the region's own corners, so a thin region mixes as fast as a round one.
        """
        tied, span = self.weights.any(axis=0), self.high - self.low
        corners, (weights, least, most) = self._corners[:, tied], self._in_units(span)
        centre = corners.mean(axis=0)
        faces = np.vstack([np.eye(len(centre)), weights[:, tied]])
        floor, ceiling = np.append(0 * centre, least), np.append(0 * centre + 1, most)
        log, origin = self.log[tied], (self.low / np.where(span, span, 1))[tied]
        here = np.tile(centre, (len(points), 1))
        for _ in range(10 + 8 * len(centre)):
            ends = rng.integers(len(corners), size=(2, len(points)))
            heading = corners[ends[0]] - corners[ends[1]]
            at, rate = here @ faces.T, heading @ faces.T
            moves = np.abs(rate) > 1e-12
            limits = (np.stack([floor - at, ceiling - at])) / np.where(moves, rate, 1)
            back = np.where(moves, limits.min(axis=0), -1e3).max(axis=1)
            forth = np.where(moves, limits.max(axis=0), 1e3).min(axis=1)
            there = here + (back + rng.random(len(here)) * (forth - back))[:, None] * heading
            # A Metropolis step makes the density even on the logarithmic scales.
            odds = ((here + origin)[:, log] / (there + origin)[:, log]).prod(axis=1)
            here = np.where((rng.random(len(here)) < odds)[:, None], there, here)
        points[:, tied] = self.low[tied] + here.clip(0, 1) * span[tied]
        return points

    def _in_units(self, unit: Floats) -> tuple[Floats, Floats, Floats]:
        """The constraints on distances from `low` in some units, scaled for a solver."""
        weights, start = self.weights * unit, self.weights @ self.low
        scale = np.abs(weights).max(axis=1, initial=0)
        return weights / scale[:, None], (self.least - start) / scale, (self.most - start) / scale

    def _scaled(self, points: Floats) -> Floats:
        return np.log(points, out=np.array(points, dtype=float), where=self.log)

    def _unscaled(self, points: Floats) -> Floats:
        return np.exp(points, out=points.copy(), where=self.log)
