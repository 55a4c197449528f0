"""The CPU jobs on one shard of the paper's study, beside the time that a GPU is forecast to take over its sketches.

    python perf/shard.py [DOCUMENTS]

The sketches and whitening are random, in OLMo 3 7B's shape. The texts are real pages, joined to the sample's length.
"""

import sys
import tempfile
import time

import numpy as np
import polars as pl

import workloads
from capmap.attribution.store import write_tensors
from capmap.cluster.costs import SAMPLE_TOKENS, SKETCH_RATE
from capmap.files import write_parquet
from capmap.jobs import results, scoring
from capmap.layout import Layout
from capmap.scores import INFLUENCE
from capmap.study import Study

LAYERS, WIDTH, PROJECTIONS = 224, 256, 16


def generate(layout: Layout, size: int) -> None:
    rng, pages, rank = np.random.default_rng(0), workloads.pages(2000), pl.row_index() // 576
    texts = [" ".join(pages[i] for i in chosen) for chosen in rng.integers(len(pages), size=(size, 2))]
    documents = pl.DataFrame({"text": texts}).with_columns(
        id=pl.row_index().cast(pl.String), topic_id=pl.row_index() % 24, format_id=pl.row_index() // 24 % 24, rank=rank
    )
    write_parquet(layout.documents.format(shard=0), documents)
    write_parquet(layout.questions.format(benchmark="socialiqa"), workloads.questions("socialiqa", 5000))
    about = {"origin": {}, "projections": PROJECTIONS, "sets": ["score", "score_ranking", "score_right", "score_wrong"]}
    sketches, whitening = {"tokens": np.ones(size, np.int32), "loss": np.ones(size, np.float32)}, {}
    for k in range(PROJECTIONS):
        sketches[f"rows.{k}"] = rows = np.flatnonzero(documents["rank"] % PROJECTIONS == k)
        sketches[f"values.{k}"] = rng.integers(-127, 127, (len(rows), LAYERS, WIDTH), np.int8)
        sketches[f"scales.{k}"] = rng.random((len(rows), LAYERS), np.float32)
        whitening[f"whitening.{k}"] = rng.random((LAYERS, WIDTH, WIDTH), np.float32)
    directions = {name: rng.random((PROJECTIONS, LAYERS * WIDTH), np.float32) for name in about["sets"]}
    write_tensors(layout.sketch.format(shard=0), sketches, about)
    write_tensors(layout.whitening, whitening, about)
    write_tensors(layout.of_score(INFLUENCE).queries.format(benchmark="socialiqa"), directions, about)


def main(size: int) -> None:
    settings = {"name": "x", "model": {"documents": "x"}, "corpus": {"files": "x"}, "benchmarks": {"socialiqa": {}}}
    study, sketching = Study.model_validate(settings), size * SAMPLE_TOKENS / SKETCH_RATE
    with tempfile.TemporaryDirectory() as scratch:
        generate(layout := Layout(scratch), size)
        for job, more in (scoring.score, ["socialiqa"]), (results.count_words, []), (results.screen, []):
            start = time.process_time()
            job(study, layout, *more, 0)
            seconds = time.process_time() - start
            print(f"{job.__name__}: {seconds:.1f} CPU s, {seconds / sketching:.1%} of {sketching:,.0f} s", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 576 * 64)
