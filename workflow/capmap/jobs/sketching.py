"""The jobs that sketch documents and queries."""

from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from capmap.attribution.store import no_sketches, write_tensors
from capmap.benchmarks.scoring import Exam, query_items
from capmap.errors import InputError
from capmap.files import write_parquet
from capmap.jobs.models import language_model, origin_of, sketcher_of, speed
from capmap.jobs.scoring import contents_of
from capmap.layout import Layout
from capmap.sketch_shapes import key_of
from capmap.study import Study

if TYPE_CHECKING:
    from capmap.engine.sketching import Sketcher


def _write(
    study: Study, path: str, tensors: dict[str, np.ndarray], origin: dict[str, str], sketcher: "Sketcher | None"
) -> dict[str, Any]:
    skipped = int((tensors["tokens"] == 0).sum())
    counts: dict[str, Any] = {
        "sketched": len(tensors["tokens"]) - skipped,
        "skipped": skipped,
        "cut": int(tensors["cut"].sum()),
    }
    if sketcher:
        counts |= speed(sketcher.model) | ({"precision": "fp8"} if sketcher.fp8 else {})
    about = {
        "origin": origin,
        **{key_of(name, "layers"): list(one.layers) for name, one in (sketcher.sketches if sketcher else {}).items()},
        "max_tokens": study.sample.max_tokens,
        "counts": counts,
        **study.attribution.model_dump(include={"projections", "rank", "late_rank", "seed"}),
    }
    write_tensors(path, tensors, about)
    return counts


def sketch(study: Study, layout: Layout, shard: int) -> dict[str, Any]:
    documents, path = pl.read_parquet(layout.documents.format(shard=shard)), layout.sketch.format(shard=shard)
    if documents.is_empty():  # no bin reaches these ranks
        return _write(study, path, no_sketches(0, study.attribution.projections), contents_of(documents), None)

    from capmap.attribution.sketches import sketch_in_turns

    sketcher = sketcher_of(study, language_model(study, layout), study.engine.fp8)
    turns = (documents["rank"] % sketcher.projections).to_list()
    tensors = sketch_in_turns(sketcher, documents["text"].to_list(), turns, study.sample.max_tokens)
    return _write(study, path, tensors, origin_of(layout, "documents", sketcher) | contents_of(documents), sketcher)


def sketch_curvature(study: Study, layout: Layout) -> dict[str, Any]:
    from capmap.attribution.sketches import sketch_items

    sketcher, texts = sketcher_of(study, language_model(study, layout)), pl.read_parquet(layout.curvature_documents)
    items = sketcher.model.encoder.documents(texts["text"].to_list(), study.sample.max_tokens)
    if not any(items):
        raise InputError(f"No document in {layout.curvature_documents} has two tokens. Check corpus.text.")
    origin = origin_of(layout, "documents", sketcher)
    return _write(study, layout.curvature_sketch, sketch_items(sketcher, items), origin, sketcher)


def sketch_queries(study: Study, layout: Layout, benchmark: str) -> dict[str, Any]:
    from capmap.attribution.sketches import sketch_items

    questions, settings = pl.read_parquet(layout.questions.format(benchmark=benchmark)), study.attribution
    model = language_model(study, layout, "queries")
    answers = Exam(questions, model.encoder).take(model)
    items = query_items(questions, model.encoder, settings.query_template, settings.query_loss, study.sample.max_tokens)
    sketcher, path = sketcher_of(study, model), layout.query_sketch.format(benchmark=benchmark)
    counts = _write(study, path, sketch_items(sketcher, items), origin_of(layout, "queries", sketcher), sketcher)
    write_parquet(layout.answers.format(benchmark=benchmark), answers)
    return counts | {"right": answers["correct"].sum(), "cut_prompts": answers["cut"].sum()}
