"""Each layer's second moment of sketches, mixed between corpus and queries, as its damped inverse square root."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from capmap.attribution.store import Sketches
from capmap.engine.borrowed import compute_lambda, invert_psd_matrix
from capmap.engine.lanes import side_by_side

MAX_WORKERS = 4  # each holds about 1.5 GB at 7B


def second_moment(files: Sequence[Sketches], projection: int) -> Tensor:
    """Uncentred, over all sketches of these files: (layers, rank^2, rank^2)."""
    total, count = torch.zeros((), dtype=torch.float64), 0
    for file in files:
        for rows, chunk in file.chunks(projection):
            by_layer = torch.from_numpy(chunk).transpose(0, 1).double()
            total, count = total + by_layer.mT @ by_layer, count + len(rows)
    return total / count


def query_weight(queries: Tensor, corpus: Tensor, downweight: int) -> float:
    spectra = [torch.linalg.eigvalsh(moment).flatten() for moment in (queries, corpus)]
    # A small study has fewer eigenvalues above rounding error, and a ratio of two such errors means nothing.
    components = min(downweight, *(int((spectrum > 1e-12 * spectrum.max()).sum()) for spectrum in spectra))
    pooled = [{"all": (spectrum, None)} for spectrum in spectra]
    return compute_lambda(pooled[0], pooled[1], components)


def fit_whitening(
    corpus: Sketches, queries: Sequence[Sketches], projection: int, damping: float, downweight: int
) -> tuple[np.ndarray, float]:
    """H^(-1/2) for each layer, and the queries' weight in H."""
    moment, weight = second_moment([corpus], projection), 0.0
    if queries:
        of_queries = second_moment(queries, projection)
        weight = query_weight(of_queries, moment, downweight)
        moment = weight * of_queries + (1 - weight) * moment
    roots = [invert_psd_matrix(h, damping_factor=damping, power=-0.5) if h.any() else h for h in moment]
    return torch.stack(roots).float().numpy(), weight


def fit_whitenings(
    corpus: Sketches, queries: Sequence[Sketches], damping: float, downweight: int
) -> list[tuple[np.ndarray, float]]:
    """For every projection, a thread each: threads that share one small eigenproblem mostly wait for each other."""
    projections, lanes = range(corpus.about["projections"]), min(torch.get_num_threads(), MAX_WORKERS)
    return list(side_by_side(lambda k: fit_whitening(corpus, queries, k, damping, downweight), projections, lanes, 1))
