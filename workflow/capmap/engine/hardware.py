"""The device, the precision and what follows from them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from capmap.errors import InputError

Key = TypeVar("Key")

PRECISIONS = {"fp32": torch.float32, "bf16": torch.bfloat16}
# A CPU is fastest on rows whose activations stay in its cache.
ROW_TOKENS = {"cuda": 8192, "cpu": 384}


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    precision: str
    row_tokens: int
    compiled: bool
    """Compiled layers, flex attention, and rows padded to a few sizes so that nothing recompiles."""
    automatic: bool
    """Nobody asked for this precision, so a model that does not bear it may take another."""

    @property
    def dtype(self) -> torch.dtype:
        return PRECISIONS[self.precision]

    @property
    def row_multiple(self) -> int:
        """Four row sizes at most, in whole blocks of flex attention."""
        return max(self.row_tokens // 4 // 128, 1) * 128 if self.compiled else 1

    def tensor(self, array: np.ndarray) -> Tensor:
        """A plain copy to a GPU would wait for all the work that is queued there."""
        tensor = torch.from_numpy(array)
        return tensor.pin_memory().to(self.device, non_blocking=True) if self.device.type == "cuda" else tensor

    def behind(self, results: Iterable[tuple[Key, Sequence[Tensor]]]) -> Iterator[tuple[Key, list[np.ndarray]]]:
        """Each result on the host, once the next is under way, so that the device never waits for its reader."""

        def arrived(key: Key, copies: list[Tensor], event: Any) -> tuple[Key, list[np.ndarray]]:
            event.synchronize()
            return key, [copy.numpy() for copy in copies]

        held = None
        for key, tensors in results:
            copies = [tensor.to("cpu", non_blocking=True) for tensor in tensors]
            event = torch.get_device_module(self.device).Event()
            event.record()
            if held:
                yield arrived(*held)
            held = key, copies, event
        if held:
            yield arrived(*held)

    def describe(self) -> dict[str, Any]:
        name = torch.cuda.get_device_name(self.device) if self.device.type == "cuda" else "cpu"
        return {"device": name, "precision": self.precision, "row_tokens": self.row_tokens}


def choose_hardware(device: str = "auto", precision: str = "auto", row_tokens: int | None = None) -> Hardware:
    if device == "cuda" and not torch.cuda.is_available():
        raise InputError("This job needs a GPU and sees none. Check the driver, and engine.device in the study.")
    gpu = device != "cpu" and torch.cuda.is_available()
    if automatic := precision == "auto":
        # Emulated bf16 is several times slower than fp32.
        features = torch.cpu.get_capabilities()
        native_on_cpu = features.get("amx_bf16") or features.get("avx512_bf16")
        native = torch.cuda.is_bf16_supported(including_emulation=False) if gpu else native_on_cpu
        precision = "bf16" if native else "fp32"
    # Triton's attention kernels need Ampere or later.
    compiled = gpu and torch.cuda.get_device_capability() >= (8, 0)
    kind = "cuda" if gpu else "cpu"
    return Hardware(torch.device(kind), precision, row_tokens or ROW_TOKENS[kind], compiled, automatic)
