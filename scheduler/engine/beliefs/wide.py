"""The pooled belief on a recorded matrix of many tasks, at a cost in proportion to its cells.

The posterior is the same. But a rate is there a mean over many cells, so it is drawn from its
linear approximation, and single cells are drawn only for the tasks that a policy asks about.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import ndtr

from labquota_base.arrays import Floats, Ints
from scheduler.engine.beliefs.pooled import PooledBelief, PooledOutlook
from scheduler.engine.beliefs.two_way import StandardDraws, TablePosterior


class WidePosterior(TablePosterior):
    """Keeps the levels' covariance as `1 / diagonal + root.T @ root`, by Woodbury's identity."""

    def _fit_levels(self) -> None:
        prior = self.prior
        variants, campaigns = prior.level_mean.shape
        # The prior's precision is a diagonal less the outer product of this vector.
        first = prior.level_precision[0]
        corner = np.sqrt(-first[1] * first[2] / prior.level_precision[1, 2])
        common = np.append(corner, -first[1:] / corner)

        flat, shares = (variants, -1, campaigns), self.shares.reshape(variants, 1, -1)
        lever, scale = self._lever.reshape(flat), shares / self.row_precision.reshape(shares.shape)
        weights = (shares @ self._weight.reshape(flat))[:, 0]
        self._diagonal = prior.level_precision.diagonal() + common**2 + weights
        rows = lever * np.sqrt(scale).transpose(0, 2, 1)
        rows = np.concatenate([rows, np.broadcast_to(common, (variants, 1, campaigns))], axis=1)
        scaled = rows / self._diagonal[:, None]
        self._core = np.linalg.cholesky(np.eye(rows.shape[1]) - scaled @ rows.transpose(0, 2, 1))
        self._root = np.linalg.inv(self._core) @ scaled

        pull = shares @ self._pull.reshape(flat)
        pull -= (scale * self._row_pull.reshape(shares.shape)) @ lever
        pull += (prior.level_mean @ prior.level_precision)[:, None]
        self.level_mean = self._times_covariance(pull[:, None])[:, 0, 0]

    def _log_determinant(self) -> Floats:
        of_core = 2 * np.log(self._core.diagonal(axis1=1, axis2=2)).sum(axis=1)
        return np.asarray(np.log(self._diagonal).sum(axis=1) + of_core)

    def _times_covariance(self, rows: Floats) -> Floats:
        root = self._root[:, None]
        low_rank = rows @ root.transpose(0, 1, 3, 2) @ root
        return np.asarray(rows / self._diagonal[:, None, None] + low_rank)

    def _level_variances(self) -> Floats:
        return np.asarray(1 / self._diagonal + (self._root**2).sum(axis=1))

    def draw_shared(
        self, standard: StandardDraws, slopes: Floats
    ) -> tuple[Ints, Floats, Floats, Floats]:
        """Draw what cells share, as deviations from the means of each draw's variant.

        Returns each agent's place among the variants, priors and agents; the levels; each agent's
        z; and how far those two move the sum of its skills, weighted by `slopes`.
        """
        variant = np.cumsum(self.variants[:-1]).searchsorted(standard.variant)
        _, priors, agents, campaigns = self.kept.shape
        prior = (self.shares.cumsum(axis=1)[variant, :-1] < standard.prior[:, None]).sum(axis=1)
        within = prior * agents + np.arange(agents)
        index = variant[:, None] * (priors * agents) + within
        by_level = slopes * self.kept
        levels = np.empty((len(variant), campaigns))
        pulls, moved = np.empty((2, *index.shape))
        for number in np.unique(variant):
            chosen, root = variant == number, self._root[number]
            own, shared = np.split(standard.level[chosen], [campaigns], axis=1)
            drawn = own / np.sqrt(self._diagonal[number]) + shared[:, : len(root)] @ root
            levels[chosen] = drawn
            for sums, weights in ((pulls, self._lever), (moved, by_level)):
                every = drawn @ weights[number].reshape(-1, campaigns).T
                sums[chosen] = np.take_along_axis(every, within[chosen], axis=1)
        precision = self.row_precision.take(index)
        rows = (standard.row * np.sqrt(precision) - pulls) / precision
        moved += rows * (by_level * self.prior.loading).sum(axis=-1).take(index)
        return index, levels, rows, moved


@dataclass(frozen=True, eq=False)
class WideOutlook(PooledOutlook):
    """Its `skills` hold no draws. `draw_skills` makes those of some campaigns."""

    draw_skills: Callable[[Sequence[int]], Floats]

    def skills_on(self, campaigns: Sequence[int]) -> tuple[Sequence[int], Floats]:
        return campaigns, self.draw_skills(campaigns)


class WideBelief(PooledBelief):
    """The pooled belief of a plan that `is_wide`."""

    _posterior = WidePosterior

    def _look(self, draws: int) -> PooledOutlook:
        agents, campaigns = self.plan.shape
        if draws not in self._draws:
            rng = self.plan.rng("belief")
            levels = StandardDraws.sample(rng, draws, 0, campaigns + 2 * agents + 1).level
            self._draws[draws] = StandardDraws.sample(rng, draws, agents, 0)._replace(level=levels)
        standard = self._draws[draws]
        live, posterior, _ = self._solve()
        assert isinstance(posterior, WidePosterior)

        on_file = np.array(self.plan.trials_on_file)
        weight = 1 / (campaigns * on_file.clip(1))
        unseen = on_file - live.trials
        means, variances = posterior.cell_means(), posterior.cell_variances()
        scale = np.sqrt(1 + variances)
        chances = ndtr(means / scale)
        slopes = np.exp(-0.5 * (means / scale) ** 2) / (np.sqrt(2 * np.pi) * scale)
        centres = (weight * (unseen * chances + live.resolved)).sum(axis=-1)
        # What no other cell shares: a cell's own part of its skill, and the luck of its runs.
        own = np.sqrt(posterior.kept * posterior.prior.variance)
        luck = weight**2 * unseen * (chances * (1 - chances) - slopes**2 * variances)
        slopes *= weight * unseen
        spreads = np.sqrt(((slopes * own) ** 2 + luck).sum(axis=-1))

        index, levels, rows, moved = posterior.draw_shared(standard, slopes)
        rates = centres.take(index) + moved + spreads.take(index) * standard.spare

        def per_draw(columns: Sequence[int], cells: Floats) -> Floats:
            return np.asarray(cells[..., columns].reshape(-1, len(columns)).take(index, axis=0))

        def draw_skills(columns: Sequence[int]) -> Floats:
            at = partial(per_draw, columns)
            shared = levels[:, None, columns] + at(posterior.prior.loading) * rows[..., None]
            # A cell's own part is correlated with the rate's noise, of which it is a term.
            link = at(slopes) * at(own) / spreads.take(index).clip(1e-12)[..., None]
            fresh = self.plan.rng("skills").standard_normal(link.shape)
            normal = link * standard.spare[..., None] + np.sqrt(1 - link**2) * fresh
            return np.asarray(at(means) + at(posterior.kept) * shared + at(own) * normal)

        estimates = np.einsum("v,vpa,vpa->a", posterior.variants, posterior.shares, centres)
        no_skills = np.empty((0, agents, campaigns))
        return WideOutlook(estimates, rates.clip(0, 1), no_skills, draw_skills)
