import csv
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from analysis.simulate import draw_scores, taxonomy_of
from capmap.analysis.evidence import from_replicates
from capmap.analysis.replicates import summarise
from capmap.files import read_json
from capmap.jobs import results
from capmap.report.build import write_report
from capmap.report.commands import analyse
from capmap.report.gather import read_result
from capmap.report.text import latex
from capmap.scores import INFLUENCE, RELIANCE
from capmap.taxonomy import load_taxonomy
from report.simulated_study import BENCHMARK, DESIGN, FOUR, HOSTILE, QUESTION, simulate_study


def leads(path):
    return [sentence["lead"] for sentence in read_json(path)["summary"]]


def test_a_planted_effect_is_found_and_skipped_arms_are_explained(finished):
    _, layout = finished
    findings = read_json(layout.findings)
    result = findings["unlearning"]["benchmarks"][BENCHMARK]
    assert (result["verdict"], result["pairs"]) == ("supported", 15)
    assert result["skipped"] == [{"reason": "the topic has too few documents", "arms": 6}]
    assert result["selectivity"] > 3
    assert findings["benchmarks"][BENCHMARK]["signature"][0]["bin"] == 0
    assert [(stage["jobs"], stage["gpu_seconds"]) for stage in findings["about"]["cost"]] == [(2, 180)]


def test_pairs_of_bins_and_shortlists_are_reported_beside_pairs_of_documents(finished):
    findings = read_json(finished[1].findings)
    documents, bins = (findings["unlearning"]["benchmarks"][name] for name in (BENCHMARK, f"{BENCHMARK}+bins"))
    assert f"Unlearning confirms that the chosen bins matter to {BENCHMARK}." in leads(finished[1].findings)
    assert bins["bins"][0] == {"topic": HOSTILE[0], "formats": ["=1+1", "<i>x</i>"]}
    assert bins["selectivity"] > 3
    # The simulated shortlists are pure noise, and each document had four chances in five.
    assert (documents["stability"], documents["missed"]) == pytest.approx((0.2, 0.2), abs=0.03)


def test_reliance_leads_and_the_report_says_where_influence_disagrees(finished):
    findings, layout = read_json(finished[1].findings), finished[1]
    said = leads(layout.findings)
    mastered = "last \N{MULTIPLICATION SIGN} =1+1"
    assert said[0].startswith("The reliance maps of") and f"{BENCHMARK} draws most on {mastered}." in said
    (disagreement,) = [one for one in findings["summary"] if one["lead"].startswith("Reliance and influence disagree")]
    assert f"{BENCHMARK}: {mastered} has z = +" in disagreement["detail"]
    assert not [one for one in findings["sentences"] if "draws" in one["lead"]]
    # The top level stays the paper's score.
    for score, part in (INFLUENCE, findings), (RELIANCE, findings["reliance"]):
        table = read_result(layout.of_score(score).table, ("benchmark", "topic", "format", "se_from"))
        assert part["benchmarks"][BENCHMARK]["z"] == pytest.approx(table.filter(benchmark=BENCHMARK)["z"].to_list())
    assert {"figures/map.png", "figures/reliance_map.png", "tables/reliance_bins.csv"} <= set(findings["files"])


def test_a_topic_is_named_where_its_bins_are_too_uncertain(tmp_path, no_figures):
    truth = np.zeros((6, 24))
    truth[2] = 0.6
    replicates = summarise([draw_scores(np.random.default_rng(0), truth, 8, 8)], 8).with_columns(benchmark=pl.lit("b"))
    found = write_report(from_replicates("s", {"reliance": replicates}, taxonomy_of(6, 24)), tmp_path)
    assert found["summary"][1]["lead"] == "Of the topics, b draws most on topic 2."


@pytest.mark.parametrize("trained", [False, True])
def test_only_the_user_says_that_the_model_was_trained_on_the_corpus(tmp_path, no_figures, trained):
    study, layout = simulate_study(tmp_path, taxonomy_of(3, 2), ["a"], 12)
    study.model.trained_on_corpus = trained
    results.export(study, layout)
    for name in "report.html", "README.md":
        text = Path(layout.release, name).read_text("utf-8")
        assert ("learnt from" in text, "does not say that the model was trained" in text) == (trained, not trained)
        assert RELIANCE.question in text and INFLUENCE.question in text


def test_a_table_is_read_as_the_score_in_its_name(finished, tmp_path, no_figures):
    analyse(Path(finished[1].of_score(RELIANCE).table), tmp_path)
    assert any("draws most on" in lead for lead in leads(tmp_path / "findings.json"))
    analyse(Path(finished[1].of_score(RELIANCE).table), tmp_path, "influence")
    assert not any("draws most on" in lead for lead in leads(tmp_path / "findings.json"))


def test_questions_in_the_sample_are_a_warning(tmp_path, no_figures):
    study, layout = simulate_study(tmp_path, taxonomy_of(2, 2), ["a"], 3, text=QUESTION.upper())
    results.report(study, layout)
    (warning,) = [one for one in read_json(layout.findings)["summary"] if "holds questions of a" in one["lead"]]
    assert warning["detail"].startswith("a: 1 question in 12 documents.")


def test_no_cell_of_any_table_is_a_formula(finished):
    root = Path(finished[1].root)
    paths = [*(root / "tables").glob("*.csv"), *(root / f"{name}.csv" for name in ("influence", "pairs", "damage"))]
    cells = {cell for path in paths for row in csv.reader(path.read_text("utf-8").splitlines()) for cell in row}
    assert "'" + HOSTILE[3] in cells
    assert not [cell for cell in cells if cell.startswith(("=", "@", "+")) or cell.lower() == "nan"]


def test_latex_in_a_label_stays_text(finished):
    table = (Path(finished[1].tables) / "leading_bins.tex").read_text("utf-8")
    assert latex(HOSTILE[2]) in table
    assert latex(r"\input{x} $_^ 5% & #") == r"\textbackslash{}input\{x\} \$\_\textasciicircum{} 5\% \& \#"


@pytest.mark.parametrize(("documents", "remedy"), [(2, "would take at least"), (1, "two documents a bin")])
def test_noise_is_the_first_thing_said_and_no_bin_is_named(tmp_path, no_figures, documents, remedy):
    study, layout = simulate_study(tmp_path, taxonomy_of(6, 5), FOUR, documents, signal=0, design=DESIGN)
    results.report_map(study, layout)
    first, *rest = read_json(tmp_path / "results" / "map" / "findings.json")["summary"]
    assert "SocialIQA, ARC-Challenge, MMLU Social Sciences and MMLU STEM cannot be told from noise" in first["lead"]
    assert remedy in first["detail"]
    assert "topic" not in str(rest)
    assert not Path(layout.report).exists()


def test_unlearning_with_no_trained_arm(tmp_path, no_figures):
    study, layout = simulate_study(tmp_path, taxonomy_of(2, 1), ["a"], 3, unlearning={"topics": [0], "seeds": 0})
    results.report(study, layout)
    assert "Unlearning gives no verdict on a." in leads(layout.findings)
    assert pl.read_csv(layout.tests)["reason"].null_count() == 0


@pytest.mark.parametrize(
    ("table", "said"),
    [
        ("topic,format,a,b\nx,y,1,2", "a: it has fewer than two bins"),
        ("topic,format,a,b\nx,y,0,1\nx,z,0,2\nw,y,0,5", "a: all its bins are equal"),
        ("topic,benchmark,mean,se\nx,a,1,0\ny,a,2,0\nz,a,4,0", "no leading bin stands out"),
        ("topic,socialiqa,arc_challenge,mmlu_social_sciences,mmlu_stem\nx,1,1,,1\ny,1,2,,3", "There is no map"),
    ],
)
def test_degenerate_tables_give_reasons(tmp_path, table, said):
    (tmp_path / "t.csv").write_text(table)
    analyse(tmp_path / "t.csv", tmp_path)
    findings = read_json(tmp_path / "findings.json")
    assert said in str(findings["summary"])
    assert all((row["pearson"] is None) == bool(row["reason"]) for row in findings["correlations"])


def test_a_second_report_replaces_its_own_files_and_no_others(tmp_path, no_figures):
    mine = tmp_path / "tables" / "mine.csv"
    mine.parent.mkdir()
    mine.write_text("kept")
    for text, compared in ("topic,a,b\nx,1,2\ny,2,1\nz,4,4", True), ("topic,a\nx,1\ny,2", False):
        (tmp_path / "t.csv").write_text(text)
        analyse(tmp_path / "t.csv", tmp_path)
        assert (tmp_path / "tables" / "correlations.csv").exists() == compared
    assert mine.read_text() == "kept"


def test_no_torch():
    code = "import sys, capmap.report.commands, capmap.report.release; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.slow
def test_twenty_benchmarks_stay_quick_and_small(tmp_path):
    names = FOUR + [f"probe{i}" for i in range(16)]
    settings = {"design": DESIGN, "attribution": {"projections": 16}, "unlearning": {}}
    study, layout = simulate_study(tmp_path, load_taxonomy(), names, 32, **settings)
    start = time.process_time()
    results.report(study, layout)
    assert time.process_time() - start < 30
    assert Path(layout.report).stat().st_size < 15e6
