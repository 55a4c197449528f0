"""Everything that a report says about one score is made from its evidence. Only the maps are required."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from capmap.analysis.carriers import Carriers
from capmap.analysis.maps import Bins, Map, map_from_replicates
from capmap.analysis.noise import WANTED_RELIABILITY
from capmap.analysis.replicates import BIN
from capmap.analysis.statistics import Finding
from capmap.scores import INFLUENCE, SCORES, Score
from capmap.stages import ran_on_gpu
from capmap.study import Contrast, Design
from capmap.taxonomy import Taxonomy, plain

# The paper's four benchmarks in the order of `Design.benchmarks`, by title and then in other spellings.
_PAPER = [
    ("SocialIQA", "siqa"),
    ("ARC-Challenge",),
    ("MMLU Social Sciences", "mmlu_social_science"),
    ("MMLU STEM",),
]
_TITLES = {plain(spelling): spellings[0] for spellings in _PAPER for spelling in spellings}


@dataclass(frozen=True)
class Unlearned:
    damage: pl.DataFrame
    pairs: pl.DataFrame
    tests: pl.DataFrame
    # benchmark, topic_id, seed, arm, status, reason, documents, steps, stop, formats
    arms: pl.DataFrame
    # benchmark, questions, accuracy, log_prob: of the base model, on the held-out questions
    baselines: pl.DataFrame
    # For each benchmark, `assess_shortlist` of each topic that was rescored.
    shortlists: dict[str, list[Finding]]
    # The score that chose the forget sets.
    score: str


@dataclass(frozen=True)
class Sampling:
    """The size of the sample, and what sketching it took."""

    documents_per_bin: int
    block: int
    seconds: float
    on_gpu: bool

    @classmethod
    def of(cls, documents_per_bin: int, block: int, records: list[Finding]) -> "Sampling":
        """From the records of the `sketch` jobs."""
        return cls(
            documents_per_bin, block, sum(record["seconds"] for record in records), any(map(ran_on_gpu, records))
        )

    def further_work(self, documents_per_bin: int) -> Finding:
        """The shards that this many documents would add, and their sketching time at the study's own speed."""
        now = self.documents_per_bin
        shards = math.ceil(documents_per_bin / self.block) - math.ceil(now / self.block)
        hours = self.seconds / 3600 * max(documents_per_bin - now, 0) / now
        return {"further_shards": max(shards, 0), "further_hours": hours or None, "on_gpu": self.on_gpu}


@dataclass(frozen=True)
class Evidence:
    name: str
    bins: Bins
    maps: dict[str, Map]
    score: Score = INFLUENCE
    design: Design | None = None
    replicates: pl.DataFrame | None = None
    answers: dict[str, pl.DataFrame] = field(default_factory=dict)
    lexical: pl.DataFrame | None = None
    skew: pl.DataFrame | None = None
    unlearned: Unlearned | None = None
    # benchmark, topic_id, format_id, id, score, text: the documents that score highest and lowest in each bin
    documents: pl.DataFrame | None = None
    carriers: dict[str, Carriers] = field(default_factory=dict)
    sampling: Sampling | None = None
    wanted_reliability: float = WANTED_RELIABILITY
    # The study's settings, models, corpus counts, cost and versions.
    about: Finding = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def core(self) -> list[str]:
        """The benchmarks that others are compared with. The rest are held-out probes."""
        return self.design.benchmarks if self.design else list(self.maps)

    @property
    def titles(self) -> dict[str, str]:
        """The design first, with the paper's benchmarks under their usual titles unless two would share one."""
        titles = {name: _TITLES.get(plain(name), name) for name in [*self.core, *self.maps]}
        return titles if len(set(titles.values())) == len(titles) else {name: name for name in titles}


def paper_design(benchmarks: list[str]) -> Design | None:
    """The 2 x 2 design, if the paper's four benchmarks are among these."""
    by_title = {_TITLES.get(plain(name)): name for name in benchmarks}
    if not all(title in by_title for title, *_ in _PAPER):
        return None
    a, b, c, d = (by_title[title] for title, *_ in _PAPER)
    # A table's column may be called what a study's benchmark may not, so the names are not validated.
    pair = Contrast.model_construct
    return Design.model_construct(reasoning=pair(social=a, stem=b), knowledge=pair(social=c, stem=d))


def from_replicates(
    name: str, replicates: Mapping[str, pl.DataFrame], taxonomy: Taxonomy, **shared: Any
) -> list[Evidence]:
    """Make each score's evidence from its replicates: benchmark, topic_id, format_id, projection, documents and mean.

    The scores come in the report's order. They have the same bins, and the same other fields, given as `shared`.
    """
    bins, evidence = Bins(pl.concat(table.select(BIN) for table in replicates.values()), taxonomy), []
    benchmarks = list(shared.get("answers") or next(iter(replicates.values()))["benchmark"].unique(maintain_order=True))
    for score in SCORES.values():
        if (table := replicates.get(score.name)) is not None:
            maps = {
                name: map_from_replicates(table.filter(benchmark=name), bins, long_tailed=not score.signed)
                for name in benchmarks
            }
            evidence.append(Evidence(name, bins, maps, score, replicates=table, **shared))
    return evidence
