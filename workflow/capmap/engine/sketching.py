"""Each sequence's gradient, sketched as L G R^T in every linear layer without forming G."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
import xxhash
from torch import Tensor, nn

from capmap.engine.borrowed import create_module_projection_matrix
from capmap.engine.fp8 import factor, require_fp8, times
from capmap.engine.language_model import LanguageModel
from capmap.engine.products import linear_layers, product, weight_of
from capmap.engine.rows import Row
from capmap.errors import InputError
from capmap.sketch_shapes import Shape, key_of
from capmap.tokens import Item

MAX_PROJECTIONS = 64


class _Tap(torch.autograd.Function):
    """A frozen linear layer. Each token's L g and R x leave as the gradient of `sink`. Unlike hooks, it compiles."""

    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        sink: Tensor,
        left: Tensor,
        right: Tensor,
        weight: Tensor,
        scale: Tensor | None,
        transposed: Tensor,
        transposed_scale: Tensor | None,
    ) -> Tensor:
        ctx.save_for_backward(left, product(x, right), transposed, transposed_scale)
        return times(x, weight, scale)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        left, projected, transposed, scale = ctx.saved_tensors
        taps = torch.cat([product(grad, left), projected], -1).flatten(0, -2)
        return times(grad, transposed, scale), taps, None, None, None, None, None, None


class TappedLinear(nn.Module):
    left: Tensor
    right: Tensor

    def __init__(self, layer: Any, fp8: bool, row: Any) -> None:
        super().__init__()
        self.row = row
        weight = weight_of(layer)
        self.weight, self.scale = factor(weight, fp8)
        self.transposed, self.transposed_scale = factor(weight.T, fp8)
        self.bias = layer.bias

    def forward(self, x: Tensor) -> Tensor:
        weights = self.weight, self.scale, self.transposed, self.transposed_scale
        output = _Tap.apply(x, self.row.sink, self.left, self.right, *weights)
        return output if self.bias is None else output + self.bias


@dataclass(frozen=True)
class Sketch:
    """One shape's projections."""

    rank: int
    # For each of its layers, the left and the right matrices: (projections, rank, width).
    layers: dict[str, list[Tensor]]
    fingerprint: str


class Sketcher:
    """Takes the model over, to make a sketch of each shape in one pass.

    Projection k has bergson's matrices for the seed 64 x `seed` + k. The backward pass ends at the first sketch.
    """

    def __init__(
        self, model: LanguageModel, projections: int, shapes: Mapping[str, Shape], seed: int, fp8: bool = False
    ) -> None:
        self.model, self.projections, self.fp8 = model, projections, fp8
        if fp8 and model.fragile:
            raise InputError(f"{model.encoder.folder} does not bear bf16, let alone fp8. Set engine.fp8: false.")
        if fp8:
            require_fp8(model.hardware.device)
        backbone = model.model.base_model
        if not (names := list(linear_layers(backbone))):
            raise InputError(f"{model.encoder.folder} has no linear layer to sketch. Use a transformer.")
        chosen = {name: shape.layers(names) for name, shape in shapes.items()}
        self.layers: dict[str, TappedLinear] = {}
        for name in names:  # one at a time, so that fp8 weights replace the others and do not join them
            if any(name in layers for layers in chosen.values()):
                self.layers[name] = layer = TappedLinear(backbone.get_submodule(name), fp8, model.row_state())
                backbone.set_submodule(name, layer)
        seeds = range(seed * MAX_PROJECTIONS, seed * MAX_PROJECTIONS + projections)
        self.sketches = {name: self._project(chosen[name], shape.rank, seeds) for name, shape in shapes.items()}

    def _project(self, names: list[str], rank: int, seeds: range) -> Sketch:
        digest, layers, hardware = xxhash.xxh3_128(), {}, self.model.hardware
        for name in names:
            sides = [
                torch.stack([_matrix(name, side, rank, width, seed) for seed in seeds])
                for side, width in zip(("left", "right"), self.layers[name].weight.shape, strict=True)
            ]
            for side in sides:
                digest.update(side.numpy().data)
            layers[name] = [side.to(hardware.device, hardware.dtype) for side in sides]
        return Sketch(rank, layers, digest.hexdigest())

    @property
    def fingerprints(self) -> dict[str, str]:
        return {key_of(name, "projections"): sketch.fingerprint for name, sketch in self.sketches.items()}

    def sketch(self, items: Sequence[Item], under: range) -> Iterator[tuple[list[int], dict[str, Tensor], Tensor]]:
        """Row by row: indices into `items`, each shape's sketches (items, projections, layers, rank^2), and losses."""
        for name, layer in self.layers.items():
            own = [sketch.layers[name] for sketch in self.sketches.values() if name in sketch.layers]
            # New tensors, since compiled code is specialised on a view's offset.
            layer.left, layer.right = (
                torch.cat([matrices[under.start : under.stop].flatten(0, 1) for matrices in side])
                for side in zip(*own, strict=True)
            )
        inputs = [item.inputs for item in items]
        for row, (sketches, losses) in self.model.over_rows(inputs, lambda row: self._row(row, items, len(under))):
            yield row.members, sketches, losses

    @torch.enable_grad()
    def _row(self, row: Row, items: Sequence[Item], projections: int) -> tuple[dict[str, Tensor], Tensor]:
        unread = {len(layer.left): layer.left for layer in self.layers.values()}
        unread = {width: like.new_empty(len(row.ids), 2 * width) for width, like in unread.items()}
        sinks = [nn.Parameter(unread[len(layer.left)]) for layer in self.layers.values()]
        for layer, sink in zip(self.layers.values(), sinks, strict=True):
            layer.row.sink = sink
        losses = self.model.losses(row, items)
        gradients = torch.autograd.grad(losses.sum(), sinks)
        # For each layer: (tokens, left or right, the columns of the shapes that are still to come)
        taps = {name: tap[: row.used].unflatten(1, (2, -1)) for name, tap in zip(self.layers, gradients, strict=True)}
        made = {}
        for name, sketch in self.sketches.items():
            width, sketches = projections * sketch.rank, []
            for tokens in torch.stack([taps[layer][..., :width] for layer in sketch.layers]).split(row.added, 1):
                # Summed over tokens in fp32. Each side: (projections, layers, tokens, rank)
                left, right = tokens.float().unflatten(3, (projections, sketch.rank)).permute(2, 3, 0, 1, 4)
                sketches.append((left.mT @ right).flatten(2))
            made[name] = torch.stack(sketches)
            taps |= {layer: taps[layer][..., width:] for layer in sketch.layers}
        return made, losses.detach()


def _matrix(layer: str, side: str, rank: int, width: int, seed: int) -> Tensor:
    cpu = torch.device("cpu")
    return create_module_projection_matrix(layer, side, rank, width, torch.float32, cpu, "rademacher", "jl", seed)
