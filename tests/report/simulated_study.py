"""Every file that the result jobs read, simulated, so that they can be tested without a model."""

import json
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from safetensors.numpy import save_file

from analysis.simulate import draw_scores
from capmap.analysis.maps import name_bins
from capmap.attribution.store import write_tensors
from capmap.files import write_json, write_parquet
from capmap.jobs import results
from capmap.layout import Layout
from capmap.plan import Plan
from capmap.report.gather import arm_folders
from capmap.scores import INFLUENCE, RELIANCE
from capmap.study import Study

MARKER = "zq7marker"
QUESTIONS = 60
QUESTION = "Would the neighbour who lent us her ladder last spring like to have it back now?"
DESIGN = {
    "reasoning": {"social": "socialiqa", "stem": "arc_challenge"},
    "knowledge": {"social": "mmlu_social_sciences", "stem": "mmlu_stem"},
}
FOUR = [name for pair in DESIGN.values() for name in pair.values()]
# A name that a reader of CSV would take for a number.
BENCHMARK = "007"
HOSTILE = [
    "</script><script>window.ran=1</script><!--",
    "<img src=x onerror=window.ran=1> <b>&amp;</b> %{z}",
    r"\input{x} $\bad_^$ 5% & #",
    "=HYPERLINK(A1)",
]
# An empty bin, and one too small to release.
SHORT = {(4, 1): 0, (4, 2): 9}
PHRASES = ["I think you know why?", 'She said "trust me".', "The engine has four valves.", "We love our family."]


def simulate_study(folder, taxonomy, benchmarks, documents, signal=1.0, text="", short=None, **settings):
    """The first benchmark has bin (0, 0) as its signature bin. `short` gives some bins their own count of documents."""
    write_json(folder / "labels.json", taxonomy.model_dump())
    study = Study.model_validate(
        {
            "name": "simulated",
            "model": {"documents": str(folder / "models" / "base")},
            "corpus": {"files": str(folder / "corpus" / "*.jsonl")},
            "labels": {"taxonomy": str(folder / "labels.json"), "topic": str(folder / "models" / "classifier")},
            "sample": {"docs_per_bin": documents, "block": 32},
            "attribution": {"projections": 4},
            "benchmarks": {name: {"files": str(folder / f"{name}.jsonl")} for name in benchmarks},
            "unlearning": {"benchmarks": []},
        }
        | settings
    )
    layout = Layout(folder / "results")
    write_json(layout.taxonomy, taxonomy.model_dump())
    rng = np.random.default_rng(0)
    shape = len(taxonomy.topics), len(taxonomy.formats)
    counts = np.full(shape, documents)
    for place, count in (short or {}).items():
        counts[place] = count

    common = rng.normal(size=shape) + rng.normal(size=(shape[0], 1)) + rng.normal(size=(1, shape[1]))
    for i, name in enumerate(benchmarks):
        truth = (0.6 if i else 0.1) * common + 0.4 * rng.normal(size=shape)
        truth[0, 0] = -4 if i else 7
        scores = draw_scores(rng, signal * truth, counts, study.attribution.projections)
        # Reliance agrees, but for one bin that has taught all it can, which influence misses.
        mastered = (pl.col("topic_id") == shape[0] - 1) & (pl.col("format_id") == 0)
        relied = scores.with_columns(pl.col("^score.*$") + 9 * signal * mastered)
        for shard, (score, table) in product(Plan(study).shards, [(INFLUENCE, scores), (RELIANCE, relied)]):
            path = layout.of_score(score).scores.format(benchmark=name, shard=shard)
            write_parquet(path, table.filter(pl.col("rank") // 32 == shard))
        answers = _questions(rng).with_columns(cut=False).drop("log_prob")
        write_parquet(layout.answers.format(benchmark=name), answers)
        questions = {"question": [0], "text": [QUESTION], "choices": [["yes", "no"]], "answer": [0]}
        write_parquet(layout.questions.format(benchmark=name), pl.DataFrame(questions))

    _corpus(study, layout, folder, taxonomy, scores, text, rng)
    _atlas(study, layout, scores)
    results.aggregate(study, layout)
    for shard in Plan(study).shards:
        results.count_words(study, layout, shard)
        results.screen(study, layout, shard)
    if study.unlearned:
        _unlearning(study, layout, rng)
        results.test(study, layout)
    return study, layout


def _questions(rng):
    index = np.arange(QUESTIONS)
    right = rng.random(QUESTIONS) < 0.7
    return pl.DataFrame({"question": index, "ranking": index % 2 == 0, "correct": right, "log_prob": -2.0 + right})


def _corpus(study, layout, folder, taxonomy, scores, text, rng):
    texts = [f"{text} {MARKER} {id[-20:]} {' '.join(rng.choice(PHRASES, 20))}" for id in scores["id"]]
    sample = scores.select("id", "topic_id", "format_id", "rank").with_columns(text=pl.Series(texts))
    sample = sample.with_columns(characters=pl.col("text").str.len_chars(), shard=pl.col("rank") // 32)
    for shard in Plan(study).shards:
        write_parquet(layout.documents.format(shard=shard), sample.filter(shard=shard).drop("shard"))
    manifest = sample.drop("text").with_columns(file=pl.lit(str(folder / "corpus" / "a.jsonl")), row=pl.row_index())
    write_parquet(layout.manifest, manifest)
    skew = name_bins(sample.group_by("topic_id", "format_id", maintain_order=True).len("documents"), taxonomy)
    tokens = np.ceil(rng.lognormal(10, 1.5, len(skew))).astype(int)
    skew.with_columns(characters=4 * tokens, tokens=tokens, token_share=tokens / tokens.sum()).write_csv(layout.skew)
    kept = len(sample)
    counts = {
        "read": kept + 5,
        "kept": kept,
        "repeated": 3,
        "skipped": {"empty": 2},
        "labelled": kept,
        "unlabelled": {},
    }
    write_json(layout.counts, counts)
    for role in "documents", "queries":
        write_json(layout.model.format(role=role), _model(study) | {"path": study.model.documents, "parameters": 1000})
    for job, state in enumerate(["done", "done", "failed"]):
        record = {
            "stage": "sketch",
            "state": state,
            "job": {"shard": job},
            "started": job,
            "seconds": 90.0,
            "host": MARKER,
            "pid": 1,
        }
        record |= {"counts": {"device": "H100", "precision": "bf16", "tokens": 500}, "versions": {"torch": "2.14"}}
        write_json(layout.record.format(stage="sketch", job=job), record | {"settings": {"path": str(folder)}})


def _model(study):
    return {"name": study.model.documents, "local": True, "revision": None, "fingerprint": "f00d"}


def _atlas(study, layout, scores):
    atlas = Path(layout.atlas)
    filled = scores["projection"].unique().sort().to_list()
    write_json(
        atlas / "atlas.json", {"models": {"documents": _model(study), "queries": _model(study)}, "filled": filled}
    )
    (atlas / "taxonomy.json").write_bytes(Path(layout.taxonomy).read_bytes())
    save_file({"whitening": np.eye(4)}, atlas / "whitening.safetensors")
    for (k,), rows in scores.group_by("projection"):
        cells = rows.group_by("topic_id", "format_id").len()
        tensors = {
            "bins": np.ascontiguousarray(cells.drop("len").to_numpy(), np.int32),
            "documents": cells["len"].to_numpy().astype(np.int64),
            "means": np.ones((len(cells), 1, 4), np.float32),
        }
        write_tensors(atlas / f"projection-{k}.safetensors", tensors, {"origin": {"projections": "f00d"}})


def _unlearning(study, layout, rng):
    """Targeted arms damage the first benchmark alone. The last topic is skipped."""
    *trained, skipped = Plan(study).topics
    for key, folder in arm_folders(study, layout):
        if key["topic_id"] == skipped:
            write_json(folder / "arm.json", {"status": "skipped", "reason": "the topic has too few documents"})
            continue
        formats = {"formats": [0, 1]} if key["benchmark"].endswith("+bins") else {}
        write_json(
            folder / "arm.json", {"status": "trained", "documents": 4, "steps": 10, "stop": "step_limit"} | formats
        )
        (folder / "adapter_config.json").write_text(json.dumps({"base_model_name_or_path": study.model.documents}))
        save_file({"lora_A": np.ones(2)}, folder / "adapter_model.safetensors")
    for name, topic in product(study.unlearned, Plan(study).topics):
        scores = np.random.default_rng(topic).normal(
            size=(0 if topic == skipped else 1000, study.attribution.projections)
        )
        shortlist = pl.DataFrame({"by_projection": scores, "rescored": scores.mean(1)}).with_columns(chance=0.8)
        write_parquet(layout.shortlist.format(benchmark=name, topic=topic), shortlist.with_row_index("id"))
    first = next(iter(study.benchmarks))
    for evaluated in study.benchmarks:
        baseline = _questions(rng)
        write_parquet(layout.baseline.format(evaluated=evaluated), baseline)
        for name, seed in product(study.targets, study.unlearning.seeds):
            arms = [baseline.with_columns(topic_id=0, arm=pl.lit("")).clear()]
            for topic, arm in product(trained, ("influence", "random")):
                lost = rng.random(QUESTIONS) < (
                    0.4 if arm == "influence" and name.removesuffix("+bins") == evaluated == first else 0.05
                )
                after = {"correct": baseline["correct"].to_numpy() & ~lost, "log_prob": baseline["log_prob"] - lost}
                arms.append(baseline.with_columns(**after, topic_id=topic, arm=pl.lit(arm)))
            write_parquet(layout.evaluation.format(benchmark=name, seed=seed, evaluated=evaluated), pl.concat(arms))
