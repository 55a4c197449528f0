"""A small Llama trained from scratch, on a whole world or on some of its bins."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import polars as pl
import torch
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers
from torch import Tensor
from torch.nn.functional import cross_entropy
from transformers import LlamaConfig, LlamaForCausalLM

SHAPE = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4}
# Every training has the same budget, as in an ablation of pretraining data. It leaves the skills partly learnt.
STEPS, BATCH, RATE = 576, 64, 1e-2
PAD = 0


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


def train(documents: Tensor, vocabulary: int, seed: int, steps: int = STEPS) -> Any:
    torch.manual_seed(seed)
    # The usual rotary base would leave a head this narrow almost blind to position.
    model = LlamaForCausalLM(LlamaConfig(vocab_size=vocabulary, initializer_range=0.1, rope_theta=20.0, **SHAPE))
    epochs = [torch.randperm(len(documents)) for _ in range(steps * BATCH // len(documents) + 1)]
    adam = torch.optim.AdamW(model.parameters(), RATE, (0.9, 0.98), fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(adam, lambda step: min((step + 1) / 20, 1, 2 - 2 * step / steps))
    for batch in torch.cat(epochs).split(BATCH)[:steps]:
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


def save(model: Any, tokenizer: Tokenizer, folder: Path) -> None:
    model.save_pretrained(folder)
    tokenizer.save(str(folder / "tokenizer.json"))
