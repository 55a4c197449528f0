"""Small statistics that the analyses share. In arrays NaN marks a missing value; it never reaches a file."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats

Array = NDArray[Any]
Finding = dict[str, Any]

# The level of every test and of false-discovery control. Intervals are 95%.
ALPHA = 0.05


def varies(values: Array) -> bool:
    """Whether values differ by more than rounding."""
    return len(values) > 1 and bool(np.ptp(values) > 1e-12 * np.abs(values).max())


def spread(values: Array) -> float:
    """The standard deviation (ddof 1) of the values that are present, or NaN if they do not vary."""
    present = values[np.isfinite(values)]
    return float(present.std(ddof=1)) if varies(present) else np.nan


def average(values: Array) -> float:
    present = values[np.isfinite(values)]
    return float(present.mean()) if len(present) else np.nan


def standardise(values: Array) -> Array:
    return (values - average(values)) / spread(values)


def margin(se: Array, freedom: Array) -> Array:
    """Half the width of a 95% t interval."""
    return se * stats.t.ppf(1 - ALPHA / 2, freedom)


def skewness(errors: Array, freedom: Array) -> Array:
    """Estimate the skewness of each row's mean, from scaled residuals whose squares sum to its squared error.

    One row's few replicates would often miss the tail altogether, so the rows are pooled. It is never negative.
    """
    told = freedom > 1
    count, residuals = freedom[told] + 1, errors[told]
    third = (residuals**3).sum(axis=1) * count * np.sqrt(count - 1) / (count - 2)
    pooled = third.sum() / max((np.linalg.norm(residuals, axis=1) ** 3).sum(), 1e-300)
    return max(pooled, 0) / np.sqrt(freedom + 1)


def upper_margin(se: Array, freedom: Array, skew: Array | float) -> Array:
    """Widen a t interval's upper side by the Cornish-Fisher term, as a sample that missed a long tail is too low."""
    t = stats.t.ppf(1 - ALPHA / 2, freedom)
    return se * (t + skew * (2 * t**2 + 1) / 6)


def two_sided_p(t: Array, freedom: Array, skew: Array | float) -> Array:
    """Find the level at which the interval of `margin` and `upper_margin` would just reach 0."""
    reach = np.maximum(-t - skew / 6, 0)
    below = 2 * reach / (1 + np.sqrt(1 + 4 * skew * reach / 3))
    return 2 * stats.t.sf(np.where(t < 0, below, t), freedom)


def adjust(p: Array) -> Array:
    """Benjamini-Hochberg over the tests that could be made."""
    adjusted = np.full(len(p), np.nan)
    if (made := np.isfinite(p)).any():
        adjusted[made] = stats.false_discovery_control(p[made])
    return adjusted


def correlate(a: Array, b: Array) -> Finding:
    """Pearson's and Spearman's correlation over the bins that both have, or the reason why there is none."""
    both = np.isfinite(a) & np.isfinite(b)
    a, b = a[both], b[both]
    if len(a) < 3 or not (varies(a) and varies(b)):
        reason = "fewer than three bins" if len(a) < 3 else "one side does not vary across bins"
        return {"bins": len(a), "pearson": None, "spearman": None, "reason": reason}
    pearson, spearman = np.corrcoef(a, b)[0, 1], np.corrcoef(stats.rankdata(a), stats.rankdata(b))[0, 1]
    return {"bins": len(a), "pearson": pearson, "spearman": spearman, "reason": None}


def leading(values: Array, count: int) -> list[int]:
    """The positions of the largest values that are present, largest first."""
    order = np.argsort(-values, kind="stable")[:count]
    return [int(i) for i in order if np.isfinite(values[i])]


def plain_values(content: Any) -> Any:
    """The same content in JSON's types, with null for what is missing."""
    if isinstance(content, dict):
        return {key: plain_values(value) for key, value in content.items()}
    if isinstance(content, np.ndarray | np.generic):
        content = content.tolist()
    if isinstance(content, list | tuple):
        return [plain_values(value) for value in content]
    return None if isinstance(content, float) and not -np.inf < content < np.inf else content
