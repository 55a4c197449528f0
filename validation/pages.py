"""What projections and fp8 do to scores, on SmolLM2-135M with real pages and questions.

python -m validation.pages [--score influence]

The sketches are kept in results/pages-SCORE/. Delete that to make them again.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy import stats

from capmap import HOME
from capmap.analysis.shortlists import assess_shortlist, top_overlap
from capmap.jobs.running import run_stages
from capmap.layout import Layout
from capmap.scores import INFLUENCE, RELIANCE, SCORES, Score
from capmap.stages import stage_of, stages_between
from capmap.study import Study, Unlearning
from capmap.study_file import load_study
from capmap.unlearning import selection
from validation import precision
from validation.printing import print_precision, print_table
from validation.scoring import Sketched

PROJECTIONS, LABELS, PER_BIN = 32, 8, 16
FP8_PER_BIN, QUESTIONS = 8, 80
SPLITS, RUNS = 200, 400


def choose_pages(files: str) -> pl.DataFrame:
    """A whole grid, so that bins share topics and formats as they do in a study."""
    pages = pl.read_ndjson(files)
    while len(short := pages.group_by("topic_id", "format_id").len().filter(pl.col("len") < PER_BIN)):
        worst = [
            (-count, axis, id) for axis in ("topic_id", "format_id") for id, count in short.group_by(axis).len().rows()
        ]
        _, axis, id = min(worst)
        pages = pages.filter(pl.col(axis) != id)
    for axis in "topic_id", "format_id":
        pages = pages.filter(pl.col(axis).is_in(pages[axis].unique().sort().sample(LABELS, seed=0).to_list()))
    return pages.filter(pl.int_range(pl.len()).over("topic_id", "format_id") < PER_BIN)


def sketch_pages(layout: Layout, score: Score) -> Study:
    """The example's study, whose curvature sample is now every page: that stage sketches under all projections."""
    study, corpus = load_study([HOME / "config" / "web.yaml"]), Path(layout.root, "pages.jsonl")
    corpus.parent.mkdir(parents=True, exist_ok=True)
    pages = choose_pages(study.corpus.files[0])
    pages.write_ndjson(corpus)
    study.corpus.files, study.corpus.shards, study.sample.docs_per_bin = [str(corpus)], 1, PER_BIN
    study.attribution.projections, study.attribution.curvature_documents = PROJECTIONS, len(pages)
    study.scores, study.unlearning.benchmarks = [score.name], []
    setattr(study.attribution, "late_rank" if score is INFLUENCE else "rank", None)  # only this score's sketch
    study.model.queries = f"{study.model.documents}-Instruct"  # as the paper's queries come from a fine-tune
    for name in study.designed[1:]:
        study.benchmarks[name].limit = QUESTIONS
    if not Path(layout.of_score(score).whitening).exists():
        stages = stages_between("fetch_model", stage_of("aim", score))
        run_stages(study, layout, [stage for stage in stages if stage != "sketch"])
    return study


def overlaps(scores: np.ndarray) -> dict[str, float]:
    """Of the top 5% under disjoint sets of projections, from (documents, projections)."""
    return {f"overlap_{each}": top_overlap(scores, len(scores) // 20, each, SPLITS) for each in (1, 4, 16)}


def shortlist_misses(scores: np.ndarray) -> dict[str, float]:
    """With all pages as one topic: the share of the best that a shortlist leaves out, and what the report would say."""
    rng, settings, true, reported = np.random.default_rng(0), Unlearning(forget_documents=len(scores) // 100), [], []
    for _ in range(SPLITS):
        own = scores[:, rng.permutation(scores.shape[1])[: precision.PROJECTIONS]]
        turns = rng.permutation(len(own)) % own.shape[1]
        topic = pl.DataFrame({"id": range(len(own)), "projection": turns, "score_ranking": own[range(len(own)), turns]})
        chosen = selection.shortlist(topic, settings)
        rescored = own[chosen["id"]]
        chance = selection.chances(rescored, chosen, topic)
        table = chosen.with_columns(by_projection=rescored, rescored=rescored.mean(axis=1), chance=chance)
        weakest = np.sort(table["rescored"])[-settings.forget_documents]
        true.append(1 - settings.forget_documents / (own.mean(axis=1) >= weakest).sum())
        reported.append(assess_shortlist(table, settings.forget_documents)["missed"])
    return {"missed": np.mean(true), "missed_as_reported": np.mean(reported)}


def fp8_against_projections(sketched: Sketched, scores: np.ndarray) -> Iterator[dict[str, Any]]:
    """The first pages of each bin go through the `sketch` job in fp8, and are set beside their exact scores."""
    study, layout = sketched.study.model_copy(deep=True), sketched.layout
    study.sample.docs_per_bin, study.engine.fp8 = FP8_PER_BIN, True
    if not Path(layout.sketch.format(shard=0)).exists():
        run_stages(study, layout, ["sample", "sketch", stage_of("score", sketched.score)])
    for name, exact in zip(study.benchmarks, scores, strict=True):
        rounded = pl.read_parquet(layout.of_score(sketched.score).scores.format(benchmark=name, shard=0))
        rows = rounded.join(sketched.documents.with_row_index(), "id", maintain_order="left")["index"]
        turns = rounded["projection"].to_numpy()
        own, row = exact[rows, turns], {"benchmark": name}
        for side, other in ("fp8", rounded["score"].to_numpy()), ("projection", exact[rows, turns + FP8_PER_BIN]):
            # (bins, documents), less each projection's shift
            a, b = (x.reshape(-1, FP8_PER_BIN) - x.reshape(-1, FP8_PER_BIN).mean(axis=0) for x in (own, other))
            row[f"documents_r_{side}"] = np.corrcoef(a.ravel(), b.ravel())[0, 1]
            row[f"map_r_{side}"] = np.corrcoef(a.mean(axis=1), b.mean(axis=1))[0, 1]
            # An error that follows the bin would not average out. The slope is fitted, since z has no scale.
            row[f"follows_bins_p_{side}"] = stats.f_oneway(*(b - a * (a * b).sum() / (a * a).sum())).pvalue
        yield row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--score", choices=[RELIANCE.name, INFLUENCE.name], default=RELIANCE.name)
    score = SCORES[parser.parse_args().score]
    layout = Layout.of(f"pages-{score.name}")
    sketched, folder = Sketched(sketch_pages(layout, score), layout, score), Path(layout.root)
    documents, scores = sketched.documents, sketched.scores()
    benchmarks = dict(zip(sketched.study.benchmarks, scores, strict=True))
    rows = [{"benchmark": name} | overlaps(one) | shortlist_misses(one) for name, one in benchmarks.items()]
    print_table("Single documents", pl.DataFrame(rows))
    by_bin = {name: precision.by_bin(documents, one) for name, one in benchmarks.items()}
    precision.write_measurements(folder, sketched, by_bin, RUNS)
    print_precision([folder], score)
    print_table("fp8, beside another projection", pl.DataFrame(fp8_against_projections(sketched, scores)))


if __name__ == "__main__":
    main()
