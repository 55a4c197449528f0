import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from analysis.simulate import draw_scores, map_of
from capmap.analysis import noise
from capmap.analysis.statistics import margin
from capmap.analysis.weighting import estimate_skew, relabel, weigh
from capmap.errors import InputError
from capmap.reuse.regrouping import regroup
from capmap.scores import INFLUENCE, RELIANCE

OLD, NEW, PROJECTIONS = (8, 5), 10, 8


def regrouped(rng, old_effect, new_effect):
    """Bins' sizes span three orders of magnitude. The truth is each new label's mean over the whole corpus."""
    size = np.round(10 ** np.linspace(3, 6, old_effect.size))
    mix = rng.dirichlet(np.full(NEW, 2.0), len(size))
    truth = (size * old_effect) @ mix / (size @ mix) + new_effect
    scores = draw_scores(rng, old_effect.reshape(OLD), 64, PROJECTIONS)
    old = (scores["topic_id"] * OLD[1] + scores["format_id"]).to_numpy()
    new = (rng.random(len(old))[:, None] > mix.cumsum(1)[old]).sum(1)
    scores = scores.with_columns(pl.col("score") + new_effect[new])
    skew = scores.select("topic_id", "format_id").unique(maintain_order=True)
    skew = skew.with_columns(documents=size, characters=size * 400, tokens=size * 100)
    weighed = weigh(scores.select("id", "topic_id", "format_id", characters=400), skew)
    labelled = relabel(weighed, scores.select("id").with_columns(topic_id=new, format_id=0))
    weighted = relabel(scores, labelled.select("id", "topic_id", "format_id", "weight"))
    maps = [map_of(table, (NEW, 1), PROJECTIONS)[0] for table in (weighted, weighted.drop("weight"))]
    return *maps, truth, estimate_skew(labelled)["tokens"].to_numpy() / (100 * size @ mix)


def test_weights_recover_the_corpus_wide_truth_and_plain_means_do_not():
    rng, covered, sizes = np.random.default_rng(0), [], []
    for _ in range(60):
        *maps, truth, size = regrouped(rng, rng.normal(scale=2, size=40), rng.normal(size=NEW))
        errors = [(one.mean - one.mean.mean()) - (truth - truth.mean()) for one in maps]
        covered.append([np.abs(e) <= margin(one.se, one.freedom) for e, one in zip(errors, maps, strict=True)])
        sizes.append(size)
    weighted, plain = np.mean(covered, axis=(0, 2))
    print(f"covered: {weighted:.3f} weighted, {plain:.3f} plain")
    assert 0.93 <= weighted <= 0.99 and plain < 0.75
    assert np.mean(sizes) == pytest.approx(1, abs=0.02)


def test_labels_that_mean_nothing_are_not_taken_for_signal():
    rng = np.random.default_rng(1)
    fired = [noise.assess(regrouped(rng, np.zeros(40), np.zeros(NEW))[0])["verdict"] == "signal" for _ in range(80)]
    print(f"fired: {np.mean(fired):.3f}")
    assert np.mean(fired) <= 0.1


def means(table):
    return table.filter(benchmark="stem")["mean"].to_numpy()


def test_the_studys_own_labels_give_its_own_maps(study):
    result = regroup(study.root, "study.topic", "study.format", taxonomy=study.taxonomy)
    for score, found in (RELIANCE, result.reliance), (INFLUENCE, result.influence):
        np.testing.assert_allclose(means(found), means(pl.read_csv(study.of_score(score).table)), rtol=1e-9)


def test_a_nested_field_merges_bins_by_their_size_in_the_corpus(study, tmp_path, capmap):
    printed = capmap("regroup", study.root, "--topic", "meta.parent", "--out", tmp_path)
    own, found = means(pl.read_csv(study.of_score(INFLUENCE).table)), pl.read_csv(tmp_path / "influence.csv")
    np.testing.assert_allclose(means(found), [own[:2].mean(), np.average(own[2:], weights=[16, 16, 4, 4])])
    assert found.filter(benchmark="stem").select("topic", "documents").rows() == [("arts", 24), ("rest", 32)]
    assert json.loads((tmp_path / "findings.json").read_text())["skew"]["documents"] == 96
    assert "weighted" in printed and (tmp_path / "report.html").is_file()


def test_a_table_by_id_may_leave_documents_out(study, tmp_path):
    sample = pl.read_parquet(study.documents.format(shard="*")).filter(pl.col("topic_id") < 2)
    names = pl.col("topic_id").replace_strict({0: "a", 1: "b"})
    sample.select(ID="id", Kind=names).write_csv(tmp_path / "labels.csv", separator=";")
    result = regroup(study.root, "kind", "study.format", table=tmp_path / "labels.csv")
    own = means(pl.read_csv(study.of_score(INFLUENCE).table))
    np.testing.assert_allclose(means(result.influence), own[[1, 0, 3, 2]])  # Guide sorts before Story
    assert "8 of the 56 sampled documents have no new label" in result.notes[1]


def test_descriptions_label_the_stored_text(study, llama, tmp_path):
    from capmap.engine.hardware import choose_hardware
    from capmap.engine.text_models import Embedder

    (tmp_path / "new.csv").write_text("name,description\nPeople,friends and feelings\nNature,atoms and cells\n")
    found = regroup(study.root, taxonomy=tmp_path / "new.csv", embedding=str(llama)).influence.filter(benchmark="stem")
    embedder = Embedder(llama, choose_hardware(), 8192)
    texts = pl.read_parquet(study.documents.format(shard="*"))["text"].to_list()
    labels = ["People: friends and feelings", "Nature: atoms and cells"]
    documents, anchors = (embedder.embed(embedder.tokenize(each)) for each in (texts, labels))
    nearest = (documents @ anchors.T).argmax(1)
    assert found["documents"].to_list() == np.bincount(nearest).tolist() and len(found) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Say where the new labels come from"),
        ({"topic": "meta.parnet"}, "Did you mean 'meta.parent'"),
        ({"topic": "meta"}, "holds lists or objects"),
        ({"table": "id,topic\nabc,x\n"}, "No `id` in"),
        ({"table": "id,topik\nabc,x\n"}, "Did you mean 'topik'"),
    ],
)
def test_mistakes_are_named(study, tmp_path, options, message):
    if "table" in options:
        (tmp_path / "t.csv").write_text(options["table"])
        options = {"table": tmp_path / "t.csv"}
    with pytest.raises(InputError, match=message):
        regroup(study.root, **options)


def test_a_changed_corpus_is_refused(study, tmp_path):
    copy = shutil.copytree(Path(study.root).parent.parent, tmp_path / "copy")
    (copy / "pages-0.jsonl").write_text('{"text": "Another page.", "meta": {"year": 1}}\n')
    with pytest.raises(InputError, match="has changed since the study"):
        regroup(copy / "results/tiny", "meta.year")
