"""TrackStar's score (Chang et al. 2024), which the paper uses: the signed cosine of two whitened sketches."""

from typing import TYPE_CHECKING

from capmap.scores.base import Score, Scorer

if TYPE_CHECKING:
    from numpy import ndarray


class Influence(Score):
    name, source, degree, signed = "influence", "full", 1, True
    question = "Would one more step of training on this data help the benchmark, or harm it?"
    leader = "{benchmark} would gain most from one more step on {bin}."
    top_documents = "the influential documents"
    prefix = ""  # the paper's figures and tables have the plain names

    def against(self, queries: "ndarray", weights: "ndarray") -> Scorer:
        means = queries.T @ weights
        return lambda documents: documents @ means
