"""How each bin is written: pronouns, questions, dialogue, social and emotional words."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
import polars as pl

from capmap import HOME
from capmap.analysis.replicates import BIN
from capmap.analysis.statistics import standardise
from capmap.text_batches import text_batches
from capmap.yaml_file import read_yaml

WORDS = HOME / "resources" / "words.yaml"
_WORD = r"\w+(?:'\w+)*"


@dataclass(frozen=True)
class Lexicon:
    words: dict[str, set[str]]
    patterns: dict[str, str]
    composites: dict[str, list[str]]
    # The rates that are reported by name. Empath's enter only the composites.
    named: list[str]

    @property
    def features(self) -> list[str]:
        return [*self.words, *self.patterns]


@cache
def lexicon() -> Lexicon:
    lists = read_yaml(WORDS)
    words = {name: set(text.split()) for name, text in lists["words"].items()}
    named = [*words, *lists["patterns"]]
    members = {member for composite in lists["composites"].values() for member in composite}
    categories = Path(str(distribution("empath").locate_file("empath/data/categories.tsv")))
    for line in categories.read_text("utf-8").splitlines():
        name, *terms = line.split("\t")
        if name in members and name not in named:
            words[name] = set(terms)
    return Lexicon(words, lists["patterns"], lists["composites"], named)


def count_words(documents: pl.DataFrame) -> pl.DataFrame:
    """Each bin's documents, words and occurrences of each feature."""
    return add_counts(map(_count, text_batches(documents)))


def _count(documents: pl.DataFrame) -> pl.DataFrame:
    text = pl.col("text")
    marks = documents.group_by(BIN).agg(
        documents=pl.len(), **{name: text.str.count_matches(rule).sum() for name, rule in lexicon().patterns.items()}
    )
    split = text.str.to_lowercase().str.replace_all("\N{RIGHT SINGLE QUOTATION MARK}", "'").str.extract_all(_WORD)
    words = documents.select(*BIN, word=split).explode("word").drop_nulls("word")
    listed = words.filter(pl.col("word").is_in(sorted(set().union(*lexicon().words.values()))))
    found = listed.group_by(BIN).agg(
        **{name: pl.col("word").is_in(sorted(terms)).sum() for name, terms in lexicon().words.items()}
    )
    counts = marks.join(words.group_by(BIN).len("words"), on=BIN, how="left").join(found, on=BIN, how="left")
    return counts.select(pl.col(*BIN, "documents", "words", *lexicon().features).fill_null(0).cast(pl.Int64))


def add_counts(counts: Iterable[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(counts).group_by(BIN).agg(pl.all().sum()).sort(BIN)


def lexical_profile(counts: pl.DataFrame) -> pl.DataFrame:
    """Words per document, rates per 1,000 words, and the composites."""
    rates = counts.filter(pl.col("words") > 0).select(
        *BIN,
        "documents",
        (pl.col("words") / pl.col("documents")).alias("words_per_document"),
        pl.col(lexicon().features) * 1000 / pl.col("words"),
    )
    # A member that is the same in every bin sets none apart, and counts as 0.
    composites = {
        name: np.mean([np.nan_to_num(standardise(rates[member].to_numpy())) for member in members], axis=0)
        for name, members in lexicon().composites.items()
    }
    return rates.select(*BIN, "documents", "words_per_document", *lexicon().named).with_columns(**composites)
