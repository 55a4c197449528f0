"""Products with frozen weights. In fp32 torch calls MKL, which on a recent AMD core has half of oneDNN's speed."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability().startswith("AVX")
LEAST_MULTIPLICATIONS = 1 << 23  # to repay oneDNN for building a kernel for each new shape


def linear_layers(module: nn.Module) -> dict[str, Any]:
    return {name: layer for name, layer in module.named_modules() if isinstance(layer, nn.Linear | Conv1D)}


def weight_of(layer: Any) -> Tensor:
    """(out, in)"""
    return layer.weight.detach().T if isinstance(layer, Conv1D) else layer.weight.detach()


def _suits_onednn(weight: Tensor) -> bool:
    return ONEDNN and weight.is_cpu and weight.dtype == torch.float32


def product(x: Tensor, weight: Tensor) -> Tensor:
    """x @ weight.T, for callers that work out their own gradients."""
    if _suits_onednn(weight) and x.numel() * len(weight) >= LEAST_MULTIPLICATIONS:
        return torch.ops.mkldnn._linear_pointwise(x, weight, None, "none", [], "")
    return x @ weight.T


class _Frozen(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(weight)
        return product(x, weight) if bias is None else product(x, weight).add_(bias)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        return product(grad, ctx.saved_tensors[0].T), None, None


def _forward(weight: Tensor, bias: Tensor | None, x: Tensor) -> Tensor:
    return _Frozen.apply(x, weight, bias)


def speed_up(model: nn.Module) -> None:
    """The layers keep their class, by which peft and the sketcher know them."""
    for layer in linear_layers(model).values():
        if _suits_onednn(layer.weight) and layer.weight.numel() >= 1 << 16:
            layer.forward = partial(_forward, weight_of(layer), layer.bias)
