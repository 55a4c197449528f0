"""Tensor files that say what they were made with, so that unlike ones are never mixed."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from capmap.errors import InputError
from capmap.files import FORMAT_VERSION, PathLike, aside, check_version
from capmap.sketch_shapes import key_of

CHUNK_SKETCHES = 512
_EVERY_LAYER = slice(None)


def write_tensors(path: PathLike, tensors: Mapping[str, np.ndarray], about: Mapping[str, Any]) -> None:
    metadata = {"format_version": str(FORMAT_VERSION), "about": json.dumps(about)}
    with aside(path) as partial:
        save_file({name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()}, partial, metadata)


class TensorFile:
    """`about["origin"]` holds the fingerprints of the projections, and of whatever else the numbers depend on."""

    def __init__(self, path: PathLike) -> None:
        self.path = path
        try:
            with safe_open(path, "np") as file:
                metadata, self.names = file.metadata() or {}, set(file.keys())
        except (OSError, SafetensorError) as error:
            raise InputError(f"Cannot read {path}: {error}. Delete it and make it again.") from error
        check_version(path, int(metadata.get("format_version", 0)))
        self.about: dict[str, Any] = json.loads(metadata["about"])
        self.origin: dict[str, str] = self.about["origin"]

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self.names:
            raise InputError(f"{self.path} lacks '{name}', so it was made with other settings. Make it again.")
        with safe_open(self.path, "np") as file:
            return file.get_tensor(name)

    def require(self, origin: Mapping[str, str], other: PathLike) -> None:
        """Refuses a fingerprint that both have, and that differs."""
        for name, own in self.origin.items():
            if origin.get(name, own) != own:
                raise InputError(
                    f"{self.path} and {other} differ in their {name.replace('_', ' ')}, so they cannot be combined. "
                    "Make the older one again: run the study with --forcerun and its path."
                )


class Sketches(TensorFile):
    """Under projection k: `rows.k` of the source table, as `values.k` (int8) times `scales.k` (one for each layer)."""

    def chunks(
        self, projection: int, sketch: str = "full", layers: slice = _EVERY_LAYER
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield rows and their sketches (rows, layers, rank^2)."""
        return unpack(self, projection, sketch, layers)


def unpack(
    stored: Sketches | Mapping[str, np.ndarray], projection: int, sketch: str = "full", layers: slice = _EVERY_LAYER
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    if not len(rows := stored[f"rows.{projection}"]):
        return
    values, scales = (stored[key_of(sketch, f"{name}.{projection}")][:, layers] for name in ("values", "scales"))
    for first in range(0, len(rows), CHUNK_SKETCHES):
        part = slice(first, first + CHUNK_SKETCHES)
        yield rows[part], values[part] * scales[part, :, None]


def to_int8(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Round along the last axis, to values and one scale."""
    scales = (np.abs(vectors).max(axis=-1) / 127).clip(min=np.finfo(np.float32).tiny).astype(np.float32)
    return (vectors / scales[..., None]).round().astype(np.int8), scales


def no_sketches(count: int, projections: int) -> dict[str, np.ndarray]:
    """Make the stored form of this many texts, before any of them is sketched."""
    stored = {"tokens": np.zeros(count, np.int32), "cut": np.zeros(count, bool), "loss": np.zeros(count, np.float32)}
    return stored | {f"rows.{k}": np.empty(0, np.int64) for k in range(projections)}
