"""Forecasts of one job's time, memory and output, from a study's sizes and stated rates."""

import math
from dataclasses import dataclass
from pathlib import Path

from capmap.attribution.limits import GROUP_BYTES, MOST_GROUPS, MOST_VECTORS
from capmap.benchmarks.definitions import define
from capmap.files import read_json
from capmap.layout import Layout
from capmap.plan import TIER_GROWTH, Plan
from capmap.scores import SCORES, Score
from capmap.sketch_shapes import LATE_OF_FULL, Shape
from capmap.stages import STAGES, stage_of

# Tokens a second on one H100 in bf16. docs/performance.md says where each comes from.
REFERENCE_PARAMETERS = 7.3e9
SKETCH_RATE, FP8_SKETCH_RATE, TRAIN_RATE, SCORE_RATE = 18_700, 26_300, 16_600, 42_000
LABEL_RATE = 750_000  # through both of WebOrganizer's classifiers
EMBED_RATE = 1_500_000  # assumed to be that of one classifier
EMBED_TOKENS, EMBED_WIDTH = 512, 768  # at most, for the usual models
FP32_SPEED = 0.1  # assumed from the H100's data sheet
LOAD_SECONDS = 60

# One CPU core.
READ_BYTES_PER_SECOND = 30e6  # compressed
ROWS_PER_SECOND = 1e6
FLOPS = 30e9

# Typical sizes, where the real ones are not known beforehand.
CORPUS_TOKENS, SAMPLE_TOKENS, QUESTION_TOKENS = 1000, 1850, 100
STORED_BYTES_PER_DOCUMENT = 2500  # compressed
QUESTIONS = 3000

RATES = (
    f"In tokens a second on an H100, a prototype at 7B sketched {SKETCH_RATE:,} ({FP8_SKETCH_RATE:,} in fp8) and "
    f"scored {SCORE_RATE:,}.\nIts training rate comes to {TRAIN_RATE:,} in capmap's fuller rows. Labelling is assumed "
    f"to reach {LABEL_RATE:,}, and fp32 {FP32_SPEED:.0%} of any rate.\n"
    f"Documents are taken to have {CORPUS_TOKENS:,} tokens in the corpus, "
    f"and {SAMPLE_TOKENS:,} in the sample before the cut."
)


@dataclass(frozen=True)
class Sizes:
    parameters: float
    corpus_bytes: float
    documents: float
    questions: float  # the mean over benchmarks


@dataclass(frozen=True)
class Cost:
    seconds: float = 10
    memory: float = 0  # bytes, beyond the interpreter's
    storage: float = 0


def known_sizes(plan: Plan, layout: Layout, parameters: float | None = None, corpus_bytes: float = 0) -> Sizes:
    """From what has been fetched, or else from what the study states."""
    study, model = plan.study, Path(layout.model.format(role="documents"))
    parameters = read_json(model)["parameters"] if model.exists() else parameters or study.model.parameters
    if not corpus_bytes and Path(layout.corpus).exists():
        corpus_bytes = sum(file["bytes"] for part in read_json(layout.corpus)["parts"] for file in part)
    corpus_bytes = corpus_bytes or (study.corpus.gigabytes or 0) * 1e9
    documents = study.corpus.documents or max(corpus_bytes / STORED_BYTES_PER_DOCUMENT, 1)
    counts = [define(name, benchmark).limit or QUESTIONS for name, benchmark in study.benchmarks.items()]
    return Sizes(
        parameters or REFERENCE_PARAMETERS,
        corpus_bytes or documents * STORED_BYTES_PER_DOCUMENT,
        documents,
        sum(counts) / len(counts),
    )


def job_costs(plan: Plan, sizes: Sizes, gpu_speed: float = 1.0) -> dict[str, Cost]:
    """For a typical job of each stage. Every bin is taken to be full, and every arm to reach its step limit."""
    study, unlearning, bins = plan.study, plan.study.unlearning, plan.taxonomy.bins
    settings, projections = study.attribution, study.attribution.projections
    fp32 = study.engine.precision == "fp32"
    gpu_speed *= FP32_SPEED if fp32 else 1
    # A small model does not keep a GPU busy, so the rates stop growing.
    speed = gpu_speed * REFERENCE_PARAMETERS / max(sizes.parameters, 3e8)
    weights = (4 if fp32 else 2) * sizes.parameters
    names = [f"{block}.{layer}" for block in range(32 if sizes.parameters < 1e10 else 80) for layer in "qkvogud"]
    full = settings.shapes.get("full", Shape(0))
    late = settings.shapes.get("late", Shape(full.rank, LATE_OF_FULL))
    sketch = sum(len(shape.layers(names)) * (shape.rank**2 + 4) for shape in settings.shapes.values())  # bytes
    whitening = 4 * projections * len(names) * full.rank**4
    widths = {
        "full": len(names) * full.rank**2,
        "late": len(late.layers(names)) * late.rank**2,
        "embedding": EMBED_WIDTH,
    }
    whiten_seconds = {  # for one sketch
        "full": 2 * widths["full"] * full.rank**2 / FLOPS,
        "late": 4 * widths["late"] * late.rank / FLOPS,
        "embedding": 0,
    }
    # The backward pass, which is half of the work, ends at the first sketched layer.
    sketch_rate = SKETCH_RATE * 2 / (1 + max(shape.share for shape in settings.shapes.values()))

    labelled = sizes.documents * study.labels.fraction
    part, reading = sizes.documents / len(plan.parts), sizes.corpus_bytes / len(plan.parts) / READ_BYTES_PER_SECOND
    sampled = min(bins * study.sample.docs_per_bin, labelled)
    shard, topic = sampled / len(plan.shards), sampled / len(plan.taxonomy.topics)
    tiers = plan.tier_of(plan.shards[-1]) + 1
    ranked = min(bins * study.sample.block * TIER_GROWTH**tiers, labelled)
    curvature = min(plan.curvature_documents, labelled)
    shortlist = min(max(unlearning.shortlist * topic, 5 * unlearning.forget_documents), topic)
    retained = min(unlearning.retain_documents, topic) * len(plan.taxonomy.topics)
    text = STORED_BYTES_PER_DOCUMENT

    def tokens(limit: int) -> float:
        """The mean length after the cut, if lengths fall off exponentially."""
        return SAMPLE_TOKENS * -math.expm1(-limit / SAMPLE_TOKENS)

    def on_gpu(seconds: float, memory: float = 0, storage: float = 0) -> Cost:
        return Cost(LOAD_SECONDS + seconds / speed, weights + memory, storage)

    document = tokens(study.sample.max_tokens) / sketch_rate
    trained = tokens(study.unlearning_tokens)
    # A step's two batches; then three trial passes at each fit of the rate, and two at each check.
    watched = (
        3 * unlearning.batch_size / unlearning.tune_every + 2 * unlearning.check_documents / unlearning.check_every
    )
    step = trained * (2 * unlearning.batch_size / TRAIN_RATE + watched / SCORE_RATE)
    exam = sizes.questions * QUESTION_TOKENS / SCORE_RATE
    queries, curved = sizes.questions * projections * sketch, curvature * projections * sketch
    labelling = part * study.labels.fraction * min(CORPUS_TOKENS, study.labels.max_tokens) / LABEL_RATE / gpu_speed
    fitted = (curvature + sizes.questions * len(study.designed)) * projections

    embedding = min(tokens(study.sample.max_tokens), EMBED_TOKENS) / EMBED_RATE / gpu_speed

    def of_score(score: Score) -> dict[str, Cost]:
        width, turns = widths[score.source], projections if score.gradients else 1
        vectors = {1: 4, 2: min(sizes.questions, MOST_VECTORS), None: sizes.questions}[score.degree]
        stored, each = 2 * turns * vectors * width, whiten_seconds[score.source]
        aim = Cost(sizes.questions * turns * each, 2 * (queries / projections + stored), stored)
        seconds = 10 + shard * (2 * each + 2 * vectors * width / FLOPS)
        scoring = Cost(seconds, 2 * shard * sketch / projections + 10 * vectors * width, 60 * shard)
        return {stage_of("aim", score): aim, stage_of("score", score): scoring}

    def in_atlas(score: Score) -> float:
        cells, width = min(bins * projections, sampled), widths[score.source]
        groups = min(projections * GROUP_BYTES, min(cells * MOST_GROUPS, sampled) * width) if score.degree == 2 else 0
        return 4 * cells * width + groups + (whitening if score.source == "full" else 0)

    costs = {
        "hash_texts": Cost(reading, storage=30 * part),
        "deduplicate": Cost(10 * part / ROWS_PER_SECOND, storage=5 * part),
        "label": Cost(reading + (LOAD_SECONDS + labelling if plan.label_models else 0), 2e9, 25 * part),
        "rank": Cost(labelled / ROWS_PER_SECOND, 400 * ranked, 30 * ranked / tiers),
        "gather": Cost(reading, storage=text * ranked / tiers / len(plan.parts)),
        "sample": Cost(30, 12 * text * shard, text * shard),
        "sample_curvature": Cost(60, 12 * text * curvature, text * curvature),
        "write_manifest": Cost(storage=30 * sampled),
        "measure_skew": Cost(labelled / ROWS_PER_SECOND + shard / 200, 12 * text * shard),
        "sketch": on_gpu(
            shard * document * (SKETCH_RATE / FP8_SKETCH_RATE if study.engine.fp8 and full.rank else 1),
            2 * shard * sketch,
            shard * sketch,
        ),
        "sketch_curvature": on_gpu(curvature * document, 2 * curved, curved),
        "sketch_queries": on_gpu(3 * exam, 2 * queries, queries),
        "whiten": Cost(
            100 + 2 * fitted * whiten_seconds["full"], 3 * whitening + 4 * (1e9 + 2 * queries / projections), whitening
        ),
        "whiten_late": Cost(10 + 2 * curvature * projections * whiten_seconds["late"], 1e9 + 2 * curved / projections),
        "embed": Cost(LOAD_SECONDS + shard * embedding, 2e9 + 12 * text * shard, EMBED_WIDTH * shard),
        "centre_embeddings": Cost(LOAD_SECONDS, 2e9 + 12 * text * curvature),
        "embed_queries": Cost(LOAD_SECONDS, 2e9, EMBED_WIDTH * sizes.questions),
        **{stage: cost for score in SCORES.values() for stage, cost in of_score(score).items()},
        "build_atlas": Cost(
            2 * sampled * sum(whiten_seconds[score.source] for score in study.in_atlas),
            3e9,
            sum(map(in_atlas, study.in_atlas)),
        ),
        "rescore": on_gpu(shortlist * document, 12 * text * shortlist) if study.rescored else Cost(),
        "choose_forget": Cost(60, 200 * topic, 2 * text * unlearning.forget_documents),
        "choose_retain": Cost(5 * len(plan.shards), 12 * text * (retained + shard), text * retained),
        "unlearn": on_gpu(
            unlearning.max_steps * step, 12 * text * retained, sizes.parameters * unlearning.lora_rank / 1700
        ),
        "baseline": on_gpu(exam),
        "evaluate": on_gpu(2 * len(plan.topics) * exam, storage=20 * len(plan.topics) * sizes.questions),
        "count_words": Cost(shard / 200, 40 * text * shard),
        "screen": Cost(shard / 200, 1e9 + 12 * text * shard, 100 * shard),
        **dict.fromkeys(["report", "report_map", "export"], Cost(60 + 5 * len(plan.shards), 800 * sampled)),
    }
    return {stage: costs.get(stage, Cost()) for stage in STAGES}
