"""Intervals and tests for segments' figures. Each takes arrays, and gives NaN where there are too few rows."""

import numpy as np
from scipy.special import chdtrc, chdtri, ndtri, stdtr, stdtrit, xlogy

from sapwood.evaluation.outcomes import ratio
from sapwood.evaluation.significance import holm

LEVEL = 0.05  # of every test, and what every interval leaves out


def wilson_interval(rate: np.ndarray, n: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The score interval of a proportion (Wilson 1927)."""
    z = ndtri(1 - LEVEL / 2)
    centre, reach = n * rate + z**2 / 2, z * np.sqrt(n * np.maximum(rate * (1 - rate), 0) + z**2 / 4)
    return np.clip((centre - reach) / (n + z**2), 0, rate), np.clip((centre + reach) / (n + z**2), rate, 1)


def t_interval(mean: np.ndarray, variance: np.ndarray, n: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Student's interval of a mean. ``variance`` has the divisor ``n``."""
    freedom = _degrees_of_freedom(n)
    reach = stdtrit(freedom, 1 - LEVEL / 2) * np.sqrt(variance / freedom)
    return mean - reach, mean + reach


def poisson_interval(events: np.ndarray, exposure: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The exact interval of a rate (Garwood 1936)."""
    low = np.where(events > 0, chdtri(2 * events, 1 - LEVEL / 2), 0)
    return ratio(low, 2 * exposure), ratio(chdtri(2 * events + 2, LEVEL / 2), 2 * exposure)


def compare_means(difference: np.ndarray, variance: np.ndarray, n: np.ndarray, m: np.ndarray) -> np.ndarray:
    """The p-value of a difference between the means of ``n`` and ``m`` rows, given the variance of the first."""
    freedom = _degrees_of_freedom(n)
    error = np.sqrt(variance / freedom * (1 + ratio(n, m)))
    return 2 * stdtr(freedom, -ratio(np.abs(difference), error))


def _degrees_of_freedom(n: np.ndarray) -> np.ndarray:
    return np.where(n > 1.5, n - 1, np.nan)


def compare_rates(first: np.ndarray, n: np.ndarray | float, second: np.ndarray, m: np.ndarray | float) -> np.ndarray:
    """The p-value of a difference between rates among ``n`` and ``m`` rows: the G-test with Yates's correction."""
    pooled = ratio(first * n + second * m, np.add(n, m))
    observed = np.array([first * n, (1 - first) * n, second * m, (1 - second) * m])
    expected = np.array([pooled * n, (1 - pooled) * n, pooled * m, (1 - pooled) * m])
    observed += np.clip(expected - observed, -0.5, 0.5)
    return chdtrc(1, np.maximum(2 * xlogy(observed, ratio(observed, expected, 1.0)).sum(axis=0), 0))


def significant(p_values: np.ndarray) -> np.ndarray:
    """Which tests find a difference, allowing for how many there are."""
    tested, found = ~np.isnan(p_values), np.zeros(len(p_values), bool)
    found[tested] = holm(p_values[tested]) < LEVEL
    return found


def psi_terms(share: np.ndarray, n: float, train_share: np.ndarray, m: float) -> np.ndarray:
    """Each segment's part of the population stability index, given the two tables' sizes.

    A share of 0 would make it infinite. It counts as half a row, or as the other share if that is less.
    """
    new = np.where(share > 0, share, np.minimum(0.5 / n, train_share))
    old = np.where(train_share > 0, train_share, np.minimum(0.5 / m, share))
    return (new - old) * np.log(ratio(new, old, 1.0))


def psi_by_chance(n_segments: int, n: float, m: float) -> float:
    """The index that two samples of one population exceed only rarely (Yurdakul and Naranjo 2020)."""
    return float(chdtri(max(n_segments - 1, 1), LEVEL) * (1 / n + 1 / m))
