"""Runs work over packed rows, and makes the rows smaller when the GPU runs out of memory."""

import gc
import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from types import SimpleNamespace
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from capmap.engine.attention import PACKED, packing
from capmap.engine.hardware import Hardware
from capmap.engine.lanes import LEAST_WIDTH, plan_lanes, side_by_side
from capmap.engine.loading import blocks, compile_blocks
from capmap.engine.products import speed_up
from capmap.engine.rows import Row, lay_out, pack, pack_sharing

Result = TypeVar("Result")
log = logging.getLogger(__name__)

# The bytes of hidden states that a CPU's lanes may hold together. All their activations take about twelve times that.
STATES_AT_ONCE = 75_000_000


class Runner:
    def __init__(self, model: Any, hardware: Hardware, *, causal: bool = True) -> None:
        self.model, self.hardware, self.causal = model, hardware, causal
        self.packed = model.config._attn_implementation == PACKED
        # An architecture that is not packed may change itself as it runs, as dynamic RoPE does.
        plain_cpu = hardware.device.type == "cpu" and not hardware.compiled
        self.in_lanes = self.packed and plain_cpu and model.config.hidden_size >= LEAST_WIDTH
        self.room = hardware.row_tokens
        self.checkpointing = False
        self.loaded_at = time.monotonic()
        self.tokens = self.row_tokens = 0  # useful tokens, and the same with padding
        speed_up(model)
        if self.packed and hardware.compiled:
            compile_blocks(model)

    def over_rows(
        self, sequences: Sequence[np.ndarray], work: Callable[[Row], Result], *, share: bool = False
    ) -> Iterator[tuple[Row, Result]]:
        """`work` must leave no trace when it fails, since its row is then packed anew."""
        pending = self._plan(sequences, list(range(len(sequences))), share)
        multiple = self.hardware.row_multiple if self.packed else 1

        def laid_out(members: list[int]) -> Row:
            return lay_out(sequences, members, share=share, multiple=multiple)

        while pending:
            try:
                for row, result in self._in_order(map(laid_out, list(pending)), work):
                    pending.popleft()
                    self.tokens += row.used
                    self.row_tokens += len(row.ids)
                    yield row, result
                return
            except torch.OutOfMemoryError:
                if not self._economise(laid_out(pending[0])):
                    raise
            gc.collect()
            torch.cuda.empty_cache()
            pending = self._plan(sequences, [member for members in pending for member in members], share)

    def _in_order(self, rows: Iterator[Row], work: Callable[[Row], Result]) -> Iterator[tuple[Row, Result]]:
        stretches: Iterable[tuple[int | None, int]] = [(None, 1)]
        if self.in_lanes:
            rows = iter(known := list(rows))
            layers = self.model.config.num_hidden_layers if torch.is_grad_enabled() else 2
            at_once = STATES_AT_ONCE // (layers * self.model.config.hidden_size * self.hardware.dtype.itemsize)
            stretches = plan_lanes([row.used for row in known], torch.get_num_threads(), at_once)
        for count, lanes in stretches:
            yield from side_by_side(lambda row: (row, work(row)), islice(rows, count), lanes)

    def row_state(self) -> Any:
        """For what a layer must know of the row in hand. Not by thread on a GPU, whose backward pass has its own."""
        return threading.local() if self.in_lanes else SimpleNamespace()

    def _plan(self, sequences: Sequence[np.ndarray], chosen: list[int], share: bool) -> deque[list[int]]:
        if not self.packed:
            return deque([i] for i in chosen)
        if share:
            # Each row computes its prefix anew, which a CPU's short rows would do too often.
            longest = max((len(sequences[i]) for i in chosen), default=0) if self.hardware.device.type == "cpu" else 0
            rows = pack_sharing([sequences[i] for i in chosen], max(self.room, min(8 * longest, 4096)))
        else:
            rows = pack([len(sequences[i]) for i in chosen], self.room)
        return deque([chosen[i] for i in row] for row in rows)

    def _economise(self, row: Row) -> bool:
        if len(row.members) > 1 and self.room > 1:
            self.room = min(self.room // 2, row.used - 1)
            log.warning("Out of GPU memory: going on with rows of %d tokens.", self.room)
            return True
        if self.checkpointing:
            return False
        log.warning("Out of GPU memory on a single sequence: going on with activation checkpointing.")
        self.enable_checkpointing()
        return True

    def enable_checkpointing(self) -> None:
        self.checkpointing = True
        self.model.activation_checkpointing_enable()
        for block in blocks(self.model):
            block.training = True  # the block alone: transformers asks for it, and the dropout inside must stay off

    def tensor(self, array: np.ndarray) -> Tensor:
        return self.hardware.tensor(array)

    def hidden_states(self, row: Row) -> Tensor:
        """(tokens, width), for a packed model."""
        embedded = self.model.get_input_embeddings()(self.tensor(row.ids))[None]
        if self.hardware.compiled and torch.is_grad_enabled():
            embedded.requires_grad_()  # lets the first block share the others' compilation
        window = getattr(self.model.config, "sliding_window", None)
        return self.model.base_model(
            inputs_embeds=embedded,
            position_ids=self.tensor(row.positions)[None],
            packing=packing(row, self.hardware, causal=self.causal, window=window),
            use_cache=False,
        ).last_hidden_state[0]

    def describe(self) -> dict[str, Any]:
        fill = round(self.tokens / max(self.row_tokens, 1), 4)
        return self.hardware.describe() | {"packed": self.packed, "tokens": self.tokens, "row_fill": fill}
