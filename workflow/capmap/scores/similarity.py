"""A power of the positive cosine of two texts' centred embeddings. It needs no language model."""

from typing import TYPE_CHECKING

from capmap.scores.base import Score, Scorer

if TYPE_CHECKING:
    from numpy import ndarray

# A few close pairs say more than many distant ones.
POWER = 4


class Similarity(Score):
    name, source, degree, signed = "similarity", "embedding", None, False
    question = "Is this data about the same things as the benchmark's questions?"
    leader = "{benchmark} is closest in content to {bin}."

    def against(self, queries: "ndarray", weights: "ndarray") -> Scorer:
        return lambda documents: (documents @ queries.T).clip(min=0) ** POWER @ weights
