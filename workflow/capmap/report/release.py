"""What may be published: aggregates, with no document text, no document's score or rank, and no local path."""

import json
import os
import shutil
from itertools import product
from pathlib import Path

import polars as pl
from safetensors import safe_open
from safetensors.numpy import save_file

from capmap.analysis.maps import influence_table
from capmap.analysis.replicates import BIN
from capmap.analysis.statistics import Finding
from capmap.files import aside, read_json, write_json, write_parquet, write_text
from capmap.layout import Layout
from capmap.report.about import model_name
from capmap.report.build import write_report
from capmap.report.gather import arm_folders, gather
from capmap.report.page import render
from capmap.report.text import write_csv
from capmap.study import Study

# A mean of fewer documents says too much about each of them.
MIN_DOCUMENTS = 10


def write_release(study: Study, layout: Layout) -> None:
    evidence = gather(study, layout, unlearning=bool(study.unlearned), min_documents=MIN_DOCUMENTS)
    with aside(layout.release) as out:
        findings = write_report(evidence, out)
        # Made again from the bins that remain, so that z does not give away the mean of those left out.
        write_csv(out / "influence.csv", influence_table(evidence.maps, evidence.bins))
        write_parquet(out / "manifest.parquet", _manifest(pl.read_parquet(layout.manifest)))
        for path in layout.skew, layout.taxonomy:
            shutil.copy(path, out)
        atlas = release_atlas(Path(layout.atlas), out / "atlas", study.attribution.projections)
        adapters = _unlearning(study, layout, out, findings["about"]["models"]["documents"]) if study.unlearned else 0
        card = render("card.md", findings=findings, atlas=atlas, adapters=adapters, min_documents=MIN_DOCUMENTS)
        write_text(out / "README.md", card)


def _manifest(manifest: pl.DataFrame) -> pl.DataFrame:
    """Local files are named from the folder that holds them all."""
    local = {file: Path(file).absolute() for file in manifest["file"].unique() if not file.startswith("hf://")}
    root = os.path.commonpath([path.parent for path in local.values()]) if local else ""
    # Files that share only the top of the file system would keep most of their path.
    shallow = len(Path(root).parts) <= 2
    names = {file: path.name if shallow else path.relative_to(root).as_posix() for file, path in local.items()}
    file = pl.col("file").cast(pl.String).replace(names)
    return manifest.select("id", *BIN, "characters", file, "row").sort(*BIN, "id")


def release_atlas(source: Path, out: Path, projections: int) -> Finding:
    description = read_json(source / "atlas.json")
    for model in description["models"].values():
        model["name"] = model_name(model)
    out.mkdir(parents=True)
    for name in "taxonomy.json", "whitening.safetensors":
        shutil.copy(source / name, out)
    counts, filled = {"kept": 0, "left_out": 0}, []
    for k in range(projections):
        if not (path := source / f"projection-{k}.safetensors").exists():
            continue
        with safe_open(path, "np") as file:
            keep = file.get_tensor("documents") >= MIN_DOCUMENTS
            if keep.any():
                tensors = {name: file.get_tensor(name)[keep] for name in ("bins", "documents", "means")}
                save_file(tensors, out / path.name, file.metadata())
                filled.append(k)
        counts["kept"] += int(keep.sum())
        counts["left_out"] += int((~keep).sum())
    released = {"filled": filled, "min_documents": MIN_DOCUMENTS, "left_out": counts["left_out"]}
    write_json(out / "atlas.json", description | released)
    return counts


def _unlearning(study: Study, layout: Layout, out: Path, base: Finding) -> int:
    """Copies the results and the arms to the places they have in the study's own folder. Counts the adapters."""

    def place(path: str | Path) -> Path:
        target = out / Path(path).relative_to(layout.root)
        target.parent.mkdir(parents=True, exist_ok=True)
        return target

    results = [layout.damage, layout.pairs, layout.tests]
    results += [layout.baseline.format(evaluated=name) for name in study.benchmarks]
    for name, seed, evaluated in product(study.targets, study.unlearning.seeds, study.benchmarks):
        results.append(layout.evaluation.format(benchmark=name, seed=seed, evaluated=evaluated))
    for path in results:
        shutil.copy(path, place(path))

    adapters = 0
    for folder in {folder for _, folder in arm_folders(study, layout)}:
        shutil.copy(folder / "arm.json", place(folder / "arm.json"))
        if read_json(folder / "arm.json")["status"] == "trained":
            shutil.copy(folder / "adapter_model.safetensors", place(folder))
            config = json.loads((folder / "adapter_config.json").read_bytes())
            config["base_model_name_or_path"] = base["name"].partition("@")[0]
            write_text(place(folder / "adapter_config.json"), json.dumps(config, indent=1))
            adapters += 1
    return adapters
