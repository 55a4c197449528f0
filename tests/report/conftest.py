import shutil

import pytest

from capmap import HOME
from capmap.jobs import results
from capmap.report.commands import analyse
from capmap.taxonomy import Taxonomy
from report.simulated_study import BENCHMARK, HOSTILE, SHORT, simulate_study


@pytest.fixture(scope="session")
def paper(tmp_path_factory):
    """The folder that `capmap analyse` makes of the paper's table."""
    table = HOME.parent / "shared" / "data" / "paper" / "bin_scores.csv"
    if not table.exists():
        pytest.skip("the paper's table of bin scores is not beside this checkout")
    out = tmp_path_factory.mktemp("paper")
    analyse(table, out)
    return out


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """A study with its report, whose labels and documents try to be HTML, LaTeX and formulas."""
    taxonomy = Taxonomy(topics=[*HOSTILE, "plain", "last"], formats=["=1+1", "<i>x</i>", "2024-01-01"])
    study, layout = simulate_study(
        tmp_path_factory.mktemp("study"),
        taxonomy,
        [BENCHMARK, "other"],
        documents=40,
        text=" ".join(HOSTILE),
        short=SHORT,
        unlearning={"benchmarks": [BENCHMARK], "seeds": [0, 1, 2], "pairs": ["documents", "bins"]},
    )
    results.report(study, layout)
    return study, layout


@pytest.fixture(scope="session")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        yield browser
        browser.close()


@pytest.fixture
def no_figures(monkeypatch):
    """Figures take most of a report's time."""
    monkeypatch.setattr("capmap.report.figures.save_figures", lambda *_: [])
