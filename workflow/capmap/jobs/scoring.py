"""The jobs from sketches to scores and the atlas."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import xxhash

from capmap.attribution.atlas import atlas_file, bin_vectors, groups_per_bin, whitening_file
from capmap.attribution.document_scores import score_documents
from capmap.attribution.factors import fit_factors
from capmap.attribution.queries import QuerySums, QueryVectors
from capmap.attribution.store import Sketches, TensorFile, write_tensors
from capmap.attribution.whitening import Whitening, units
from capmap.benchmarks.scoring import unanswered
from capmap.errors import InputError
from capmap.files import aside, write_json, write_parquet
from capmap.jobs.models import fetched
from capmap.layout import Layout
from capmap.plan import Plan
from capmap.scores import INFLUENCE, Score
from capmap.sketch_shapes import LATE_OF_FULL, Shape, key_of
from capmap.study import Study


def contents_of(documents: pl.DataFrame) -> dict[str, str]:
    return {"documents": xxhash.xxh3_128_hexdigest("".join(documents["id"]).encode())}


def whitening_of(layout: Layout, score: Score) -> Whitening:
    return Whitening(layout.of_score(score).whitening)


def _shard(layout: Layout, score: Score, shard: int) -> tuple[pl.DataFrame, Sketches]:
    path = layout.documents.format(shard=shard)
    documents = pl.read_parquet(path, columns=["id", "topic_id", "format_id", "rank"])
    stored = Sketches(layout.of_score(score).of_shard.format(shard=shard))
    stored.require(contents_of(documents), path)
    return documents, stored


def _require_same_layers(study: Study, queries: Sketches, corpus: TensorFile, sketch: str, layers: slice) -> None:
    if queries.about.get(key_of(sketch, "layers"), [])[layers] != corpus.about["layers"]:
        raise InputError(f"model.queries must have the same layers as {study.model.documents}. Choose its fine-tune.")
    queries.require(corpus.origin, corpus.path)


def write_whitening(path: str, tensors: Mapping[str, np.ndarray], origin: dict[str, str], **about: Any) -> None:
    digest = xxhash.xxh3_128()
    for matrices in tensors.values():
        digest.update(matrices.data)
    write_tensors(path, tensors, {"origin": origin | {"whitening": digest.hexdigest()}, **about})


def whiten(study: Study, layout: Layout) -> dict[str, Any]:
    from capmap.attribution.curvature import fit_whitenings

    corpus, settings = Sketches(layout.curvature_sketch), study.attribution
    queries = [Sketches(layout.query_sketch.format(benchmark=benchmark)) for benchmark in study.designed]
    origin = dict(corpus.origin)
    for file in queries:
        _require_same_layers(study, file, corpus, "full", slice(None))
        file.require(origin, queries[0].path)
        origin |= file.origin
    matrices, weights = zip(*fit_whitenings(corpus, queries, settings.damping, settings.downweight), strict=True)
    tensors = {f"whitening.{k}": one for k, one in enumerate(matrices)}
    about = {"layers": corpus.about["layers"], "query_weights": weights, "damping": settings.damping}
    write_whitening(layout.whitening, tensors, origin, **about)
    return {"mean_query_weight": round(sum(weights) / len(weights), 4)}


def whiten_late(study: Study, layout: Layout) -> dict[str, Any]:
    corpus, settings = Sketches(layout.curvature_sketch), study.attribution
    if settings.late_rank:
        sketch, first, names = "late", 0, corpus.about["late_layers"]
    else:
        names = Shape(corpus.about["rank"], LATE_OF_FULL).layers(corpus.about["layers"])
        sketch, first = "full", corpus.about["layers"].index(names[0])
    tensors, layers = {}, slice(first, first + len(names))
    for k in range(settings.projections):
        tensors[f"left.{k}"], tensors[f"right.{k}"] = fit_factors(corpus, k, sketch, layers, settings.damping)
    about = {"sketch": sketch, "first_layer": first, "layers": names}
    write_whitening(layout.late_whitening, tensors, corpus.origin, **about)
    return {"layers": len(names)}


def aim(study: Study, layout: Layout, benchmark: str, score: Score) -> None:
    files, whitening = layout.of_score(score), whitening_of(layout, score)
    queries = Sketches(files.of_queries.format(benchmark=benchmark))
    if score.gradients:
        _require_same_layers(study, queries, whitening, whitening.sketch, whitening.layers)
        answers = pl.read_parquet(layout.answers.format(benchmark=benchmark))
    else:
        answers = unanswered(pl.read_parquet(layout.questions.format(benchmark=benchmark)))
    sums, vectors = QuerySums(score, answers), {}
    for k in range(queries.about["projections"]):
        for rows, chunk in units(queries, whitening, k):
            sums.add(k, rows, chunk)
        vectors[k] = sums.take(k)
    about = {"origin": whitening.origin | queries.origin, "sets": sums.sets}
    write_tensors(files.queries.format(benchmark=benchmark), sums.tensors(vectors), about)


def shard_scores(layout: Layout, score: Score, benchmark: str, shard: int) -> pl.DataFrame:
    queries = QueryVectors(layout.of_score(score).queries.format(benchmark=benchmark))
    return score_documents(score, *_shard(layout, score, shard), whitening_of(layout, score), queries)


def score(study: Study, layout: Layout, benchmark: str, shard: int, score: Score) -> dict[str, Any]:
    scores = shard_scores(layout, score, benchmark, shard)
    write_parquet(layout.of_score(score).scores.format(benchmark=benchmark, shard=shard), scores)
    return {"documents": len(scores)}


def build_atlas(study: Study, layout: Layout) -> None:
    settings, shown = study.attribution, ("name", "local", "revision", "fingerprint")
    description = {
        **settings.model_dump(include={"rank", "late_rank", "late_blocks", "projections", "seed"}),
        "models": {role: {key: fetched(layout, role)[key] for key in shown} for role in ("documents", "queries")},
        "query": {
            "template": settings.query_template,
            "loss": settings.query_loss,
            "max_tokens": study.sample.max_tokens,
        },
        "design": study.design and study.design.model_dump(),
    }
    with aside(layout.atlas) as atlas:
        atlas.mkdir()
        shutil.copyfile(layout.taxonomy, atlas / "taxonomy.json")
        parts = {score.name: _add_to_atlas(study, layout, score, atlas) for score in study.in_atlas}
        write_json(atlas / "atlas.json", description | parts.pop(INFLUENCE.name, {}) | {"scores": parts})


def _add_to_atlas(study: Study, layout: Layout, score: Score, atlas: Path) -> dict[str, Any]:
    """Write one score's files, and return its part of the description."""
    plan, whitening, filled = Plan(study), whitening_of(layout, score), []
    shutil.copyfile(whitening.path, whitening_file(atlas, score))
    layers = whitening.about["layers"]
    width = len(layers) * study.attribution.shapes[whitening.sketch].rank ** 2
    groups = groups_per_bin(score, plan.taxonomy.bins, width)
    for k in range(study.attribution.projections):
        if vectors := bin_vectors((_shard(layout, score, shard) for shard in plan.shards), whitening, k, groups):
            write_tensors(atlas_file(atlas, score, k), vectors.tensors(), {"origin": whitening.origin})
            filled.append(k)
    fingerprint = whitening.origin[key_of(whitening.sketch, "projections")]
    return {"layers": layers, "fingerprint": fingerprint, "filled": filled}
