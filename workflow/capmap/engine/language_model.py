"""The pass that sketching, unlearning and multiple-choice scoring share."""

import gc
import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from capmap.engine.hardware import Hardware
from capmap.engine.head import Head
from capmap.engine.loading import load_language_model
from capmap.engine.rounding import MOST_NOISE, rounding_noise
from capmap.engine.rows import Row
from capmap.engine.runner import Runner
from capmap.progress import progress
from capmap.tokens import Encoder, Item

log = logging.getLogger(__name__)


class LanguageModel(Runner):
    def __init__(self, model: Any, hardware: Hardware, folder: Path, *, fragile: bool = False) -> None:
        super().__init__(model, hardware)
        self.fragile = fragile  # found not to bear bf16
        self.encoder = Encoder(folder, getattr(model.config, "max_position_embeddings", None))
        if self.packed:
            self.head = Head(model.get_output_embeddings().weight.detach(), hardware.compiled)

    @classmethod
    def load(cls, folder: Path, hardware: Hardware) -> "LanguageModel":
        model = load_language_model(folder, hardware)
        # Uncompiled, since compiling for one short passage would take longer than many a job.
        noise = (
            rounding_noise(cls(model, replace(hardware, compiled=False), folder)) if hardware.precision == "bf16" else 0
        )
        if noise <= MOST_NOISE:
            return cls(model, hardware, folder)
        remedy = "Going on in fp32, which is slower." if hardware.automatic else "Set engine.precision: fp32."
        log.warning("Rounding to bf16 changes the gradients of %s by %.0f%%. %s", folder, 100 * noise, remedy)
        if hardware.automatic:
            del model
            gc.collect()
            hardware = replace(hardware, precision="fp32")
            model = load_language_model(folder, hardware)
        return cls(model, hardware, folder, fragile=True)

    def score_row(self, row: Row, items: Sequence[Item]) -> tuple[Tensor, Tensor]:
        """For each member: its scored tokens' log-probability, and whether each of them is the likeliest."""
        members = [items[i] for i in row.members]
        at = np.concatenate([path[item.start - 1 :] for path, item in zip(row.paths, members, strict=True)])
        targets = self.tensor(np.concatenate([item.ids[item.start :] for item in members])).long()
        if self.packed:
            log_probs, greedy = self.head(self.hidden_states(row)[self.tensor(at)], targets)
        else:  # the stock head, since some architectures scale or cap their logits
            logits = self.model(self.tensor(row.ids)[None], use_cache=False).logits[0, self.tensor(at)].float()
            log_probs, greedy = logits.log_softmax(-1).gather(1, targets[:, None])[:, 0], logits.argmax(-1) == targets
        owner = self.tensor(np.repeat(np.arange(len(members)), [item.scored for item in members]))
        zeros = torch.zeros(len(members), dtype=torch.float64, device=owner.device)
        return zeros.index_add(0, owner, log_probs.double()), zeros.index_add(0, owner, (~greedy).double()) == 0

    def losses(self, row: Row, items: Sequence[Item]) -> Tensor:
        """Each member's mean loss over its own scored tokens, so that its neighbours do not matter."""
        return -self.score_row(row, items)[0] / self.tensor(np.array([items[i].scored for i in row.members]))

    @torch.no_grad()
    def score(self, items: Sequence[Item]) -> tuple[np.ndarray, np.ndarray]:
        """`score_row` for all items, computing shared beginnings once."""
        log_probs, greedy = np.empty(len(items)), np.empty(len(items), bool)
        inputs = [item.inputs for item in items]
        with progress("Scoring", len(items), "sequences") as bar:
            rows = self.over_rows(inputs, lambda row: self.score_row(row, items), share=True)
            for row, scores in self.hardware.behind(rows):
                log_probs[row.members], greedy[row.members] = scores
                bar.update(len(row.members))
        if not np.isfinite(log_probs).all():
            raise FloatingPointError("The model gave log-probabilities that are not finite.")
        return log_probs, greedy

    def mean_loss(self, items: Sequence[Item]) -> float:
        return float(np.mean(-self.score(items)[0] / [item.scored for item in items]))
