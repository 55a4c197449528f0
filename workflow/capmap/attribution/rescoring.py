"""Document scores under every projection. One projection is too noisy to choose single documents by."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from capmap.attribution.queries import QueryVectors
from capmap.attribution.whitening import Whitening, unit_vectors
from capmap.engine.sketching import Sketcher
from capmap.progress import progress
from capmap.scores import Score
from capmap.tokens import Item


def rescore_items(
    score: Score, sketcher: Sketcher, items: Sequence[Item], whitening: Whitening, queries: QueryVectors
) -> np.ndarray:
    """Score items against the ranking half: (items, projections). Their sketches would be too large to keep."""
    projections, ranking = range(sketcher.projections), queries.about["sets"].index("score_ranking")
    on_device: Any = sketcher.model.tensor
    by = [{name: on_device(array) for name, array in whitening.under(k).items()} for k in projections]
    scorers = []
    for vectors, weights in map(queries.under, projections):
        used = weights[:, ranking] > 0
        scorers.append(score.against(on_device(vectors[used]), on_device(weights[used, ranking])))

    def columns(sketches: Any) -> list[Any]:
        return [scorers[k](unit_vectors(sketches[:, k, whitening.layers], by[k])) for k in projections]

    scores = np.empty((len(items), len(projections)))
    scored = ((members, columns(made[whitening.sketch])) for members, made, _ in sketcher.sketch(items, projections))
    with progress("Rescoring", len(items), "documents") as bar:
        for members, found in sketcher.model.hardware.behind(scored):
            scores[members] = np.column_stack(found)
            bar.update(len(members))
    return scores
