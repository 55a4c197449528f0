"""The CPU jobs on one shard of the paper's study, beside the time that a GPU is forecast to take over its sketches.

    python perf/shard.py [DOCUMENTS]

The sketches and whitening are random, in OLMo 3 7B's shape. The texts are real pages, joined to the sample's length.
"""

import sys
import tempfile
import time
from functools import partial

import numpy as np
import polars as pl

import workloads
from capmap.attribution.queries import QuerySums
from capmap.attribution.store import write_tensors
from capmap.cluster.costs import SAMPLE_TOKENS, SKETCH_RATE
from capmap.files import write_parquet
from capmap.jobs import results, scoring
from capmap.layout import Layout
from capmap.scores import INFLUENCE
from capmap.sketch_shapes import key_of
from capmap.stages import stage_of
from capmap.study import Study

PROJECTIONS, BINS = 16, 576
# The queries of the paper's four benchmarks.
QUERIES = {"socialiqa": 10_000, "arc_challenge": 1172, "mmlu_social_sciences": 3077, "mmlu_stem": 3018}
NAMES = [f"{block}.{layer}" for block in range(32) for layer in "qkvogud"]


def generate(study: Study, layout: Layout, size: int) -> None:
    rng, pages, rank = np.random.default_rng(0), workloads.pages(2000), pl.row_index() // BINS
    texts = [" ".join(pages[i] for i in chosen) for chosen in rng.integers(len(pages), size=(size, 2))]
    documents = pl.DataFrame({"text": texts}).with_columns(
        id=pl.row_index().cast(pl.String), topic_id=pl.row_index() % 24, format_id=pl.row_index() // 24 % 24, rank=rank
    )
    write_parquet(layout.documents.format(shard=0), documents)
    for name, count in QUERIES.items():
        write_parquet(layout.questions.format(benchmark=name), workloads.questions(name, count))
    about, turns = {"origin": {}, "projections": PROJECTIONS}, range(PROJECTIONS)
    sketches = {"tokens": np.ones(size, np.int32), "loss": np.ones(size, np.float32)}
    sketches |= {f"rows.{k}": np.flatnonzero(documents["rank"] % PROJECTIONS == k) for k in turns}
    for score in study.mapped:
        shape, files = study.attribution.shapes[score.source], layout.of_score(score)
        layers, squared = shape.layers(NAMES), shape.rank**2
        for k in turns:
            count = len(sketches[f"rows.{k}"])
            sketches[key_of(score.source, f"values.{k}")] = rng.integers(-127, 127, (count, len(layers), squared), "i1")
            sketches[key_of(score.source, f"scales.{k}")] = rng.random((count, len(layers)), np.float32)
        sides = {"whitening": squared} if score is INFLUENCE else {"left": shape.rank, "right": shape.rank}
        matrices = {name: rng.random((len(layers), side, side), np.float32) for name, side in sides.items()}
        whitening = {f"{name}.{k}": one for name, one in matrices.items() for k in turns}
        write_tensors(files.whitening, whitening, about | {"sketch": score.source, "layers": layers})
        vectors = rng.random((min(QUERIES.values()), len(layers) * squared), np.float32)
        for name, count in QUERIES.items():
            sums = QuerySums(score, pl.DataFrame(rng.random((count, 2)) < 0.5, ["ranking", "correct"]))
            sums.add(0, np.arange(len(vectors)), vectors)
            tensors = sums.tensors(dict.fromkeys(turns, sums.take(0)))
            write_tensors(files.queries.format(benchmark=name), tensors, about | {"sets": sums.sets})
    write_tensors(layout.sketch.format(shard=0), sketches, about)


def main(size: int) -> None:
    settings = {"name": "x", "model": {"documents": "x"}, "corpus": {"files": "x"}}
    study = Study.model_validate(settings | {"benchmarks": {name: {} for name in QUERIES}})
    sketching = size * SAMPLE_TOKENS * -np.expm1(-study.sample.max_tokens / SAMPLE_TOKENS) / SKETCH_RATE
    with tempfile.TemporaryDirectory() as scratch:
        generate(study, layout := Layout(scratch), size)
        stages = {
            stage_of("score", score): [partial(scoring.score, study, layout, name, 0, score) for name in QUERIES]
            for score in study.mapped
        }
        stages |= {job.__name__: [partial(job, study, layout, 0)] for job in (results.count_words, results.screen)}
        for stage, jobs in stages.items():
            start = time.process_time()
            for job in jobs:
                job()
            seconds = time.process_time() - start
            print(f"{stage}: {seconds:.1f} CPU s, {seconds / sketching:.1%} of {sketching:,.0f} s", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else BINS * 64)
