"""How well do documents' scores predict models that were trained on known mixes of the documents' labels?"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from validation.datamodeling import spearman

DRAWS = 500


@dataclass(frozen=True)
class Runs:
    shares: np.ndarray  # (runs, labels)
    gains: np.ndarray  # (benchmarks, runs), where more is better

    def score(self, means: np.ndarray, chosen: np.ndarray | slice = slice(None)) -> float:
        """Predict each run from the labels' means (labels, benchmarks). Return the mean rank correlation."""
        return float(spearman((self.shares[chosen] @ means).T, self.gains[:, chosen]).mean())


def label_means(scores: np.ndarray, labels: np.ndarray, count: int, weights: np.ndarray) -> np.ndarray:
    """Average (documents, benchmarks) by label. A label with no document gets the average label's mean."""
    members = (labels == np.arange(count)[:, None]) * weights
    present = members.any(axis=1)
    means = members @ scores / np.where(present, members.sum(axis=1), 1)[:, None]
    return np.where(present[:, None], means, means[present].mean(axis=0))


def compare(
    runs: Runs, labels: np.ndarray, methods: Mapping[str, np.ndarray], tables: Mapping[str, np.ndarray]
) -> Iterator[dict[str, Any]]:
    """Score `methods`, which have documents' scores, and `tables`, which have only labels' means.

    Intervals are normal, with the spread over resamples of the runs and the documents, the same for every method.
    `lead` is the first method's lead over this one.
    """
    rng, count = np.random.default_rng(0), runs.shares.shape[1]

    def scores(weights: np.ndarray, chosen: np.ndarray) -> list[float]:
        means = [label_means(one, labels, count, weights) for one in methods.values()]
        return [runs.score(one, chosen) for one in (*means, *tables.values())]

    every = np.arange(len(runs.shares))
    estimates = np.array(scores(np.ones(len(labels)), every))
    drawn = np.array([scores(rng.poisson(1, len(labels)), rng.choice(every, len(every))) for _ in range(DRAWS)])
    margins, lead_margins = 1.96 * drawn.std(axis=0), 1.96 * (drawn[:, :1] - drawn).std(axis=0)
    for name, estimate, margin, lead_margin in zip([*methods, *tables], estimates, margins, lead_margins, strict=True):
        lead = estimates[0] - estimate
        yield {"method": name, "score": estimate, "margin": margin, "lead": lead, "lead_margin": lead_margin}


def by_size(runs: Runs, labels: np.ndarray, scores: np.ndarray, each: int, repeats: int = 40) -> float:
    """Average the score over random samples of so many documents of each label."""
    rng, found = np.random.default_rng(0), []
    for _ in range(repeats):
        weights = np.zeros(len(labels))
        for label in np.unique(labels):
            weights[rng.permutation(np.flatnonzero(labels == label))[:each]] = 1
        found.append(runs.score(label_means(scores, labels, runs.shares.shape[1], weights)))
    return float(np.mean(found))
