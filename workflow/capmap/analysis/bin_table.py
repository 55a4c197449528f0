"""A user's table of bin scores: long, as influence.csv is, or with a column for each benchmark."""

import math
import re
from pathlib import Path

import polars as pl

from capmap.analysis.evidence import Evidence, paper_design
from capmap.analysis.maps import Bins, map_from_table
from capmap.analysis.replicates import BIN
from capmap.errors import InputError
from capmap.scores import INFLUENCE, Score
from capmap.tables import read_table
from capmap.taxonomy import MAX_LABELS, Axis, Label, Taxonomy, load_taxonomy, plain

MAX_BYTES = 64 << 20
MAX_BENCHMARKS = 64
MAX_BINS = 40_000

_COUNTS = ("documents", "doc_count")
_NOT_SCORES = ("topic", "format", *BIN, *_COUNTS)
_EMPTY = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-"}
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_GROUPED = re.compile(r"\d{1,3}([,.' ])\d{3}(\1\d{3})*")
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


def read_bin_table(path: Path, score: Score = INFLUENCE) -> Evidence:
    if path.is_file() and path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_BYTES >> 20} MB for a bin table. Is it the right file?")
    table = read_table(path, required=["topic"])
    if "format" not in table.columns:
        table = table.with_columns(format=pl.lit("All"))
    labels = [name for name in ("topic", "format", "benchmark") if name in table.columns]
    # Undoes the apostrophe that keeps a spreadsheet from running a label.
    table = table.with_columns(pl.col(labels).fill_null("").str.strip_chars().str.replace(r"^'(\s*[=+\-@])", "${1}"))
    for label in labels:
        if len(blank := table.filter(pl.col(label) == "")):
            cells = ", ".join(filter(None, blank.row(0)))[:120]
            raise InputError(f"{path}: the row '{cells}' has no {label}. Fill it in, or delete the row.")

    taxonomy, notes = _taxonomy(table, path)
    table = table.with_columns(
        pl.col(name).replace_strict({text: axis.find(text) for text in table[name].unique()}).alias(f"{name}_id")
        for name, axis in (("topic", taxonomy.topics), ("format", taxonomy.formats))
    )
    if "benchmark" not in table.columns and (remarks := _remarks(table)):
        table = table.drop(remarks)
        notes.append(f"These columns hold no numbers, and were not read: {', '.join(remarks)}.")
    by_benchmark = _long(table, path) if "benchmark" in table.columns else _wide(table, path)
    for rows in by_benchmark.values():
        if len(twice := rows.filter(pl.struct(BIN).is_duplicated())):
            raise InputError(f"{path}: the bin {_place(twice, 0)} has two rows for one benchmark. Keep one.")
    by_benchmark = {name: rows.drop_nulls("mean") for name, rows in by_benchmark.items()}
    bins = Bins(pl.concat(rows.select(BIN) for rows in by_benchmark.values()), taxonomy)
    if not len(bins):
        raise InputError(f"{path} holds no score. Give each bin's mean {score.name}.")
    maps = {name: map_from_table(rows, bins) for name, rows in by_benchmark.items()}
    return Evidence(path.stem, bins, maps, score, design=paper_design(list(maps)), notes=notes)


def _remarks(table: pl.DataFrame) -> list[str]:
    """The columns of a wide table in which every filled cell begins with a letter."""
    filled = {name: list(filter(None, _cells(table, name))) for name in table.columns if name not in _NOT_SCORES}
    return [name for name, cells in filled.items() if cells and all(text[0].isalpha() for text in cells)]


def _long(table: pl.DataFrame, path: Path) -> dict[str, pl.DataFrame]:
    if "mean" not in table.columns:
        raise InputError(f"{path} has a `benchmark` column and no `mean`. Call the column of scores `mean`.")
    _limit(table["benchmark"].n_unique(), path)
    table = table.with_columns(_scores(table, name, path) for name in ("mean", "se") if name in table.columns)
    if "se" in table.columns and len(negative := table.filter(pl.col("se") < 0)):
        raise InputError(
            f"{path}: `se` of {_place(negative, 0)} is negative. Give a standard error, or leave it empty."
        )
    table = table.with_columns(
        documents=_counts(table, _COUNTS, path), replicates=_counts(table, ("replicates",), path)
    )
    return {str(name): rows for (name,), rows in table.partition_by("benchmark", as_dict=True).items()}


def _wide(table: pl.DataFrame, path: Path) -> dict[str, pl.DataFrame]:
    # "Unnamed: 0" is the row index that pandas writes.
    names = [name for name in table.columns if name not in _NOT_SCORES and not name.startswith("unnamed:")]
    if not names:
        raise InputError(f"{path} has no scores. Add a column for each benchmark, or `benchmark` and `mean`.")
    if mistaken := sorted({"se", "z"} & set(names)):
        raise InputError(f"{path} has `{mistaken[0]}` and no `benchmark` column. Add one that names the benchmark.")
    _limit(len(names), path)
    shared = table.select("topic", "format", *BIN).with_columns(documents=_counts(table, _COUNTS, path))
    return {name: shared.with_columns(mean=_scores(table, name, path)) for name in names}


def _limit(benchmarks: int, path: Path) -> None:
    if benchmarks > MAX_BENCHMARKS:
        raise InputError(f"{path} has {benchmarks} benchmarks, over the limit of {MAX_BENCHMARKS}. Split the table.")


def _taxonomy(table: pl.DataFrame, path: Path) -> tuple[Taxonomy, list[str]]:
    """Each axis is WebOrganizer's if all its labels are names of that; otherwise the table's own, as they come."""
    known, axes, notes = load_taxonomy(), {}, []
    for name, axis in ("topic", known.topics), ("format", known.formats):
        labels = {plain(text): text for text in table[name].unique(maintain_order=True)}
        if len(labels) > MAX_LABELS:
            raise InputError(f"{path} has over {MAX_LABELS:,} different {name}s. Is `{name}` the right column?")
        theirs = {plain(spelling) for label in axis.root for spelling in label.spellings}
        axes[f"{name}s"] = axis if labels.keys() <= theirs else Axis([Label(name=text) for text in labels.values()])
        if (strange := [text for key, text in labels.items() if key not in theirs]) and 2 * len(strange) < len(labels):
            notes.append(f"'{strange[0]}' is not a {name} of WebOrganizer's, so the {name}s are taken as your own.")
    taxonomy = Taxonomy(**axes)
    if taxonomy.bins > MAX_BINS:
        raise InputError(f"{path} spans {taxonomy.bins:,} bins, over the limit of {MAX_BINS:,}. Merge some labels.")
    return taxonomy, notes


def _place(table: pl.DataFrame, row: int) -> str:
    return f"'{table['topic'][row]}' x '{table['format'][row]}'"


def _cells(table: pl.DataFrame, column: str) -> list[str | None]:
    tidy = pl.col(column).str.replace_all(r"\s", " ").str.strip_chars().str.replace("\N{MINUS SIGN}", "-")
    return [None if text is None or text.lower() in _EMPTY else text for text in table.select(tidy)[column]]


def _scores(table: pl.DataFrame, column: str, path: Path) -> pl.Series:
    """A comma is a decimal mark only in a column with no point, where some value cannot be read as thousands."""
    cells = _cells(table, column)
    written = [text for text in cells if text]
    commas = not any("." in text for text in written) and any("," in t and not _EITHER.fullmatch(t) for t in written)
    values = []
    for row, cell in enumerate(cells):
        text = cell.replace(",", ".") if cell and commas else cell
        if text and not (_NUMBER.fullmatch(text) and math.isfinite(float(text)) and abs(float(text)) < 1e100):
            raise InputError(
                f"{path}: `{column}` of {_place(table, row)} is '{cell}', which is not plainly a number. "
                "Write scores as 0.0012 or 1.2e-3, with no thousands separator, and delete columns that are not scores."
            )
        values.append(float(text) if text else None)
    return pl.Series(column, values, pl.Float64)


def _counts(table: pl.DataFrame, columns: tuple[str, ...], path: Path) -> pl.Series:
    """Counts are whole, so a mark before three digits groups thousands."""
    column = next((name for name in columns if name in table.columns), None)
    values = []
    for row, cell in enumerate(_cells(table, column) if column else [None] * len(table)):
        text = cell and (re.sub(r"\D", "", cell) if _GROUPED.fullmatch(cell) else cell.replace(",", "."))
        if text and not (_NUMBER.fullmatch(text) and 0 <= float(text) < 1e15 and float(text).is_integer()):
            raise InputError(f"{path}: `{column}` of {_place(table, row)} is '{cell}'. Give a whole number.")
        values.append(float(text) if text else None)
    return pl.Series(values, dtype=pl.Float64)
