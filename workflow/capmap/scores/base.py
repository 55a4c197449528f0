"""What a score must say about itself. The workflow, the atlas, the commands and the report do the rest."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from numpy import ndarray

# The sketch of every layer, the sketch of the late layers, or an embedding model's vector.
Source = Literal["full", "late", "embedding"]
# From documents' vectors (documents, width) to their scores (documents, sets).
Scorer = Callable[["ndarray"], "ndarray"]


class Score(ABC):
    """A function of two unit vectors, a document's and a query's, whose mean over both makes a map."""

    name: str
    source: Source
    degree: Literal[1, 2] | None
    """1 if it is linear in each vector, and 2 if it is quadratic. Either lets sums of vectors stand for many."""
    signed: bool
    """Whether a negative score means that a document works against the benchmark."""
    question: str
    """One plain sentence on what the score answers."""
    leader: str
    """The sentence that names a map's highest `{bin}` for a `{benchmark}`."""

    @abstractmethod
    def against(self, queries: "ndarray", weights: "ndarray") -> Scorer:
        """Prepare to score documents against queries (queries, width), summed with weights (queries, sets)."""

    @property
    def title(self) -> str:
        return self.name.capitalize()

    @property
    def top_documents(self) -> str:
        return f"the documents of highest {self.name}"

    @property
    def prefix(self) -> str:
        """The start of the names of its figures and tables."""
        return f"{self.name}_"

    @property
    def gradients(self) -> bool:
        return self.source != "embedding"
