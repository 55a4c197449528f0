"""LoRA adapters on the attention projections, handled as one flat fp32 vector and stored in peft's format."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from peft import LoraConfig, inject_adapter_in_model
from peft.tuners.lora import LoraLayer
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

from capmap.engine.language_model import LanguageModel
from capmap.engine.rows import Row
from capmap.errors import InputError
from capmap.tokens import Item

WEIGHTS = "adapter_model.safetensors"

# Hidden from peft, which imports it if it can. On a CPU with bf16, that import fetches and runs code from the Hub.
sys.modules.setdefault("bitsandbytes", None)  # type: ignore[arg-type]


class KeyedDropout(nn.Module):
    """Dropout whose mask is a hash of a key for each token, so packing, recomputing and resuming do not change it."""

    def __init__(self, rate: float, features: Tensor, row: Any) -> None:
        super().__init__()
        self.rate, self.features, self.row = rate, features, row

    def forward(self, x: Tensor) -> Tensor:
        if not self.rate or (tokens := getattr(self.row, "tokens", None)) is None:
            return x
        # Bits 15 to 30 of the product, which overflow leaves alone.
        draws = (tokens[:, None] * self.features).bitwise_and_(0x7FFF_FFFF)
        return x * (draws >= min(round(self.rate * 0x10000), 0xFFFF) << 15) / (1 - self.rate)


def _keys(generator: np.random.Generator, count: int) -> np.ndarray:
    return (generator.integers(1 << 30, size=count) * 2 + 1).astype(np.int32)


class Adapter:
    def __init__(self, model: LanguageModel, rank: int, alpha: int, dropout: float, seed: int = 0) -> None:
        self.model = model
        targets = {
            f"{name.rpartition('.')[2]}.{child}": layer
            for name, module in model.model.named_modules()
            if type(module).__name__.endswith("Attention")
            for child, layer in module.named_children()
            if isinstance(layer, nn.Linear | Conv1D)
        }
        if not targets:
            raise InputError(f"{model.encoder.folder} has no attention projections to adapt. Use a transformer.")
        self.config = LoraConfig(
            r=rank,
            lora_alpha=alpha,
            lora_dropout=dropout,
            target_modules=sorted(targets),
            fan_in_fan_out=any(isinstance(layer, Conv1D) for layer in targets.values()),
            task_type="CAUSAL_LM",
        )
        torch.manual_seed(seed)
        inject_adapter_in_model(self.config, model.model)

        generator = np.random.default_rng(seed)
        self.row = model.row_state()
        for layer in [module for module in model.model.modules() if isinstance(module, LoraLayer)]:
            features = model.tensor(_keys(generator, layer.in_features))
            layer.lora_dropout["default"] = KeyedDropout(dropout, features, self.row)
        self.parameters = {
            "base_model.model." + name.replace(".default", ""): parameter
            for name, parameter in model.model.named_parameters()
            if parameter.requires_grad
        }

    def read(self) -> Tensor:
        return torch.cat([parameter.detach().flatten().float() for parameter in self.parameters.values()])

    def _split(self, weights: Tensor) -> dict[str, Tensor]:
        pieces = weights.split([parameter.numel() for parameter in self.parameters.values()])
        return {
            name: piece.view(self.parameters[name].shape) for name, piece in zip(self.parameters, pieces, strict=True)
        }

    @torch.no_grad()
    def write(self, weights: Tensor) -> None:
        """The model computes with these weights from now on, rounded to its own precision."""
        for name, piece in self._split(weights).items():
            self.parameters[name].copy_(piece)

    def gradient(self, items: Sequence[Item], noise: Sequence[int]) -> Tensor:
        """Of the mean of the items' own mean losses. `noise` seeds the dropout."""

        @torch.enable_grad()
        def of_row(row: Row) -> Tensor:
            keys = np.ones(len(row.ids), np.int32)
            for member, path in zip(row.members, row.paths, strict=True):
                keys[path] = _keys(np.random.default_rng([*noise, member]), len(path))
            self.row.tokens = self.model.tensor(keys)
            try:
                pieces = torch.autograd.grad(self.model.losses(row, items).sum(), list(self.parameters.values()))
            finally:
                self.row.tokens = None
            return torch.cat([piece.flatten() for piece in pieces]).float()

        rows = self.model.over_rows([item.inputs for item in items], of_row)
        total = next(rows)[1]
        for _, gradient in rows:
            total += gradient
        return total / len(items)

    def save(self, weights: Tensor, folder: Path, base_model: str) -> None:
        self.config.base_model_name_or_path = base_model
        self.config.save_pretrained(str(folder))
        save_file({name: piece.cpu().clone() for name, piece in self._split(weights).items()}, folder / WEIGHTS)

    def load(self, folder: Path) -> None:
        """Strict, where peft would only warn: an adapter that fails to load looks like one that does no damage."""
        stored = load_file(folder / WEIGHTS)
        shapes = [{(name, tuple(t.shape)) for name, t in side.items()} for side in (stored, self.parameters)]
        if odd := sorted(shapes[0] ^ shapes[1]):
            raise InputError(f"{folder / WEIGHTS} does not fit the model: see {odd[0][0]}. Train this arm again.")
        self.write(torch.cat([stored[name].flatten() for name in self.parameters]))
