"""Every document's score under every projection, from a study whose curvature sample is its whole sample."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from capmap.attribution.curvature import fit_whitenings
from capmap.attribution.scores import unit_vectors
from capmap.attribution.store import Sketches, TensorFile
from capmap.layout import Layout
from capmap.study import Study

# From sketches and a whitening to the vectors whose dot product is the score.
Vectors = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Sketched:
    study: Study
    layout: Layout

    @property
    def documents(self) -> pl.DataFrame:
        return pl.read_parquet(self.layout.curvature_documents)

    def queries(self, names: Sequence[str]) -> list[Sketches]:
        return [Sketches(self.layout.query_sketch.format(benchmark=name)) for name in names]

    def _against(
        self, aims: Callable[[int, np.ndarray], np.ndarray], vectors: Vectors, damping: float | None = None
    ) -> np.ndarray:
        """(aims, documents, projections). `aims` gives them for one projection and its whitening."""
        documents, settings, columns = Sketches(self.layout.curvature_sketch), self.study.attribution, []
        fitted = damping and fit_whitenings(documents, self.queries(self.study.designed), damping, settings.downweight)
        for k in range(settings.projections):
            whitening = fitted[k][0] if fitted else TensorFile(self.layout.whitening)[f"whitening.{k}"]
            aimed = aims(k, whitening)
            columns.append(np.hstack([aimed @ vectors(chunk, whitening).T for _, chunk in documents.chunks(k)]))
        return np.stack(columns, axis=2)

    def scores(
        self, damping: float | None = None, documents: Vectors = unit_vectors, queries: Vectors = unit_vectors
    ) -> np.ndarray:
        """(benchmarks, documents, projections). By default, the study's own score."""

        def aims(k: int, whitening: np.ndarray) -> np.ndarray:
            files = self.queries(list(self.study.benchmarks))
            return np.stack([np.vstack([queries(c, whitening) for _, c in file.chunks(k)]).mean(0) for file in files])

        return self._against(aims, documents, damping)

    def random_scores(self, runs: int) -> np.ndarray:
        """The same for `runs` queries whose sketch is drawn anew under each projection, and so means nothing."""
        rng = np.random.default_rng(0)

        def aims(k: int, whitening: np.ndarray) -> np.ndarray:
            return unit_vectors(rng.standard_normal((runs, *whitening.shape[:2]), np.float32), whitening)

        return self._against(aims, unit_vectors)
