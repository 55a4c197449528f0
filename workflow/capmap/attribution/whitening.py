"""From stored sketches or embeddings to the unit vectors that a score compares."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from capmap.attribution.store import Sketches, TensorFile


def whitened(sketches: Any, by: Mapping[str, Any]) -> Any:
    """Turn (n, layers, rank^2) into (n, layers * rank^2), on NumPy arrays or torch tensors alike.

    `by` holds each layer's whole `whitening`, or its `left` and `right` factors, or only the `centre` of embeddings.
    """
    if "whitening" in by:
        sketches = (sketches.swapaxes(0, 1) @ by["whitening"]).swapaxes(0, 1)
    elif "left" in by:
        sketches = by["left"] @ sketches.reshape(len(sketches), *by["left"].shape) @ by["right"]
    elif "centre" in by:
        sketches = sketches - by["centre"]
    return sketches.reshape(len(sketches), -1)


def unit_vectors(sketches: Any, by: Mapping[str, Any]) -> Any:
    vectors = whitened(sketches, by)
    return vectors / ((vectors * vectors).sum(1) ** 0.5).clip(min=1e-30)[:, None]


class Whitening(TensorFile):
    """It whitens a run of `layers` of one stored `sketch`."""

    @cached_property
    def sketch(self) -> str:
        return self.about.get("sketch", "full")

    @cached_property
    def layers(self) -> slice:
        first = self.about.get("first_layer", 0)
        return slice(first, first + len(self.about["layers"]))

    def under(self, projection: int) -> dict[str, np.ndarray]:
        return {name.partition(".")[0]: self[name] for name in self.names if name.endswith(f".{projection}")}


def units(stored: Sketches, whitening: Whitening, projection: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield rows and their unit vectors."""
    stored.require(whitening.origin, whitening.path)
    by = None
    for rows, chunk in stored.chunks(projection, whitening.sketch, whitening.layers):
        by = by or whitening.under(projection)
        yield rows, unit_vectors(chunk, by)
