"""Starts Snakemake on the packaged workflow, from any folder."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from capmap import HOME
from capmap.errors import InputError, suggest
from capmap.layout import Layout, each
from capmap.plan import ARMS, Plan
from capmap.study import BINS, Study
from capmap.study_file import load_study

PIECE = re.compile(r"(benchmark|seed|shard)=(.*)")


def _files(study: str) -> list[str]:
    return [] if study == "demo" and not Path(study).is_file() else [study]


def open_study(study: str) -> Study:
    return load_study(_files(study))


def _snakemake(study: str, arguments: Sequence[str]) -> list[str]:
    packaged = str(HOME / "profiles" / "slurm")
    words = [word for argument in arguments for word in re.sub("^--profile=", "--profile\0", argument).split("\0")]
    for i, word in enumerate(words[1:], 1):
        if words[i - 1] == "--profile" and word in ("slurm", "profiles/slurm") and not any(Path(word).glob("*.yaml")):
            words[i] = packaged
    if "--configfile" in words or "--configfiles" in words:
        raise InputError("capmap run takes one study file. Change a setting with --config, or in the file.")
    files = ["--configfile", study] if _files(study) else []
    return [sys.executable, "-m", "snakemake", *files, "--snakefile", str(HOME / "Snakefile"), *words]


def pending_jobs(study: str) -> set[tuple[str, str]]:
    """The stage and name of each job that a run would start now."""
    dry = subprocess.run(_snakemake(study, ["--dry-run", "--nocolor"]), capture_output=True, text=True)
    if dry.returncode:
        raise InputError(f"Snakemake cannot plan {study}:\n{dry.stdout[-2000:]}{dry.stderr[-2000:]}")
    return set(re.findall(r"^ +log: results/[^/]+/logs/(\w+)/(.+)\.log$", dry.stdout + dry.stderr, re.MULTILINE))


def _piece(study: Study, piece: str) -> tuple[list[str], list[str]]:
    """The files that a piece begins with, and those that it ends in."""
    if not (parts := PIECE.fullmatch(piece)):
        raise InputError(f"'{piece}' names no piece of a study. Write benchmark=NAME, seed=N or shard=N.")
    (kind, name), plan, layout = parts.groups(), Plan(study), Layout.of(study.name)
    seeds = study.unlearning.seeds if study.unlearned else []
    known = [
        str(one) for one in (study.benchmarks if kind == "benchmark" else seeds if kind == "seed" else plan.shards)
    ]
    if name not in known:
        raise InputError(
            f"The study has no {kind} '{name}'. {suggest(name, known) if known else 'It unlearns nothing.'}"
        )
    if kind == "shard":
        vectors = sorted({layout.of_score(score).of_shard.format(shard=name) for score in study.mapped})
        return vectors, vectors
    if kind == "seed":
        arms = {plan.arm_folder(layout, b, t, int(name), a) for b in study.targets for t in plan.topics for a in ARMS}
        ends = each(layout.evaluation, benchmark=study.targets, seed=[name], evaluated=study.benchmarks)
        return sorted(map(str, arms)), ends
    # The design's query sketches shape the curvature, and so every other benchmark. They are kept.
    scores = [layout.of_score(score) for score in study.mapped]
    firsts = {files.queries if name in study.designed else files.of_queries for files in scores}
    ends = [path for files in scores for path in each(files.scores, benchmark=[name], shard=plan.shards)]
    targets = [target for target in study.targets if target.removesuffix(BINS) == name]
    ends += each(layout.evaluation, benchmark=targets, seed=seeds, evaluated=study.benchmarks)
    return [first.format(benchmark=name) for first in sorted(firsts)], ends


def run(study: str, arguments: Sequence[str]) -> None:
    settings = open_study(study)  # a fault is told here, without Snakemake's traceback
    if arguments and PIECE.fullmatch(arguments[0]):
        arguments = [*_piece(settings, arguments[0])[1], *arguments[1:]]
    os.execv(sys.executable, _snakemake(study, arguments))


def redo(study: str, piece: str, arguments: Sequence[str]) -> None:
    os.execv(sys.executable, _snakemake(study, [*arguments, "--forcerun", *_piece(open_study(study), piece)[0]]))


def init(folder: Path, preset: str | None) -> None:
    sources = {"study.yaml": f"{preset or 'study.template'}.yaml", "site.yaml": "site.template.yaml"}
    if (folder / "study.yaml").exists():
        raise InputError(f"{folder / 'study.yaml'} exists already. Choose another folder, or move that file.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, source in sources.items():
            if not (folder / name).exists():
                shutil.copyfile(HOME / "config" / source, folder / name)
                print(f"Wrote {folder / name}")
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}. Choose another folder.") from None
    print(f"Edit them; then, in {folder}:\n  capmap check study.yaml\n  capmap run study.yaml [--profile slurm]")
