"""The job that trains one arm."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import polars as pl
import xxhash

from capmap.corpus.exchange import read_counts
from capmap.files import aside, read_json, write_json
from capmap.jobs.models import fetched, language_model, speed
from capmap.layout import Layout
from capmap.stages import Shaping, settings_of
from capmap.study import Study


def unlearn(study: Study, layout: Layout, benchmark: str, topic: int, seed: int, arm: str) -> dict[str, Any]:
    plan, settings = Shaping(study), study.unlearning
    folder = plan.arm_folder(layout, benchmark, topic, seed, arm)
    chosen = layout.forget.format(benchmark=benchmark, topic=topic, seed=seed)
    forget = pl.read_parquet(chosen).filter(arm=arm)
    retain = pl.read_parquet(layout.retain.format(seed=seed)).filter(pl.col("topic_id") != topic)

    def skip(reason: str) -> dict[str, Any]:
        with aside(folder) as partial:
            write_json(partial / "arm.json", {"status": "skipped", "reason": reason})
        return {"skipped": reason}

    about = read_counts(chosen)
    if reason := about.pop("skipped"):
        return skip(reason)

    from capmap.engine.adapters import Adapter
    from capmap.unlearning.ngdiff import Training

    model, base = language_model(study, layout), fetched(layout, "documents")
    forget_items, retain_items = (
        list(filter(None, model.encoder.documents(documents["text"].to_list(), study.unlearning_tokens)))
        for documents in (forget, retain)
    )
    if not forget_items or not retain_items:
        return skip("no other topic has documents to retain" if forget_items else "no document has two tokens")
    steps = None
    if plan.follows_target(arm):
        steps = read_json(plan.arm_folder(layout, benchmark, topic, seed, "influence") / "arm.json")["steps"]

    adapter = Adapter(model, settings.lora_rank, settings.lora_alpha, settings.lora_dropout, seed)
    training = Training(adapter, forget_items, retain_items, settings, seed)
    checkpoint = Path(layout.checkpoint.format(benchmark=benchmark, topic=topic, seed=seed, arm=arm))
    shaping = (
        settings_of(plan, "unlearn", {}),
        study.unlearning_tokens,
        base["fingerprint"],
        steps,
        *forget["id"],
        *retain["id"],
    )
    history = training.run(steps, checkpoint, xxhash.xxh3_128_hexdigest(repr(shaping).encode()))
    size = {"documents": len(forget_items), "tokens": sum(len(item.ids) for item in forget_items)}
    with aside(folder) as partial:
        adapter.save(training.weights, partial, base["name"])
        write_json(partial / "arm.json", {"status": "trained", **about, **size, **asdict(history)})
    checkpoint.unlink(missing_ok=True)
    return {"steps": history.steps, "stop": history.stop} | speed(model)
