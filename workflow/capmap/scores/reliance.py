"""The squared cosine of two whitened sketches, less what the projection alone would give. See docs/method.md."""

from typing import TYPE_CHECKING

from capmap.scores.base import Score, Scorer

if TYPE_CHECKING:
    from numpy import ndarray


class Reliance(Score):
    name, source, degree, signed = "reliance", "late", 2, False
    question = "Does this data train the weights that the benchmark uses?"
    leader = "{benchmark} draws most on {bin}."

    def against(self, queries: "ndarray", weights: "ndarray") -> Scorer:
        # The floor is the mean of (d . q)^2 over every way to flip the signs of q's entries: sum_i d_i^2 q_i^2.
        floor = (queries * queries).T @ weights
        return lambda documents: (documents @ queries.T) ** 2 @ weights - (documents * documents) @ floor
