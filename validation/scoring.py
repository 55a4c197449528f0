"""Every document's score under every projection, from a study whose curvature sample is its whole sample."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from capmap.attribution.curvature import fit_whitenings
from capmap.attribution.store import Sketches
from capmap.attribution.whitening import unit_vectors
from capmap.jobs.scoring import whitening_of
from capmap.layout import Layout
from capmap.scores import INFLUENCE, Score
from capmap.study import Study

# From sketches and a whitening to the vectors that a score compares.
Vectors = Callable[[np.ndarray, dict[str, np.ndarray]], np.ndarray]


@dataclass(frozen=True)
class Sketched:
    study: Study
    layout: Layout
    score: Score = INFLUENCE

    @property
    def documents(self) -> pl.DataFrame:
        return pl.read_parquet(self.layout.curvature_documents)

    def queries(self, names: Sequence[str]) -> list[Sketches]:
        return [Sketches(self.layout.query_sketch.format(benchmark=name)) for name in names]

    def _by_projection(
        self, documents: Vectors = unit_vectors, queries: Vectors = unit_vectors, damping: float | None = None
    ) -> Iterator[tuple[np.ndarray, list[np.ndarray]]]:
        """Yield the documents' vectors, and each benchmark's queries'."""
        corpus, settings = Sketches(self.layout.curvature_sketch), self.study.attribution
        whitening, asked = whitening_of(self.layout, self.score), self.queries(list(self.study.benchmarks))
        fitted = damping and fit_whitenings(corpus, self.queries(self.study.designed), damping, settings.downweight)
        for k in range(settings.projections):
            by = {"whitening": fitted[k][0]} if fitted else whitening.under(k)
            first, *others = (
                np.vstack([vectors(chunk, by) for _, chunk in file.chunks(k, whitening.sketch, whitening.layers)])
                for file, vectors in ((corpus, documents), *((file, queries) for file in asked))
            )
            yield first, others

    def _mean(self, documents: np.ndarray, queries: np.ndarray) -> np.ndarray:
        return self.score.against(queries, np.full(len(queries), 1 / len(queries), np.float32))(documents)

    def scores(
        self, damping: float | None = None, documents: Vectors = unit_vectors, queries: Vectors = unit_vectors
    ) -> np.ndarray:
        """(benchmarks, documents, projections). By default, the study's own score."""
        vectors = self._by_projection(documents, queries, damping)
        return np.stack([[self._mean(corpus, one) for one in asked] for corpus, asked in vectors], axis=2)

    def flipped_scores(self, each: int) -> np.ndarray:
        """(documents, each x projections): the first benchmark's scores, after flipping its sketches' signs at random.

        All its queries share one column's flips, so they keep their likeness to each other, but not to any document.
        """
        rng, columns = np.random.default_rng(0), []
        for corpus, (asked, *_) in self._by_projection():
            flips = rng.choice(np.array([-1, 1], np.float32), (each, asked.shape[1]))
            columns += [self._mean(corpus, asked * signs) for signs in flips]
        return np.column_stack(columns)
