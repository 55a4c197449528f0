"""Sketches documents or queries into the stored form."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor

from capmap.ahead import ahead
from capmap.attribution.store import no_sketches
from capmap.engine.sketching import Sketcher
from capmap.progress import progress
from capmap.sketch_shapes import key_of
from capmap.tokens import Item

# Some projections, the rows to sketch under them, and those rows' items. A None is skipped and keeps its place.
Pass = tuple[range, np.ndarray, Sequence[Item | None]]


def sketch_items(sketcher: Sketcher, items: Sequence[Item | None], first: int | None = None) -> dict[str, np.ndarray]:
    """Under all projections, or under the `first` so many."""
    return _sketch(sketcher, len(items), [(range(first or sketcher.projections), np.arange(len(items)), items)])


def sketch_in_turns(
    sketcher: Sketcher, texts: Sequence[str], turns: Sequence[int], max_tokens: int
) -> dict[str, np.ndarray]:
    """Text i under projection `turns[i]`."""

    def turn(k: int) -> Pass:
        rows = np.flatnonzero(np.equal(turns, k))
        return range(k, k + 1), rows, sketcher.model.encoder.documents([texts[i] for i in rows.tolist()], max_tokens)

    return _sketch(sketcher, len(texts), ahead(map(turn, range(sketcher.projections))))


def _rounded(sketches: Tensor) -> tuple[Tensor, Tensor]:
    scale = (sketches.abs().amax(-1) / 127).clamp(min=torch.finfo(torch.float32).tiny)
    return (sketches / scale[..., None]).round().to(torch.int8), scale


def _sketch(sketcher: Sketcher, count: int, passes: Iterable[Pass]) -> dict[str, np.ndarray]:
    stored = no_sketches(count, sketcher.projections)
    with progress("Sketching", count, "texts") as bar:
        for under, rows, given in passes:
            rows, items = rows[[item is not None for item in given]], list(filter(None, given))
            stored["tokens"][rows], stored["cut"][rows] = [len(i.ids) for i in items], [i.cut for i in items]
            arrays = {}
            for name, sketch in sketcher.sketches.items():
                shape = len(under), len(rows), len(sketch.layers)
                arrays[key_of(name, "values")] = np.empty((*shape, sketch.rank**2), np.int8)
                arrays[key_of(name, "scales")] = np.empty(shape, np.float32)
            made = (
                (members, [*(part for exact in sketches.values() for part in _rounded(exact)), loss])
                for members, sketches, loss in sketcher.sketch(items, under)
            )
            for members, (*parts, loss) in sketcher.model.hardware.behind(made):
                if not all(np.isfinite(scales).all() for scales in parts[1::2]):
                    raise FloatingPointError(
                        "The model gave gradients that are not finite. Try engine.precision: fp32."
                    )
                for array, part in zip(arrays.values(), parts, strict=True):
                    array[:, members] = part.swapaxes(0, 1)
                stored["loss"][rows[members]] = loss
                bar.update(len(members))
            for n, k in enumerate(under):
                stored |= {f"rows.{k}": rows} | {f"{key}.{k}": array[n] for key, array in arrays.items()}
    return stored
