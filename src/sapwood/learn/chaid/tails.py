"""The upper tails of the chi-squared and F distributions, as logarithms.

On a large table the best columns all have a p below the smallest float, where SciPy gives 0 and cannot rank them.
The tails are incomplete gamma and beta ratios, worked out by their usual series and continued fractions.
"""

import math

import numpy as np

from sapwood._jit import kernel, subroutine

PRECISION = 1e-14  # a series or fraction ends when a term changes it by less than this share
MOST_FREEDOM = 1e9  # beyond this, differences of log-gammas lose their digits
HALF_LOG_2_PI = math.log(2 * math.pi) / 2


@kernel
def log_chi_squared_tail(statistic: float, freedom: float) -> float:
    """The logarithm of the upper incomplete gamma ratio Q(freedom / 2, statistic / 2)."""
    a, x = freedom / 2, statistic / 2
    if x <= 0:
        return 0.0
    front = a * np.log(x) - x - _log_gamma(a)
    if x < a + 1:
        term = total = 1 / a
        while term > PRECISION * total:
            a += 1
            term *= x / a
            total += term
        return np.log1p(-math.exp(front) * total)
    fraction = upper = x + 1 - a
    lower, step, n = 0.0, 0.0, 0
    while abs(step - 1) > PRECISION:
        n += 1
        upper, lower = _next_ratios(upper, lower, n * (a - n), x + 1 - a + 2 * n)
        step = upper * lower
        fraction *= step
    return front - np.log(fraction)


@kernel
def log_f_tail(statistic: float, between: float, within: float) -> float:
    """For Snedecor's F, with these degrees of freedom."""
    if statistic <= 0 or statistic == np.inf:
        return 0.0 if statistic <= 0 else -np.inf
    a, b = min(within, MOST_FREEDOM) / 2, between / 2
    odds = statistic * b / a
    front = b * np.log(odds) - (a + b) * np.log1p(odds) + _log_gamma(a + b) - _log_gamma(a) - _log_gamma(b)
    if odds * (a + 1) > b + 1:
        return front - np.log(a * _beta_fraction(a, b, 1 / (1 + odds)))
    return np.log1p(-math.exp(front) / (b * _beta_fraction(b, a, odds / (1 + odds))))


@subroutine
def _beta_fraction(a: float, b: float, x: float) -> float:
    """The continued fraction of the incomplete beta ratio I_x(a, b)."""
    fraction, upper, lower, step, n = 1.0, 1.0, 0.0, 0.0, 0
    while n % 2 or abs(step - 1) > PRECISION:
        n += 1
        m = n // 2
        numerator = -(a + m) * (a + b + m) if n % 2 else m * (b - m)
        upper, lower = _next_ratios(upper, lower, numerator * x / ((a + n - 1) * (a + n)), np.float64(1))
        step = upper * lower * (1.0 if n % 2 else step)  # of two terms together: every other one is tiny
        fraction *= upper * lower
    return fraction


@subroutine
def _next_ratios(upper: float, lower: float, numerator: float, denominator: float) -> tuple[float, float]:
    """One term of Lentz's method. The product of the two ratios is the factor by which the fraction changes."""
    return denominator + numerator / upper, 1 / (denominator + numerator * lower)


@subroutine
def _log_gamma(x: float) -> float:
    """By Stirling's series. Python and Numba each have their own `lgamma`, and the two differ in the last place."""
    product = 1.0
    while x < 16:
        product, x = product * x, x + 1
    s = 1 / (x * x)
    series = (1 / 12 - s * (1 / 360 - s * (1 / 1260 - s * (1 / 1680 - s / 1188)))) / x
    return (x - 0.5) * np.log(x) - x + HALF_LOG_2_PI + series - np.log(product)
