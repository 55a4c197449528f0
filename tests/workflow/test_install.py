"""The demo, from a new environment outside the checkout. Each case downloads torch and takes about ten minutes."""

import subprocess
import sys

import pytest

from capmap import HOME
from capmap.files import read_json

# The topics that the demo's corpus was written to teach each benchmark with.
TEACHERS = {
    "social_reasoning": {"Social Life"},
    "science_reasoning": {"Natural Science"},
    "social_knowledge": {"Society & Economics"},
    "stem_knowledge": {"Natural Science", "Mathematics & Computing"},
}


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_capmap_runs_the_demo(source, tmp_path):
    def run(*command):
        subprocess.run(command, cwd=tmp_path, check=True)

    package = f"git+{HOME.as_uri()}"
    if source == "wheel":
        run(sys.executable, "-m", "build", "--wheel", "--outdir", "dist", HOME)
        (package,) = tmp_path.glob("dist/*.whl")
    run(sys.executable, "-m", "venv", "environment")
    run("environment/bin/pip", "install", "--quiet", "--constraint", HOME / "envs/constraints.txt", package)
    run("environment/bin/capmap", "run", "demo")
    assert "social_reasoning" in (tmp_path / "results/demo/report.html").read_text()
    assert str(HOME) not in (tmp_path / "results/demo/study.json").read_text()
    for name, found in read_json(tmp_path / "results/demo/findings.json")["reliance"]["benchmarks"].items():
        assert found["noise"]["verdict"] == "signal"
        assert found["topics"][0]["name"] in TEACHERS[name]
