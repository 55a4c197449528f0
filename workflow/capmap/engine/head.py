"""Log-probabilities of chosen tokens, without ever holding a row's logits."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from capmap.engine.products import product

CHUNK_TOKENS = 1024
# Uncompiled, each pass over the logits is a trip to memory, unless they come in pieces that fit the cache.
PIECE_WORDS = 1024


def _chunk(
    hidden: Tensor, weight: Tensor, targets: Tensor, vocabulary: int, piece: int, slopes: bool
) -> tuple[Tensor, ...]:
    """A running softmax over the target's rivals. Leaving the target out keeps 1 - p exact where p is near 1."""
    own = weight[targets].float()
    logit = (hidden.float() * own).sum(-1)
    top = torch.full_like(logit, torch.finfo(logit.dtype).min)
    mass, pull = torch.zeros_like(logit), torch.zeros_like(own)
    for first in range(0, vocabulary, piece):
        words = weight[first : first + piece]
        logits = product(hidden, words).float()
        logits[:, vocabulary - first :] = -torch.inf
        place = (targets - first)[:, None]
        here = place.clamp(0, len(words) - 1)
        logits.scatter_(1, here, logits.gather(1, here).masked_fill(here == place, -torch.inf))
        previous, top = top, torch.maximum(top, logits.amax(-1))
        fade, shares = (previous - top).exp(), logits.sub_(top[:, None]).exp_()
        mass = mass * fade + shares.sum(-1)
        if slopes:
            pull = torch.addcmul(product(shares.to(weight.dtype), words.T), pull, fade[:, None])
    odds = top + mass.log() - logit
    if not slopes:
        return -F.softplus(odds), logit >= top
    # d log p(target) / d hidden = (1 - p) (the target's vector - its rivals' mean vector)
    return -F.softplus(odds), logit >= top, (odds.sigmoid()[:, None] * (own - pull / mass[:, None])).to(weight.dtype)


class _WithSlopes(torch.autograd.Function):
    """Values whose derivative by each token's hidden state is already known."""

    @staticmethod
    def forward(ctx: Any, hidden: Tensor, values: Tensor, slopes: Tensor) -> Tensor:
        ctx.save_for_backward(slopes)
        return values.clone()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        (slopes,) = ctx.saved_tensors
        return (grad[:, None] * slopes).to(slopes.dtype), None, None


class Head:
    def __init__(self, weight: Tensor, compiled: bool) -> None:
        self.vocabulary, self.compiled = len(weight), compiled
        # An odd vocabulary size keeps the largest matrix product off a GPU's fast kernels.
        self.weight = F.pad(weight, (0, 0, 0, -len(weight) % 128)) if compiled else weight
        self.piece = len(self.weight) if compiled else PIECE_WORDS
        self.chunk: Callable[..., tuple[Tensor, ...]] = torch.compile(_chunk, dynamic=False) if compiled else _chunk

    def __call__(self, hidden: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        """Each target's log-probability, and whether it is the likeliest token."""
        padding = -len(targets) % CHUNK_TOKENS if self.compiled else 0
        states = F.pad(hidden.detach(), (0, 0, 0, padding)).split(CHUNK_TOKENS)
        with torch.no_grad():
            chunks = [
                self.chunk(state, self.weight, wanted, self.vocabulary, self.piece, hidden.requires_grad)
                for state, wanted in zip(states, F.pad(targets, (0, padding)).split(CHUNK_TOKENS), strict=True)
            ]
        values, greedy, *slopes = (torch.cat(parts)[: len(targets)] for parts in zip(*chunks, strict=True))
        return (_WithSlopes.apply(hidden, values, *slopes) if slopes else values), greedy
