"""Tensor files that say what they were made with, so that unlike ones are never mixed."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from capmap.errors import InputError
from capmap.files import FORMAT_VERSION, PathLike, aside, check_version

CHUNK_SKETCHES = 512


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
                metadata = file.metadata() or {}
        except (OSError, SafetensorError) as error:
            raise InputError(f"Cannot read {path}: {error}. Delete it and make it again.") from error
        check_version(path, int(metadata.get("format_version", 0)))
        self.about: dict[str, Any] = json.loads(metadata["about"])
        self.origin: dict[str, str] = self.about["origin"]

    def __getitem__(self, name: str) -> np.ndarray:
        with safe_open(self.path, "np") as file:
            return file.get_tensor(name)

    def require(self, origin: Mapping[str, str], other: PathLike) -> None:
        """Refuses a fingerprint that both have, and that differs."""
        for name in sorted(origin.keys() & self.origin.keys()):
            if origin[name] != self.origin[name]:
                raise InputError(
                    f"{self.path} and {other} differ in their {name.replace('_', ' ')}, so they cannot be combined. "
                    "Make the older one again: run the study with --forcerun and its path."
                )


class Sketches(TensorFile):
    """Under projection k: `rows.k` of the source table, as `values.k` (int8) times `scales.k` (one for each layer)."""

    def chunks(self, projection: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Rows and their sketches (rows, layers, rank^2)."""
        return unpack(self, projection)


def unpack(stored: Sketches | Mapping[str, np.ndarray], projection: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    rows, values, scales = (stored[f"{name}.{projection}"] for name in ("rows", "values", "scales"))
    for first in range(0, len(rows), CHUNK_SKETCHES):
        part = slice(first, first + CHUNK_SKETCHES)
        yield rows[part], values[part] * scales[part, :, None]


def no_sketches(projections: int) -> dict[str, np.ndarray]:
    """The stored form of an empty shard."""
    each: dict[str, np.ndarray] = {
        "rows": np.empty(0, np.int64),
        "values": np.empty((0, 0, 0), np.int8),
        "scales": np.empty((0, 0), "f4"),
    }
    stored: dict[str, np.ndarray] = {
        "tokens": np.empty(0, np.int32),
        "cut": np.empty(0, bool),
        "loss": np.empty(0, np.float32),
    }
    return stored | {f"{name}.{k}": empty for name, empty in each.items() for k in range(projections)}
