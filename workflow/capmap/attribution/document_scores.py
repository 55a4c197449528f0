"""Each document's score against a benchmark."""

import numpy as np
import polars as pl

from capmap.attribution.queries import QUERY_SETS, QueryVectors
from capmap.attribution.store import Sketches
from capmap.attribution.whitening import Whitening, units
from capmap.scores import Score


def score_documents(
    score: Score, documents: pl.DataFrame, stored: Sketches, whitening: Whitening, queries: QueryVectors
) -> pl.DataFrame:
    """Make one row for each document that has a sketch, or an embedding."""
    queries.require(whitening.origin, whitening.path)
    names = queries.about["sets"]
    scores, projections = np.zeros((len(documents), len(names))), np.full(len(documents), -1, np.int32)
    for projection in range(stored.about["projections"]):
        scorer = None
        for rows, vectors in units(stored, whitening, projection):
            scorer = scorer or score.against(*queries.under(projection))
            scores[rows], projections[rows] = scorer(vectors), projection
    columns = {name: scores[:, names.index(name)] if name in names else pl.lit(None, pl.Float64) for name in QUERY_SETS}
    loss = stored["loss"] if "loss" in stored.names else pl.lit(None, pl.Float32)
    scored = documents.with_columns(projection=projections, tokens=stored["tokens"], loss=loss, **columns)
    return scored.filter(pl.col("projection") >= 0)
