import numpy as np
import polars as pl
import pytest
import torch

import references
import tiny
from capmap.analysis.shortlists import assess_shortlist
from capmap.files import read_json
from capmap.scores import INFLUENCE
from capmap.shuffling import seed_of
from capmap.study import Unlearning
from capmap.tokens import Encoder, Item
from capmap.unlearning import selection


def topic(size):
    generator = np.random.default_rng(0)
    lengths = generator.lognormal(6, 1, size).astype(int) + 2
    ids = [f"{seed_of(i):016x}" for i in range(size)]
    return pl.DataFrame({"id": ids, "tokens": lengths, "score_ranking": np.log(lengths) + generator.normal(size=size)})


def arm(layout, name, benchmark="social", topic=0):
    return read_json(layout.arm.format(benchmark=benchmark, topic=topic, seed=0, arm=name) + "/arm.json")


def test_a_control_matches_in_count_and_length_and_differs_by_seed():
    pool = topic(20_000)
    targets = selection.leading(pool, "score_ranking", 200)
    first, second = (selection.matched_control(targets, pool, 2048, seed) for seed in (0, 1))
    assert len(set(first)) == 200
    assert not set(first) & set(targets["id"])
    assert len(set(first) & set(second)) < 60
    lengths = pl.DataFrame({"id": first}).join(pool, "id", maintain_order="left")["tokens"]
    np.testing.assert_allclose(lengths.clip(upper_bound=2048), targets["tokens"].clip(upper_bound=2048), rtol=0.05)
    assert first == selection.matched_control(targets, pool.reverse(), 2048, 0)


@pytest.mark.parametrize(("size", "expected"), [(399, 0), (400, 400), (5000, 1000), (40_000, 2000)])
def test_the_shortlist_is_a_twentieth_and_at_least_five_forget_sets(size, expected):
    assert len(selection.shortlist(topic(size), Unlearning())) == expected


def test_pairs_follow_the_protocol(llama, tmp_path):
    corpus = [record for record in tiny.documents() if record["topic"] < 2] + tiny.documents()[2:3]
    settings = {"topics": ["Arts", "Law"], "retain_guard": 1 + 1e-9, "retain_documents": 5, "max_steps": 40}
    layout = tiny.run_jobs(tiny.write_study(tmp_path, llama, [corpus], unlearning=settings), until="test")

    shortlist = pl.read_parquet(layout.shortlist.format(benchmark="social", topic=0))
    scores = pl.read_parquet(layout.of_score(INFLUENCE).scores.format(benchmark="social", shard="*"))
    both = shortlist.join(scores.select("id", "projection"), "id")
    own = both["by_projection"].to_numpy()[np.arange(len(both)), both["projection"]]
    np.testing.assert_allclose(own, both["score_ranking"], atol=2e-3)  # the stored sketch is int8
    forget = pl.read_parquet(layout.forget.format(benchmark="social", topic=0, seed=0))
    assert set(forget.filter(arm="influence")["id"]) == set(shortlist.top_k(2, by="rescored")["id"])
    assert forget["id"].n_unique() == 4
    assert set(forget["id"]) <= set(scores.filter(topic_id=0)["id"])
    assert pl.read_parquet(layout.retain.format(seed=0))["topic_id"].sort().to_list() == [0] * 5 + [1] * 5 + [2]

    assert arm(layout, "random")["steps"] == arm(layout, "influence")["steps"] < 40
    assert arm(layout, "random")["stop"] == "matched"
    assert "has 1 sampled documents, and a pair needs 4" in arm(layout, "random", topic=2)["reason"]

    before = pl.read_parquet(layout.baseline.format(evaluated="social")).filter(~pl.col("ranking"))
    after = pl.read_parquet(layout.evaluation.format(benchmark="social", seed=0, evaluated="social"))
    after = after.filter(~pl.col("ranking"), arm="influence")
    (pair,) = pl.read_csv(layout.pairs).to_dicts()
    assert len(before) == len(after) == 6
    assert (after["log_prob"] != before["log_prob"]).all()
    assert pair["damage_influence"] == pytest.approx(100 * (before["correct"].mean() - after["correct"].mean()))


@pytest.mark.parametrize("named", [None, {"arts": "guide"}])
def test_a_pair_of_bins_forgets_the_chosen_bin_against_the_topics_other(llama, tmp_path, named):
    settings = {"pairs": "bins", "bins": named, "topics": ["Arts", "Law"], "forget_documents": 4}
    layout = tiny.run_jobs(tiny.write_study(tmp_path, llama, unlearning=settings), until="test")
    scores = pl.read_parquet(layout.of_score(INFLUENCE).scores.format(benchmark="social", shard="*")).filter(topic_id=0)
    chosen = (
        1
        if named
        else scores.group_by("format_id").agg(pl.mean("score_ranking")).top_k(1, by="score_ranking")["format_id"][0]
    )
    forget = pl.read_parquet(layout.forget.format(benchmark="social+bins", topic=0, seed=0)).join(scores, "id")
    assert (
        sorted(forget.select("arm", "format_id").rows()) == [("influence", chosen)] * 4 + [("random", 1 - chosen)] * 4
    )
    assert forget["id"].n_unique() == 8
    assert arm(layout, "influence", "social+bins")["formats"] == [chosen]
    assert arm(layout, "influence", "social+bins", 2).get("reason") == (named and "no bin of the topic is named")
    assert pl.read_csv(layout.pairs)["benchmark"].to_list() == ["social+bins"] * (1 if named else 2)


@pytest.mark.parametrize(
    ("leading", "forget", "expected"), [(1, 2, [3]), (1, 3, [3, 2]), (2, 1, [3, 2]), (9, 1, [3, 2, 1])]
)
def test_leading_bins_hold_a_forget_set_and_leave_a_control(leading, forget, expected):
    scores = pl.DataFrame({"format_id": [0, 1, 2, 3] * 2}).with_columns(score_ranking=pl.col("format_id") / 1)
    assert selection.leading_formats(scores, Unlearning(leading_bins=leading, forget_documents=forget)) == expected


def test_the_reported_misses_of_a_shortlist_are_its_true_misses():
    rng, settings = np.random.default_rng(0), Unlearning()
    scores = rng.normal(size=(40_000, 1)) + 1.4 * rng.normal(size=(40_000, 16))
    pool = pl.DataFrame({"score_ranking": scores[range(40_000), np.arange(40_000) % 16]}).with_row_index("id")
    chosen = selection.shortlist(pool, settings)
    rescored = scores[chosen["id"]]
    chance = selection.chances(rescored, chosen, pool)
    found = assess_shortlist(chosen.with_columns(by_projection=rescored, rescored=rescored.mean(1), chance=chance), 200)
    missed = 1 - 200 / (scores.mean(1) >= np.sort(rescored.mean(1))[-200]).sum()
    assert missed > 0.4
    assert found["missed"] == pytest.approx(missed, abs=0.05)
    assert found["stability_by_chance"] == 0.1 < found["stability"] < 0.8
    assert selection.chances(rescored, chosen, chosen).min() == 1  # a whole topic misses nothing


def test_the_authors_protocol_shares_one_random_arm(llama, tmp_path):
    settings = {"control": "shared", "control_stops": "alone", "shared_documents": 7}
    stem = {"stem": {"files": "stem.jsonl"}}
    tiny.write_study(tmp_path, llama, unlearning=settings, attribution={"projections": 1}, benchmarks=stem)
    layout = tiny.run_jobs(tmp_path, until="test")
    assert len(list(tmp_path.glob("results/tiny/unlearning/arms/**/arm.json"))) == 3
    assert arm(layout, "random", "_shared")["documents"] == 7
    assert arm(layout, "random", "_shared")["stop"] != "matched"
    assert sorted(pl.read_csv(layout.pairs)["benchmark"]) == ["social", "stem"]


def test_a_bin_of_the_queries_own_text_tops_the_map_and_forgetting_it_raises_their_loss(llama, tmp_path):
    questions = tiny.read_lines(tiny.DEMO / "social_reasoning.jsonl")
    own = [f"Question: {q['question']}\nAnswer: {q['choices'][q['answer']]}" for q in questions]
    others = [record for record in tiny.documents() if (record["topic"], record["format"]) != (0, 1)]
    corpus = others + [{"text": text, "topic": 0, "format": 1} for text in own]

    # A little training, since random weights give every text nearly the same gradient.
    model, encoder = tiny.stock(llama), Encoder(llama)
    items = encoder.documents([record["text"] for record in corpus], 128)
    adam = torch.optim.Adam(model.parameters(), 3e-3)
    for index in np.random.default_rng(0).integers(len(items), size=400):
        adam.zero_grad()
        references.mean_loss(model, Item(items[index].ids)).backward()
        adam.step()
    model.save_pretrained(tiny.save_tokenizer(tmp_path / "model"))

    tiny.write_study(
        tmp_path,
        tmp_path / "model",
        [corpus],
        sample={"docs_per_bin": 12, "max_tokens": 128},
        attribution={"rank": 16},
        benchmarks={"social": {"files": "social.jsonl", "form": "cloze"}},
        unlearning={"forget_documents": 8, "batch_size": 4, "max_steps": 12, "tune_every": 100, "check_every": 12},
    )
    layout = tiny.run_jobs(tmp_path, until="evaluate")
    top = pl.read_csv(layout.of_score(INFLUENCE).table).top_k(1, by="mean").row(0, named=True)
    assert (top["topic_id"], top["format_id"]) == (0, 1)
    assert top["mean"] > 0
    before = pl.read_parquet(layout.baseline.format(evaluated="social"))["log_prob"].mean()
    after = pl.read_parquet(layout.evaluation.format(benchmark="social", seed=0, evaluated="social"))
    targeted, control = (after.filter(arm=name)["log_prob"].mean() for name in ("influence", "random"))
    assert targeted < min(before, control)
