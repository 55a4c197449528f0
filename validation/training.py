"""A small Llama trained from scratch, on a whole corpus or on some of its bins."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import torch
from safetensors.numpy import save_file
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers
from torch import Tensor
from torch.nn.functional import cross_entropy
from transformers import LlamaConfig, LlamaForCausalLM

from capmap.files import aside

PAD = 0


@dataclass(frozen=True)
class Recipe:
    """Every training has the same budget, as in an ablation of pretraining data.

    The defaults are the known world's, and leave its skills partly learnt.
    """

    width: int = 32
    steps: int = 576
    batch: int = 64
    rate: float = 1e-2


def word_tokenizer(texts: Iterable[str]) -> Tokenizer:
    """It drops the frame that capmap puts around a question, which this language does not have."""
    words = ["<pad>", *sorted({word for text in texts for word in text.split()})]
    tokenizer = Tokenizer(models.WordLevel({word: i for i, word in enumerate(words)}, words[PAD]))
    tokenizer.normalizer = normalizers.Replace(Regex("Question:|Answer:"), "")
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    return tokenizer


def encode(tokenizer: Tokenizer, texts: Iterable[str]) -> Tensor:
    ids = [torch.tensor(encoding.ids) for encoding in tokenizer.encode_batch(list(texts))]
    return torch.nn.utils.rnn.pad_sequence(ids, batch_first=True, padding_value=PAD)


def train(documents: Tensor, vocabulary: int, seed: int, recipe: Recipe, model: Any = None) -> Any:
    """Train a new model, or go on training this one."""
    torch.manual_seed(seed)
    shape = {"hidden_size": recipe.width, "intermediate_size": 2 * recipe.width, "num_hidden_layers": 2}
    # The usual rotary base would leave a head this narrow almost blind to position.
    config = LlamaConfig(vocab_size=vocabulary, initializer_range=0.1, rope_theta=20.0, num_attention_heads=4, **shape)
    model, steps = model or LlamaForCausalLM(config), recipe.steps
    epochs = [torch.randperm(len(documents)) for _ in range(steps * recipe.batch // len(documents) + 1)]
    adam = torch.optim.AdamW(model.parameters(), recipe.rate, (0.9, 0.98), fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(adam, lambda step: min((step + 1) / 20, 1, 2 - 2 * step / steps))
    for batch in torch.cat(epochs).split(recipe.batch)[:steps]:
        ids = documents[batch]
        cross_entropy(
            model(ids[:, :-1], use_cache=False).logits.flatten(0, 1), ids[:, 1:].flatten(), ignore_index=PAD
        ).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        adam.step()
        adam.zero_grad()
        schedule.step()
    return model.eval()


def solved(questions: pl.DataFrame) -> pl.Series:
    return questions.select(pl.format("{} {}", "question", pl.col("choices").list.get("answer"))).to_series()


@torch.no_grad()
def answer_loss(model: Any, ids: Tensor) -> float:
    """Of the last word. One benchmark's questions are all of one length."""
    return cross_entropy(model(ids[:, :-1]).logits[:, -1], ids[:, -1]).item()


def keep(path: Path, measure: Callable[[], dict[str, np.ndarray]]) -> None:
    """Store a measurement, unless it is there already."""
    if not path.exists():
        arrays = {name: np.ascontiguousarray(array) for name, array in measure().items()}
        with aside(path) as partial:
            save_file(arrays, partial)


def save(model: Any, tokenizer: Tokenizer, folder: Path) -> None:
    model.save_pretrained(folder)
    tokenizer.save(str(folder / "tokenizer.json"))
