"""A benchmark's query vectors straight from the model, for queries whose sketches are not kept."""

from collections.abc import Mapping, Sequence

import polars as pl

from capmap.attribution.queries import QuerySums
from capmap.attribution.sketches import sketch_items
from capmap.attribution.store import unpack
from capmap.attribution.whitening import Whitening, unit_vectors
from capmap.engine.sketching import Sketcher
from capmap.progress import progress
from capmap.scores import Score
from capmap.tokens import Item

# A query's sketches take 1.7 MB at 7B under 16 projections.
BATCH_BYTES = 256 << 20


def aim_items(
    sketcher: Sketcher,
    items: Sequence[Item],
    answers: pl.DataFrame,
    whitenings: Mapping[Score, Whitening],
    projections: int,
) -> dict[Score, QuerySums]:
    """Sum the queries for each score, under the first `projections`. Sketches are rounded just as stored ones are."""
    sums = {score: QuerySums(score, answers) for score in whitenings}
    width = sum(len(sketch.layers) * sketch.rank**2 for sketch in sketcher.sketches.values())
    batch = max(BATCH_BYTES // (projections * width), 1)
    with progress("Mapping", len(items), "questions") as bar:
        for start in range(0, len(items), batch):
            stored = sketch_items(sketcher, items[start : start + batch], first=projections)
            for score, whitening in whitenings.items():
                for k in range(projections):
                    by = whitening.under(k)
                    for rows, chunk in unpack(stored, k, whitening.sketch, whitening.layers):
                        sums[score].add(k, start + rows, unit_vectors(chunk, by))
            bar.update(len(stored["tokens"]))
    return sums
