"""What may be published: aggregates, with no document text, no document's score or rank, and no local path."""

import json
import os
import shutil
from itertools import product
from pathlib import Path

import polars as pl

from capmap.analysis.maps import map_table
from capmap.analysis.replicates import BIN
from capmap.analysis.statistics import Finding
from capmap.attribution.atlas import BinVectors, atlas_file, atlas_scores, whitening_file
from capmap.attribution.store import TensorFile, write_tensors
from capmap.files import aside, read_json, write_json, write_parquet, write_text
from capmap.layout import Layout
from capmap.report.about import model_name
from capmap.report.build import findings_of, write_report
from capmap.report.gather import arm_folders, gather
from capmap.report.page import render
from capmap.report.summary import provenance
from capmap.report.text import write_csv
from capmap.scores import INFLUENCE
from capmap.study import Study

# A mean of fewer documents says too much about each of them.
MIN_DOCUMENTS = 10


def write_release(study: Study, layout: Layout) -> None:
    scored = gather(study, layout, unlearning=bool(study.unlearned), min_documents=MIN_DOCUMENTS)
    with aside(layout.release) as out:
        findings = findings_of(write_report(scored, out), scored[0].score.name)
        for one in scored:
            # Made again from the bins that remain, so that z does not give away the mean of those left out.
            write_csv(Layout(out).of_score(one.score).table, map_table(one.maps, one.bins))
        write_parquet(out / "manifest.parquet", _manifest(pl.read_parquet(layout.manifest)))
        for path in layout.skew, layout.taxonomy:
            shutil.copy(path, out)
        atlas = release_atlas(Path(layout.atlas), out / "atlas") if study.in_atlas else {}
        adapters = _unlearning(study, layout, out, findings["about"]["models"]["documents"]) if study.unlearned else 0
        card = render(
            "card.md",
            findings=findings,
            scores=study.mapped,
            # A program that loads the data set without naming a table gets the paper's score.
            default=INFLUENCE.name if INFLUENCE in study.mapped else study.mapped[0].name,
            provenance=provenance(findings),
            atlas=atlas,
            adapters=adapters,
            min_documents=MIN_DOCUMENTS,
        )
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


def release_atlas(source: Path, out: Path) -> dict[str, Finding]:
    """Copy an atlas without any mean of too few documents. For each score, count the entries kept and left out."""
    description, counts = read_json(source / "atlas.json"), {}
    for model in description["models"].values():
        model["name"] = model_name(model)
    out.mkdir(parents=True)
    shutil.copy(source / "taxonomy.json", out)
    for score, entry in atlas_scores(description).items():
        shutil.copy(whitening_file(source, score), out)
        kept, left_out, filled = 0, 0, []
        for k in entry["filled"]:
            file = TensorFile(atlas_file(source, score, k))
            whole = BinVectors.read(file)
            merged = whole.of_at_least(MIN_DOCUMENTS)
            if len(merged.bins):
                write_tensors(atlas_file(out, score, k), merged.tensors(), file.about)
                filled.append(k)
            kept, left_out = kept + len(merged.bins), left_out + len(whole.bins) - len(merged.bins)
        entry |= {"filled": filled, "left_out": left_out}
        counts[score.name] = {"kept": kept, "left_out": left_out}
    write_json(out / "atlas.json", description | {"min_documents": MIN_DOCUMENTS})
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
