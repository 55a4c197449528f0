"""Splitting text into words takes many times its memory, so it is done a few megabytes at a time."""

import polars as pl

_BATCH_BYTES = 8 << 20


def text_batches(documents: pl.DataFrame) -> list[pl.DataFrame]:
    """In order, and at least one."""
    number = pl.col("text").str.len_bytes().cast(pl.Int64).cum_sum() // _BATCH_BYTES
    return documents.with_columns(batch=number).partition_by("batch", include_key=False) or [documents]
