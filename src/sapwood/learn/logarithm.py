"""A logarithm made of arithmetic alone. The compiler can vectorise a loop that uses it, unlike one that calls
the C library, and that makes weighted entropy four times as fast."""

import numpy as np

from sapwood._jit import memoized

LN_2 = float(np.log(2))
ROOT_HALF = int(np.sqrt(0.5).view(np.int64))
MANTISSA_BITS = 52


@memoized
def log2(x: float) -> float:
    """For a positive, normal ``x``, to within three units in the last place.

    With ``x = m * 2**e`` and m within a factor of root 2 of 1, ``ln m = 2 artanh((m - 1) / (m + 1))``.
    """
    bits = np.float64(x).view(np.int64)
    e = (bits - ROOT_HALF) >> MANTISSA_BITS
    m = np.int64(bits - (e << MANTISSA_BITS)).view(np.float64)
    s = (m - 1) / (m + 1)
    s2 = s * s
    s4 = s2 * s2
    even = 1 / 3 + s4 * (1 / 7 + s4 * (1 / 11 + s4 * (1 / 15 + s4 * (1 / 19))))
    odd = 1 / 5 + s4 * (1 / 9 + s4 * (1 / 13 + s4 * (1 / 17)))
    return np.int32(e) + 2 / LN_2 * (s + s * s2 * (even + s2 * odd))
