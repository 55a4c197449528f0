"""Holds the maps of formats against retraining, since no public pretraining runs vary them.

    python -m validation.formats

A small Llama is trained from scratch on the real pages and mapped. It is then trained again on sets of formats.
The measurements stay in results/formats/. Delete that to make them again.
"""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import torch
from safetensors.numpy import load_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from torch import Tensor
from torch.nn.functional import cross_entropy

from capmap import HOME
from capmap.benchmarks.loading import load_questions
from capmap.benchmarks.scoring import query_items
from capmap.files import write_json
from capmap.jobs.running import run_stages
from capmap.layout import Layout
from capmap.stages import stages_between
from capmap.study import Study
from capmap.study_file import load_study
from capmap.taxonomy import load_taxonomy
from capmap.tokens import Encoder, Item
from validation import mixes, rivals, training
from validation.datamodeling import spearman
from validation.printing import print_table

FOLDER = Path("results", "formats")
VOCABULARY, TOKENS = 2048, 128
RECIPE = training.Recipe(width=64, steps=300, batch=16, rate=5e-3)
# The mapped model, which has every format to learn, trains this many times as long.
LONGER = 4
# Olmix's runs hold 3.3 topics on average.
FORMATS_IN_A_RUN, RUNS, TRAINED_TWICE = 4, 32, 8
PAGES_A_FORMAT = 48


class Pages:
    """The example's pages and questions, in the small model's tokens."""

    def __init__(self) -> None:
        self.example = load_study([HOME / "config" / "web.yaml"])
        self.pages = pl.read_ndjson(self.example.corpus.files[0])
        self.formats, self.folder = load_taxonomy().formats, FOLDER / "model"

    def write_tokenizer(self) -> None:
        tokenizer = Tokenizer(models.BPE())
        tokenizer.pre_tokenizer, tokenizer.decoder = (
            pre_tokenizers.ByteLevel(add_prefix_space=False),
            decoders.ByteLevel(),
        )
        options: dict[str, Any] = {"special_tokens": ["<pad>"], "initial_alphabet": pre_tokenizers.ByteLevel.alphabet()}
        trainer = trainers.BpeTrainer(vocab_size=VOCABULARY, show_progress=False, **options)
        tokenizer.train_from_iterator(self.pages["text"], trainer)
        self.folder.mkdir(parents=True, exist_ok=True)
        tokenizer.save(str(self.folder / "tokenizer.json"))

    @cached_property
    def pieces(self) -> list[Tensor]:
        """Each format's text, cut into rows of training length."""
        texts = (self.pages.filter(format_id=form)["text"].to_list() for form in range(len(self.formats)))
        streams = [np.concatenate(list(Encoder(self.folder).encode(some))) for some in texts]
        return [torch.from_numpy(ids[: len(ids) // TOKENS * TOKENS]).long().view(-1, TOKENS) for ids in streams]

    @cached_property
    def questions(self) -> list[list[Item]]:
        tables = (load_questions(name, benchmark)[0] for name, benchmark in self.example.benchmarks.items())
        return [query_items(table, Encoder(self.folder), "cloze", "answer", TOKENS) for table in tables]

    def train(self, formats: np.ndarray, seed: int, longer: int = 1) -> Any:
        recipe = training.Recipe(RECIPE.width, RECIPE.steps * longer, RECIPE.batch, RECIPE.rate)
        return training.train(torch.cat([self.pieces[form] for form in formats]), VOCABULARY, seed, recipe)

    @torch.no_grad()
    def losses(self, model: Any) -> list[float]:
        """Measure each benchmark's mean loss on its gold answers."""

        def loss(item: Item) -> float:
            ids = torch.from_numpy(item.ids).long()
            return cross_entropy(model(ids[None, :-1]).logits[0, item.start - 1 :], ids[item.start :]).item()

        return [float(np.mean([loss(item) for item in items])) for items in self.questions]

    def study(self) -> Study:
        """The formats are this study's only axis."""
        write_json(FOLDER / "formats.json", {"topics": self.formats.names})
        return Study.model_validate(
            self.example.model_dump()
            | {
                "name": "formats",
                "model": {"documents": str(self.folder)},
                "labels": {"method": "columns", "taxonomy": str(FOLDER / "formats.json"), "topic": "format_id"},
                "sample": {"docs_per_bin": PAGES_A_FORMAT, "max_tokens": TOKENS},
                "attribution": {"curvature_documents": 256},
                "unlearning": {"benchmarks": []},
                "engine": {"device": "cpu", "precision": "auto", "row_tokens": 2048},
            }
        )


def make_map() -> None:
    pages, layout = Pages(), Layout(FOLDER)
    study = pages.study()
    if not Path(layout.of_score(study.mapped[0]).table).exists():
        pages.train(np.arange(len(pages.formats)), 0, LONGER).save_pretrained(pages.folder)
        run_stages(study, layout, [one for one in stages_between("fetch_model", "aggregate") if one != "build_atlas"])


def retrain() -> dict[str, np.ndarray]:
    """Losses are (benchmarks, runs). A run's shares are its formats' shares of its tokens."""
    pages, rng = Pages(), np.random.default_rng(0)
    chosen = [rng.permutation(len(pages.formats))[:FORMATS_IN_A_RUN] for _ in range(RUNS)]
    sizes = np.array([[len(rows) * (form in some) for form, rows in enumerate(pages.pieces)] for some in chosen])
    first, again = (
        np.transpose([pages.losses(pages.train(some, start + n)) for n, some in enumerate(chosen[:count])])
        for start, count in ((1, RUNS), (1 + RUNS, TRAINED_TWICE))
    )
    return {"shares": sizes / sizes.sum(axis=1, keepdims=True), "losses": first, "losses_again": again}


def main() -> None:
    pages, layout, kept = Pages(), Layout(FOLDER), FOLDER / "retraining.safetensors"
    if not (pages.folder / "tokenizer.json").exists():
        pages.write_tokenizer()
    os.environ["OMP_NUM_THREADS"] = "1"  # a model this small gains nothing from a second thread
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        for task in pool.submit(make_map), pool.submit(training.keep, kept, retrain):
            task.result()

    study, truth = pages.study(), load_file(kept)
    documents = rivals.read_documents(study, layout)
    runs, methods = mixes.Runs(truth["shares"], -truth["losses"]), rivals.every_method(study, layout, documents)
    rows = list(mixes.compare(runs, documents["topic_id"].to_numpy(), methods, {}))
    again = spearman(truth["losses_again"], truth["losses"][:, :TRAINED_TWICE]).mean()
    rows.append({"method": "retraining again", "score": again})
    print_table(f"Rank correlation with {RUNS} retrainings on sets of formats, with 95% margins", pl.DataFrame(rows))


if __name__ == "__main__":
    main()
