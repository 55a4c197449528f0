"""Do a skill's teachers still lead the map when the known world is less kind?

python -m validation.hard_cases [SEED ...]
"""

import contextlib
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from capmap.analysis.replicates import BIN
from capmap.jobs.running import run_stages
from capmap.stages import stages_between
from validation import methods, training
from validation.known import KnownWorld
from validation.language import TOPICS
from validation.printing import print_table
from validation.training import Recipe

PER_BIN, CURVATURE_DOCUMENTS = 64, 512
MASTERED, OVERLAP = Recipe(steps=3000), 3
# The usual tenth of the pretraining rate; and that rate itself, at which the model forgets all the rest.
FINE_TUNING = {"learnt by fine-tuning": Recipe(steps=100, rate=1e-3), "fine-tuned to destruction": Recipe()}
CASES = ("as designed", "mastered skills", "overlapping teachers", *FINE_TUNING)


def prepare(case: str, folder: Path, seed: int) -> tuple[KnownWorld, list[str]]:
    """Write a world and its model. Return it with the skills to map."""
    known = KnownWorld(folder, seed, PER_BIN, overlap=OVERLAP if case == "overlapping teachers" else 1)
    if case in FINE_TUNING:
        known.write(known.fine_tuned("recall", FINE_TUNING[case]))
        return known, ["recall"]
    known.write(known.train(recipe=MASTERED) if case == "mastered skills" else known.train())
    return known, list(known.world.skills)


def leading_teachers(known: KnownWorld, skills: list[str]) -> dict[str, int]:
    """For each method, count the teachers among the first six bins of the skills' maps."""
    study = known.study(curvature_documents=CURVATURE_DOCUMENTS)
    study.benchmarks, study.unlearning.benchmarks = {name: study.benchmarks[name] for name in skills}, []
    run_stages(study, known.layout, [one for one in stages_between("fetch_model", "aggregate") if one != "build_atlas"])
    documents = pl.read_parquet(known.layout.documents.format(shard="*")).sort(BIN)
    maps = {score.name: methods.study_map(known.layout, score) for score in study.mapped}
    maps["BM25"] = methods.bm25(documents, [training.solved(known.questions[name]) for name in skills])
    teachers = np.array([known.roles(name) == "teacher" for name in skills])
    return {name: np.take_along_axis(teachers, np.argsort(-one[0])[:, :TOPICS], 1).sum() for name, one in maps.items()}


def measure(seeds: list[int]) -> Iterator[dict[str, Any]]:
    for case in CASES:
        for seed in seeds:
            with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(sys.stderr):
                known, skills = prepare(case, Path(folder), seed)
                yield {"case": case, "teachers": TOPICS * len(skills)} | leading_teachers(known, skills)


if __name__ == "__main__":
    table = pl.DataFrame(list(measure([int(seed) for seed in sys.argv[1:]] or [1])))
    print_table("Teachers among their map's first six bins", table.group_by("case", maintain_order=True).sum())
