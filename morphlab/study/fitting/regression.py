"""The two regressions: which candidate to vote for, and whether the result is any good."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

RIDGE = 5e-4  # on weights scaled by their term's spread


def rank(
    terms: Sequence[np.ndarray], worths: Sequence[np.ndarray], counts: np.ndarray, start: np.ndarray
) -> np.ndarray:
    """Weights under which a softmax over each example's candidates has the most log expected worth.

    Each example has a row of `terms` and a worth from 0 to 1 for each candidate, and `counts` so much.
    """
    table, worth = np.concatenate(terms), np.concatenate(worths)
    sizes = [len(one) for one in worths]
    firsts, counts = np.cumsum([0, *sizes[:-1]]), counts / counts.sum()
    ridge = RIDGE * table.var(axis=0, dtype=float) + 1e-9

    def shares(weights: np.ndarray) -> np.ndarray:
        scores = table @ weights.astype(np.float32)
        odds = np.exp(np.maximum(scores - np.maximum.reduceat(scores, firsts).repeat(sizes), -40))
        return odds / np.add.reduceat(odds, firsts).repeat(sizes)

    # The terms are correlated, so the optimiser works in a basis in which the curvature is about 1.
    first = shares(start)[:, None]
    means = np.add.reduceat(first * table, firsts)
    curvature = (table * first * counts.repeat(sizes).astype(np.float32)[:, None]).T @ table - (
        means.T * counts
    ) @ means
    basis = np.linalg.inv(np.linalg.cholesky(curvature + np.diag(2 * ridge + 1e-5))).T

    def loss(step: np.ndarray) -> tuple[float, np.ndarray]:
        weights = start + basis @ step
        share = shares(weights)
        expected = np.add.reduceat(share * worth, firsts)
        pull = share * (expected.repeat(sizes) - worth) * (counts / expected).astype(np.float32).repeat(sizes)
        return ridge @ weights**2 - counts @ np.log(expected), basis.T @ (pull @ table + 2 * ridge * weights)

    return start + basis @ minimize(loss, np.zeros(len(start)), jac=True, method="L-BFGS-B", tol=1e-6).x


def logistic(terms: np.ndarray, good: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Weights that give the log odds of `good`."""
    counts, signs, ridge = counts / counts.sum(), np.where(good, 1, -1), RIDGE / 4 * terms.var(axis=0) + 1e-6

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        margins = signs * (terms @ weights)
        slope = 2 * ridge * weights - (counts * signs * expit(-margins)) @ terms
        return ridge @ weights**2 - counts @ log_expit(margins), slope

    return minimize(loss, np.zeros(terms.shape[1]), jac=True, tol=1e-7).x
