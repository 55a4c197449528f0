"""Attention within each sequence of a row, plugged into stock transformers models."""

from collections.abc import Callable
from functools import cache
from itertools import groupby
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.attention.flex_attention import BlockMask, create_block_mask, flex_attention
from transformers import AttentionInterface

from capmap.engine.blockwise import attend
from capmap.engine.hardware import Hardware
from capmap.engine.rows import Row

PACKED = "capmap_packed"


class BySequence:
    """Uncompiled: a dense mask over the row would waste most of it. Neighbours of one length share a call."""

    def __init__(self, row: Row, causal: bool, hardware: Hardware) -> None:
        self.causal = causal
        self.sizes: list[int] = []
        self.calls: list[tuple[int, Tensor | None]] = []  # how many sequences; where all their keys lie, if borrowed
        adding = [(path, size) for path, size in zip(row.paths, row.added, strict=True) if size]
        for (length, size), alike in groupby(adding, lambda one: (len(one[0]), one[1])):
            paths = [path for path, _ in alike]
            self.sizes.append(len(paths) * size)
            self.calls.append((len(paths), hardware.tensor(np.concatenate(paths)) if size < length else None))

    def __call__(self, q: Tensor, k: Tensor, v: Tensor, scale: float | None, window: int | None) -> Tensor:
        outputs = []
        for (count, path), *pieces in zip(self.calls, *(x.split(self.sizes, 2) for x in (q, k, v)), strict=True):
            if path is not None:
                pieces[1:] = k.index_select(2, path), v.index_select(2, path)
            queries, keys, values = (x.squeeze(0).unflatten(1, (count, -1)).transpose(0, 1) for x in pieces)
            outputs.append(attend(queries, keys, values, scale, self.causal, window).flatten(0, 1))
        return (torch.cat(outputs) if outputs[1:] else outputs[0])[None]


@cache
def _block_mask_maker() -> Callable[..., BlockMask]:
    return torch.compile(create_block_mask, dynamic=False)


def _block_mask(row: Row, causal: bool, window: int | None, hardware: Hardware) -> BlockMask:
    reach, positions = hardware.tensor(row.reach), hardware.tensor(row.positions)

    def visible(batch: Tensor, head: Tensor, q: Tensor, k: Tensor) -> Tensor:
        seen = (k <= q) & (q < reach[k]) if causal else reach[q] == reach[k]
        return seen if window is None else seen & (positions[q] - positions[k] < window)

    return _block_mask_maker()(visible, None, None, len(reach), len(reach), device=hardware.device)


def packing(row: Row, hardware: Hardware, *, causal: bool = True, window: int | None = None) -> Any:
    """What a packed model takes as its `packing` argument. `window` is that of its sliding layers, if any."""
    if hardware.compiled:
        return {size: _block_mask(row, causal, size, hardware) for size in {None, window}}
    return BySequence(row, causal, hardware)


def _attend(
    module: nn.Module,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    attention_mask: None,
    *,
    packing: BySequence | dict[int | None, BlockMask],
    scaling: float | None = None,
    sliding_window: int | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    # q, k, v: (1, heads, tokens, width) -> (1, tokens, heads, width)
    if isinstance(packing, BySequence):
        return packing(q, k, v, scaling, sliding_window), None
    grouped = q.shape[1] != k.shape[1]
    output: Any = flex_attention(q, k, v, block_mask=packing[sliding_window], scale=scaling, enable_gqa=grouped)
    return output.transpose(1, 2), None


AttentionInterface.register(PACKED, _attend)
