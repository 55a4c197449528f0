"""What a report says of the study itself: its settings, models and cost."""

import json
import re
from collections import defaultdict
from pathlib import Path

from capmap.analysis.statistics import Finding
from capmap.files import read_json
from capmap.layout import Layout
from capmap.plan import Plan
from capmap.stages import ran_on_gpu
from capmap.study import Study


def public(source: str) -> str:
    """A Hub id or address as it is; of a local path, only the last part."""
    on_hub = re.fullmatch(r"\w[\w.-]*/[\w.-]+(@\S+)?", source) and not Path(source).exists()
    return source if on_hub else file_name(source)


def file_name(source: str) -> str:
    return source if source.startswith("hf://") else Path(source).name


def model_name(model: Finding) -> str:
    return file_name(model["name"]) if model["local"] else model["name"]


def describe_study(study: Study, layout: Layout) -> Finding:
    """Reports get passed on, so none holds a local path."""
    models = {}
    for role in Plan(study).score_models:
        model = read_json(layout.model.format(role=role))
        models[role] = {"name": model_name(model)} | {
            key: model[key] for key in ("revision", "fingerprint", "parameters")
        }

    settings = study.model_dump()
    names = settings["model"]
    names |= {role: public(names[role]) for role in ("documents", "queries", "similarity") if names[role]}
    names |= {role: model["name"] for role, model in models.items()}
    for part in settings["corpus"], *settings["benchmarks"].values():
        part |= {key: [file_name(file) for file in part[key]] for key in ("files", "examples") if part.get(key)}
    labels = settings["labels"]
    labels |= {key: public(labels[key]) for key in ("topic", "format", "embedding") if labels[key]}
    labels["taxonomy"] = labels["taxonomy"] and file_name(labels["taxonomy"])
    return {"settings": settings, "models": models, "corpus": read_json(layout.counts)}


def finished_jobs(layout: Layout) -> list[Finding]:
    """Their records, oldest first."""
    records = [json.loads(path.read_bytes()) for path in Path(layout.root).glob("logs/*/*.json")]
    return sorted((one for one in records if one.get("state") == "done"), key=lambda one: one["started"])


def cost_of(records: list[Finding]) -> Finding:
    stages, versions = defaultdict(list), defaultdict(set)
    for record in records:
        stages[record["stage"]].append(record)
        for package, version in record.get("versions", {}).items():
            versions[package].add(version)
    cost = [
        {
            "stage": stage,
            "jobs": len(jobs),
            "seconds": sum(job["seconds"] for job in jobs),
            "gpu_seconds": sum(job["seconds"] for job in jobs if ran_on_gpu(job)),
            "tokens": sum(job["counts"].get("tokens", 0) for job in jobs if "device" in job["counts"]),
            "devices": sorted({job["counts"].get("device") for job in jobs} - {None}),
            "precisions": sorted({job["counts"].get("precision") for job in jobs} - {None}),
        }
        for stage, jobs in stages.items()
    ]
    return {"cost": cost, "versions": {package: sorted(found) for package, found in sorted(versions.items())}}
