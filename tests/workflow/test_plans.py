"""What is known before anything runs."""

import os
import re
import runpy
import subprocess
import sys

import pytest
import yaml

import tiny
from capmap import HOME
from capmap.cluster.costs import job_costs, known_sizes
from capmap.cluster.resources import Requests
from capmap.cluster.site import Site
from capmap.errors import InputError
from capmap.layout import Layout
from capmap.plan import Plan
from capmap.stages import jobs_of
from capmap.study_file import load_study
from commands import capmap, jobs_in

OFFLINE = os.environ | {"HF_HUB_OFFLINE": "1"}


def preset(name, /, **overrides):
    return Plan(load_study([HOME / "config" / f"{name}.yaml"], overrides))


@pytest.mark.parametrize("name", ["olmo3", "comma", "dclm"])
def test_a_preset_plans_offline_without_torch(name, tmp_path):
    capmap(tmp_path, "init", ".", "--preset", name)
    (tmp_path / "torch.py").write_text("raise SystemExit('the Snakefile imported torch')")
    jobs = jobs_in(capmap(tmp_path, "run", "study.yaml", "-n", env=OFFLINE | {"PYTHONPATH": str(tmp_path)}))
    assert (len(jobs["unlearn"]), len(jobs["sketch"])) == (576, 157)


def test_the_authors_protocol_has_360_trainings():
    plan = preset("olmo3", unlearning={"control": "shared", "control_stops": "alone"})
    assert len(jobs_of(plan, "unlearn")) == 360


def test_curvature_costs_a_small_study_no_more_than_its_sample():
    sizes = [preset("olmo3", sample={"docs_per_bin": size}).curvature_documents for size in (2, 18, 10_000)]
    assert sizes == [1152, 10_000, 10_000]


def test_a_study_replaces_the_demo_and_is_not_merged_with_it(llama, tmp_path):
    command = [sys.executable, "-m", "snakemake", "-n", "-s", HOME / "Snakefile", "--configfile", "study.yaml"]
    output = subprocess.run(command, cwd=tiny.write_study(tmp_path, llama), capture_output=True, text=True, check=True)
    assert jobs_in(output.stdout + output.stderr)["fetch_questions"] == {"benchmark=social"}
    assert len(jobs_in(capmap(tmp_path, "run", "demo", "-n"))["fetch_questions"]) == 4


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"sample": {"docs_per_bins": 2}}, "Did you mean 'docs_per_bin'"),
        ({"benchmarks": {"socalqa": {}}}, "Did you mean 'socialiqa'"),
        ({"unlearning": {"topics": ["Literatur"]}}, "Did you mean 'Literature'"),
        ({"unlearning": {"benchmarks": ["mmlu_sten"]}}, "Did you mean 'mmlu_stem'"),
        ({"unlearning": {"control": "shared"}}, "Set control_stops: alone"),
        ({"unlearning": {"bins": {"Health": "FAQ"}}}, r"Set pairs: \[bins\]"),
        ({"unlearning": {"pairs": "bins", "bins": {"Health": "Creative Writng"}}}, "mean 'Creative Writing'"),
        ({"unlearning": {"pairs": "bins", "bins": {"Health": []}}}, "name some formats"),
        ({"unlearning": {"pairs": "bins", "bins": {"Health": "FAQ"}, "topics": "Games"}}, "topics leaves out"),
        ({"name": "a; rm -r b"}, "name: String should match"),
    ],
)
def test_a_wrong_setting_gets_its_remedy(change, message):
    with pytest.raises(InputError, match=message):
        preset("olmo3", **change)


def test_requests_follow_the_model_and_the_shard_and_grow_on_retry(tmp_path):
    def requests(site=None, **overrides):
        return Requests(preset("olmo3", **overrides), Layout(tmp_path), site or Site())

    usual = requests()
    for smaller in requests(model={"parameters": 1e9}), requests(sample={"block": 16}):
        assert smaller.mem_mb("sketch", 1) < usual.mem_mb("sketch", 1)
        assert smaller.minutes("sketch", 1) < usual.minutes("sketch", 1)
    assert usual.mem_mb("sketch", 1) > 2 * 7300
    assert usual.mem_mb("sketch", 2) == pytest.approx(2 * usual.mem_mb("sketch", 1), abs=1)
    assert usual.minutes("unlearn", 2) == pytest.approx(2 * usual.minutes("unlearn", 1), abs=1)
    assert requests(engine={"precision": "fp32"}).minutes("sketch", 1) > 5 * usual.minutes("sketch", 1)
    assert requests(Site(max_hours=4)).minutes("unlearn", 3) == 240
    assert (usual.placement("sketch"), usual.placement("score")) == ({"slurm_partition": "gpu", "gpu": 1}, {})
    assert requests(labels={"method": "columns"}).placement("label") == {}


def test_the_forecast_gives_the_known_sizes_of_the_papers_study(tmp_path):
    plan = preset("olmo3")
    costs = job_costs(plan, known_sizes(plan, Layout(tmp_path)))
    assert 157 * costs["sketch"].storage == pytest.approx(5_760_000 * 57_344, rel=0.02)
    assert 157 * costs["sketch"].seconds < 10.5e9 / 18_737  # the sample's tokens before the cut


@pytest.mark.parametrize("late_rank", [None, 48])
def test_the_atlas_of_the_papers_study_is_forecast_under_10_gb(late_rank, tmp_path):
    plan = preset("olmo3", attribution={"late_rank": late_rank})
    assert 5e9 < job_costs(plan, known_sizes(plan, Layout(tmp_path)))["build_atlas"].storage < 10e9


def test_check_finds_each_fault_at_once(llama, model_of, tmp_path):
    tiny.write_study(tmp_path, llama)
    output = capmap(tmp_path, "check", "study.yaml")
    assert re.search(r"^unlearn +2 ", output, re.MULTILINE)
    assert "FAULT" not in output
    assert not (tmp_path / "results").exists()

    changes = {"model": {"queries": str(model_of("gpt2"))}, "corpus": {"text": "texts", "documents": 1e18}}
    tiny.change_study(tmp_path, **changes, benchmarks={"lost": {"files": "lost.jsonl"}})
    output = capmap(tmp_path, "check", "study.yaml", succeeds=False)
    for fault in "differ in model_type", "no field 'texts'", "no file matches 'lost.jsonl'", "FAULT  disk":
        assert fault in output
    tiny.change_study(tmp_path, model={"documents": "nobody/nothing"})
    assert "Cannot get 'nobody/nothing'" in capmap(tmp_path, "check", "study.yaml", succeeds=False, env=OFFLINE)


def test_a_cached_model_needs_no_network(smol):
    code = (
        "import sys; from capmap.hub import fetch_model\n"
        "sys.addaudithook(lambda event, _: event in ('socket.connect', 'socket.getaddrinfo') and sys.exit(event))\n"
        "print(fetch_model('HuggingFaceTB/SmolLM2-135M')['revision'])"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.strip() == smol.name


def test_init_writes_a_valid_study_and_replaces_nothing(tmp_path):
    capmap(tmp_path, "init", "new")
    assert load_study([tmp_path / "new/study.yaml"]).name == "mine"
    for name in "study.yaml", "site.yaml":  # every commented setting is a real one
        path = tmp_path / "new" / name
        path.write_text(re.sub(r"(?m)^( *)# ( *[a-z_]+:)", r"\1\2", path.read_text()).replace("taxonomy.yaml", "null"))
    assert load_study([tmp_path / "new/study.yaml"]).unlearning.topics == ["Literature", "Health"]
    assert Site(**yaml.safe_load((tmp_path / "new/site.yaml").read_text())).account == "mylab"
    assert "exists already" in capmap(tmp_path, "init", "new", succeeds=False)


def test_generated_files_are_current():
    for path, text in runpy.run_path(str(HOME / "docs/generate.py"))["generated"]().items():
        assert (HOME / path).read_text() == text, f"run `make generated` for {path}"
