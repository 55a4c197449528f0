import json
import random
import shutil

import numpy as np
import polars as pl
import pytest
import torch
from bergson import GradientProcessor, Scorer
from bergson.hessians.preconditioner import DensePreconditioner
from bergson.score.score_writer import InMemorySequenceScoreWriter
from bergson.utils.math import compute_lambda
from polars.testing import assert_frame_equal

import references
import tiny
from capmap.attribution.queries import QueryVectors
from capmap.attribution.store import Sketches, TensorFile
from capmap.benchmarks.scoring import query_items
from capmap.errors import InputError
from capmap.scores import INFLUENCE
from capmap.tokens import Encoder

FOUR = {
    name: {"files": f"{name.split('_')[0]}.jsonl", "limit": n}
    for name, n in [("social", 12), ("stem", 12), ("social_b", 6), ("stem_b", 8)]
}
DESIGN = {"reasoning": {"social": "social", "stem": "stem"}, "knowledge": {"social": "social_b", "stem": "stem_b"}}


@pytest.fixture(scope="module")
def finished(llama, tmp_path_factory):
    folder = tiny.write_study(tmp_path_factory.mktemp("study"), llama)
    return folder, tiny.run_jobs(folder)


def influence(layout):
    return pl.read_csv(layout.of_score(INFLUENCE).table)


def through_int8(sketches):
    scales = {layer: g.abs().amax(1, keepdim=True) / 127 for layer, g in sketches.items()}
    return {layer: (g / scales[layer]).round() * scales[layer] for layer, g in sketches.items()}


def bergsons_scores(documents, curvature, *benchmarks):
    """For each benchmark, each document's mean over a full matrix of documents x queries."""
    layers = list(documents)
    pooled = {layer: torch.cat([queries[layer] for queries in benchmarks]) for layer in layers}
    moments = [{layer: g.T @ g / len(g) for layer, g in side.items()} for side in (pooled, curvature)]
    weight = compute_lambda(*({layer: torch.linalg.eigh(h) for layer, h in side.items()} for side in moments), 100)
    mixed = {layer: weight * moments[0][layer] + (1 - weight) * moments[1][layer] for layer in layers}
    whiten = DensePreconditioner.from_processor(GradientProcessor(hessians=mixed), power=-0.5).apply
    for queries in map(whiten, benchmarks):
        norms, count = torch.cat(list(queries.values()), 1).norm(dim=1, keepdim=True), len(documents[layers[0]])
        writer, units = (
            InMemorySequenceScoreWriter(count, len(norms)),
            {layer: g / norms for layer, g in queries.items()},
        )
        scorer = Scorer(
            units, layers, writer, torch.device("cpu"), torch.float32, unit_normalize=True, index_transform=whiten
        )
        scorer(list(range(count)), documents)
        yield writer.scores.mean(1).numpy()


@pytest.mark.parametrize("architecture", ["llama", "olmo2", "olmo3", "qwen2", "qwen3", "gpt_neox", "gpt2"])
def test_one_projection_equals_bergsons_documents_by_queries(architecture, model_of, tmp_path):
    base, instruct = model_of(architecture), tiny.save_model(tmp_path / "instruct", architecture, seed=1)
    tiny.write_study(
        tmp_path,
        base,
        [[record | {"topic": i % 8} for i, record in enumerate(tiny.documents())]],
        attribution={"projections": 1, "rank": 8, "downweight": 100},
        sample={"docs_per_bin": 3},
        benchmarks=FOUR,
        design=DESIGN,
    )
    tiny.change_study(tmp_path, model={"queries": str(instruct)})
    (tmp_path / "taxonomy.yaml").write_text("topics: [Arts, b, c, d, e, f, g, h]\nformats: [Story, Guide]")
    layout, encoder = tiny.run_jobs(tmp_path), Encoder(base)

    sample, curvature = pl.read_parquet(layout.documents.format(shard=0)), pl.read_parquet(layout.curvature_documents)
    work = [(base, encoder.documents(table["text"].to_list(), 48)) for table in (sample, curvature)]
    for name in FOUR:
        work.append(
            (
                instruct,
                query_items(pl.read_parquet(layout.questions.format(benchmark=name)), encoder, "cloze", "answer", 48),
            )
        )
    exact = [references.bergson_sketches(tiny.stock(folder), items, 8, 0, tmp_path) for folder, items in work]
    for name, plain, rounded in zip(
        FOUR, bergsons_scores(*exact), bergsons_scores(*map(through_int8, exact)), strict=True
    ):
        expected = (
            sample.with_columns(plain=plain, rounded=rounded)
            .group_by("topic_id", "format_id")
            .agg(pl.mean("plain", "rounded"))
        )
        both = influence(layout).filter(benchmark=name).join(expected, ["topic_id", "format_id"])
        assert len(both) == 16
        assert np.corrcoef(both["mean"], both["plain"])[0, 1] >= 0.999
        # Storing sketches as int8 is the whole difference, in scale too.
        np.testing.assert_allclose(both["mean"], both["rounded"], atol=0.005 * both["rounded"].std())


def test_the_map_ignores_file_order_shards_and_repeats(finished, llama, tmp_path):
    records = tiny.documents() * 2 + tiny.documents()[:30]
    random.Random(0).shuffle(records)
    tiny.write_study(tmp_path, llama, [records[i::5] for i in range(5)])
    layout = tiny.run_jobs(tiny.change_study(tmp_path, corpus={"shards": 3}))
    assert_frame_equal(influence(layout), influence(finished[1]), check_exact=True)
    assert pl.read_csv(layout.skew).equals(pl.read_csv(finished[1].skew))


def test_documents_take_turns_among_the_projections(finished):
    scores = pl.read_parquet(finished[1].of_score(INFLUENCE).scores.format(benchmark="social", shard="*"))
    assert len(scores) == 36
    assert (scores["projection"] == scores["rank"] % 2).all()


def test_the_atlas_gives_the_map(finished):
    layout = finished[1]
    queries = QueryVectors(layout.of_score(INFLUENCE).queries.format(benchmark="social"))
    direction = [weights[:, 0] @ vectors for vectors, weights in map(queries.under, range(2))]
    files = [TensorFile(f"{layout.atlas}/projection-{k}.safetensors") for k in range(2)]
    total = sum(file["documents"] * (file["means"].reshape(6, -1) @ direction[k]) for k, file in enumerate(files))
    np.testing.assert_allclose(total / 6, influence(layout).sort("topic_id", "format_id")["mean"], atol=1e-7)


def test_a_probe_changes_no_earlier_number(finished, llama, tmp_path):
    layout = tiny.run_jobs(tiny.write_study(tmp_path, llama, benchmarks={"stem": {"files": "stem.jsonl"}}))
    assert influence(layout).filter(benchmark="social").equals(influence(finished[1]))


def test_empty_and_one_token_documents_are_counted_and_change_no_score(finished, llama, tmp_path):
    odd = [{"text": text, "topic": 3, "format": 0} for text in ["", " \n", None, "[REMOVED]", "a", "b"]]
    tiny.write_study(tmp_path, llama, [tiny.documents() + odd], attribution={"curvature_documents": 42})
    (tmp_path / "taxonomy.yaml").write_text("topics: [Arts, Health, Law, Odd]\nformats: [Story, Guide]")
    layout = tiny.run_jobs(tmp_path)
    assert_frame_equal(influence(layout), influence(finished[1]), check_exact=True)
    assert Sketches(layout.sketch.format(shard=0)).about["counts"]["skipped"] == 2
    counts = json.loads((tmp_path / "results/tiny/corpus/counts.json").read_text())
    assert (counts["read"], counts["kept"], counts["skipped"]) == (102, 98, {"empty": 2, "no_text": 1, "removed": 1})


@pytest.mark.parametrize("change", ["seed", "scale", "model", "tokenizer", "documents"])
def test_unlike_sketches_are_refused(finished, llama, tmp_path, monkeypatch, change):
    other = shutil.copytree(llama, tmp_path / "model")
    if change == "model":
        tiny.save_model(other, seed=1)
    elif change == "tokenizer":
        tiny.save_tokenizer(other, "<s> $A")
    elif change == "scale":
        from capmap.engine import sketching

        monkeypatch.setattr(sketching, "_matrix", lambda *a, made=sketching._matrix: 2 * made(*a))
    settings = {"seed": {"attribution": {"seed": 1}}, "documents": {"sample": {"seed": 1}}}.get(change, {})
    foreign = tiny.run_jobs(tiny.write_study(tmp_path / "other", other, **settings), until="sketch")
    folder = shutil.copytree(finished[0], tmp_path / "mixed")
    shutil.copy(foreign.sketch.format(shard=0), folder / "results/tiny/sketches/shards")
    differing = {"seed": "projections", "scale": "projections", "documents": "documents,"}.get(
        change, "documents model"
    )
    with pytest.raises(InputError, match=f"differ in their {differing}"):
        tiny.run_jobs(folder, only=["score"])


def test_each_model_reads_its_own_tokenizers_ids(finished, llama, tmp_path):
    """The query model is the base model with two ids swapped, in its tokenizer and in its tied embeddings."""
    swapped, stock = tmp_path / "swapped", tiny.stock(llama)
    shutil.copytree(llama, swapped)
    tokenizer = json.loads((swapped / "tokenizer.json").read_text())
    vocabulary = tokenizer["model"]["vocab"]
    ids = vocabulary[":"], vocabulary["Q"]
    vocabulary["Q"], vocabulary[":"] = ids
    (swapped / "tokenizer.json").write_text(json.dumps(tokenizer))
    embeddings = stock.get_input_embeddings().weight.data
    embeddings[list(ids)] = embeddings[list(ids[::-1])]
    stock.save_pretrained(swapped)
    layout = tiny.run_jobs(tiny.change_study(tiny.write_study(tmp_path, llama), model={"queries": str(swapped)}))
    np.testing.assert_allclose(influence(layout)["mean"], influence(finished[1])["mean"], atol=1e-5)
