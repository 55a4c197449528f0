"""A study that the released format 1 stored, made here by that commit's own code."""

import json
import os
import shutil
import subprocess
import sys

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import tiny
from capmap import HOME
from capmap.atlas import Atlas
from capmap.reuse.diffing import diff
from capmap.reuse.regrouping import regroup
from commands import assert_same_tables, capmap, jobs_in

RELEASED = "2db1239"
# Large enough that the release keeps its atlas.
SETTINGS = {"sample": {"docs_per_bin": 16, "block": 16}, "attribution": {"projections": 1}}


@pytest.fixture(scope="module")
def stored(llama, tmp_path_factory):
    archive = subprocess.run(["git", "archive", RELEASED], cwd=HOME, capture_output=True)
    if archive.returncode:
        pytest.skip("this copy has no git history")
    old = tmp_path_factory.mktemp("released")
    subprocess.run(["tar", "-x", "-C", old], input=archive.stdout, check=True)
    folder = tiny.write_study(tmp_path_factory.mktemp("stored"), llama, **SETTINGS)
    (folder / "study.yaml").write_text((folder / "study.yaml").read_text().replace("  late_rank: 6\n", ""))
    command = [sys.executable, "-m", "capmap", "run", "study.yaml", "all", "release"]
    subprocess.run(command, cwd=folder, env=os.environ | {"PYTHONPATH": str(old / "workflow")}, check=True)
    assert "scores" not in json.loads((folder / "results/tiny/study.json").read_text())
    return folder


@pytest.fixture
def study(stored, tmp_path):
    return shutil.copytree(stored, tmp_path / "study")


def test_it_gets_its_reliance_from_its_sketches_and_keeps_the_rest(study, stored, llama, tmp_path):
    reliance = {"whiten_late", "aim_reliance", "score_reliance"}
    assert set(jobs_in(capmap(study, "run", "study.yaml"))) == reliance | {"aggregate", "build_atlas", "report"}
    assert_same_tables(study, stored, ["influence.csv", "damage.csv", "pairs.csv", "tests.csv"])
    assert "Nothing to be done" in capmap(study, "run", "study.yaml")
    tiny.write_study(tmp_path, llama, **SETTINGS)
    tiny.run_jobs(tiny.change_study(tmp_path, attribution={"late_rank": None}))
    assert_same_tables(study, tmp_path, ["reliance.csv"])


def test_it_sketches_again_only_when_asked_to(study):
    assert "sketch" in jobs_in(
        capmap(tiny.change_study(study, attribution={"late_rank": 8}), "run", "study.yaml", "-n")
    )


def test_without_its_sketches_it_keeps_to_influence(study):
    shutil.rmtree(study / "results/tiny/sketches/shards")
    assert set(jobs_in(capmap(study, "run", "study.yaml"))) == {"report"}


@pytest.mark.parametrize("folder", ["results/tiny", "results/tiny/release"])
def test_its_atlas_and_its_release_answer_with_influence(stored, llama, folder):
    result = Atlas(stored / folder, llama, "cpu", "fp32").query(stored / "social.jsonl")
    expected = pl.read_csv(stored / "results/tiny/influence.csv")
    assert_frame_equal(result.influence.select("mean", "z"), expected.select("mean", "z"), rel_tol=2e-3)
    assert list(result.scores) == ["influence"] and "holds no reliance" in " ".join(result.notes)


def test_it_can_be_regrouped_compared_and_scored_as_it_is(study, stored):
    results = stored / "results/tiny"
    assert len(regroup(results, "study.topic").influence) == 3
    assert diff(results, results).table["difference"].abs().max() == 0
    assert "r against the other benchmarks" in capmap(study, "compare", results, "--out", "out")
    tiny.change_study(study, attribution={"late_rank": None})
    tiny.run_jobs(study, only=["score", "whiten_late", "aim_reliance", "score_reliance", "aggregate"])
    assert_same_tables(study, stored, ["influence.csv"])
