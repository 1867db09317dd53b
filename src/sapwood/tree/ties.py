"""When two scores count as equal."""

# Scores this close, relative to their size, are equal: rounding must not decide a tie.
TIE = 1e-10
