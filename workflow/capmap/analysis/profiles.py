"""Which bins lead a map, how maps compare, and how much of that rests on one bin."""

from itertools import combinations

import numpy as np

from capmap.analysis.maps import Bins, Map
from capmap.analysis.statistics import ALPHA, Array, Finding, correlate, leading

EXTREME_Z = 2
TOP_BINS = 20
_DRAWS = 1000
_MIN_BOOTSTRAP_BINS = 10


def describe(one: Map, bins: Bins, position: int) -> Finding:
    columns = {"z": one.z, "low": one.z_low, "high": one.z_high, "p_bh": one.p_bh}
    return bins.describe(position) | {key: values[position] for key, values in columns.items()}


def most_extreme(maps: list[Map]) -> int | None:
    """The bin with the largest z in size in any of these maps."""
    found = leading(np.fmax.reduce([np.abs(one.z) for one in maps]), 1)
    return found[0] if found else None


def dominant_bin(one: Map, bins: Bins) -> Finding | None:
    if (position := most_extreme([one])) is None:
        return None
    return describe(one, bins, position) | {"variance_share": one.z[position] ** 2 / np.nansum(one.z**2)}


def without(values: Array, position: int | None) -> Array:
    return np.where(np.arange(len(values)) == position, np.nan, values)


def signature_bins(one: Map, others: list[Map], supported: Array) -> list[int]:
    """Extreme here and of the other sign in every other map. Where errors are known, beyond them on both counts."""
    if not others:
        return []
    found = (np.abs(one.z) >= EXTREME_Z) & (supported | (not one.has_errors))
    for other in others:
        low, high = (other.z_low, other.z_high) if other.has_errors else (other.z, other.z)
        found &= np.where(one.z > 0, high < 0, low > 0)
    return leading(np.where(found, np.abs(one.z), np.nan), len(found))


def regimes(one: Map, bins: Bins) -> Finding | None:
    """The top bins by z, split by their formats' regime, beside the split of all bins."""
    regime = np.array([label.regime or "neither" for label in bins.taxonomy.formats.root])[bins.format]
    top = leading(one.z, TOP_BINS)
    if (regime == "neither").all() or np.isfinite(one.z).sum() <= TOP_BINS:
        return None
    kinds = ("interactional", "expository", "neither")
    chance = {kind: TOP_BINS * np.mean(regime[np.isfinite(one.z)] == kind) for kind in kinds}
    members = {kind: [position for position in top if regime[position] == kind] for kind in kinds}
    return {kind: len(members[kind]) for kind in kinds} | {"by_chance": chance, "bins": members}


def correlations(maps: dict[str, Map], core: list[str], bins: Bins, verdicts: dict[str, str]) -> list[Finding]:
    """Every pair of maps. `without` leaves out the most extreme bin of the pair and the core benchmarks."""
    draws = _DRAWS if len(bins) <= 10_000 else _DRAWS // 5
    resampled = np.random.default_rng(0).poisson(1.0, (draws, len(bins))).astype(float)
    rows = []
    for a, b in combinations(maps, 2):
        extreme = most_extreme([maps[name] for name in (*core, a, b)])
        row = {"a": a, "b": b, **correlate(maps[a].z, maps[b].z)}
        row["without"] = correlate(without(maps[a].z, extreme), maps[b].z)
        row["without"]["bin"] = None if extreme is None else bins.describe(extreme)["name"]
        correctable = verdicts[a] == verdicts[b] == "signal"
        rows.append(row | _intervals(maps[a], maps[b], resampled, row["pearson"] is not None, correctable))
    return rows


def _intervals(a: Map, b: Map, resampled: Array, defined: bool, correctable: bool) -> Finding:
    result: Finding = dict.fromkeys(["low", "high", "corrected", "corrected_low", "corrected_high"])
    result["corrected_reason"] = "needs two maps that can be told from noise, with their replicates"
    both = np.isfinite(a.z) & np.isfinite(b.z)
    if not defined or both.sum() < _MIN_BOOTSTRAP_BINS:
        return result | {"corrected_reason": f"needs {_MIN_BOOTSTRAP_BINS} bins that vary"}
    result["low"], result["high"] = _interval(_pearson(resampled * both, a.z, b.z, np.zeros((3, len(both)))))

    if correctable and a.cells and b.cells and a.cells.errors.shape == b.cells.errors.shape:
        # Both maps come from the same documents, so their noise is correlated too, and must leave the covariance.
        x, y = a.cells.errors / a.sd, b.cells.errors / b.sd
        noise = np.array([(x * y).sum(axis=1), (x * x).sum(axis=1), (y * y).sum(axis=1)])
        both &= np.isfinite(a.se) & np.isfinite(b.se)
        corrected = _pearson(both[None].astype(float), a.z, b.z, noise)[0]
        if np.isfinite(corrected):
            low, high = _interval(_pearson(resampled * both, a.z, b.z, noise))
            result |= {"corrected": corrected, "corrected_low": low, "corrected_high": high, "corrected_reason": None}
    return result


def _pearson(weights: Array, x: Array, y: Array, noise: Array) -> Array:
    """r under each row of weights, with the noise's covariance and two variances taken out."""
    x, y = np.nan_to_num(x), np.nan_to_num(y)
    moments = weights @ np.column_stack([x, y, x * y - noise[0], x * x - noise[1], y * y - noise[2]])
    with np.errstate(invalid="ignore", divide="ignore"):
        mx, my, xy, xx, yy = moments.T / weights.sum(axis=1)
        r = (xy - mx * my) / np.sqrt(xx - mx**2) / np.sqrt(yy - my**2)
    return np.where(np.isfinite(r), np.clip(r, -1, 1), np.nan)


def _interval(drawn: Array) -> tuple[float, float]:
    # A draw with no signal left says nothing about r, so it counts against both ends.
    low = np.quantile(np.nan_to_num(drawn, nan=-1), ALPHA / 2)
    return float(low), float(np.quantile(np.nan_to_num(drawn, nan=1), 1 - ALPHA / 2))
