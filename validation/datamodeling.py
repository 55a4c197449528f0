"""The linear datamodeling score (Park et al. 2023) by bin: does a map predict what retraining on some bins does?"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import stats

DRAWS = 2000


def draw_subsets(bins: int, count: int, seed: int) -> np.ndarray:
    """(count, bins) flags, each for half of the bins."""
    return np.random.default_rng(seed).permuted(np.tile(np.arange(bins) < bins // 2, (count, 1)), axis=1)


def spearman(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Along the last axis."""
    return stats.pearsonr(*(stats.rankdata(side, axis=-1) for side in (a, b)), axis=-1).statistic


def datamodeling_scores(predicted: dict[str, np.ndarray], gained: np.ndarray, against: str) -> Iterator[dict[str, Any]]:
    """`gained` is (worlds, benchmarks, subsets), and a method's predictions have one more axis in front, of its runs.

    The score is the mean over all but subsets. Intervals resample each world's subsets, alike for every method.
    """
    worlds, _, subsets = gained.shape
    resampled = np.random.default_rng(0).integers(subsets, size=(DRAWS, worlds, 1, subsets))

    def score(predictions: np.ndarray, chosen: np.ndarray) -> float:
        truth = np.take_along_axis(gained, chosen, -1)
        return float(spearman(np.take_along_axis(predictions, chosen[None], -1), truth[None]).mean())

    drawn = {name: np.array([score(one, chosen) for chosen in resampled]) for name, one in predicted.items()}
    for name, predictions in predicted.items():
        low, high = np.quantile(drawn[name], [0.025, 0.975])
        lead_low, lead_high = np.quantile(drawn[name] - drawn[against], [0.025, 0.975])
        estimate = float(spearman(predictions, gained[None]).mean())
        yield {
            "method": name,
            "score": estimate,
            "low": low,
            "high": high,
            "lead_low": lead_low,
            "lead_high": lead_high,
        }
