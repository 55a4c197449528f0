"""One known world on disk: its corpus, its questions, its model, and capmap's study of them."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from capmap.files import write_json, write_parquet
from capmap.jobs.running import run_stages
from capmap.layout import Layout
from capmap.stages import stages_between
from capmap.study import Study
from validation import training
from validation.language import SKILLS, TOPICS, World
from validation.training import Recipe

QUESTIONS, RECIPE = 200, Recipe()
STRAY = "_stray"
UNLEARNING = {
    "pairs": ["documents", "bins"],
    "leading_bins": 1,
    "forget_documents": 32,
    "retain_documents": 200,
    "batch_size": 8,
    "max_steps": 300,
    "learning_rate": 1e-3,
    "check_every": 10,
    "check_documents": 24,
}


class KnownWorld:
    def __init__(
        self, folder: Path, seed: int, per_bin: int = 128, skills: Sequence[str] = SKILLS, overlap: int = 1
    ) -> None:
        self.folder, self.seed, self.per_bin = folder, seed, per_bin
        self.world = world = World(seed, skills, overlap)
        self.corpus = pl.DataFrame(world.documents(per_bin))
        self.questions = {name: pl.DataFrame(world.questions(name, QUESTIONS)) for name in skills}
        self.questions |= {name + STRAY: pl.DataFrame(world.questions(name, QUESTIONS, stray=True)) for name in skills}
        self.tokenizer = training.word_tokenizer(self.corpus["text"])
        self.ids = training.encode(self.tokenizer, self.corpus["text"])
        self.layout = Layout(folder / "study")

    def train(self, bins: np.ndarray | None = None, seed: int = 0, recipe: Recipe = RECIPE, model: Any = None) -> Any:
        """Train a new model, or this one, on the flagged bins or on all."""
        ids = self.ids if bins is None else self.ids[np.repeat(bins, self.per_bin)]
        return training.train(ids, self.tokenizer.get_vocab_size(), seed, recipe, model)

    def losses(self, model: Any) -> list[float]:
        asked = (training.encode(self.tokenizer, training.solved(table)) for table in self.questions.values())
        return [training.answer_loss(model, ids) for ids in asked]

    def roles(self, benchmark: str) -> np.ndarray:
        """Each bin's part in this benchmark's skill."""
        own = pl.col("skill") == benchmark.removesuffix(STRAY)
        return self.world.bins.select(pl.when(own).then("role").otherwise(pl.lit("other"))).to_series().to_numpy()

    def fine_tuned(self, skill: str, recipe: Recipe) -> Any:
        """Train a model that never meets a skill's teachers, and then fine-tune it on them alone."""
        teachers = self.roles(skill) == "teacher"
        return self.train(teachers, recipe=recipe, model=self.train(~teachers))

    def write(self, model: Any) -> None:
        training.save(model, self.tokenizer, self.folder / "model")
        for name, table in {"corpus": self.corpus, **self.questions}.items():
            table.write_ndjson(self.folder / f"{name}.jsonl")
        self.world.bins.write_csv(self.folder / "roles.csv")
        labels = {"topics": [f"topic {i}" for i in range(TOPICS)], "formats": self.world.adverbs}
        write_json(self.folder / "taxonomy.json", labels)

    def study(self, **attribution: Any) -> Study:
        """The map has capmap's defaults, but for a late sketch that would be wider than the model.

        Unlearning is scaled down to the world's size.
        """
        benchmarks = {name: {"files": f"{self.folder}/{name}.jsonl", "form": "cloze"} for name in self.questions}
        return Study.model_validate(
            {
                "name": f"world-{self.seed}",
                "model": {"documents": f"{self.folder}/model"},
                "corpus": {"files": f"{self.folder}/corpus.jsonl"},
                "labels": {"method": "columns", "taxonomy": f"{self.folder}/taxonomy.json"},
                "sample": {"docs_per_bin": self.per_bin},
                "attribution": {"late_rank": 16} | attribution,
                "benchmarks": benchmarks,
                "unlearning": UNLEARNING | {"benchmarks": list(self.world.skills)},
                "engine": {"device": "cpu", "precision": "fp32", "row_tokens": 2048},
            }
        )

    def unlearn_at_random(self, study: Study) -> Layout:
        """A copy of the study, unlearned by scores that are noise."""
        layout, rng = Layout(self.folder / "random"), np.random.default_rng(self.seed)
        for part in "inputs", "sample":
            shutil.copytree(Path(self.layout.root, part), Path(layout.root, part), dirs_exist_ok=True)
        shutil.copy(self.layout.taxonomy, layout.taxonomy)
        for path in sorted(Path(self.layout.root).glob("scores/*/*.parquet")):
            scores = pl.read_parquet(path)
            noise = scores.with_columns(score_ranking=rng.normal(size=len(scores)))
            write_parquet(layout.root / path.relative_to(self.layout.root), noise)
        study = study.model_copy(deep=True)
        study.unlearning.pairs = ["bins"]  # a shortlist would be rescored by the real gradients
        run_stages(study, layout, stages_between("choose_forget", "test"))
        return layout
