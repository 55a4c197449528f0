"""A map's error, and its error bars, measured on documents that were scored under every projection.

`scores` is (bins, documents, projections) throughout. A simulated study draws from it with replacement, so that the
mean of `scores` is the exact truth that the study's intervals should cover.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy import stats

from capmap.analysis import noise
from capmap.analysis.maps import Bins, Map, map_from_replicates
from capmap.analysis.replicates import BIN
from capmap.taxonomy import Taxonomy

PROJECTIONS = 16
# Documents a bin, and projections.
PAPER, TENTH = (10_000, 1), (1_000, PROJECTIONS)


def by_bin(documents: pl.DataFrame, scores: np.ndarray) -> np.ndarray:
    """From (..., documents, projections), in the order of a sample whose bins are all of one size."""
    return scores.reshape(*scores.shape[:-2], documents.n_unique(BIN), -1, scores.shape[-1])


def centred(scores: np.ndarray) -> np.ndarray:
    """A projection shifts all bins alike, which is no error in z."""
    return scores - scores.mean(axis=(0, 1))


def components(scores: np.ndarray) -> dict[str, float]:
    """Variances, by the analysis of variance of documents within bins, crossed with projections."""
    scores, (_, n, k) = centred(scores), scores.shape
    cells, documents = scores.mean(axis=1, keepdims=True), scores.mean(axis=2, keepdims=True)
    residual = (scores - cells - documents + cells.mean(axis=2, keepdims=True)).var() * n * k / (n - 1) / (k - 1)
    shared = cells.var(axis=2, ddof=1).mean() * len(scores) / (len(scores) - 1) - residual / n
    own = documents.var(axis=1, ddof=1).mean() - residual / k
    between = cells.mean(axis=2).var(ddof=1) - shared / k - own / n - residual / n / k
    return {"bins": between, "documents": own + residual, "shared": shared}


def _ratios(benchmarks: Sequence[np.ndarray]) -> np.ndarray:
    parts = map(components, benchmarks)
    return np.mean([np.array([one["shared"], one["bins"]]) / one["documents"] for one in parts], axis=0)


def error_law(*benchmarks: np.ndarray) -> dict[str, float]:
    """A bin's squared error goes as 1/n + c/K. The interval of c comes from leaving out one projection at a time."""
    k, (c, signal) = benchmarks[0].shape[2], _ratios(benchmarks)
    left_out = np.array([_ratios([np.delete(one, i, axis=2) for one in benchmarks])[0] for i in range(k)])
    half = stats.t.ppf(0.975, k - 1) * left_out.std() * np.sqrt(k - 1)
    paper, tenth = (np.sqrt(1 / n + max(c, 0) / projections) for n, projections in (PAPER, TENTH))
    return {"c": c, "c_low": c - half, "c_high": c + half, "signal": signal, "tenth_over_paper": tenth / paper}


def errors_by_size(scores: np.ndarray, repeats: int = 50) -> Iterator[dict[str, Any]]:
    """The root mean squared error of a bin, in documents' standard deviations, beside the law's.

    Measured between two studies that share no document and no projection.
    """
    rng, parts, (_, n, k) = np.random.default_rng(0), components(scores), scores.shape
    for documents in [size for size in (2, 8, 16, 64) if 2 * size <= n]:
        for projections in [count for count in (1, 2, 8) if count <= min(documents, k // 2)]:
            gaps = []
            for _ in range(repeats):
                rows = rng.permutation(n)[: 2 * documents].reshape(2, -1)
                turns = rng.permutation(k)[: 2 * projections].reshape(2, -1)[:, np.arange(documents) % projections]
                gaps.append(np.subtract(*scores[:, rows, turns].mean(axis=2).T).var(ddof=1) / 2)
            law = 1 / documents + parts["shared"] / parts["documents"] / projections
            measured = np.sqrt(np.mean(gaps) / parts["documents"])
            yield {"documents": documents, "projections": projections, "measured": measured, "law": np.sqrt(law)}


def _map(drawn: np.ndarray) -> Map:
    """From (bins, documents of a replicate, replicates), through capmap's own analysis."""
    bins, each, replicates = drawn.shape
    topic, projection = np.divmod(np.arange(bins * replicates), replicates)
    rows = pl.DataFrame({"topic_id": topic, "projection": projection, "mean": drawn.mean(axis=1).ravel()})
    rows = rows.with_columns(format_id=0, documents=each)
    return map_from_replicates(rows, Bins(rows, Taxonomy.model_validate({"topics": list(range(bins))})))


def coverage(scores: np.ndarray, documents_per_bin: int, runs: int) -> float:
    rng, truth, covered = np.random.default_rng(0), centred(scores).mean(axis=(1, 2)), []
    bins, n, k = scores.shape
    for _ in range(runs):
        rows = rng.integers(n, size=(bins, documents_per_bin // PROJECTIONS, PROJECTIONS))
        one = _map(scores[np.arange(bins)[:, None, None], rows, rng.integers(k, size=PROJECTIONS)])
        covered.append(np.abs(one.z - truth / one.sd) <= one.z_margin)
    return float(np.mean(covered))


def _fires(scores: np.ndarray, rng: np.random.Generator) -> bool:
    """Each document takes one turn, as in a study."""
    bins, n, k = scores.shape
    rows = rng.permuted(np.tile(np.arange(n), (bins, 1)), axis=1).reshape(bins, -1, PROJECTIONS)
    drawn = scores[np.arange(bins)[:, None, None], rows, rng.permutation(k)[:PROJECTIONS]]
    return noise.assess(_map(drawn))["verdict"] == "signal"


def fired_on_meaningless_labels(scores: np.ndarray, runs: int) -> float:
    rng, documents = np.random.default_rng(0), scores.reshape(-1, scores.shape[2])
    return float(np.mean([_fires(rng.permutation(documents).reshape(scores.shape), rng) for _ in range(runs)]))


def fired_on_each(runs: np.ndarray) -> float:
    rng = np.random.default_rng(0)
    return float(np.mean([_fires(scores, rng) for scores in runs]))


def calibration(scores: np.ndarray, runs: int) -> dict[str, float]:
    return {
        **{f"coverage_{size}": coverage(scores, size, runs) for size in (16, 128, 1024)},
        "null_meaningless_labels": fired_on_meaningless_labels(scores, runs),
    }


def write_measurements(folder: Path, benchmarks: dict[str, np.ndarray], random: np.ndarray, runs: int) -> None:
    """`random` has the scores of one run's random queries in each entry."""
    shared = {"null_random_queries": fired_on_each(random)}
    rows = [{"benchmark": name} | error_law(one) | calibration(one, runs) | shared for name, one in benchmarks.items()]
    pl.DataFrame([*rows, {"benchmark": "all"} | error_law(*benchmarks.values())]).write_csv(folder / "precision.csv")
    sizes = [{"benchmark": name} | row for name, one in benchmarks.items() for row in errors_by_size(one)]
    pl.DataFrame(sizes).write_csv(folder / "errors.csv")
