"""The inputs that `peers.py` times: sizes and models by device, and real pages and questions."""

import gzip
import json
import random
from dataclasses import dataclass
from pathlib import Path

import polars as pl
import torch
from tokenizers import ByteLevelBPETokenizer
from transformers import (
    AutoModelForCausalLM,
    AutoModelForSequenceClassification,
    GteConfig,
    Olmo3Config,
    PreTrainedTokenizerFast,
)

from capmap import HOME
from capmap.benchmarks.loading import load_questions
from capmap.engine.hardware import Hardware
from capmap.hub import fetch_model
from capmap.study import Benchmark

DATA = HOME.parent / "shared" / "data"


@dataclass(frozen=True)
class Sizes:
    documents: int
    max_tokens: int
    questions: int
    labelled: int
    steps: int
    batch: int
    # What each peer's batch size is chosen from.
    token_batches: tuple[int, ...]
    batches: tuple[int, ...]


ON_CPU = Sizes(8, 1024, 24, 5, 1, 3, (1024, 2048), (1, 4))
ON_GPU = Sizes(128, 4096, 400, 4096, 2, 16, (4096, 8192), (1, 4, 32))


def pages(count: int) -> list[str]:
    with (
        gzip.open(DATA / "web" / "pages-00.jsonl.gz") as first,
        gzip.open(DATA / "web" / "pages-01.jsonl.gz") as second,
    ):
        return random.Random(0).sample([json.loads(line)["text"] for file in (first, second) for line in file], count)


def questions(name: str, count: int) -> pl.DataFrame:
    """MMLU's are consecutive, since in a whole benchmark a subject's hundred or more questions share their examples."""
    folder = DATA / "benchmarks" / ("mmlu" if name.startswith("mmlu") else name)
    examples = str(DATA / "olmes" / "fewshot.json") if name == "arc_challenge" else None
    table = load_questions(name, Benchmark(files=str(folder), examples=examples))[0]
    return table.slice(len(table) // 2, count)


def _save(model: torch.nn.Module, folder: Path) -> Path:
    tokenizer = ByteLevelBPETokenizer()
    tokenizer.train_from_iterator(pages(2000), model.config.vocab_size, special_tokens=["<pad>"], show_progress=False)
    model.save_pretrained(folder)
    PreTrainedTokenizerFast(
        tokenizer_object=tokenizer._tokenizer, pad_token="<pad>", eos_token="<pad>"
    ).save_pretrained(folder)
    return folder


def language_model(hardware: Hardware, scratch: Path) -> Path:
    """SmolLM2-135M on a CPU; OLMo 3 7B's shape with random weights on a GPU."""
    if hardware.device.type == "cpu":
        return Path(fetch_model("HuggingFaceTB/SmolLM2-135M")["path"])
    shape = {"hidden_size": 4096, "intermediate_size": 11008, "num_hidden_layers": 32, "num_attention_heads": 32}
    config = Olmo3Config(vocab_size=100_278, max_position_embeddings=8192, pad_token_id=0, eos_token_id=0, **shape)
    with hardware.device:
        return _save(AutoModelForCausalLM.from_config(config, dtype=hardware.dtype), scratch / "olmo")


def classifier(scratch: Path) -> Path:
    """WebOrganizer's shape, with random weights."""
    config = GteConfig(vocab_size=30_528, type_vocab_size=0, pad_token_id=0, num_labels=24)
    return _save(AutoModelForSequenceClassification.from_config(config), scratch / "gte")
