"""Sequence classifiers and embedding models."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import AutoModel, AutoModelForSequenceClassification, GteConfig

from capmap.engine.attention import PACKED
from capmap.engine.hardware import Hardware
from capmap.engine.loading import blocks, load_config, load_weights, model_type
from capmap.engine.rows import Row
from capmap.engine.runner import Runner
from capmap.errors import InputError
from capmap.tokens import Encoder

# Switches of gte's original code, at the only values that transformers' port implements.
GTE_FIXED = {
    "position_embedding_type": "rope",
    "layer_norm_type": "layer_norm",
    "logn_attention_scale": False,
    "pack_qkv": True,
}


def gte_config(folder: Path) -> Any:
    """The native config for a checkpoint of gte's original code (model_type "new"), such as WebOrganizer's."""
    stored = json.loads((folder / "config.json").read_bytes())
    scaling = stored.pop("rope_scaling", None) or {"type": "ntk", "factor": 1.0}
    odd = [key for key, value in GTE_FIXED.items() if stored.get(key, value) != value]
    if scaling.get("type") != "ntk" or scaling.get("mixed_b") is not None:
        odd.append("rope_scaling")
    if odd:
        raise InputError(f"{folder}/config.json: this {odd[0]} is not supported. Label by another model or by columns.")
    # gte's fixed NTK scaling multiplies the base by the factor, then divides all frequencies by factor^(2 / width).
    factor, width = scaling["factor"], stored["hidden_size"] // stored["num_attention_heads"]
    theta = float(stored.pop("rope_theta", 10_000) * factor)
    rope = {"rope_type": "linear", "rope_theta": theta, "factor": factor ** (2 / width)}
    native = {key: value for key, value in stored.items() if key not in ("model_type", "auto_map", "architectures")}
    return GteConfig(**native, rope_parameters=rope)


def _setting(path: Path, key: str) -> Any:
    return json.loads(path.read_bytes()).get(key) if path.exists() else None


class TextModel(Runner):
    """gte runs packed. Other architectures run stock, in batches of similar lengths."""

    def __init__(self, kind: Any, folder: Path, hardware: Hardware, max_tokens: int) -> None:
        config = gte_config(folder) if model_type(folder) == "new" else load_config(folder)
        options = {"attn_implementation": PACKED} if config.model_type == "gte" else {}
        super().__init__(load_weights(kind, folder, config, hardware, **options), hardware, causal=False)
        self.encoder = Encoder(folder)
        reserved = 2 if "roberta" in config.model_type or config.model_type == "mpnet" else 0  # they count from 2
        limits = [
            max_tokens,
            getattr(config, "max_position_embeddings", max_tokens) - reserved,
            _setting(folder / "sentence_bert_config.json", "max_seq_length"),
        ]
        self.max_tokens = min(filter(None, limits))
        self.tokenization = (self.max_tokens, self.encoder.tokenizer.to_str())

    def tokenize(self, texts: Sequence[str]) -> list[np.ndarray]:
        opening, closing = self.encoder.opening, self.encoder.closing
        heads = self.encoder.heads(texts, max(self.max_tokens - len(opening) - len(closing), 1))
        return [np.concatenate([opening, head, closing]) for head in heads]

    @torch.no_grad()
    def _run(
        self,
        sequences: Sequence[np.ndarray],
        from_states: Callable[[Sequence[Tensor]], Tensor],
        from_output: Callable[[Any, Sequence[int]], Tensor],
    ) -> np.ndarray:
        def of_row(row: Row) -> Tensor:
            return from_states(self.hidden_states(row)[: row.used].split(row.added))

        order: list[int] = []
        results = []
        if self.packed:
            for row, result in self.over_rows(sequences, of_row):
                order += row.members
                results.append(result)
        else:
            order = sorted(range(len(sequences)), key=lambda i: -len(sequences[i]))
            padding, done = self.model.config.pad_token_id, 0
            while done < len(order):
                size = 1 if padding is None else max(self.room // len(sequences[order[done]]), 1)
                batch = [self.tensor(sequences[i]).long() for i in order[done : done + size]]
                ids = torch.nn.utils.rnn.pad_sequence(batch, True, padding or 0)
                lengths = [len(sequence) for sequence in batch]
                mask = self.tensor(np.arange(ids.shape[1]) < np.array(lengths)[:, None])
                results.append(from_output(self.model(input_ids=ids, attention_mask=mask.long()), lengths))
                done += size
                self.tokens += sum(lengths)
                self.row_tokens += ids.numel()
        return torch.cat(results).float().cpu().numpy()[np.argsort(order)]


class _Nothing(torch.nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.new_zeros(())


class Classifier(TextModel):
    def __init__(self, folder: Path, hardware: Hardware, max_tokens: int) -> None:
        super().__init__(AutoModelForSequenceClassification, folder, hardware, max_tokens)
        self.labels: list[str] = [name for _, name in sorted(self.model.config.id2label.items())]
        if self.packed:
            # Only a sequence's first token is read, so the last block's MLP leaves the model and runs on that alone.
            last = blocks(self.model)[-1]
            self.mlp, self.norm = last.mlp, last.post_mlp_layernorm
            last.mlp, last.post_mlp_layernorm = _Nothing(), torch.nn.Identity()

    def logits(self, sequences: Sequence[np.ndarray]) -> np.ndarray:
        def from_states(states: Sequence[Tensor]) -> Tensor:
            firsts = torch.stack([state[:1] for state in states])
            return self.model.classifier(self.model.base_model.pooler(self.norm(firsts + self.mlp(firsts))))

        return self._run(sequences, from_states, lambda output, _: output.logits)


class Embedder(TextModel):
    def __init__(self, folder: Path, hardware: Hardware, max_tokens: int) -> None:
        super().__init__(AutoModel, folder, hardware, max_tokens)
        pooling = folder / "1_Pooling" / "config.json"  # sentence-transformers' layout
        self.pooled = slice(None)
        if _setting(pooling, "pooling_mode_cls_token") or _setting(pooling, "pooling_mode") == "cls":
            self.pooled = slice(1)
        elif _setting(pooling, "pooling_mode_lasttoken") or _setting(pooling, "pooling_mode") == "lasttoken":
            self.pooled = slice(-1, None)

    def embed(self, sequences: Sequence[np.ndarray]) -> np.ndarray:
        """Unit vectors."""

        def from_states(states: Sequence[Tensor]) -> Tensor:
            return torch.nn.functional.normalize(torch.stack([state[self.pooled].float().mean(0) for state in states]))

        def from_output(output: Any, lengths: Sequence[int]) -> Tensor:
            return from_states([state[:n] for state, n in zip(output.last_hidden_state, lengths, strict=True)])

        return self._run(sequences, from_states, from_output)
