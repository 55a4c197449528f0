"""The jobs that choose what each arm forgets and retains."""

from typing import Any

import polars as pl

from capmap.attribution.queries import QueryVectors
from capmap.corpus.exchange import write_keyed
from capmap.files import write_parquet
from capmap.jobs.models import language_model, origin_of, sketcher_of, speed
from capmap.jobs.scoring import whitening_of
from capmap.layout import Layout
from capmap.plan import Plan
from capmap.study import BINS, SHARED, Study
from capmap.unlearning import selection

FORGET = pl.Schema({"arm": pl.String, "id": pl.String, "text": pl.String})


def _of_topic(pattern: str, study: Study, topic: int, **others: str) -> pl.LazyFrame:
    paths = [pattern.format(shard=shard, **others) for shard in Plan(study).shards]
    return pl.scan_parquet(paths, glob=False).filter(topic_id=topic)


def _with_text(chosen: pl.DataFrame, study: Study, layout: Layout, topic: int) -> pl.DataFrame:
    texts = _of_topic(layout.documents, study, topic).filter(pl.col("id").is_in(chosen["id"].to_list()))
    return chosen.join(texts.select("id", "text").collect(), "id", maintain_order="left")


def rescore(study: Study, layout: Layout, benchmark: str, topic: int) -> dict[str, Any]:
    score = study.ranking_score
    files = layout.of_score(score)
    scores = _of_topic(files.scores, study, topic, benchmark=benchmark).collect()
    chosen = selection.shortlist(scores, study.unlearning).select("id", "format_id", "tokens", "score_ranking")
    rescored, counts = chosen["score_ranking"].to_numpy()[:, None], {"documents": len(chosen)}
    if len(chosen) and study.rescored:
        from capmap.attribution.rescoring import rescore_items

        model, queries = language_model(study, layout), QueryVectors(files.queries.format(benchmark=benchmark))
        whitening = whitening_of(layout, score)
        sketcher = sketcher_of(study, model, only=whitening.sketch)
        queries.require(whitening.origin | origin_of(layout, "documents", sketcher), "this study's sketching")
        items = model.encoder.documents(
            _with_text(chosen, study, layout, topic)["text"].to_list(), study.sample.max_tokens
        )
        rescored = rescore_items(score, sketcher, list(filter(None, items)), whitening, queries)
        counts |= speed(model)
    chance = selection.chances(rescored, chosen, scores)
    table = chosen.with_columns(rescored=rescored.mean(1), by_projection=rescored, chance=chance)
    write_parquet(layout.shortlist.format(benchmark=benchmark, topic=topic), table)
    return counts


def _arms(
    study: Study, layout: Layout, benchmark: str, topic: int, seed: int
) -> tuple[dict[str, list[str]], dict[str, Any]]:
    """Each arm's documents; and why the pair is `skipped`, if it is."""
    settings, pair = study.unlearning, (benchmark, topic, seed)
    if benchmark == SHARED:
        pool = _of_topic(layout.documents, study, topic).select("id", "topic_id").collect()
        drawn = selection.at_random([pool], settings.shared_documents, "shared", seed)
        return {"random": drawn["id"].to_list()}, {"skipped": selection.too_few(len(pool), settings)}

    scores = layout.of_score(study.ranking_score).scores
    pool = _of_topic(scores, study, topic, benchmark=benchmark.removesuffix(BINS)).collect()
    if benchmark.endswith(BINS):
        if (named := Plan(study).named_bins) and topic not in named:
            return {}, {"skipped": "no bin of the topic is named"}
        formats = named.get(topic) or selection.leading_formats(pool, settings)
        ids, reason = selection.bin_pair(pool, formats, settings.forget_documents, study.unlearning_tokens, *pair)
        return ids, {"skipped": reason, "formats": formats}

    shortlist = pl.read_parquet(layout.shortlist.format(benchmark=benchmark, topic=topic))
    targets = selection.leading(shortlist, "rescored", settings.forget_documents)
    ids = {"influence": targets["id"].to_list()}
    if settings.control == "matched":
        ids["random"] = selection.matched_control(targets, pool, study.unlearning_tokens, *pair)
    return ids, {"skipped": selection.too_few(len(pool), settings)}


def choose_forget(study: Study, layout: Layout, benchmark: str, topic: int, seed: int) -> dict[str, Any]:
    ids, about = _arms(study, layout, benchmark, topic, seed)
    rows = [] if about["skipped"] else [(arm, id) for arm in ids for id in ids[arm]]
    chosen = _with_text(pl.DataFrame(rows, {"arm": pl.String, "id": pl.String}, orient="row"), study, layout, topic)
    write_keyed(layout.forget.format(benchmark=benchmark, topic=topic, seed=seed), [chosen], FORGET, about)
    return {"documents": len(chosen)}


def choose_retain(study: Study, layout: Layout, seed: int) -> dict[str, Any]:
    paths = (layout.documents.format(shard=shard) for shard in Plan(study).shards)
    shards = (pl.read_parquet(path, columns=["id", "topic_id", "text"]) for path in paths)
    retain = selection.at_random(shards, study.unlearning.retain_documents, "retain", seed)
    write_parquet(layout.retain.format(seed=seed), retain)
    return {"documents": len(retain)}
