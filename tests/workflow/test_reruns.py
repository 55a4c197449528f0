"""One whole run through Snakemake, and exactly which jobs each change to it would run again."""

import gzip
import json
import math
import os
import re
import shutil

import polars as pl
import pytest
from filelock import FileLock
from polars.testing import assert_frame_equal

import tiny
from capmap.scores import INFLUENCE, RELIANCE
from capmap.stages import STAGES, Shaping, job_name, jobs_of
from capmap.study_file import load_study
from commands import assert_same_tables, capmap, jobs_in

SETTINGS = {"benchmarks": {"stem": {"files": "stem.jsonl"}}, "unlearning": {"benchmarks": ["social"], "seeds": [0, 1]}}
AIMS, SCORES = {"aim", "aim_reliance"}, {"score", "score_reliance"}
SCORING = AIMS | SCORES | {"aggregate", "report"}
TESTING = {"join", "rescore", "choose_forget", "unlearn", "evaluate", "test", "report"}


def arms(*seeds):
    return {f"benchmark=social,topic=0,seed={seed},arm={arm}" for seed in seeds for arm in ("influence", "random")}


def evaluations(seeds, benchmarks=("social", "stem")):
    return {f"benchmark=social,seed={seed},evaluated={name}" for seed in seeds for name in benchmarks}


def singles(*stages):
    return {stage: {stage} for stage in stages}


@pytest.fixture(scope="module")
def finished(llama, tmp_path_factory):
    folder = tiny.write_study(tmp_path_factory.mktemp("a folder") / "study", "model", **SETTINGS)
    shutil.copytree(llama, folder / "model")
    return folder, capmap(folder, "run", "study.yaml")


@pytest.fixture
def study(finished, tmp_path):
    return shutil.copytree(finished[0], tmp_path / "moved")


def planned(folder, *arguments, command="run"):
    return jobs_in(capmap(folder, command, "study.yaml", *arguments, "--dry-run"))


def test_the_run_has_the_plans_jobs_and_the_jobs_own_numbers(finished, llama, tmp_path, monkeypatch):
    folder, output = finished
    monkeypatch.chdir(folder)
    plan = Shaping(load_study(["study.yaml"]))
    expected = {
        stage: {job_name(stage, job) for job in jobs_of(plan, stage)} for stage in STAGES if jobs_of(plan, stage)
    }
    assert jobs_in(output) == {stage: expected[stage] for stage in expected.keys() - {"report_map", "export"}}
    tiny.run_jobs(tiny.write_study(tmp_path, llama, **SETTINGS), until="test")
    assert_same_tables(folder, tmp_path)
    assert (folder / "results/tiny/report.html").stat().st_size > 1e6
    record = json.loads((folder / "results/tiny/logs/sketch/shard=1.json").read_text())
    assert (record["counts"]["sketched"], record["settings"]["attribution.projections"]) == (12, 2)
    assert record["counts"]["tokens_per_second"] > 0


def test_a_second_run_has_nothing_to_do_even_after_a_move_or_on_other_hardware(study):
    tiny.change_study(study, engine={"row_tokens": 64, "device": "auto"})
    (study / "site.yaml").write_text("account: other")
    assert "Nothing to be done" in capmap(study, "run", "study.yaml")


def test_the_other_targets_add_only_their_own_job(study):
    assert jobs_in(capmap(study, "run", "study.yaml", "map", "release")) == singles("report_map", "export")
    assert (study / "results/tiny/map/report.html").exists()
    assert (study / "results/tiny/release/README.md").exists()


def test_adding_a_seed_trains_only_the_new_arms(study):
    jobs = planned(tiny.change_study(study, unlearning={"seeds": [0, 1, 2]}))
    choices = {"choose_forget": {"benchmark=social,topic=0,seed=2"}, "choose_retain": {"seed=2"}}
    assert jobs == choices | {"unlearn": arms(2), "evaluate": evaluations([2])} | singles("test", "report")


def test_raising_docs_per_bin_keeps_every_full_shard(study):
    jobs = planned(tiny.change_study(study, sample={"docs_per_bin": 70}))
    assert jobs["sketch"] == jobs["sample"] == {f"shard={shard}" for shard in range(1, 18)}
    assert jobs["rank"] == {"tier=1"}
    assert not {"label", "sketch_curvature", "sketch_queries", "whiten"} & set(jobs)


def test_changing_the_damping_sketches_nothing_and_check_gives_the_cost(study):
    tiny.change_study(study, attribution={"damping": 0.5})
    assert set(planned(study)) == {"whiten", "whiten_late", "build_atlas"} | SCORING | TESTING
    assert re.search(
        r"would redo .*4 finished unlearn jobs \(about [\d.]+ GPU hours", capmap(study, "check", "study.yaml")
    )


def test_fp8_redoes_the_shards_and_what_their_scores_chose(study):
    jobs = set(planned(tiny.change_study(study, engine={"fp8": True})))
    assert jobs == {"sketch", "build_atlas"} | SCORING - AIMS | TESTING | {"choose_retain"}


def test_redrawing_the_report_runs_it_alone(study):
    assert planned(study, "--forcerun", "report") == singles("report")


def test_adding_a_benchmark_sketches_no_document_and_trains_nothing(study):
    jobs = planned(tiny.change_study(study, benchmarks={"probe": {"files": "stem.jsonl", "limit": 4}}))
    assert jobs == singles("aggregate", "test", "report") | {
        **{stage: {"benchmark=probe"} for stage in ("fetch_questions", "sketch_queries", *AIMS)},
        **{stage: {"benchmark=probe,shard=0", "benchmark=probe,shard=1"} for stage in SCORES},
        "screen": {"shard=0", "shard=1"},
        "baseline": {"evaluated=probe"},
        "evaluate": evaluations([0, 1], ["probe"]),
    }


def test_adding_similarity_sketches_nothing_and_trains_nothing(study):
    jobs = set(planned(tiny.change_study(study, scores=["reliance", "influence", "similarity"])))
    embedding = {"fetch_model", "embed", "embed_queries", "centre_embeddings", "aim_similarity", "score_similarity"}
    assert jobs == embedding | {"aggregate", "report"}


def test_choosing_by_reliance_redoes_only_the_unlearning(study):
    assert set(planned(tiny.change_study(study, unlearning={"score": "reliance"}))) - {"choose_retain"} == TESTING


def test_adding_pairs_of_bins_keeps_the_pairs_of_documents(study):
    jobs = planned(tiny.change_study(study, unlearning={"pairs": ["documents", "bins"]}))
    assert set(jobs) == {"choose_forget", "unlearn", "evaluate", "test", "report"}
    assert jobs["unlearn"] == {arm.replace("social", "social+bins") for arm in arms(0, 1)}


def test_a_preview_of_one_shard_is_the_map_of_a_study_that_small(study, llama, tmp_path):
    results = study / "results/tiny"
    for path in results / "sketches/shards/1.safetensors", *results.glob("scores/**/?.parquet"):
        path.unlink()
    assert "From 1 of 2 shards" in capmap(study, "preview", "study.yaml", "--reliability", "0.95")
    small = tiny.run_jobs(tiny.write_study(tmp_path / "small", llama, sample={"docs_per_bin": 4}, **SETTINGS))
    columns = ["benchmark", "topic_id", "format_id", "documents", "mean", "se"]
    for score in RELIANCE, INFLUENCE:
        paths = results / f"preview/{score.name}.csv", small.of_score(score).table
        assert_frame_equal(*(pl.read_csv(path, columns=columns) for path in paths), rel_tol=1e-4)
    needed = json.loads((results / "preview/findings.json").read_text())["benchmarks"]["social"]["noise"]["needed"]
    seconds = json.loads((results / "logs/sketch/shard=0.json").read_text())["seconds"]
    assert needed["reliability"] == 0.95
    assert needed["further_shards"] == math.ceil(needed["documents_per_bin"] / 4) - 1
    assert needed["further_hours"] == pytest.approx(seconds / 3600 * (needed["documents_per_bin"] / 4 - 1))


def test_a_preview_uses_nothing_from_earlier_settings(study):
    tiny.change_study(study, attribution={"damping": 0.5})
    assert "--until aim" in capmap(study, "preview", "study.yaml", succeeds=False)
    tiny.change_study(study, attribution={"seed": 1})
    assert "No shard is sketched yet" in capmap(study, "preview", "study.yaml", succeeds=False)


def test_redo_one_benchmark(study):
    assert planned(study, "benchmark=stem", command="redo") == singles("aggregate", "report") | {
        "sketch_queries": {"benchmark=stem"},
        **{stage: {"benchmark=stem"} for stage in AIMS},
        **{stage: {"benchmark=stem,shard=0", "benchmark=stem,shard=1"} for stage in SCORES},
    }


def test_redo_one_seed(study):
    expected = {"unlearn": arms(1), "evaluate": evaluations([1])} | singles("test", "report")
    assert planned(study, "seed=1", command="redo") == expected


def test_redo_one_shard_keeps_the_unlearning(study, finished):
    assert jobs_in(capmap(study, "redo", "study.yaml", "shard=1")) == singles("aggregate", "build_atlas", "report") | {
        "sketch": {"shard=1"},
        "join": {"group=scores-social"},
        **{stage: {"benchmark=social,shard=1", "benchmark=stem,shard=1"} for stage in SCORES},
    }
    assert_same_tables(study, finished[0])
    assert planned(study) == {}


def test_redoing_a_shard_never_reports_unlearning_of_earlier_settings(study):
    tiny.change_study(study, unlearning={"max_steps": 2})
    assert "unlearn jobs ran under earlier settings" in capmap(study, "redo", "study.yaml", "shard=1", succeeds=False)
    assert planned(study)["unlearn"] == arms(0, 1)


def test_run_one_piece_of_a_new_study(study):
    shutil.rmtree(study / "results")
    shard, seed, benchmark = (planned(study, piece) for piece in ("shard=1", "seed=1", "benchmark=stem"))
    assert shard["sketch"] == {"shard=1"}
    assert not {"sketch_queries", "score"} & set(shard)
    assert seed["unlearn"] == arms(1)
    assert benchmark["sketch_queries"] == {"benchmark=stem"}
    assert "unlearn" not in benchmark
    assert "no shard '2'" in capmap(study, "run", "study.yaml", "shard=2", succeeds=False)


@pytest.mark.parametrize(
    ("file", "redone", "kept"),
    [
        (
            "model/tokenizer.json",
            {"fetch_model", "sketch", "sketch_queries", "unlearn", "baseline"},
            {"label", "sample"},
        ),
        ("pages-1.jsonl", {"fetch_corpus", "label", "sketch", "unlearn"}, {"sketch_queries", "baseline"}),
        ("social.jsonl", {"fetch_questions", "sketch_queries", "baseline", "unlearn"}, {"sketch", "whiten"}),
        ("taxonomy.yaml", {"write_taxonomy", "label", "sketch"}, {"hash_texts", "sketch_queries"}),
    ],
)
def test_an_edited_input_is_noticed(study, file, redone, kept):
    (study / file).write_text((study / file).read_text().replace("Law", "Crime").replace("the", "teh"))
    jobs = set(planned(study))
    assert redone <= jobs
    assert not kept & jobs


def test_a_cut_file_fails_on_the_terminal_and_status_tells_why(study):
    whole = gzip.compress((study / "pages-1.jsonl").read_bytes())
    (study / "cut.jsonl.gz").write_bytes(whole[: len(whole) // 2])
    tiny.change_study(study, corpus={"files": ["pages-0.jsonl", "cut.jsonl.gz"], "shards": 2})
    assert "FAULT  corpus: Cannot read cut.jsonl.gz" in capmap(study, "check", "study.yaml", succeeds=False)
    assert "Error: Cannot read cut.jsonl.gz" in capmap(study, "run", "study.yaml", succeeds=False)
    assert [path.name for path in (study / "results/tiny/corpus/hashes").iterdir()] == ["0.parquet"]
    status = capmap(study, "status", "study.yaml")
    assert re.search(
        r"Failed: hash_texts part=1\n  Cannot read cut.jsonl.gz.*\n  Log: \S+/hash_texts/part=1.log", status
    )
    assert re.search(r"^total +\d+ +0 +1 +\d+$", status, re.MULTILINE)


def test_a_job_killed_midway_is_run_again_to_the_same_result(study, finished, tmp_path):
    """The fault kills the whole run as the job is about to rename its output."""
    (tmp_path / "sitecustomize.py").write_text(
        "import os, sys\n"
        "def hook(event, args):\n"
        "    if event == 'os.rename' and str(args[1]).endswith('0.parquet'): os.killpg(0, 9)\n"
        "if 'score' in sys.orig_argv: sys.addaudithook(hook)\n"
    )
    scores = "results/tiny/scores/stem/0.parquet"
    faulty = {"env": os.environ | {"PYTHONPATH": str(tmp_path)}, "start_new_session": True}
    capmap(study, "run", "study.yaml", "--forcerun", scores, succeeds=False, **faulty)
    assert not (study / scores).exists()
    assert list(study.rglob(".partial-*"))
    assert "ended without a word" in capmap(study, "status", "study.yaml")
    output = capmap(study, "run", "study.yaml")
    assert jobs_in(output) == {"score": {"benchmark=stem,shard=0"}} | singles("aggregate", "report")
    assert not list(study.rglob(".partial-*"))
    assert_same_tables(study, finished[0])


def test_a_second_head_is_refused(study):
    with FileLock(study / "results/tiny/logs/head.lock"):
        assert "being run by another process" in capmap(study, "redo", "study.yaml", "seed=0", succeeds=False)
    assert planned(study) == {}
