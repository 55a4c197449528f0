import json
from pathlib import Path

import polars as pl
import pytest
import yaml
from safetensors import safe_open

from analysis.simulate import taxonomy_of
from capmap.files import read_json
from capmap.jobs import results
from report.simulated_study import MARKER, simulate_study


@pytest.fixture(scope="module")
def release(finished):
    results.export(*finished)
    return Path(finished[1].release)


def test_no_text_and_no_path(release, finished):
    assert MARKER in Path(finished[1].report).read_text("utf-8")
    folder = release.parents[1]
    for path in filter(Path.is_file, release.rglob("*")):
        # Parquet is compressed, so its bytes would hide them.
        content = pl.read_parquet(path).write_csv().encode() if path.suffix == ".parquet" else path.read_bytes()
        assert MARKER.encode() not in content, path
        assert folder.name.encode() + b"/" not in content and str(folder.parent).encode() not in content, path


def test_the_manifest_has_no_rank_or_score(release, finished):
    manifest = pl.read_parquet(release / "manifest.parquet")
    assert manifest.columns == ["id", "topic_id", "format_id", "characters", "file", "row"]
    assert manifest["id"].sort().equals(pl.read_parquet(finished[1].manifest)["id"].sort())
    assert manifest["file"].unique().to_list() == ["a.jsonl"]


def test_means_of_few_documents_are_left_out(release):
    for name in "influence.csv", "reliance.csv", "tables/reliance_bins.csv", "tables/bins.csv", "tables/lexical.csv":
        table = pl.read_csv(release / name, infer_schema_length=None)
        assert table.n_unique(["topic_id", "format_id"]) == 16
        assert table["documents"].min() >= 10
    assert pl.read_csv(release / "influence.csv", infer_schema_length=None)["z"].sum() == pytest.approx(0)
    with safe_open(release / "atlas" / "projection-0.safetensors", "np") as file:
        assert file.get_tensor("documents").tolist() == [10] * 16
        assert len(file.get_tensor("means")) == 16
        assert json.loads(file.metadata()["about"]) == {"origin": {"projections": "f00d"}}


def test_the_card_and_the_adapters(release):
    _, header, card = (release / "README.md").read_text("utf-8").split("---\n", 2)
    assert all((release / config["data_files"]).exists() for config in yaml.safe_load(header)["configs"])
    assert "fewer than 10 documents" in card and "64 of the atlas's 68" in card
    assert "</script>" not in card
    configs = list(release.rglob("adapter_config.json"))
    assert len(configs) == len(list(release.rglob("adapter_model.safetensors"))) == 60
    assert json.loads(configs[0].read_text())["base_model_name_or_path"] == "base"


def test_a_study_too_small_to_release_any_bin(tmp_path):
    study, layout = simulate_study(tmp_path, taxonomy_of(3, 2), ["a", "b"], documents=4)
    results.export(study, layout)
    release = Path(layout.release)
    assert pl.read_csv(release / "influence.csv").is_empty()
    assert not list((release / "atlas").glob("projection-*"))
    assert "6 of 6 bins" in read_json(release / "findings.json")["notes"][0]
