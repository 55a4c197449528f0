"""Attention without a compiler, a block of queries at a time.

torch's CPU kernel takes keys 512 at a time, so it computes much that a causal mask then hides, and its bf16 products
run at the speed of fp32. Here a block meets only the keys that it sees, and heads that share keys share one product.
"""

from collections.abc import Iterator
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

# On a CPU a block's scores stay in the cache. On a GPU each operation must outlast its launch.
BLOCK_QUERIES = {"cpu": 64, "cuda": 512}
# In fp32, blocks win only by what they leave out: under torch's own causal mask, that pays at these lengths.
FP32_LENGTHS = range(129, 1536)


def _blocks(
    q: Tensor, k: Tensor, group: int, causal: bool, window: int | None
) -> Iterator[tuple[slice, slice, Tensor]]:
    """Each block's rows of `q`, its rows of `k`, and the attention weights between them."""
    length, count = k.shape[1], q.shape[1] // group
    block, reach = min(BLOCK_QUERIES[q.device.type], count), window or length
    hidden = q.new_full((block, block), -torch.inf)
    later, expired = (mask.repeat_interleave(group, 0) for mask in (hidden.triu(1), hidden.tril(-1)))
    for start in range(0, count, block):
        size, own = min(block, count - start), length - count + start
        oldest = own + 1 - reach  # of the keys that the block's first query would see
        queries = slice(start * group, (start + size) * group)
        keys = slice(max(oldest, 0), own + size) if causal else slice(0, length)
        scores = torch.bmm(q[:, queries], k[:, keys].mT)
        if causal:
            scores[..., -size:].add_(later[: size * group, :size])
        if causal and oldest + size > 1:
            absent = keys.start - oldest
            scores[..., : size - absent].add_(expired[: size * group, absent:size])
        yield queries, keys, scores.softmax(-1)


class _Blockwise(torch.autograd.Function):
    """The backward pass computes the weights again, so that memory grows with the length and not its square."""

    @staticmethod
    def forward(ctx: Any, q: Tensor, k: Tensor, v: Tensor, group: int, causal: bool, window: int | None) -> Tensor:
        ctx.save_for_backward(q, k, v)
        ctx.pattern = group, causal, window
        return torch.cat([weights.bmm(v[:, keys]) for _, keys, weights in _blocks(q, k, group, causal, window)], 1)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        q, k, v = ctx.saved_tensors
        by_q, by_k, by_v = [], torch.zeros_like(k, dtype=torch.float32), torch.zeros_like(v, dtype=torch.float32)
        for queries, keys, weights in _blocks(q, k, *ctx.pattern):
            by_scores = torch._softmax_backward_data(grad[:, queries].bmm(v[:, keys].mT), weights, -1, weights.dtype)
            by_q.append(by_scores.bmm(k[:, keys]))
            by_k[:, keys].add_(by_scores.mT.bmm(q[:, queries]))
            by_v[:, keys].add_(weights.mT.bmm(grad[:, queries]))
        return torch.cat(by_q, 1), by_k.to(k.dtype), by_v.to(v.dtype), None, None, None


def attend(q: Tensor, k: Tensor, v: Tensor, scale: float | None, causal: bool, window: int | None) -> Tensor:
    """(sequences, heads, tokens, width) -> (sequences, tokens, heads, width). The queries are the last keys' own."""
    sequences, heads, count, width = q.shape
    plain = count == k.shape[2] <= (window or count)
    if plain and q.dtype == torch.float32 and not (causal and count in FP32_LENGTHS):
        return F.scaled_dot_product_attention(q, k, v, is_causal=causal, scale=scale, enable_gqa=True).transpose(1, 2)
    group = heads // k.shape[1]
    # A token's queries from all the heads of a group become neighbouring rows.
    q = (q * (scale or width**-0.5)).unflatten(1, (-1, group)).transpose(2, 3).reshape(-1, count * group, width)
    output = _Blockwise.apply(q, k.flatten(0, 1).contiguous(), v.flatten(0, 1).contiguous(), group, causal, window)
    return output.view(sequences, -1, count, group, v.shape[-1]).transpose(1, 2).flatten(2, 3)
