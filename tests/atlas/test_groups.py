"""The atlas's groups of documents, from which a quadratic score follows."""

from types import SimpleNamespace

import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from capmap.attribution.atlas import bin_vectors
from capmap.scores import RELIANCE

WIDTH = 200
WHITENING = SimpleNamespace(origin={}, path="", sketch="", layers=None, about={"layers": [0]}, under=lambda k: {})


def atlas_of(vectors, topics, groups):
    chunks = [(np.arange(len(vectors)), vectors[:, None].astype(np.float32))]
    sketches = SimpleNamespace(require=lambda *_: None, chunks=lambda *_: chunks)
    documents = pl.DataFrame({"topic_id": topics}).with_columns(format_id=0)
    return bin_vectors([(documents, sketches)], WHITENING, 0, groups)


def draw(rng, count):
    vectors = rng.normal(size=(count, WIDTH)) + rng.normal(size=(count, 1)) + 0.3
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def scorer_of(rng):
    return RELIANCE.against(draw(rng, 10), np.full((10, 1), 0.1))


@given(st.lists(st.integers(1, 8), min_size=1, max_size=4))
def test_reliance_is_exact_while_each_document_has_a_group(sizes):
    rng, topics = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes)
    vectors, scorer = draw(rng, len(topics)), scorer_of(rng)
    expected = np.bincount(topics, scorer(vectors)[:, 0]) / sizes
    np.testing.assert_allclose(atlas_of(vectors, topics, 8).scores(scorer)[:, 0], expected, atol=1e-3)


def test_it_is_unbiased_with_larger_groups_and_after_merging():
    rng = np.random.default_rng(0)
    vectors, scorer = draw(rng, 45), scorer_of(rng)
    shuffled = np.vstack([rng.permutation(vectors) for _ in range(600)])
    atlas = atlas_of(shuffled, np.repeat(np.arange(600), 45), 8)
    for one in atlas, atlas.of_at_least(10):
        found = one.scores(scorer)[:, 0]
        assert abs(found.mean() - scorer(vectors).mean()) < 3 * found.std() / 600**0.5 < 0.1 * found.mean()


@given(st.lists(st.integers(1, 60), min_size=1, max_size=3), st.integers(2, 32))
def test_a_released_group_is_the_mean_of_ten_documents_or_more(sizes, groups):
    # Each document is one axis, so a vector shows which documents it holds.
    topics = np.repeat(np.arange(len(sizes)), sizes)
    released = atlas_of(np.eye(WIDTH)[: len(topics)], topics, groups).of_at_least(10)
    assert {n for n, size in enumerate(sizes) if size >= 40} <= set(released.bins[:, 0])
    for n, (topic, _) in enumerate(released.bins):
        values, scales = (part[n][released.sizes[n] > 0] for part in released.deviations)
        members = (released.means[n] + values * scales[:, None]) * released.sizes[n][: len(values), None]
        np.testing.assert_allclose(members, members.round(), atol=0.2)
        assert (members.round().sum(axis=0)[: len(topics)] == (topics == topic)).all()
        assert len(members) >= 2 and members.round().sum(axis=1).min() >= 10
