"""A score is the cosine of two whitened sketches. Its mean over queries needs only their mean unit vector."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from capmap.attribution.store import Sketches, TensorFile

# The sets of queries that get a direction, named as their columns of scores.
QUERY_SETS = {
    "score": pl.repeat(True, pl.len()),
    "score_ranking": pl.col("ranking"),
    "score_right": pl.col("correct"),
    "score_wrong": ~pl.col("correct"),
}


def whitened(sketches: Any, whitening: Any) -> Any:
    """(n, layers, rank^2) -> (n, layers * rank^2), on NumPy arrays or torch tensors alike."""
    return (sketches.swapaxes(0, 1) @ whitening).swapaxes(0, 1).reshape(len(sketches), -1)


def unit_vectors(sketches: Any, whitening: Any) -> Any:
    vectors = whitened(sketches, whitening)
    return vectors / ((vectors * vectors).sum(1) ** 0.5).clip(min=1e-30)[:, None]


def units(sketches: Sketches, whitening: TensorFile, projection: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    sketches.require(whitening.origin, whitening.path)
    matrices = None
    for rows, chunk in sketches.chunks(projection):
        matrices = whitening[f"whitening.{projection}"] if matrices is None else matrices
        yield rows, unit_vectors(chunk, matrices)


def set_weights(answers: pl.DataFrame) -> tuple[list[str], np.ndarray]:
    """The sets that have queries, and each query's weight in each set's mean: (sets, queries)."""
    flags = answers.select(**QUERY_SETS).fill_null(False)
    names = [name for name in QUERY_SETS if flags[name].any()]
    return names, flags.select(pl.col(names) / pl.col(names).sum()).to_numpy().T


def find_directions(queries: Sketches, answers: pl.DataFrame, whitening: TensorFile) -> dict[str, np.ndarray]:
    """For each set that has queries, their mean unit vector under each projection: (projections, width)."""
    names, weights = set_weights(answers)
    means = [
        sum(weights[:, rows] @ vectors for rows, vectors in units(queries, whitening, projection))
        for projection in range(queries.about["projections"])
    ]
    return dict(zip(names, np.stack(means, axis=1).astype(np.float32), strict=True))


def score_documents(
    documents: pl.DataFrame, sketches: Sketches, whitening: TensorFile, directions: TensorFile
) -> pl.DataFrame:
    """One row for each document that has a sketch."""
    directions.require(whitening.origin, whitening.path)
    names = directions.about["sets"]
    aims = np.stack([directions[name] for name in names], axis=2)
    scores, projections = np.zeros((len(documents), len(names))), np.full(len(documents), -1, np.int32)
    for projection in range(sketches.about["projections"]):
        for rows, vectors in units(sketches, whitening, projection):
            scores[rows], projections[rows] = vectors @ aims[projection], projection
    columns = {name: scores[:, names.index(name)] if name in names else pl.lit(None, pl.Float64) for name in QUERY_SETS}
    scored = documents.with_columns(projection=projections, tokens=sketches["tokens"], loss=sketches["loss"], **columns)
    return scored.filter(pl.col("projection") >= 0)
