"""Measurements as tables on the terminal."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl
from tabulate import tabulate

from capmap.scores import INFLUENCE, Score


def print_table(title: str, table: pl.DataFrame) -> None:
    print(f"\n{title}\n\n{tabulate(table.rows(), table.columns, floatfmt='.3g')}", flush=True)


def read_each(folders: Sequence[Path], name: str) -> pl.DataFrame:
    return pl.concat(pl.read_csv(folder / name).select(pl.lit(folder.name).alias("of"), pl.all()) for folder in folders)


def print_precision(folders: Sequence[Path], score: Score = INFLUENCE) -> None:
    print_table(f"Intervals and the null test, for {score.name}", read_each(folders, f"{score.prefix}calibration.csv"))
    print_table("Its precision", read_each(folders, f"{score.prefix}precision.csv"))
    errors = read_each(folders, f"{score.prefix}errors.csv")
    sizes = errors.group_by("documents", "projections").agg(pl.mean("measured", "law"))
    print_table("A bin's error, in standard deviations of a document", sizes.sort("documents", "projections"))
