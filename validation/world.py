"""Builds worlds with known answers, one for each seed, and holds capmap's maps of them against retraining.

    python -m validation.world [SEED ...]

A world keeps its measurements in results/world-SEED/, and goes on from there. Delete that to measure it again.
"""

import argparse
import contextlib
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path

import numpy as np

from capmap.jobs.running import run_stages
from capmap.layout import Layout
from capmap.scores import RELIANCE
from capmap.stages import stages_between
from validation import methods, precision, summary, training
from validation.datamodeling import draw_subsets
from validation.known import KnownWorld
from validation.scoring import Sketched

SUBSETS, TRAINED_TWICE = 48, 12
RUNS = 400


def compare_methods(known: KnownWorld) -> dict[str, np.ndarray]:
    known.write(known.train())
    study, larger = known.study(), Layout(known.folder / "larger")
    run_stages(study, known.layout, stages_between("fetch_model", "aggregate"))
    run_stages(known.study(rank=32, curvature_documents=2304), larger, stages_between("fetch_model", "aggregate"))
    sketched, questions = Sketched(study, known.layout), list(map(training.solved, known.questions.values()))
    documents, scores = sketched.documents, precision.by_bin(sketched.documents, sketched.scores())
    precision.write_measurements(known.folder, sketched, dict(zip(known.world.skills, scores, strict=False)), RUNS)
    return {
        summary.DEFAULT: methods.study_map(known.layout),
        "reliance": methods.study_map(known.layout, RELIANCE),
        "one projection": methods.one_projection(scores),
        "BM25": methods.bm25(documents, questions),
        "embedding similarity": methods.embedding(documents, questions),
        "the world's design": np.array([[known.roles(name) == "teacher" for name in known.questions]], float),
        **methods.variants(sketched),
        "rank 32": methods.study_map(larger),
    }


def unlearn(known: KnownWorld) -> None:
    run_stages(known.study(), known.layout, stages_between("rescore", "report"))
    known.unlearn_at_random(known.study())


def retrain(known: KnownWorld) -> dict[str, np.ndarray]:
    """Losses are (benchmarks, subsets)."""
    subsets = draw_subsets(len(known.world.bins), SUBSETS, known.seed)
    first, second = (
        np.transpose([known.losses(known.train(bins, start + i)) for i, bins in enumerate(subsets[:count])])
        for start, count in ((1, SUBSETS), (1 + SUBSETS, TRAINED_TWICE))
    )
    return {"subsets": subsets, "losses": first, "losses_again": second}


def work(task: str, folder: Path, seed: int, unlearning: bool) -> None:
    known, parts = KnownWorld(folder, seed), summary.Parts(folder)
    folder.mkdir(parents=True, exist_ok=True)
    if task == "retraining":
        return training.keep(parts.retraining, lambda: retrain(known))
    with (folder / "log.txt").open("a", buffering=1) as log, contextlib.redirect_stdout(log):
        training.keep(parts.maps, lambda: compare_methods(known))
        if unlearning and not Path(parts.random.tests).exists():
            unlearn(known)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("seeds", type=int, nargs="*", default=[1], metavar="SEED", help="default: 1")
    parser.add_argument("--no-unlearning", dest="unlearning", action="store_false", help="stop at the maps")
    parser.add_argument("--cores", type=int, help="default: all")
    given = parser.parse_args()
    folders = {seed: Path("results", f"world-{seed}") for seed in given.seeds}
    os.environ["OMP_NUM_THREADS"] = "1"  # models this small gain nothing from a second thread
    with ProcessPoolExecutor(given.cores, multiprocessing.get_context("spawn")) as pool:
        tasks = {
            pool.submit(work, task, folder, seed, given.unlearning): f"{folder}: the {task} is done"
            for task in ("study", "retraining")
            for seed, folder in folders.items()
        }
        for finished in as_completed(tasks):
            finished.result()
            print(tasks[finished], flush=True)
    summary.show(list(folders.values()))


if __name__ == "__main__":
    main()
