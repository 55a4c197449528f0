"""Holds a study's maps of real pages against Olmix's 127 pretraining runs on mixes of the same 24 topics.

    python -m validation.olmix [STUDY.yaml ...]

The study, by default config/web.yaml, must have run as far as `map`; later files override earlier ones. Its sketches
are scored against half of MMLU's subjects, in results/NAME/olmix-HALF/. Delete that to score them again.
"""

import argparse
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from capmap import HOME
from capmap.analysis.bin_table import read_bin_table
from capmap.jobs.running import run_stages
from capmap.layout import Layout
from capmap.stages import stage_of
from capmap.study import Study
from capmap.study_file import load_study
from capmap.taxonomy import load_taxonomy
from validation import mixes, rivals, subjects
from validation.printing import print_table

# The paper's table names this benchmark in the singular.
IN_PAPER = {"mmlu_social_sciences": "mmlu_social_science"}
SIZES = (6, 12, 24, 48, 96)


def read_runs(benchmarks: Sequence[str]) -> mixes.Runs:
    """A run's gain is minus its bits per byte on the gold answers; for a group of subjects, the mean over them."""
    ratios, metrics = (
        pl.read_csv(subjects.DATA / f"olmix/{name}.csv", infer_schema_length=None) for name in ("ratios", "metrics")
    )
    runs, topics, categories = ratios.join(metrics, "run"), load_taxonomy().topics, subjects.categories()
    columns = {topics.find(column): column for column in ratios.columns}

    def tasks(name: str) -> list[str]:
        members = [subject for subject, category in categories.items() if name in (subject, f"mmlu_{category}")]
        return [f"{task}:rc::olmes" for task in [f"mmlu_{subject}" for subject in members] or [name]]

    gains = [-runs.select(tasks(name)).to_numpy().mean(axis=1) for name in benchmarks]
    return mixes.Runs(runs.select(columns[topic] for topic in range(len(topics))).to_numpy(), np.array(gains))


def papers_tables(benchmarks: Sequence[str]) -> dict[str, np.ndarray]:
    """Average the paper's bins by topic, both plainly and by the formats' shares of tokens."""
    paper = read_bin_table(subjects.DATA / "paper/bin_scores.csv")
    means = np.column_stack([paper.maps[IN_PAPER.get(name, name)].mean for name in benchmarks])
    shares = paper.bins.align(pl.read_csv(subjects.DATA / "web/bin_weights.csv"), "weight")
    weights = {"the paper's table": np.ones(len(means)), "the paper's table, by tokens": shares}
    return {name: mixes.label_means(means, paper.bins.topic, 24, one) for name, one in weights.items()}


def score_subjects(study: Study, layout: Layout, half: subjects.Half) -> tuple[Study, Layout]:
    """Add the subjects as held-out probes, in a folder that links to all that they leave unchanged."""
    side = Layout(f"{layout.root}/olmix-{half}")
    probes = study.model_copy(update={"benchmarks": subjects.as_benchmarks(half, Path(side.root, "questions"))})
    probes.design, probes.unlearning = None, study.unlearning.model_copy(update={"benchmarks": []})
    shared = [Path(layout.model).parent, Path(layout.documents).parent, Path(layout.taxonomy)]
    for files in map(layout.of_score, study.mapped):
        shared += [Path(files.of_shard).parent, Path(files.whitening)]
    for path in shared:
        if not (link := side.root / path.relative_to(layout.root)).is_symlink():
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(path.resolve())
    if not Path(side.of_score(study.mapped[0]).table).exists():
        steps = [stage_of(step, score) for step in ("aim", "score") for score in study.mapped]
        run_stages(probes, side, ["fetch_questions", "sketch_queries", "embed_queries", *steps, "aggregate"])
    return probes, side


def by_tokens(runs: mixes.Runs, documents: pl.DataFrame, methods: Mapping[str, np.ndarray]) -> pl.DataFrame:
    topics = documents["topic_id"].to_numpy()
    counts, length = np.bincount(topics), documents["tokens"].to_numpy().mean()
    sizes = [*(size for size in SIZES if size < counts.max()), counts.max()]
    return pl.DataFrame(
        {"pages a topic": size, "tokens": round(np.minimum(counts, size).sum() * length)}
        | {name: mixes.by_size(runs, topics, scores, size) for name, scores in methods.items()}
        for size in sizes
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", nargs="*", default=[HOME / "config" / "web.yaml"], metavar="STUDY.yaml")
    parser.add_argument("--choose", action="store_true", help="use only the subjects that settings are chosen on")
    given = parser.parse_args()
    study = load_study(given.files)
    layout = Layout.of(study.name)
    if not Path(layout.of_score(study.mapped[0]).table).exists():
        raise SystemExit(f"{layout.root} has no map. Run the study as far as `map` first.")

    half: subjects.Half = "choice" if given.choose else "report"
    parts = {} if given.choose else {"benchmarks": (study, layout)}
    parts[f"{half} subjects"] = score_subjects(study, layout, half)
    documents = rivals.read_documents(study, layout)
    topics = documents["topic_id"].to_numpy()
    for part, (asked, folder) in parts.items():
        runs, methods = read_runs(list(asked.benchmarks)), rivals.every_method(asked, folder, documents)
        tables = papers_tables(list(asked.benchmarks)) if asked is study else {}
        title = f"Rank correlation with Olmix's runs, on {len(asked.benchmarks)} {part}, with 95% margins"
        print_table(title, pl.DataFrame(mixes.compare(runs, topics, methods, tables)))
        print_table("The same against the tokens spent", by_tokens(runs, documents, methods))


if __name__ == "__main__":
    main()
