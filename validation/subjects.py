"""MMLU's subjects as benchmarks, in two halves: one to choose settings on, and one to report on."""

from pathlib import Path
from typing import Literal

import polars as pl

from capmap import HOME
from capmap.study import Benchmark

DATA = HOME.parent / "shared" / "data"
QUESTIONS = 40

Half = Literal["choice", "report"]


def categories() -> dict[str, str]:
    """Each subject's category, in an order that puts half of every category in each half."""
    table = pl.read_csv(DATA / "benchmarks/mmlu/subjects.csv").sort("category", "subject")
    return dict(table.select("subject", "category").rows())


def subjects(half: Half) -> list[str]:
    return list(categories())[half == "report" :: 2]


def as_benchmarks(half: Half, folder: Path) -> dict[str, Benchmark]:
    """Write each subject's questions to a file in `folder`."""
    questions, benchmarks = pl.read_parquet(DATA / "benchmarks/mmlu/test.parquet"), {}
    folder.mkdir(parents=True, exist_ok=True)
    for subject in subjects(half):
        questions.filter(subject=subject).drop("subject").write_ndjson(path := folder / f"{subject}.jsonl")
        benchmarks[subject] = Benchmark(files=[str(path)], limit=QUESTIONS, answer_is="index_from_0")
    return benchmarks
