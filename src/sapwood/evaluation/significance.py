"""Whether two learners' scores on the same folds differ by more than chance."""

import numpy as np

from sapwood.tree.ties import TIE


def corrected_t_test(first: np.ndarray, second: np.ndarray, test_share: float, test_rows: float = np.inf) -> float:
    """The two-sided p-value of the corrected resampled t-test (Nadeau and Bengio 2003); NaN for a single fold.

    Folds share training rows, so their scores are not independent, and more of them cannot make a difference
    certain. The test allows for that through ``test_share``: a fold's test rows per training row.

    Small folds have few possible scores, so they can differ by exactly the same amount through luck. A mean over
    ``test_rows`` rows is therefore taken to vary at least as if each row's difference varied by its own size.
    """
    from scipy.special import stdtr

    differences, n_folds = first - second, len(first)
    if n_folds < 2:
        return np.nan
    if abs(differences.mean()) <= TIE * np.abs(first).max():
        return 1.0
    spread = max(differences.std(ddof=1), abs(differences.mean()) / np.sqrt(test_rows))
    error = spread * np.sqrt(1 / n_folds + test_share)
    return float(2 * stdtr(n_folds - 1, -abs(differences.mean()) / error)) if error else 0.0


def holm(p_values: np.ndarray) -> np.ndarray:
    """The p-values adjusted (Holm 1979) so that each bounds the chance of any false finding among them all."""
    order = np.argsort(p_values, kind="stable")
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1.0)


def pairwise_p_values(scores: np.ndarray, test_share: float, test_rows: float = np.inf) -> np.ndarray:
    """The adjusted p-value of each pair of columns of (folds, learners) scores, with NaN on the diagonal.

    Every pair counts as a comparison, since which learner is best is known only once all have been seen.
    """
    n_learners = scores.shape[1]
    first, second = np.triu_indices(n_learners, 1)
    raw = [
        corrected_t_test(scores[:, i], scores[:, j], test_share, test_rows) for i, j in zip(first, second, strict=True)
    ]
    p_values = np.full((n_learners, n_learners), np.nan)
    p_values[first, second] = p_values[second, first] = holm(np.array(raw))
    return p_values
