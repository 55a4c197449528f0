"""What a document shares with other texts: MinHash bands for its near-duplicates, and the questions that it holds."""

from collections.abc import Mapping

import numpy as np
import polars as pl
import xxhash

from capmap.shuffling import scramble
from capmap.text_batches import text_batches

RUN_WORDS = 5
# Two texts agree in some band with a chance of 99% if they share 90% of their runs, and of 3% if they share half.
BANDS, BAND_HASHES = 8, 8
BAND_COLUMNS = [f"band_{band}" for band in range(BANDS)]
# A document holds a question when it has this share of the question's runs.
HELD_SHARE = 0.7
# Anything shorter, such as "Which of the following is true?", turns up by chance.
QUESTION_WORDS = 12

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_WORD = rf"[{_UNSPACED}]|[\w--[{_UNSPACED}]]+"


def _runs(texts: pl.Series) -> pl.DataFrame:
    """The hash of each `run` of consecutive words, whatever their case and punctuation, with its `text`'s position."""
    words = pl.DataFrame({"word": texts.str.to_lowercase().str.extract_all(_WORD)}).with_row_index("text")
    words = words.explode("word").drop_nulls()
    distinct = words["word"].unique()
    # polars' own hash changes between its versions, and shards are compared long after they are screened.
    hashes = pl.Series([xxhash.xxh3_64_intdigest(word.encode()) for word in distinct], dtype=pl.UInt64)
    single, text = words["word"].replace_strict(distinct, hashes).to_numpy().astype(np.uint64), words["text"].to_numpy()
    count = max(len(single) - RUN_WORDS + 1, 0)
    run = np.zeros(count, np.uint64)
    for offset in range(RUN_WORDS):
        run = scramble(run ^ single[offset : offset + count])
    return pl.DataFrame({"text": text[:count], "run": run}).filter(text[:count] == text[RUN_WORDS - 1 :])


def _bands(runs: pl.DataFrame) -> pl.DataFrame:
    texts, starts = np.unique(runs["text"], return_index=True)
    hashes, bands = runs["run"].to_numpy(), np.zeros((BANDS, len(texts)), np.uint64)
    for i, factor in enumerate(scramble(np.arange(BANDS * BAND_HASHES), "minhash") | np.uint64(1)):
        bands[i % BANDS] = scramble(bands[i % BANDS] ^ np.minimum.reduceat(hashes * factor, starts))
    return pl.DataFrame({"text": texts, **dict(zip(BAND_COLUMNS, bands, strict=True))})


def _sought(questions: pl.DataFrame) -> pl.DataFrame:
    """Each `question`'s distinct runs. A short one is sought with its answer."""
    words, answered = pl.col("text").str.count_matches(_WORD), pl.col("choices").list.get("answer")
    lengthened = pl.when(words < QUESTION_WORDS).then(pl.format("{} {}", "text", answered)).otherwise("text")
    long = questions.select("question", text=lengthened).filter(words >= QUESTION_WORDS)
    runs = _runs(long["text"]).unique()
    return runs.select("run", long["question"].gather(runs["text"]), needed=HELD_SHARE * pl.len().over("text"))


def screen(documents: pl.DataFrame, benchmarks: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    """For each `id`: its bands, and under `holds_<benchmark>` the questions found in it, or null."""
    sought = {name: _sought(questions) for name, questions in benchmarks.items()}
    tables = []
    for batch in text_batches(documents):
        runs = _runs(batch["text"])
        table = batch.select("id", text=pl.row_index()).join(_bands(runs), "text", "left", maintain_order="left")
        for name, wanted in sought.items():
            shared = runs.join(wanted, "run", "semi").unique().join(wanted, "run")
            held = shared.group_by("text", "question", "needed").len().filter(pl.col("len") >= pl.col("needed"))
            found = held.group_by("text").agg(pl.col("question").sort().alias(f"holds_{name}"))
            table = table.join(found, "text", "left", maintain_order="left")
        tables.append(table.drop("text"))
    return pl.concat(tables)
