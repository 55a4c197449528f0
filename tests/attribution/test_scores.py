"""Reliance and similarity, against their definitions written out plainly."""

from itertools import product

import numpy as np
import polars as pl
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from scipy.linalg import fractional_matrix_power

import references
import tiny
from capmap.attribution import queries
from capmap.attribution.queries import QuerySums
from capmap.benchmarks.scoring import query_items
from capmap.errors import InputError
from capmap.scores import INFLUENCE, RELIANCE, SCORES, SIMILARITY
from capmap.sketch_shapes import Shape
from capmap.study_file import load_study
from capmap.tokens import Encoder


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def test_the_floor_is_the_mean_over_every_flip_of_the_querys_signs():
    rng = np.random.default_rng(0)
    documents, query = unit(rng.normal(size=(5, 8))), unit(rng.normal(size=(1, 8)))
    flipped = query * np.array(list(product([-1, 1], repeat=8)))
    expected = (documents @ query[0]) ** 2 - ((documents @ flipped.T) ** 2).mean(axis=1)
    np.testing.assert_allclose(RELIANCE.against(query, np.ones((1, 1)))(documents)[:, 0], expected, atol=1e-12)


def kronecker_whitened(sketches, curvature, rank):
    """Each layer is multiplied by the inverse root of the whole Kronecker product of its damped factors."""
    length = torch.cat(list(curvature.values()), 1).norm(dim=1)
    parts = []
    for layer, flat in curvature.items():
        grids = (flat / length[:, None]).double().numpy().reshape(-1, rank, rank)
        left, right = np.mean([g @ g.T for g in grids], axis=0), np.mean([g.T @ g for g in grids], axis=0)
        damped = [side + 0.1 * np.trace(side) / rank * np.eye(rank) for side in (left, right)]
        parts.append(sketches[layer].numpy() @ fractional_matrix_power(np.kron(*damped) / np.trace(left), -0.5))
    return unit(np.hstack(parts))


@pytest.mark.parametrize(("late_rank", "rank"), [(6, 6), (None, 4)])
def test_reliance_equals_autograds_documents_by_queries(late_rank, rank, model_of, tmp_path):
    model = model_of("olmo3")
    layout = tiny.run_jobs(tiny.write_study(tmp_path, model, attribution={"late_rank": late_rank}))
    encoder, sample = Encoder(model), pl.read_parquet(layout.documents.format(shard=0))
    items = [
        encoder.documents(sample["text"].to_list(), 48),
        query_items(pl.read_parquet(layout.questions.format(benchmark="social")), encoder, "cloze", "answer", 48),
        encoder.documents(pl.read_parquet(layout.curvature_documents)["text"].to_list(), 48),
    ]
    exact = [references.autograd_sketches(tiny.stock(model), each, rank, seed=1) for each in items]
    *sides, curvature = ({name: g for name, g in one.items() if name.split(".")[1] in "23"} for one in exact)
    documents, asked = (kronecker_whitened(side, curvature, rank) for side in sides)
    pairs = (documents @ asked.T) ** 2 - documents**2 @ asked.T**2
    ranking = pl.read_parquet(layout.answers.format(benchmark="social"))["ranking"].to_numpy()

    found = pl.read_parquet(layout.of_score(RELIANCE).scores.format(benchmark="social", shard=0))
    own = (found["projection"] == 1).to_numpy()
    assert own.sum() == 12
    for column, expected in ("score", pairs.mean(axis=1)), ("score_ranking", pairs[:, ranking].mean(axis=1)):
        np.testing.assert_allclose(found[column].to_numpy()[own], expected[own], atol=0.05 * expected.std())
    tables = [pl.read_csv(layout.of_score(score).table) for score in (RELIANCE, INFLUENCE)]
    assert tables[0].schema == tables[1].schema


def test_neither_sketch_changes_the_others_score(llama, tmp_path):
    changes = {"both": {}, "full": {"late_rank": None}, "late": {"rank": None}}
    both, full, late = (
        tiny.run_jobs(tiny.write_study(tmp_path / name, llama, attribution=change)) for name, change in changes.items()
    )
    for score, alone in (INFLUENCE, full), (RELIANCE, late):
        tables = (pl.read_csv(layout.of_score(score).table).select("mean", "se") for layout in (both, alone))
        assert_frame_equal(*tables, rel_tol=1e-2)
    tiny.run_jobs(tiny.change_study(tmp_path / "both", scores="reliance"), only=["aggregate"])
    assert not list(tmp_path.glob("[lb]*/results/tiny/influence*"))


@given(st.lists(st.tuples(st.booleans(), st.booleans()), min_size=1, max_size=30), st.sampled_from(list(SCORES)))
def test_summed_queries_give_each_sets_mean_over_its_queries(flags, name):
    rng, score = np.random.default_rng(0), SCORES[name]
    answers = pl.DataFrame(flags, ["ranking", "correct"], orient="row")
    documents, asked = unit(rng.normal(size=(4, 6))), unit(rng.normal(size=(len(flags), 6)))
    sums = QuerySums(score, answers)
    for rows in np.array_split(np.arange(len(flags)), 2):
        sums.add(0, rows, asked[rows])
    found = score.against(sums.take(0).astype(float), sums.weights)(documents)
    pairs = score.against(asked, np.eye(len(flags)))(documents)
    for column, one in enumerate(sums.sets):
        members = answers.select(queries.QUERY_SETS[one]).to_series().to_numpy()
        np.testing.assert_allclose(found[:, column], pairs[:, members].mean(axis=1), atol=2e-3)


def test_many_queries_share_a_bounded_number_of_sums_without_bias(monkeypatch):
    monkeypatch.setattr(queries, "MOST_VECTORS", 16)
    rng = np.random.default_rng(0)
    documents, asked = (unit(rng.normal(size=(count, 20)) + np.linspace(0, 1, 20)) for count in (3, 200))
    sums = QuerySums(RELIANCE, pl.DataFrame({"ranking": np.arange(200) % 2 == 0, "correct": np.arange(200) % 5 == 0}))
    assert len(sums.weights) <= 16
    found = []
    for projection in range(400):
        sums.add(projection, np.arange(200), asked)
        found.append(RELIANCE.against(sums.take(projection).astype(float), sums.weights)(documents)[:, 0])
    exact = RELIANCE.against(asked, np.full((200, 1), 1 / 200))(documents)[:, 0]
    assert (np.abs(np.mean(found, axis=0) - exact) < 3 * np.std(found, axis=0) / 20).all()
    assert (np.std(found, axis=0) < (2 / len(sums.weights)) ** 0.5 * 1.2 * ((documents @ asked.T) ** 2).mean(1)).all()


def test_similarity_alone_needs_no_language_model_and_equals_the_stock_embeddings(llama, tmp_path):
    tiny.write_study(tmp_path, "nobody/nothing", scores=["Similarity"])
    layout = tiny.run_jobs(tiny.change_study(tmp_path, model={"similarity": str(llama)}), until="report")
    encoder, stock = Encoder(llama), tiny.stock(llama).model

    def embed(texts):
        states = (stock(torch.tensor(ids[None]).long()).last_hidden_state[0] for ids in encoder.heads(texts, 48))
        return unit(torch.stack([state.mean(0) for state in states]).detach().numpy())

    asked = [f"{q['question']} {q['choices'][q['answer']]}" for q in tiny.read_lines(tmp_path / "social.jsonl")]
    paths = layout.documents.format(shard=0), layout.curvature_documents
    documents, corpus = (embed(pl.read_parquet(path)["text"].to_list()) for path in paths)
    cosines = unit(documents - corpus.mean(axis=0)) @ unit(embed(asked) - corpus.mean(axis=0)).T
    found = pl.read_parquet(layout.of_score(SIMILARITY).scores.format(benchmark="social", shard=0))
    np.testing.assert_allclose(found["score"], (np.maximum(cosines, 0) ** 4).mean(axis=1), rtol=0.03, atol=1e-4)
    assert {path.name for path in (tmp_path / "results/tiny").glob("*.csv")} == {"similarity.csv", "skew.csv"}
    assert not (tmp_path / "results/tiny/sketches").exists()


def test_forget_sets_follow_the_score_that_the_study_names(llama, tmp_path):
    tiny.write_study(tmp_path, llama, unlearning={"score": "reliance"})
    layout = tiny.run_jobs(tmp_path, until="choose_forget")
    shortlist = pl.read_parquet(layout.shortlist.format(benchmark="social", topic=0))
    scores = pl.read_parquet(layout.of_score(RELIANCE).scores.format(benchmark="social", shard="*"))
    both = shortlist.join(scores, "id")
    assert both["score_ranking"].equals(both["score_ranking_right"])
    # The rescoring reads exact sketches, and the shard has rounded ones.
    own = both["by_projection"].to_numpy()[range(len(both)), both["projection"]]
    np.testing.assert_allclose(own, both["score_ranking"], atol=0.05 * own.std())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"scores": ["relience"]}, "Did you mean 'reliance'"),
        ({"scores": ["influence"], "attribution": {"rank": None}}, "influence needs the full sketch"),
        ({"attribution": {"rank": None, "late_rank": None}}, r"scores: \[similarity\]"),
        ({"scores": "reliance", "unlearning": {"benchmarks": "social"}}, "set unlearning.score: reliance"),
        ({"unlearning": {"score": "similarity"}}, "similarity, which is not in scores"),
    ],
)
def test_scores_that_cannot_be_had_are_refused(change, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tiny.write_study(tmp_path, "model", **change))
    with pytest.raises(InputError, match=message):
        load_study(["study.yaml"])


@pytest.mark.parametrize(("blocks", "share", "first"), [(30, 0.1, 27), (32, 0.1, 29), (6, 0.1, 4), (1, 0.1, 0)])
def test_the_late_sketch_takes_whole_blocks_from_the_end(blocks, share, first):
    names = [f"layers.{block}.mlp.fc{n}" for block in range(blocks) for n in (1, 2)]
    assert Shape(4, share).layers(["project_in", *names]) == names[2 * first :]
