"""A study's settings and their defaults. config/schema.json and docs/config.md are generated from these models."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from capmap.errors import suggest
from capmap.scores import INFLUENCE, RELIANCE, SCORES, Score
from capmap.sketch_shapes import Shape, shapes_of
from capmap.yaml_file import Settings

# The benchmark under which the random arms are filed when all benchmarks share them.
SHARED = "_shared"
# Pairs that forget bins are filed under their benchmark's name with this ending.
BINS = "+bins"


def _listed(given: Any) -> Any:
    return [given] if isinstance(given, str | int) else given


def _score(name: str) -> str:
    if name.lower() not in SCORES:
        raise ValueError(f"there is no score '{name}'. {suggest(name, SCORES)}")
    return name.lower()


ScoreName = Annotated[str, AfterValidator(_score), Field(json_schema_extra={"enum": list(SCORES)})]
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]*$", max_length=80)]
Strings = Annotated[list[str], BeforeValidator(_listed)]
Tokens = Annotated[int, Field(ge=2, le=16_384)]


class Model(Settings):
    documents: str
    """The base model: a Hub id, `id@revision`, or a folder. It sketches documents, and is the one unlearned."""
    queries: str | None = None
    """The model that sketches and answers the queries, with the same layers. Default: the base model."""
    similarity: str = "sentence-transformers/all-mpnet-base-v2"
    """The embedding model, for the score `similarity`."""
    trained_on_corpus: bool = False
    """Say true if you know that the base model was trained on this corpus. Only then does the report read reliance
    as what the model learnt from."""
    parameters: PositiveFloat | None = None
    """Its size, such as 7.3e9. Only `capmap check` uses it, to forecast before the model is fetched."""


class Corpus(Settings):
    files: Strings = Field(min_length=1)
    """A glob, a folder, a list of them, or a Hub data set: `hf://datasets/OWNER/NAME[@REVISION]/GLOB`."""
    text: str = "text"
    """The field with the text. Dots reach into nested fields."""
    url: str | None = None
    """The field with the URL. Default: `url`, `warc_url` or `source_url`, at the top or under `metadata`."""
    shards: PositiveInt = 1
    """How many jobs share the corpus's files. Aim at a few million documents each. It changes no result."""
    documents: PositiveFloat | None = None
    """The number of distinct documents. Only `capmap check` uses it, in place of its own estimate."""
    gigabytes: PositiveFloat | None = None
    """The download size of a Hub corpus. Only `capmap check` uses it."""


class Labels(Settings):
    method: Literal["classifier", "columns", "embedding"] = "classifier"
    """Sequence classifiers, columns of the corpus, or an embedding's similarity to the labels' descriptions."""
    taxonomy: str | None = None
    """A YAML, JSON or CSV file of `topics` and, optionally, `formats`. Default: WebOrganizer's 24 x 24."""
    topic: str | None = None
    """The topic's column (ids or names), or its classifier. Default: `topic`, or WebOrganizer/TopicClassifier."""
    format: str | None = None
    """The same for the format. Default: `format`, or WebOrganizer/FormatClassifier."""
    use_url: bool | None = None
    """Whether classifiers read the URL before the text. Default: yes for WebOrganizer's, whose -NoURL twins take
    the documents that have none; no for others."""
    embedding: str = "sentence-transformers/all-MiniLM-L6-v2"
    """The embedding model, for `method: embedding`."""
    max_tokens: Tokens = 8192
    """Where the labelling model cuts a document, if its own limit is not lower."""
    fraction: float = Field(default=1.0, gt=0, le=1)
    """Label only this seeded fraction of the distinct documents. The rest cannot be sampled."""
    seed: NonNegativeInt = 0
    """Seeds the choice of that fraction."""


class Sample(Settings):
    docs_per_bin: PositiveInt = 1000
    """Documents drawn from each bin. Raising it keeps every full shard."""
    max_tokens: Tokens = 4096
    """Where a document or a query is cut for sketching, if the model's own limit is not lower."""
    seed: NonNegativeInt = 0
    """Seeds the ranking of each bin's documents."""
    block: PositiveInt = 64
    """A shard holds this many ranks of every bin. Changing it redoes every shard."""


class Attribution(Settings):
    projections: int = Field(default=16, ge=1, le=64)
    """How many independent projections the documents take turns among. The paper used 1."""
    rank: Annotated[int, Field(ge=1, le=64)] | None = 16
    """The full sketch, which gives influence, holds rank x rank numbers for every layer. `null` leaves it out, and
    with it most of the backward pass."""
    late_rank: Annotated[int, Field(ge=1, le=128)] | None = 48
    """The same for the late sketch, which gives reliance. With `null`, reliance reads the last third of the full
    sketch, as it does by default in a study whose stored sketches have no late one."""
    late_blocks: float = Field(default=0.1, gt=0, le=1)
    """The share of the model's blocks, counted from the last, that the late sketch covers; at least two blocks."""
    seed: NonNegativeInt = 0
    """Seeds the projections."""
    curvature_documents: PositiveInt | None = None
    """The size of the stratified sample that the corpus's curvature is fitted on. Default: that of the study's own
    sample, kept within 256 to 10,000."""
    damping: PositiveFloat = 0.1
    """Added to a layer's curvature, as a multiple of its mean eigenvalue."""
    downweight: PositiveInt = 1000
    """In the full sketch, the queries' and the corpus's curvature are mixed so that their spectra cross at this
    eigenvalue."""
    query_template: Literal["cloze", "mc", "chat"] = "cloze"
    """A query as OLMES's cloze block, as its multiple-choice block, or in the query model's chat template."""
    query_loss: Literal["answer", "all"] = "answer"
    """Which of a query's tokens carry its loss."""

    @model_validator(mode="after")
    def _some_sketch(self) -> "Attribution":
        if not self.shapes:
            raise ValueError("rank and late_rank are both null. Set one; for no gradients, set scores: [similarity].")
        return self

    @property
    def shapes(self) -> dict[str, Shape]:
        return shapes_of(self.rank, self.late_rank, self.late_blocks)


class Benchmark(Settings):
    files: Strings | None = None
    """The questions, as JSON Lines, JSON, CSV or Parquet; forms as for `corpus.files`. Built in: the Hub's."""
    builtin: str | None = None
    """The built-in definition to follow. Default: the one with this benchmark's name, if there is one."""
    examples: Strings | None = None
    """Solved examples to put before each question, in the same form. Without them, your own questions are 0-shot."""
    shots: NonNegativeInt = 5
    """The most examples to show."""
    limit: Annotated[int, Field(ge=2)] | None = None
    """Use a seeded sample of this many questions. Default: all, or 10,000 for SocialIQA."""
    form: Literal["mc", "cloze"] = "mc"
    """Score the options' letters, or their texts per character. Small models are at chance on letters."""
    question: Strings | None = None
    """The field with the question, or several to join with spaces. Default: `question`."""
    choices: Strings | None = None
    """The field with the list of options, or one field for each option. Default: `choices`."""
    answer: str | None = None
    """The field with the right answer. Default: `answer`."""
    answer_is: Literal["index_from_0", "index_from_1", "letter", "text"] | None = None
    """How the answer names its option. Default: the one reading that fits every question."""


class Contrast(Settings):
    social: Name
    """The social benchmark."""
    stem: Name
    """The STEM benchmark."""


class Design(Settings):
    reasoning: Contrast
    """The two reasoning benchmarks."""
    knowledge: Contrast
    """The two knowledge benchmarks."""

    @property
    def benchmarks(self) -> list[str]:
        return [self.reasoning.social, self.reasoning.stem, self.knowledge.social, self.knowledge.stem]


class Unlearning(Settings):
    benchmarks: Strings | None = None
    """The benchmarks whose maps are tested. Default: those of the design, or all without one. `[]` skips unlearning."""
    score: ScoreName = INFLUENCE.name
    """The score that chooses forget sets. By default, a study that does not map it unlearns nothing."""
    topics: Strings | None = None
    """Names or ids. Default: all."""
    seeds: Annotated[list[NonNegativeInt], BeforeValidator(_listed)] = Field(default=[0, 1, 2], min_length=1)
    """A pair of arms is trained for each benchmark, topic and seed."""
    pairs: Annotated[list[Literal["documents", "bins"]], BeforeValidator(_listed)] = Field(
        default=["documents"], min_length=1
    )
    """What a targeted arm forgets: the topic's highest-scoring `documents`, or documents of its leading `bins`."""
    leading_bins: PositiveInt = 3
    """How many of a topic's bins lead, for `pairs: bins`. More are taken if these hold less than a forget set."""
    bins: dict[str, Strings] | None = None
    """Your own bins in place of the leading ones, as `{topic: [format, ...]}`. Other topics get no pair of bins."""
    forget_documents: PositiveInt = 200
    """The size of a forget set. A topic needs twice as many sampled documents, or it is skipped."""
    shortlist: float = Field(default=0.05, gt=0, le=1)
    """The share of a topic that is rescored under every projection; at least five times the forget set."""
    retain_documents: PositiveInt = 1000
    """Retain documents from each other topic."""
    control: Literal["matched", "shared"] = "matched"
    """A control for each pair, matched in count and length; or one random arm shared by all benchmarks. A pair of
    bins always has its own."""
    control_stops: Literal["with_target", "alone"] = "with_target"
    """Whether the control runs as many steps as its targeted arm, or follows the stop rules itself."""
    shared_documents: PositiveInt = 1000
    """The size of a shared control's forget set."""
    max_tokens: Tokens = 2048
    """Where a document is cut for unlearning, if `sample.max_tokens` is not lower."""
    batch_size: PositiveInt = 16
    """A step takes this many forget documents, and as many retain documents."""
    max_steps: PositiveInt = 5000
    """The step limit."""
    learning_rate: float = Field(default=1e-5, ge=1e-7, le=1e-3)
    """The rate at the first step."""
    tune_every: PositiveInt = 10
    """Steps between fits of the learning rate."""
    check_every: PositiveInt = 50
    """Steps between checks of the stop rules."""
    check_documents: PositiveInt = 50
    """How many forget documents, and how many retain documents, a check reads."""
    retain_guard: float = Field(default=1.1, gt=1)
    """Stop once retain perplexity exceeds this multiple of its first value."""
    lora_rank: PositiveInt = 8
    """The adapters' rank, on the attention projections."""
    lora_alpha: PositiveInt = 16
    """The adapters' scale is alpha / rank."""
    lora_dropout: float = Field(default=0.05, ge=0, lt=1)
    """Dropout on the adapters' input."""

    @model_validator(mode="after")
    def _consistent(self) -> "Unlearning":
        if self.control == "shared" and self.control_stops != "alone":
            raise ValueError("a shared control has no one targeted arm to stop with. Set control_stops: alone.")
        if self.bins and "bins" not in self.pairs:
            raise ValueError("bins are named, but no pair forgets bins. Set pairs: [bins], or [documents, bins].")
        self.seeds = list(dict.fromkeys(self.seeds))
        return self


class Engine(Settings):
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """`auto` takes a CUDA GPU if the job sees one."""
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    """`auto` is bf16 where the hardware has it and the model [bears it](method.md#models), and fp32 elsewhere."""
    fp8: bool = False
    """Sketch the shards with fp8 matrix products, on an Ada, Hopper or later GPU. A CPU only simulates them."""
    row_tokens: Annotated[int, Field(ge=16)] | None = None
    """Tokens packed into one row. Default: 8,192 on a GPU and 384 on a CPU. It changes no result."""


class Study(Settings):
    name: Name
    """Results go to `results/<name>/`."""
    model: Model
    corpus: Corpus
    scores: Annotated[list[ScoreName], BeforeValidator(_listed)] = Field(default=[], min_length=1)
    """The scores to map: `reliance`, `influence`, `similarity`. Default: the first two, which share one pass."""
    labels: Labels = Labels()
    sample: Sample = Sample()
    attribution: Attribution = Attribution()
    benchmarks: dict[Name, Benchmark] = Field(min_length=1)
    design: Design | None = None
    """The 2 x 2 design. Its queries enter the curvature; every other benchmark is a held-out probe."""
    unlearning: Unlearning = Unlearning()
    engine: Engine = Engine()

    @model_validator(mode="after")
    def _known_benchmarks(self) -> "Study":
        for place, names in ("design", self.designed), ("unlearning.benchmarks", self.unlearning.benchmarks or []):
            for name in names:
                if name not in self.benchmarks:
                    raise ValueError(f"{place} names '{name}', not in benchmarks. {suggest(name, self.benchmarks)}")
        if len(set(self.designed)) < len(self.designed):
            raise ValueError("design names a benchmark twice. Give it four different ones, or leave it out.")
        return self

    @model_validator(mode="after")
    def _possible_scores(self) -> "Study":
        self.scores = self.scores or [RELIANCE.name, *([INFLUENCE.name] if self.attribution.rank else [])]
        self.scores = [name for name in SCORES if name in self.scores]
        for score in self.mapped:
            if score.source == "full" and not self.attribution.rank:
                raise ValueError(f"{score.name} needs the full sketch. Set attribution.rank, or take it out of scores.")
        asked = self.unlearning.benchmarks or self.ranking_score is not INFLUENCE
        if asked and self.unlearning.benchmarks != [] and self.ranking_score not in self.mapped:
            raise ValueError(
                f"forget sets are chosen by {self.unlearning.score}, which is not in scores. Add it there, or set "
                f"unlearning.score: {self.scores[0]}."
            )
        return self

    @property
    def mapped(self) -> list[Score]:
        """The study's scores, in the report's order."""
        return [SCORES[name] for name in self.scores]

    @property
    def in_atlas(self) -> list[Score]:
        return [score for score in self.mapped if score.gradients and score.degree]

    @property
    def sketched(self) -> bool:
        return any(score.gradients for score in self.mapped)

    @property
    def ranking_score(self) -> Score:
        return SCORES[self.unlearning.score]

    @property
    def rescored(self) -> bool:
        """Whether a shortlist is sketched again, under every projection."""
        return self.ranking_score.gradients and self.attribution.projections > 1

    @property
    def designed(self) -> list[str]:
        return self.design.benchmarks if self.design else []

    @property
    def unlearned(self) -> list[str]:
        chosen = self.unlearning.benchmarks if self.ranking_score in self.mapped else []
        return list(dict.fromkeys(chosen)) if chosen is not None else self.designed or list(self.benchmarks)

    @property
    def targets(self) -> list[str]:
        """A name for each unlearned benchmark and kind of pair."""
        endings = [ending for kind, ending in (("documents", ""), ("bins", BINS)) if kind in self.unlearning.pairs]
        return [name + ending for ending in endings for name in self.unlearned]

    @property
    def unlearning_tokens(self) -> int:
        return min(self.unlearning.max_tokens, self.sample.max_tokens)
