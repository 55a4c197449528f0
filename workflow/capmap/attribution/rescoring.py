"""Document scores under every projection. One projection is too noisy to choose single documents by."""

from collections.abc import Sequence

import numpy as np

from capmap.attribution.scores import unit_vectors
from capmap.attribution.store import TensorFile
from capmap.engine.sketching import Sketcher
from capmap.progress import progress
from capmap.tokens import Item


def rescore_items(
    sketcher: Sketcher, items: Sequence[Item], whitening: TensorFile, direction: np.ndarray
) -> np.ndarray:
    """(items, projections). The sketches are scored as they come, since they would be too large to keep."""
    projections = range(sketcher.projections)
    matrices = [sketcher.model.tensor(whitening[f"whitening.{k}"]) for k in projections]
    aims = sketcher.model.tensor(direction)
    scores = np.empty((len(items), len(projections)))
    scored = (
        (members, [unit_vectors(sketches[:, k], matrices[k]) @ aims[k] for k in projections])
        for members, sketches, _ in sketcher.sketch(items, projections)
    )
    with progress("Rescoring", len(items), "documents") as bar:
        for members, columns in sketcher.model.hardware.behind(scored):
            scores[members] = np.column_stack(columns)
            bar.update(len(members))
    return scores
