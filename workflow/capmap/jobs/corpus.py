"""The jobs from corpus files to the sample."""

from collections import Counter
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow.parquet as pq

from capmap.corpus import deduplication, labelling, sampling
from capmap.corpus.documents import fields_of, read_documents
from capmap.corpus.exchange import flag_rows, read_counts, read_keyed, write_keyed
from capmap.errors import InputError
from capmap.files import FORMAT_VERSION, aside, read_json, write_json, write_parquet
from capmap.jobs.models import folder_of, hardware_of
from capmap.layout import Layout
from capmap.plan import Plan
from capmap.study import Study

# Small enough that reading one topic of a shard skips the others.
DOCUMENTS_PER_GROUP = 512


def _files(layout: Layout, part: int) -> list[Path]:
    return [Path(file["path"]) for file in read_json(layout.corpus)["parts"][part]]


def _each_part(pattern: str, study: Study, **others: int) -> list[str]:
    return [pattern.format(part=part, **others) for part in Plan(study).parts]


def hash_texts(study: Study, layout: Layout, part: int) -> Counter[str]:
    counts = Counter(read=0)
    documents = read_documents(_files(layout, part), fields_of(study), counts)
    deduplication.write_hashes(layout.hashes.format(part=part), documents, part, study.corpus.shards, counts)
    return counts


def deduplicate(study: Study, layout: Layout, part: int) -> Counter[str]:
    return deduplication.write_kept(layout.kept.format(part=part), _each_part(layout.hashes, study), part)


def _labeller(study: Study, layout: Layout, files: list[Path]) -> tuple[labelling.Labeller, list[Any]]:
    """With the models that it runs."""
    plan = Plan(study)
    if study.labels.method == "columns" or not files:
        return labelling.by_columns(plan.taxonomy, files), []

    from capmap.corpus.model_labelling import by_classifiers, by_embedding
    from capmap.engine.text_models import Classifier, Embedder

    kind: Any = Embedder if study.labels.method == "embedding" else Classifier
    folders = {role: folder_of(layout, role) for role in plan.label_models}
    loaded = {folder: kind(folder, hardware_of(study), study.labels.max_tokens) for folder in set(folders.values())}
    models = {role: loaded[folder] for role, folder in folders.items()}
    if kind is Embedder:
        return by_embedding(plan.taxonomy, models["embedding"]), list(loaded.values())
    without_url = [models[f"{axis}_no_url"] for axis in plan.taxonomy.axes]
    with_url = [models[axis] for axis in plan.taxonomy.axes] if plan.uses_url else without_url
    return by_classifiers(plan.taxonomy, with_url, without_url), list(loaded.values())


def label(study: Study, layout: Layout, part: int) -> dict[str, Any]:
    files = _files(layout, part)
    kept = flag_rows(read_keyed(_each_part(layout.kept, study), part))
    labeller, models = _labeller(study, layout, files if kept else [])
    documents = read_documents(files, fields_of(study), Counter(), kept)
    path, settings = layout.labels.format(part=part), study.labels
    counts = labelling.write_labels(path, documents, labeller, part, settings.fraction, settings.seed)
    used = models[0].hardware.describe() | {"tokens": sum(model.tokens for model in models)} if models else {}
    return {**counts, **used}


def rank(study: Study, layout: Layout, tier: int) -> dict[str, Any]:
    plan, labels = Plan(study), _each_part(layout.labels, study)
    ranked = sampling.rank_documents(read_keyed(labels), plan.taxonomy, plan.tier_ranks(tier), study.sample.seed)
    if tier == 0 and ranked.is_empty():
        raise InputError(f"corpus.files holds no document with both a text and a label: {_account(study, layout)}.")
    write_keyed(layout.ranks.format(tier=tier), [ranked], sampling.RANKS, {"documents": len(ranked)})
    return {"documents": len(ranked)}


def gather(study: Study, layout: Layout, tier: int, part: int) -> dict[str, Any]:
    path, ranks = layout.texts.format(tier=tier, part=part), layout.ranks.format(tier=tier)
    count = sampling.write_texts(path, ranks, part, _files(layout, part), fields_of(study), study.sample.block)
    return {"documents": count}


def sample(study: Study, layout: Layout, shard: int) -> dict[str, Any]:
    plan = Plan(study)
    gathered = read_keyed(_each_part(layout.texts, study, tier=plan.tier_of(shard)), shard)
    documents = sampling.collect(gathered, pl.col("rank") < plan.shard_ranks(shard).stop)
    write_parquet(layout.documents.format(shard=shard), documents, DOCUMENTS_PER_GROUP)
    return {"documents": len(documents)}


def sample_curvature(study: Study, layout: Layout) -> dict[str, Any]:
    ranked = pl.read_parquet(layout.ranks.format(tier=0))
    ids = sampling.stratified_ids(ranked, Plan(study).curvature_documents, study.sample.seed)
    gathered = read_keyed(_each_part(layout.texts, study, tier=0))
    write_parquet(layout.curvature_documents, sampling.collect(gathered, pl.col("id").is_in(ids)))
    return {"documents": len(ids)}


def write_manifest(study: Study, layout: Layout) -> dict[str, Any]:
    shards = pl.scan_parquet([layout.documents.format(shard=shard) for shard in Plan(study).shards], glob=False)
    with aside(layout.manifest) as partial:
        shards.drop("text").sink_parquet(partial, metadata={"format_version": str(FORMAT_VERSION)})
    return {"documents": pq.read_metadata(layout.manifest).num_rows}


def _account(study: Study, layout: Layout) -> dict[str, Any]:
    """Every record read is kept, repeated or skipped; every kept one is labelled or not."""
    hashed, kept, labelled = totals = Counter[str](), Counter[str](), Counter[str]()
    for total, pattern in zip(totals, (layout.hashes, layout.kept, layout.labels), strict=True):
        for path in _each_part(pattern, study):
            total.update(read_counts(path))
    return {
        "read": hashed.pop("read"),
        "empty_files": hashed.pop("empty_files", 0),
        **kept,
        "skipped": dict(hashed),
        "labelled": labelled.pop("labelled"),
        "unlabelled": dict(+labelled),
    }


def measure_skew(study: Study, layout: Layout) -> dict[str, Any]:
    from capmap.corpus import skew
    from capmap.report.text import write_csv
    from capmap.tokens import Encoder

    labels, first = read_keyed(_each_part(layout.labels, study)), pl.read_parquet(layout.documents.format(shard=0))
    table = skew.measure_skew(
        labels, first, Encoder(folder_of(layout, Plan(study).counting_model)), Plan(study).taxonomy
    )
    write_csv(layout.skew, table)
    write_json(layout.counts, _account(study, layout))
    return {"bins": len(table)}
