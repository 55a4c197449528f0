"""Sketches documents or queries into the stored form."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor

from capmap.ahead import ahead
from capmap.engine.sketching import Sketcher
from capmap.progress import progress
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
    stored = {"tokens": np.zeros(count, np.int32), "cut": np.zeros(count, bool), "loss": np.zeros(count, np.float32)}
    with progress("Sketching", count, "texts") as bar:
        for under, rows, given in passes:
            rows, items = rows[[item is not None for item in given]], list(filter(None, given))
            stored["tokens"][rows], stored["cut"][rows] = [len(i.ids) for i in items], [i.cut for i in items]
            values = np.empty((len(under), len(rows), len(sketcher.layers), sketcher.rank**2), np.int8)
            scales = np.empty(values.shape[:3], np.float32)
            made = ((members, [*_rounded(exact), loss]) for members, exact, loss in sketcher.sketch(items, under))
            for members, (value, scale, loss) in sketcher.model.hardware.behind(made):
                values[:, members], scales[:, members] = value.swapaxes(0, 1), scale.swapaxes(0, 1)
                stored["loss"][rows[members]] = loss
                bar.update(len(members))
            if not np.isfinite(scales).all():
                raise FloatingPointError("The model gave gradients that are not finite. Try engine.precision: fp32.")
            for n, k in enumerate(under):
                stored |= {f"rows.{k}": rows, f"values.{k}": values[n], f"scales.{k}": scales[n]}
    return stored
