"""Times each model stage beside its peer, on the same text and precision, and checks that they agree.

    python perf/peers.py [sketch evaluate unlearn label sketch_fp8]

Both sides start from text, with their model loaded and warm. The peer runs at each of its batch sizes; its best counts.
"""

import logging
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import torch
from bergson import CollectorComputer, GradientProcessor, IndexConfig, InMemoryCollector
from bergson.data import allocate_batches
from datasets import Dataset
from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM
from peft import PeftModel
from transformers import AutoModelForCausalLM, AutoModelForSequenceClassification, AutoTokenizer

import workloads
from capmap import HOME
from capmap.attribution.sketches import sketch_in_turns
from capmap.attribution.store import write_tensors
from capmap.benchmarks.scoring import Exam, requests
from capmap.corpus.documents import Fields, read_documents
from capmap.corpus.labelling import write_labels
from capmap.corpus.model_labelling import by_classifiers
from capmap.engine.adapters import Adapter
from capmap.engine.language_model import LanguageModel
from capmap.engine.sketching import Sketcher
from capmap.engine.text_models import Classifier
from capmap.sketch_shapes import Shape
from capmap.taxonomy import load_taxonomy
from racing import GPU, HARDWARE, LEAST_AGREEMENT, Result, race

SIZES = workloads.ON_GPU if GPU else workloads.ON_CPU


def stock(kind: Any, folder: Path, dtype: torch.dtype = HARDWARE.dtype) -> Any:
    return kind.from_pretrained(folder, dtype=dtype, device_map=HARDWARE.device).eval().requires_grad_(False)


def padded(tokenizer: Any, texts: list[str], size: int, limit: int) -> Iterator[tuple[list[int], Any]]:
    """Batches of similar lengths."""
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    ids = tokenizer(texts, truncation=True, max_length=limit)["input_ids"]
    order = sorted(range(len(ids)), key=lambda i: len(ids[i]))
    for chosen in (order[first : first + size] for first in range(0, len(ids), size)):
        yield chosen, tokenizer.pad({"input_ids": [ids[i] for i in chosen]}, return_tensors="pt").to(HARDWARE.device)


def sketch(folder: Path, scratch: Path, fp8: bool = False) -> Iterator[Result]:
    pl.DataFrame({"text": workloads.pages(SIZES.documents)}).write_parquet(shard := scratch / "shard.parquet")
    model, reference = LanguageModel.load(folder, HARDWARE), stock(AutoModelForCausalLM, folder)
    sketcher, tokenizer = Sketcher(model, 1, {"full": Shape(16)}, 0, fp8), AutoTokenizer.from_pretrained(folder)
    reference.get_input_embeddings().requires_grad_(True)
    processor = GradientProcessor(projection_dim=16, projection_seed=0)

    def ours() -> np.ndarray:
        texts = pl.read_parquet(shard)["text"].to_list()
        stored = sketch_in_turns(sketcher, texts, [0] * len(texts), SIZES.max_tokens)
        write_tensors(scratch / "shard.safetensors", stored, {})
        return (stored["values.0"] * stored["scales.0"][..., None]).reshape(SIZES.documents, -1)

    def bergson(tokens: int) -> torch.Tensor:
        ids = tokenizer(pl.read_parquet(shard)["text"].to_list(), truncation=True, max_length=SIZES.max_tokens)[
            "input_ids"
        ]
        data = Dataset.from_dict({"input_ids": ids, "length": list(map(len, ids))})
        config = IndexConfig(
            run_path=str(scratch / "run"), token_batch_size=tokens, loss_reduction="mean", projection_dim=16
        )
        config.partial_run_path.mkdir(parents=True, exist_ok=True)
        collector = InMemoryCollector(model=reference.base_model, data=data, cfg=config, processor=processor)
        batches = allocate_batches(list(map(len, ids)), tokens)
        CollectorComputer(reference, data, collector=collector, batches=batches, cfg=config).run_with_collector_hooks()
        return torch.cat([collector.gradients[name].flatten(1) for name in sketcher.layers], 1)

    tokens = sum(len(item.ids) for item in model.encoder.documents(workloads.pages(SIZES.documents), SIZES.max_tokens))
    peers = {f"bergson, {size} tokens a batch": partial(bergson, size) for size in SIZES.token_batches}
    yield race("sketch" + "_fp8" * fp8, tokens, "tokens", model, ours, peers, 0.85 if fp8 else LEAST_AGREEMENT)


def evaluate(folder: Path, scratch: Path) -> Iterator[Result]:
    model, reference = LanguageModel.load(folder, HARDWARE), stock(AutoModelForCausalLM, folder)

    def centred(scores: Any, table: pl.DataFrame) -> np.ndarray:
        options = np.split(np.array(scores), table["choices"].list.len().cum_sum()[:-1])
        return np.concatenate([one - one.mean() for one in options])[None]

    def ours(table: pl.DataFrame) -> np.ndarray:
        return centred(model.score(Exam(table, model.encoder).items)[0], table)

    def lm_eval(table: pl.DataFrame, harness: HFLM) -> np.ndarray:
        asked = [Instance("loglikelihood", {}, (text, one), 0) for text, options in requests(table) for one in options]
        return centred([score for score, _ in harness.loglikelihood(asked, disable_tqdm=True)], table)

    harnesses = {size: HFLM(reference, tokenizer=str(folder), batch_size=size) for size in SIZES.batches[-2:]}
    # In bf16, lm-eval rounds logits by nearly half of what SmolLM2 makes of the difference between two answers.
    rounded = not GPU and HARDWARE.precision == "bf16"
    exact = HFLM(stock(AutoModelForCausalLM, folder, torch.float32), tokenizer=str(folder)) if rounded else None
    for name in "socialiqa", "arc_challenge", "mmlu_social_sciences", "mmlu_stem":
        table = workloads.questions(name, SIZES.questions)
        peers = {f"lm-eval, batches of {size}": partial(lm_eval, table, one) for size, one in harnesses.items()}
        judge = partial(lm_eval, table, exact) if exact else None
        yield race(
            f"evaluate {name}", len(table), "questions", model, partial(ours, table), peers, rounds=1, judge=judge
        )


def unlearn(folder: Path, scratch: Path) -> Iterator[Result]:
    """The two gradient passes of each step."""
    texts, limit = workloads.pages(2 * SIZES.steps * SIZES.batch), min(SIZES.max_tokens, 2048)
    batches = [texts[first : first + SIZES.batch] for first in range(0, len(texts), SIZES.batch)]
    adapter, tokenizer = (
        Adapter(LanguageModel.load(folder, HARDWARE), 8, 16, 0.05),
        AutoTokenizer.from_pretrained(folder),
    )
    adapter.save(adapter.read(), scratch / "adapter", str(folder))
    reference = PeftModel.from_pretrained(
        stock(AutoModelForCausalLM, folder), scratch / "adapter", is_trainable=True
    ).train()
    trained, encoder = [p for p in reference.parameters() if p.requires_grad], adapter.model.encoder

    def ours() -> torch.Tensor:
        return torch.stack([adapter.gradient(encoder.documents(batch, limit), [0]) for batch in batches])

    def peft(size: int) -> torch.Tensor:
        gradients = []
        for batch in batches:
            reference.zero_grad()
            for _, inputs in padded(tokenizer, batch, size, limit):
                with torch.autocast(HARDWARE.device.type, HARDWARE.dtype, enabled=HARDWARE.precision != "fp32"):
                    logits, mask = reference(**inputs, use_cache=False).logits[:, :-1], inputs["attention_mask"][:, 1:]
                    losses = torch.nn.functional.cross_entropy(
                        logits.flatten(0, 1), inputs["input_ids"][:, 1:].flatten(), reduction="none"
                    )
                ((losses.view_as(mask) * mask).sum(1) / mask.sum(1)).sum().backward()
            gradients.append(torch.cat([p.grad.flatten() for p in trained]))
        return torch.stack(gradients)

    tokens = sum(len(item.ids) for item in encoder.documents(texts, limit))
    peers = {f"transformers + peft, batches of {size}": partial(peft, size) for size in SIZES.batches[:2]}
    yield race("unlearn", tokens, "tokens", adapter.model, ours, peers, least=0.9)  # their dropout masks differ


def label(_: Path, scratch: Path) -> Iterator[Result]:
    """Topic and format, with one classifier in both parts."""
    folder, texts, limit = workloads.classifier(scratch), workloads.pages(SIZES.labelled), 2 * SIZES.max_tokens
    pl.DataFrame({"text": texts}).write_ndjson(file := scratch / "pages.jsonl")
    classifier, tokenizer = Classifier(folder, HARDWARE, limit), AutoTokenizer.from_pretrained(folder)
    reference = stock(AutoModelForSequenceClassification, folder)

    labeller = by_classifiers(load_taxonomy(), [classifier] * 2, [classifier] * 2)

    def ours() -> np.ndarray:
        """Random weights give most pages one label, so the logits are compared."""
        seen: list[np.ndarray] = []
        classifier.logits = lambda sequences: seen.append(Classifier.logits(classifier, sequences)) or seen[-1]
        write_labels(
            scratch / "labels.parquet", read_documents([file], Fields("text", []), Counter()), labeller, 0, 1, 0
        )
        return np.concatenate(seen[1::2])

    @torch.no_grad()
    def transformers(size: int) -> torch.Tensor:
        logits = torch.empty(len(texts), 24, device=HARDWARE.device)
        for chosen, inputs in padded(tokenizer, pl.read_ndjson(file)["text"].to_list(), size, limit):
            for _ in "topic", "format":
                logits[chosen] = reference(**inputs).logits.float()
        return logits

    peers = {f"transformers, batches of {size}": partial(transformers, size) for size in SIZES.batches}
    tokens = sum(map(len, classifier.tokenize(texts)))
    yield race("label", tokens, "tokens", classifier, ours, peers)


def main() -> None:
    logging.disable(logging.WARNING)  # the peers write pages
    jobs = {job.__name__: job for job in (sketch, evaluate, unlearn, label)}
    jobs |= {"sketch_fp8": partial(sketch, fp8=True)} if GPU else {}
    if not workloads.DATA.is_dir():
        raise SystemExit(f"The timings use the real pages and questions in {workloads.DATA}. See docs/example.md.")
    results = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = workloads.language_model(HARDWARE, Path(scratch))
        for name in sys.argv[1:] or jobs:
            results += jobs[name](folder, Path(scratch))
            pl.DataFrame(results).write_csv(HOME / "results" / "perf.csv")
    with pl.Config(tbl_rows=-1, tbl_width_chars=160, fmt_str_lengths=50, float_precision=2):
        print(
            pl.DataFrame(results).select(
                "job", "ours", "peer", "ratio", "least_ratio", "most_ratio", "unit", "peer_setting"
            )
        )


if __name__ == "__main__":
    main()
