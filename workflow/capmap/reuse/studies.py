"""A finished study, opened from its folder of results."""

from pathlib import Path

import polars as pl

from capmap.errors import InputError
from capmap.files import PathLike
from capmap.layout import Layout, each
from capmap.plan import Plan
from capmap.stored_study import read_stored
from capmap.study import Study


def open_study(results: PathLike) -> tuple[Study, Layout]:
    layout = Layout(results)
    if not Path(layout.study).is_file():
        raise InputError(f"{results} has no study.json. Give a study's results/NAME; a release holds too little.")
    return read_stored(layout), layout


def finished(path: str) -> str:
    if not Path(path).is_file():
        raise InputError(f"{path} is missing. Run the study as far as `map` first.")
    return path


def sample_files(study: Study, layout: Layout) -> list[str]:
    return [finished(path) for path in each(layout.documents, shard=Plan(study).shards)]


def read_sample(study: Study, layout: Layout) -> pl.DataFrame:
    """Every sampled document, without its text."""
    return pl.scan_parquet(sample_files(study, layout), glob=False).drop("text").collect()


def as_the_study_saw(path: str, results: PathLike) -> Path:
    """A study's relative paths start from the folder that holds results/."""
    given = Path(path).expanduser()
    there = Path(results).resolve().parent.parent / given
    return there if there.exists() else given
