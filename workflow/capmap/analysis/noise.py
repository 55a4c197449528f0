"""Can a map be told from noise, how much of it would repeat, and what would it take to settle it?"""

import math
from collections.abc import Callable

import numpy as np
from scipy import stats

from capmap.analysis.maps import Cells, Map
from capmap.analysis.statistics import ALPHA, Array, Finding

DRAWS = 499
WANTED_RELIABILITY = 0.8

# With fewer replicates there are too few ways to flip their signs for p to fall well under 0.05.
_FLIP_REPLICATES = 7
_CELLS_AT_ONCE = 50_000
# A full bin may lack a few documents that were too short to sketch.
_FULL_SHARE = 0.9


def assess(one: Map, wanted: float = WANTED_RELIABILITY) -> Finding:
    """`verdict` is signal, noise, unknown (nothing is replicated), no_errors (a bare table) or flat (there is no z)."""
    empty = dict.fromkeys(["p", "test", "reliability", "reliability_low", "reliability_high", "needed", "reason"])
    measured = np.isfinite(one.se)
    if np.isnan(one.sd):
        reason = "it has fewer than two bins" if np.isfinite(one.mean).sum() < 2 else "all its bins are equal"
        return empty | {"verdict": "flat", "reason": reason}
    if not one.has_errors:
        return empty | {"verdict": "no_errors", "reason": "the table has no error bars"}
    if measured.sum() < 2:
        return empty | {"verdict": "unknown", "reason": "fewer than two bins were measured twice"}

    noise, variance = np.mean(one.se[measured] ** 2), one.mean[measured].var(ddof=1)
    if variance == 0:
        return empty | {"verdict": "unknown", "reason": "the bins that were measured twice are all equal"}
    ratio = stats.f(measured.sum() - 1, min(one.freedom[measured].sum(), 1e9))
    share = noise / variance
    low, reliability, high = np.clip(1 - share * np.array([ratio.isf(ALPHA / 2), 1, ratio.ppf(ALPHA / 2)]), 0, 1)
    p = null_test(one.cells) if one.cells else ratio.sf(1 / max(share, 1e-300))
    signal = p < ALPHA and reliability > 0
    # A map that shows nothing gives only a bound: the best reliability that could have gone unseen.
    assumed = reliability if signal else max(high, 1 - 1 / ratio.isf(ALPHA))
    return empty | {
        "verdict": "signal" if signal else "noise",
        "p": p,
        "test": "shuffle" if one.cells else "variance_ratio",
        "reliability": reliability,
        "reliability_low": low,
        "reliability_high": high,
        "needed": documents_needed(one, assumed, wanted, at_least=not signal),
    }


def supported(one: Map, verdict: str) -> Array:
    """The bins that differ from the average bin, at a false-discovery rate of 5%, in a map that is not noise."""
    return (one.p_bh < ALPHA) & (verdict == "signal")


def null_test(cells: Cells, draws: int = DRAWS) -> float:
    """Return the p of "replicates agree about the bins no more than by chance"."""
    rng = np.random.default_rng(0)
    used = cells.documents.any(axis=0)
    means, counts = cells.means[:, used], cells.documents[:, used]
    present = counts > 0
    # Scaled so that a mean of few documents is exchangeable with a mean of many.
    values = (means - np.average(means, axis=0, weights=counts)) * np.sqrt(counts)
    values /= np.abs(values).max() or 1
    weight = 1 / np.maximum(present.sum(axis=1), 1)

    def shuffle_bins(replicate: int, count: int) -> Array:
        drawn, here = np.zeros((count, len(values))), present[:, replicate]
        drawn[:, here] = rng.permuted(np.tile(values[here, replicate], (count, 1)), axis=1)
        return drawn

    p = _shuffle_test(values, weight, shuffle_bins, draws)
    # That treats bins as independent, yet like bins share a projection's error. So the map must also pass a test that
    # keeps such structure: one that flips whole replicates or, where they are too few, moves whole topics and formats.
    if used.sum() >= _FLIP_REPLICATES:
        signs, products = rng.choice([-1.0, 1.0], (draws, used.sum())), (values.T * weight) @ values
        return max(p, _p_value(((signs @ products) * signs).sum(axis=1), products.sum()))
    labels = [np.unique(axis, return_inverse=True)[1] for axis in cells.grid]
    shape = [axis.max() + 1 for axis in labels]
    if not cells.projected or min(shape) == 1:
        return p
    grids = np.zeros((*shape, used.sum()))
    grids[tuple(labels)] = values

    def shuffle_labels(replicate: int, count: int) -> Array:
        topics, formats = (rng.permuted(np.tile(np.arange(size), (count, 1)), axis=1) for size in shape)
        return grids[topics[:, :, None], formats[:, None, :], replicate].reshape(count, -1)

    whole = grids.reshape(-1, used.sum())
    return max(p, _shuffle_test(whole, np.ones(len(whole)), shuffle_labels, draws))


def _shuffle_test(values: Array, weight: Array, shuffle: Callable[[int, int], Array], draws: int) -> float:
    """`values` is bins x replicates, and `shuffle` gives so many rearrangements of one replicate."""
    shuffled = []
    batch = max(1, _CELLS_AT_ONCE // len(values))
    for start in range(0, draws, batch):
        sums = np.zeros((3, min(batch, draws - start), len(values)))
        for replicate in range(values.shape[1]):
            drawn = shuffle(replicate, sums.shape[1])
            for total in sums:
                total += drawn
                drawn *= drawn
        shuffled.append(_agreement(sums, weight))
    observed = _agreement(np.array([(values**power).sum(axis=1) for power in (1, 2, 4)]), weight)
    return _p_value(np.concatenate(shuffled), float(observed))


def _p_value(drawn: Array, observed: float) -> float:
    return float(1 + (drawn >= observed - 1e-9 * abs(observed)).sum()) / (1 + len(drawn))


def _agreement(sums: Array, weight: Array) -> Array:
    """The sum of products of each bin's replicates, from the sums of their first, second and fourth powers.

    It is divided by its own error. Otherwise bins whose documents merely vary more than others' would pass for signal.
    """
    first, second, fourth = sums
    return (first**2 - second) @ weight / np.sqrt(np.maximum((second**2 - fourth) @ weight**2, 1e-30))


def documents_needed(one: Map, reliability: float, wanted: float, at_least: bool) -> Finding | None:
    """What the wanted reliability would take, where only the documents' share of the noise falls as 1/n."""
    measured = np.isfinite(one.se)
    now = float(np.max(one.documents[measured]))
    if np.isnan(now) or (reliability >= wanted and not at_least):
        return None
    allowed, noise = reliability * (1 - wanted) / wanted, 1 - reliability
    # The shares of the noise that stay: in bins that the corpus cannot fill, and in the others from the projections.
    stays = {"short_bins": 0.0, "projections": 0.0}
    told = measured & np.isfinite(one.cells.document_noise) if one.cells else np.zeros_like(measured)
    if one.cells and not at_least and told.sum() * 2 > measured.sum() and one.se[told].any():
        squared, full = one.se**2, one.documents >= _FULL_SHARE * now
        stays["short_bins"] = squared[measured & ~full].sum() / squared[measured].sum()
        if one.cells.projected and squared[told & full].any():
            falling = min(1.0, one.cells.document_noise[told & full].sum() / squared[told & full].sum())
            stays["projections"] = (1 - stays["short_bins"]) * (1 - falling)
    floor = noise * sum(stays.values())
    documents = None
    if allowed > floor:
        documents = max(
            math.ceil(now * (noise - floor) / (allowed - floor)), int(now) * 2 if at_least else int(now) + 1
        )
    return {
        "reliability": wanted,
        "documents_per_bin": documents,
        "at_least": at_least,
        "ceiling": reliability / (reliability + floor),
        "ceiling_from": max(stays, key=stays.__getitem__) if floor else None,
    }
