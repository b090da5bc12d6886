"""The one regression: a softmax over each contest's entries, whose terms are chosen step by step."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize

RIDGE = 5e-4  # on weights scaled by their term's spread
BATCH = 8  # terms that are added between refits
DRAWS = 4  # pairs of entries of each contest, from which the curvature is estimated
PLAINNESS = 1.5  # a product must gain this many times as much as a plain feature


class Contests:
    """For each contest, a row of `factors` and a worth from 0 to 1 for each entry. It `counts` so much.

    A term is a pair of columns, multiplied. The loss is minus the log of the worth that the softmax expects.
    """

    def __init__(
        self, factors: Sequence[np.ndarray], worths: Sequence[np.ndarray], counts: np.ndarray
    ) -> None:
        self.factors, self.worths = np.asfortranarray(np.concatenate(factors)), np.concatenate(worths)
        self.sizes, self.counts = np.array([len(one) for one in worths]), counts / counts.sum()
        self.firsts = self.sizes.cumsum() - self.sizes

    def choose(self, terms: np.ndarray, count: int) -> dict[int, float]:
        """`count` of `terms`, by their rows, each with its weight. The last column of factors must be 1."""
        some = _table(self.factors[:: len(self.factors) // 20000 + 1], terms)
        ridge = RIDGE * some.var(axis=0, dtype=float) + 1e-7
        appeal = np.where(terms[:, 1] == self.factors.shape[1] - 1, PLAINNESS, 1)
        chosen, weights, scores = np.empty(0, int), np.empty(0), np.zeros(len(self.worths), np.float32)
        spare = count // 3  # terms that are tried, and taken out again
        while True:
            curvature = self._curvature(scores, terms) + np.diag(2 * ridge)
            if last := len(chosen) == count + spare:
                kept = _most_needed(curvature[np.ix_(chosen, chosen)], weights, count)
                chosen, weights = chosen[kept], weights[kept]
            else:
                slope = (self.factors.T @ (self._pull(scores)[1][:, None] * self.factors))[tuple(terms.T)]
                more = min(BATCH, count + spare - len(chosen), max(len(chosen), 2))
                chosen = np.append(chosen, _most_promising(curvature, slope, appeal, chosen, more))
                weights = np.pad(weights, (0, more))
            table = _table(self.factors, terms[chosen])
            weights = self._fitted(table, weights, ridge[chosen], curvature[np.ix_(chosen, chosen)])
            scores = table @ weights.astype(np.float32)
            if last:
                return dict(zip(chosen.tolist(), weights.tolist(), strict=True))

    def _fitted(
        self, table: np.ndarray, start: np.ndarray, ridge: np.ndarray, curvature: np.ndarray
    ) -> np.ndarray:
        # The terms are correlated, so the optimiser works in a basis in which the curvature is about 1.
        basis = np.linalg.inv(np.linalg.cholesky(curvature)).T

        def loss(step: np.ndarray) -> tuple[float, np.ndarray]:
            weights = start + basis @ step
            value, pull = self._pull(table @ weights.astype(np.float32))
            return value + ridge @ weights**2, basis.T @ (pull @ table + 2 * ridge * weights)

        return start + basis @ minimize(loss, np.zeros(len(start)), jac=True, method="L-BFGS-B", tol=1e-4).x

    def _shares(self, scores: np.ndarray) -> np.ndarray:
        odds = np.exp(np.maximum(scores - np.maximum.reduceat(scores, self.firsts).repeat(self.sizes), -30))
        return odds / np.add.reduceat(odds, self.firsts).repeat(self.sizes)

    def _pull(self, scores: np.ndarray) -> tuple[float, np.ndarray]:
        """The loss, and its derivative by each score."""
        shares = self._shares(scores)
        expected = np.add.reduceat(shares * self.worths, self.firsts)
        scale = (self.counts / expected).astype(np.float32).repeat(self.sizes)
        return -self.counts @ np.log(expected), shares * (expected.repeat(self.sizes) - self.worths) * scale

    def _curvature(self, scores: np.ndarray, terms: np.ndarray) -> np.ndarray:
        """The terms' covariance within a contest, under the softmax."""
        ladder = self._shares(scores).cumsum(dtype=float)
        draws = np.random.default_rng(0).random((2, max(DRAWS, 20000 // len(self.sizes)), len(self.sizes)))
        rows = np.searchsorted(ladder, np.append(0, ladder)[self.firsts] + draws)
        one, other = np.clip(rows, self.firsts, self.firsts + self.sizes - 1).reshape(2, -1)
        apart = _table(self.factors[one], terms) - _table(self.factors[other], terms)
        apart *= np.sqrt(np.resize(self.counts, len(one)) / (2 * draws.shape[1]))[:, None]
        return (apart.T @ apart).astype(float)


def _table(factors: np.ndarray, terms: np.ndarray) -> np.ndarray:
    table, factors = np.empty((len(factors), len(terms)), np.float32, "F"), np.asfortranarray(factors)
    for column, (first, second) in zip(table.T, terms, strict=True):
        np.multiply(factors[:, first], factors[:, second], out=column)
    return table


def _most_promising(
    curvature: np.ndarray, slope: np.ndarray, appeal: np.ndarray, chosen: np.ndarray, count: int
) -> list[int]:
    """The terms that would most lower a quadratic model of the loss, one after another."""
    curvature, slope, taken = curvature.copy(), slope.astype(float), chosen.tolist()
    for turn in range(len(chosen) + count):
        if turn >= len(chosen):
            gains = appeal * slope**2 / (curvature.diagonal() + 1e-12)
            gains[taken] = -1
            taken.append(int(gains.argmax()))
            slope -= curvature[taken[turn]] * slope[taken[turn]] / curvature[taken[turn], taken[turn]]
        row = curvature[taken[turn]]
        curvature -= np.outer(row, row / row[taken[turn]])
    return taken[len(chosen) :]


def _most_needed(curvature: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    """The `count` terms that are left when those that the others can best stand in for are taken out."""
    kept = np.arange(len(weights))
    while len(kept) > count:
        inverse = np.linalg.inv(curvature[np.ix_(kept, kept)])
        least = int((weights**2 / inverse.diagonal()).argmin())
        weights = np.delete(weights - inverse[least] * weights[least] / inverse[least, least], least)
        kept = np.delete(kept, least)
    return kept
