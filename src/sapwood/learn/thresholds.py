"""The threshold between two neighbouring values."""

from fractions import Fraction

import numpy as np

from sapwood._jit import int64, kernel

POWERS_OF_TEN = np.array([float(10**k) for k in range(23)])  # all that a float holds exactly


@kernel
def midpoint(below: float, above: float) -> float:
    """A threshold in ``[below, above)``: their midpoint without its float noise, so 2.45 is stored as 2.45.

    It is finite unless ``below`` is -inf and ``above`` the lowest float.
    """
    middle = below / 2 + above / 2
    if not below < middle < above:
        if below > -np.inf:
            return below
        return 0.0 if above == np.inf else min(above - 1, above - abs(above) / 2)
    single = np.float32(below) == below and np.float32(above) == above
    if single and 2 * middle == np.floor(2 * middle):
        return middle
    magnitude = int64(np.floor(np.log10(max(abs(below), abs(above)))))
    for digits in range(7 if single else 14, 15, 7):  # values that came from float32 are noisy from digit 8
        decimals = digits - 1 - magnitude
        if 0 < decimals < len(POWERS_OF_TEN):
            tidy = np.rint(middle * POWERS_OF_TEN[decimals]) / POWERS_OF_TEN[decimals] + 0.0
            if abs(tidy - middle) < (above - below) * 1e-3:
                return tidy
    return middle


def multiple(count: np.ndarray, step: float) -> np.ndarray:
    """``count * step`` without float noise, for a step as a person writes it.

    >>> multiple(np.array([3.0, 7.0]), 0.1).tolist()
    [0.3, 0.7]
    """
    exact = Fraction(str(float(step)))
    return count * float(exact.numerator) / float(exact.denominator) + 0.0


def count_steps(x: np.ndarray, step: float) -> np.ndarray:
    """For each value, the least count whose `multiple` of the step is not below it."""
    count = np.ceil(x / step)
    count -= multiple(count - 1, step) >= x
    return count + (multiple(count, step) < x)
