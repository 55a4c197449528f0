"""Whitening by one factor on each side, which a wide sketch needs: its full curvature has rank^4 numbers."""

import numpy as np

from capmap.attribution.store import Sketches


def fit_factors(
    corpus: Sketches, projection: int, sketch: str, layers: slice, damping: float
) -> tuple[np.ndarray, np.ndarray]:
    """Fit each layer's curvature as a Kronecker product, and return the factors' inverse square roots.

    With sketches G of unit length, the left factor is the mean of G G^T, and the right one that of G^T G.
    """
    left, right, count = np.zeros(()), np.zeros(()), 0
    for rows, chunk in corpus.chunks(projection, sketch, layers):
        # In float64, since the squares of small gradients underflow in float32.
        lengths = np.sqrt(np.einsum("nlw,nlw->n", chunk, chunk, dtype=np.float64)).clip(min=1e-30)
        rank = round(chunk.shape[2] ** 0.5)
        scaled = (chunk / lengths.astype(np.float32)[:, None, None]).reshape(len(rows), -1, rank, rank)
        by_row, by_column = (
            scaled.transpose(1, axis, 0, 5 - axis).reshape(-1, rank, len(rows) * rank) for axis in (2, 3)
        )
        left, right, count = left + by_row @ by_row.mT, right + by_column @ by_column.mT, count + len(rows)
    # Both traces are the layer's mean squared length, which the product must hold only once.
    traces = np.trace(right, axis1=1, axis2=2).clip(min=1e-300)
    return _inverse_root(left / count, damping), _inverse_root(right / traces[:, None, None], damping)


def _inverse_root(moments: np.ndarray, damping: float) -> np.ndarray:
    """A layer with no gradient gets zeros."""
    values, vectors = np.linalg.eigh(moments)
    damped = values.clip(min=0) + damping * values.mean(axis=1, keepdims=True)
    roots = np.where(damped > 0, damped.clip(min=1e-300) ** -0.5, 0)
    return ((vectors * roots[:, None]) @ vectors.mT).astype(np.float32)
