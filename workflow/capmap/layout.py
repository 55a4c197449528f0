"""Where each file of a study lies. The rules and the jobs share these patterns."""

from collections.abc import Container, Iterable
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from capmap.scores import INFLUENCE, SCORES, Score


def each(pattern: str, **values: Iterable[object]) -> list[str]:
    """The pattern filled with every combination of these values."""
    return [pattern.format(**dict(zip(values, chosen, strict=True))) for chosen in product(*values.values())]


@dataclass(frozen=True)
class ScoreFiles:
    """The files that each score has."""

    queries: str  # a benchmark's query vectors
    scores: str
    table: str
    replicates: str
    # The vectors that it is computed from: sketches or embeddings.
    of_shard: str
    of_queries: str
    whitening: str


class Layout:
    """Fill a pattern with `str.format`: `layout.sketch.format(shard=3)`."""

    @classmethod
    def of(cls, name: str) -> "Layout":
        return cls(f"results/{name}")

    def __init__(self, root: str | Path) -> None:
        self.root = root = str(root)
        self.study = f"{root}/study.json"
        self.log = f"{root}/logs/{{stage}}/{{job}}.log"
        self.record = f"{root}/logs/{{stage}}/{{job}}.json"
        self.group = f"{root}/groups/{{group}}.json"

        self.model = f"{root}/inputs/models/{{role}}.json"
        self.corpus = f"{root}/inputs/corpus.json"
        self.questions = f"{root}/inputs/questions/{{benchmark}}.parquet"
        self.taxonomy = f"{root}/taxonomy.json"

        self.hashes = f"{root}/corpus/hashes/{{part}}.parquet"
        self.kept = f"{root}/corpus/kept/{{part}}.parquet"
        self.labels = f"{root}/corpus/labels/{{part}}.parquet"
        self.counts = f"{root}/corpus/counts.json"
        self.skew = f"{root}/skew.csv"

        self.ranks = f"{root}/sample/tiers/{{tier}}/ranks.parquet"
        self.texts = f"{root}/sample/tiers/{{tier}}/texts/{{part}}.parquet"
        self.documents = f"{root}/sample/shards/{{shard}}.parquet"
        self.manifest = f"{root}/sample/manifest.parquet"

        self.sketch = f"{root}/sketches/shards/{{shard}}.safetensors"
        self.query_sketch = f"{root}/sketches/queries/{{benchmark}}.safetensors"
        self.answers = f"{root}/sketches/queries/{{benchmark}}.answers.parquet"
        self.curvature_documents = f"{root}/sample/curvature.parquet"
        self.curvature_sketch = f"{root}/sketches/curvature.safetensors"
        self.whitening = f"{root}/scores/whitening.safetensors"
        self.late_whitening = f"{root}/scores/late_whitening.safetensors"
        self.embeddings = f"{root}/embeddings/shards/{{shard}}.safetensors"
        self.centre = f"{root}/embeddings/centre.safetensors"
        self.query_embeddings = f"{root}/embeddings/queries/{{benchmark}}.safetensors"
        self.atlas = f"{root}/atlas"

        self.shortlist = f"{root}/unlearning/shortlists/{{benchmark}}/topic-{{topic}}.parquet"
        self.retain = f"{root}/unlearning/retain/seed-{{seed}}.parquet"
        self.forget = f"{root}/unlearning/forget/{{benchmark}}/topic-{{topic}}/seed-{{seed}}.parquet"
        self.arm = f"{root}/unlearning/arms/{{benchmark}}/topic-{{topic}}/seed-{{seed}}/{{arm}}"
        self.checkpoint = f"{root}/unlearning/checkpoints/{{benchmark}}-{{topic}}-{{seed}}-{{arm}}.safetensors"
        self.baseline = f"{root}/unlearning/baselines/{{evaluated}}.parquet"
        self.evaluation = f"{root}/unlearning/evaluations/{{benchmark}}/seed-{{seed}}/{{evaluated}}.parquet"
        self.damage = f"{root}/damage.csv"
        self.pairs = f"{root}/pairs.csv"
        self.tests = f"{root}/tests.csv"

        self.lexical_counts = f"{root}/sample/lexical/{{shard}}.parquet"
        self.screened = f"{root}/sample/screened/{{shard}}.parquet"
        self.findings = f"{root}/findings.json"
        self.report = f"{root}/report.html"
        self.figures = f"{root}/figures"
        self.tables = f"{root}/tables"
        self.release = f"{root}/release"
        self.preview = f"{root}/preview"

    def of_score(self, score: Score) -> ScoreFiles:
        folder = f"{self.root}/scores/{{benchmark}}" + ("" if score is INFLUENCE else f"/{score.name}")
        return ScoreFiles(
            f"{folder}/directions.safetensors",
            f"{folder}/{{shard}}.parquet",
            f"{self.root}/{score.name}.csv",
            f"{self.root}/{score.prefix}replicates.parquet",
            *((self.sketch, self.query_sketch) if score.gradients else (self.embeddings, self.query_embeddings)),
            {"full": self.whitening, "late": self.late_whitening, "embedding": self.centre}[score.source],
        )

    def drop_other_maps(self, kept: Container[str]) -> None:
        """Delete the tables that an earlier run wrote for other scores, which would be taken for current ones."""
        for files in (self.of_score(score) for name, score in SCORES.items() if name not in kept):
            if Path(files.replicates).exists():
                Path(files.table).unlink(missing_ok=True)
                Path(files.replicates).unlink()

    @property
    def map(self) -> "Layout":
        """For the report without unlearning."""
        return Layout(f"{self.root}/map")
