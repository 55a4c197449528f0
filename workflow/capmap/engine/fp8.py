"""Matrix products in fp8. Each token has its own scale, so that its neighbours in a row do not matter."""

import torch
from torch import Tensor

from capmap.engine.products import product
from capmap.errors import InputError

FP8 = torch.float8_e4m3fn


def require_fp8(device: torch.device) -> None:
    if device.type == "cuda" and torch.cuda.get_device_capability(device) < (8, 9):
        raise InputError(f"{torch.cuda.get_device_name(device)} has no fp8. Use a newer GPU, or set engine.fp8: false.")


def quantise(matrix: Tensor) -> tuple[Tensor, Tensor]:
    """With a scale for each row."""
    scale = matrix.abs().amax(-1, keepdim=True).float().clamp(min=1e-30) / torch.finfo(FP8).max
    return (matrix / scale).to(FP8), scale


def factor(weight: Tensor, fp8: bool) -> tuple[Tensor, Tensor | None]:
    """A weight as `times` takes it. The fp8 kernels need sizes that are multiples of 16."""
    return quantise(weight.contiguous()) if fp8 and not any(size % 16 for size in weight.shape) else (weight, None)


def times(x: Tensor, weight: Tensor, scale: Tensor | None) -> Tensor:
    """x @ weight.T. A CPU rounds as a GPU does, and gains no speed."""
    if scale is None:
        return product(x, weight)
    tokens, token_scale = quantise(x.flatten(0, -2))
    if x.is_cuda:
        scaled = torch._scaled_mm(tokens, weight.T, token_scale, scale.T, out_dtype=torch.bfloat16, use_fast_accum=True)
    else:
        scaled = product(tokens.float(), weight.float()) * token_scale * scale.T
    return scaled.to(x.dtype).unflatten(0, x.shape[:-1])
