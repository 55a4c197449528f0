"""The jobs from sketches to scores and the atlas."""

import shutil
from typing import Any

import polars as pl
import xxhash

from capmap.attribution.atlas import bin_means
from capmap.attribution.scores import find_directions, score_documents
from capmap.attribution.store import Sketches, TensorFile, write_tensors
from capmap.errors import InputError
from capmap.files import aside, write_json, write_parquet
from capmap.jobs.models import fetched
from capmap.layout import Layout
from capmap.plan import Plan
from capmap.study import Study


def contents_of(documents: pl.DataFrame) -> dict[str, str]:
    return {"documents": xxhash.xxh3_128_hexdigest("".join(documents["id"]).encode())}


def _shard(layout: Layout, shard: int) -> tuple[pl.DataFrame, Sketches]:
    path = layout.documents.format(shard=shard)
    documents = pl.read_parquet(path, columns=["id", "topic_id", "format_id", "rank"])
    sketches = Sketches(layout.sketch.format(shard=shard))
    sketches.require(contents_of(documents), path)
    return documents, sketches


def _queries(study: Study, layout: Layout, benchmark: str, corpus: TensorFile) -> Sketches:
    queries = Sketches(layout.query_sketch.format(benchmark=benchmark))
    if queries.about["layers"] != corpus.about["layers"]:
        raise InputError(f"model.queries must have the same layers as {study.model.documents}. Choose its fine-tune.")
    queries.require(corpus.origin, corpus.path)
    return queries


def whiten(study: Study, layout: Layout) -> dict[str, Any]:
    from capmap.attribution.curvature import fit_whitenings

    corpus, settings = Sketches(layout.curvature_sketch), study.attribution
    queries = [_queries(study, layout, benchmark, corpus) for benchmark in study.designed]
    origin = dict(corpus.origin)
    for file in queries:
        file.require(origin, queries[0].path)
        origin |= file.origin
    tensors, weights, digest = {}, [], xxhash.xxh3_128()
    for k, (matrices, weight) in enumerate(fit_whitenings(corpus, queries, settings.damping, settings.downweight)):
        tensors[f"whitening.{k}"] = matrices
        weights.append(weight)
        digest.update(matrices.data)
    about = {"origin": origin | {"whitening": digest.hexdigest()}, "layers": corpus.about["layers"]}
    write_tensors(layout.whitening, tensors, about | {"query_weights": weights, "damping": settings.damping})
    return {"mean_query_weight": round(sum(weights) / len(weights), 4)}


def aim(study: Study, layout: Layout, benchmark: str) -> None:
    whitening, answers = TensorFile(layout.whitening), pl.read_parquet(layout.answers.format(benchmark=benchmark))
    queries = _queries(study, layout, benchmark, whitening)
    directions = find_directions(queries, answers, whitening)
    about = {"origin": whitening.origin | queries.origin, "sets": list(directions)}
    write_tensors(layout.directions.format(benchmark=benchmark), directions, about)


def shard_scores(layout: Layout, benchmark: str, shard: int) -> pl.DataFrame:
    directions = TensorFile(layout.directions.format(benchmark=benchmark))
    return score_documents(*_shard(layout, shard), TensorFile(layout.whitening), directions)


def score(study: Study, layout: Layout, benchmark: str, shard: int) -> dict[str, Any]:
    scores = shard_scores(layout, benchmark, shard)
    write_parquet(layout.scores.format(benchmark=benchmark, shard=shard), scores)
    return {"documents": len(scores)}


def build_atlas(study: Study, layout: Layout) -> None:
    whitening, settings = TensorFile(layout.whitening), study.attribution
    shown = "name", "local", "revision", "fingerprint"
    description = {
        "layers": whitening.about["layers"],
        **settings.model_dump(include={"rank", "projections", "seed"}),
        "fingerprint": whitening.origin["projections"],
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
        filled = []
        shutil.copyfile(layout.taxonomy, atlas / "taxonomy.json")
        shutil.copyfile(layout.whitening, atlas / "whitening.safetensors")
        for k in range(settings.projections):
            if means := bin_means((_shard(layout, shard) for shard in Plan(study).shards), whitening, k):
                write_tensors(atlas / f"projection-{k}.safetensors", means, {"origin": whitening.origin})
                filled.append(k)
        write_json(atlas / "atlas.json", description | {"filled": filled})
