import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import tiny
from capmap.atlas import Atlas
from capmap.attribution import aiming
from capmap.attribution.store import TensorFile, write_tensors
from capmap.errors import InputError
from capmap.report import release
from capmap.scores import INFLUENCE, RELIANCE
from inputs.hub_cache import fill_cache

STEM = tiny.DEMO / "stem_knowledge.jsonl"


def open_atlas(source, **options):
    return Atlas(source, device="cpu", precision="fp32", **options)


def assert_same_map(found, study, score=INFLUENCE):
    expected = pl.read_csv(study.of_score(score).table).filter(benchmark="stem")
    assert len(expected) == 6 and expected["se"].min() > 0
    if score is INFLUENCE:
        assert_frame_equal(found.select(expected.columns), expected, rel_tol=2e-3, abs_tol=1e-7)
    else:  # the atlas rounds its groups to int8
        assert found.drop("supported").schema == expected.schema
        for column in "mean", "se":
            np.testing.assert_allclose(found[column], expected[column], atol=0.05 * expected["se"].min())


def test_the_command_gives_the_workflows_numbers_from_the_atlas_alone(study, tmp_path, capmap):
    alone, out = shutil.copytree(study.atlas, tmp_path / "copy"), tmp_path / "out"
    pl.DataFrame(
        {"Prompt": row["question"], "Key": row["answer"] + 1, "opts": json.dumps(row["choices"])}
        for row in tiny.read_lines(STEM)
    ).write_csv(tmp_path / "stem.csv", separator=";")
    fields = "--question", "prompt", "--choices", "opts", "--answer", "key", "--answer-is", "index_from_1"
    printed = capmap("query", alone, tmp_path / "stem.csv", "--out", out, "--precision", "fp32", *fields)
    assert_same_map(pl.read_csv(out / "influence.csv"), study)
    assert_same_map(pl.read_csv(out / "reliance.csv"), study, RELIANCE)
    assert printed.index(RELIANCE.question) < printed.index(INFLUENCE.question)
    found = json.loads((out / "findings.json").read_text())["benchmarks"]["stem"]
    assert (found["queries"], found["correctness"]) == (12, None)
    assert found["query_halves"]["pearson"] is not None
    assert (out / "report.html").is_file()
    assert found["noise"]["verdict"] == "noise"
    printed = printed[printed.index(INFLUENCE.question) :]
    assert "cannot be told from noise" in printed and "Leading" not in printed
    assert printed.index("Not a finding") < printed.index("Highest bins") and " yes\n" not in printed


def test_small_batches_bound_the_memory_and_change_no_number(study, monkeypatch):
    sizes, sketch_items = [], aiming.sketch_items
    monkeypatch.setattr(aiming, "BATCH_BYTES", 5 * 3 * 14 * (16 + 36))  # five queries' sketches
    monkeypatch.setattr(aiming, "sketch_items", lambda s, i, **k: sizes.append(len(i)) or sketch_items(s, i, **k))
    atlas = open_atlas(study.root)
    assert_same_map(atlas.query(pl.read_ndjson(STEM), name="stem").influence, study)
    assert sizes == [5, 5, 2]
    assert atlas.bins["documents"].to_list() == [12, 12, 12, 12, 4, 4]


def test_a_release_on_the_hub_says_what_it_left_out(study, instruct, tmp_path, monkeypatch):
    monkeypatch.setattr(release, "MIN_DOCUMENTS", 3)
    release.release_atlas(Path(study.atlas), tmp_path / "release" / "atlas")
    shutil.copy(study.skew, tmp_path / "release")
    fill_cache(monkeypatch, tmp_path, "lab/map", tmp_path / "release", absent=["unlearning/adapter.safetensors"])
    with pytest.raises(InputError, match="Give its folder as --model"):
        open_atlas("lab/map").query(STEM)
    result = open_atlas("lab/map", model=instruct).query(STEM, name="stem")
    expected = pl.read_csv(study.of_score(INFLUENCE).table).filter(benchmark="stem", documents=12)
    np.testing.assert_allclose(result.influence["mean"], expected["mean"], rtol=1e-3)
    assert "For influence, that leaves out 6 means" in " ".join(result.notes)
    # Four documents cannot make two groups of three.
    assert "For reliance, that leaves out 18 means by bin and projection, so there is no such" in " ".join(result.notes)
    assert result.evidence.skew["documents"].sum() == 96


def test_a_release_maps_reliance_from_merged_groups(study, instruct, tmp_path, monkeypatch):
    monkeypatch.setattr(release, "MIN_DOCUMENTS", 2)
    release.release_atlas(Path(study.atlas), tmp_path / "atlas")
    assert TensorFile(tmp_path / "atlas/reliance_projection-0.safetensors")["sizes"].tolist() == [[2, 2]] * 4
    found = open_atlas(tmp_path, model=instruct).query(STEM, name="stem").reliance
    expected = pl.read_csv(study.of_score(RELIANCE).table).filter(benchmark="stem", documents=12)
    assert ((found["mean"] - expected["mean"]).abs() < 3 * found["se"]).all()


def test_a_release_with_no_bins_is_refused(study, tmp_path):
    release.release_atlas(Path(study.atlas), tmp_path / "atlas")
    with pytest.raises(InputError, match="fewer than 10 documents"):
        open_atlas(tmp_path)


def test_only_projections_with_bins_are_sketched(study, tmp_path, monkeypatch):
    (shutil.copytree(study.atlas, tmp_path / "atlas") / "projection-2.safetensors").unlink()
    with pytest.raises(InputError, match="lacks projection-2"):
        open_atlas(tmp_path)
    description, fewer = tmp_path / "atlas" / "atlas.json", {"filled": [0, 1]}
    description.write_text(json.dumps(json.loads(description.read_text()) | fewer | {"scores": {"reliance": fewer}}))
    seen, sketch = [], aiming.Sketcher.sketch

    def in_the_studys_shapes(sketcher, items, under):
        """Narrower products differ in their last bits, which can tip a rounding to int8."""
        seen.append(under)
        for members, made, losses in sketch(sketcher, items, range(3)):
            yield members, {name: rows[:, under] for name, rows in made.items()}, losses

    monkeypatch.setattr(aiming.Sketcher, "sketch", in_the_studys_shapes)
    found = open_atlas(tmp_path).query(STEM).evidence.replicates
    expected = pl.read_parquet(study.of_score(INFLUENCE).replicates).filter(pl.col("projection") < 2, benchmark="stem")
    np.testing.assert_allclose(found["mean"], expected["mean"], atol=1e-6)
    assert seen == [range(2)]


def test_a_model_fits_by_its_content(study, llama, instruct, tmp_path):
    copy = shutil.copytree(instruct, tmp_path / "moved")
    assert_same_map(open_atlas(study.root, model=copy).query(STEM, name="stem").influence, study)
    with pytest.raises(InputError, match="does not fit the atlas"):
        open_atlas(study.root, model=llama).query(STEM)


def test_other_projections_are_refused(study, tmp_path, monkeypatch):
    from capmap.engine import sketching

    monkeypatch.setattr(sketching, "_matrix", lambda *a, made=sketching._matrix: -made(*a))
    with pytest.raises(InputError, match="projections made here"):
        open_atlas(study.root).query(STEM)
    mixed = shutil.copytree(study.atlas, tmp_path / "atlas") / "projection-1.safetensors"
    file = TensorFile(mixed)
    write_tensors(mixed, {"bins": file["bins"]}, {"origin": file.origin | {"whitening": "other"}})
    with pytest.raises(InputError, match="differ in their whitening"):
        open_atlas(tmp_path)


def test_mistakes_are_named(study, tmp_path, capmap):
    with pytest.raises(InputError, match="Did you mean 'bbh_snarks'"):
        open_atlas(study.root).query("bbh_snark")
    with pytest.raises(InputError, match="holds no atlas"):
        open_atlas(tmp_path / "nothing")
    with pytest.raises(SystemExit, match="a study's own results"):
        capmap("query", study.root, STEM, "--out", study.root)
    with pytest.raises(SystemExit, match=r"(?s)no field 'prompt'.*--question"):
        capmap("query", study.root, STEM, "--question", "prompt", "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_real_map_is_printed_with_its_intervals(tmp_path, capsys, monkeypatch):
    from analysis.simulate import draw_scores, taxonomy_of
    from capmap.analysis.evidence import from_replicates
    from capmap.analysis.replicates import summarise
    from capmap.reuse import commands, result

    truth = np.array([[0, 3.0], [-3, 0], [0.5, -0.5]])
    replicates = summarise([draw_scores(np.random.default_rng(0), truth, 64, 8)], 8).with_columns(benchmark=pl.lit("b"))
    found = result.Result(from_replicates("b", {"influence": replicates}, taxonomy_of(3, 2)))
    monkeypatch.setattr("capmap.report.figures.save_figures", lambda *_: [])
    commands._present(found, tmp_path)
    lines = capsys.readouterr().out.splitlines()
    for side, row, ids in ("Leading", found.leading(1), (0, 1)), ("Opposing", found.opposing(1), (1, 0)):
        assert row.select("topic_id", "format_id", "supported").rows() == [(*ids, True)]
        first = lines[next(n for n, line in enumerate(lines) if line.startswith(side)) + 2]
        assert f"topic {ids[0]}" in first and f"{abs(row['z_low'][0]):.2f} to" in first and first.endswith("yes")
