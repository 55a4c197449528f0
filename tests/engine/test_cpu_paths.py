"""What only wide models and long sequences reach on a CPU: blocks of attention, oneDNN's products, and lanes."""

import threading

import numpy as np
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st
from torch.nn.functional import scaled_dot_product_attention

import references
import tiny
from capmap.engine.adapters import Adapter
from capmap.engine.blockwise import attend
from capmap.engine.lanes import GAIN, plan_lanes, side_by_side
from capmap.engine.sketching import Sketcher
from capmap.sketch_shapes import Shape

ITEMS = tiny.random_items([300, 290, 150, 140, 131, 40, 9, 9])
WIDE = {"llama": {"hidden_size": 256, "intermediate_size": 320}, "gpt2": {"n_embd": 256}}


@pytest.fixture(scope="module", params=WIDE)
def wide(request, tmp_path_factory):
    return tiny.save_model(
        tmp_path_factory.mktemp("wide"), request.param, initializer_range=0.03, **WIDE[request.param]
    )


@pytest.fixture(autouse=True)
def two_threads():
    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(threads)


@settings(max_examples=100)
@given(st.integers(1, 300), st.integers(0, 150), st.integers(1, 3), st.booleans(), st.none() | st.integers(1, 300))
@example(129, 0, 2, True, 64)
@example(129, 0, 2, True, 128)
@example(64, 1, 1, True, 1)
def test_blocks_of_attention_equal_one_dense_mask(count, before, group, causal, window):
    torch.manual_seed(0)
    q = torch.randn(2, 2 * group, count, 4, requires_grad=True)
    k, v = torch.randn(2, 2, 2, before + count, 4, requires_grad=True)
    behind = torch.arange(before, before + count)[:, None] - torch.arange(before + count)
    mask = (behind >= 0) & (behind < (window or 1000)) if causal else None
    ours = attend(q, k, v, 0.7, causal, window)
    dense = scaled_dot_product_attention(q, k, v, mask, scale=0.7, enable_gqa=True).transpose(1, 2)
    torch.testing.assert_close(ours, dense)
    pull = torch.randn(dense.shape)
    torch.testing.assert_close(*(torch.autograd.grad(o, (q, k, v), pull) for o in (ours, dense)), rtol=1e-4, atol=1e-4)


def watched(folder, **hardware):
    """The model, and the threads that it has run in."""
    model, threads = tiny.load(folder, **hardware), set()
    model.model.base_model.register_forward_pre_hook(lambda *_: threads.add(threading.current_thread()))
    return model, threads


def test_sketches_in_lanes_equal_autograd(wide):
    model, threads = watched(wide, row_tokens=100)
    sketcher = Sketcher(model, 1, {"full": Shape(8)}, 0)
    ours = {
        i: one[0]
        for members, rows, _ in sketcher.sketch(ITEMS, range(1))
        for i, one in zip(members, rows["full"], strict=True)
    }
    assert len(threads - {threading.current_thread()}) == 2
    reference = references.autograd_sketches(tiny.stock(wide), ITEMS, 8, seed=0)
    for i, expected in enumerate(torch.stack([reference[name] for name in sketcher.layers], 1)):
        assert ((ours[i] - expected).norm(dim=1) / expected.norm(dim=1)).max() < 1e-4


def test_scores_in_lanes_equal_the_stock_models(wide):
    (model, threads), stock, items = watched(wide), tiny.stock(wide), tiny.random_items([140] * 30)
    expected = [-references.mean_loss(stock, item).item() * item.scored for item in items]
    np.testing.assert_allclose(model.score(items)[0], expected, rtol=1e-5)
    assert len(threads - {threading.current_thread()}) == 2


def test_dropout_in_lanes_gives_the_gradient_of_one_row_through_stock_layers(wide, monkeypatch):
    def gradient(row_tokens):
        model, threads = watched(wide, row_tokens=row_tokens)
        adapter = Adapter(model, 4, 8, 0.3)
        adapter.write(torch.randn(len(adapter.read()), generator=torch.Generator().manual_seed(0)) / 30)
        return adapter.gradient(ITEMS, [0]), len(threads - {threading.current_thread()})

    ours, lanes = gradient(100)
    monkeypatch.setattr("capmap.engine.products.ONEDNN", False)
    expected, none = gradient(2000)
    assert (lanes, none) == (2, 0)
    assert (ours - expected).norm() < 1e-4 * expected.norm()


@given(st.lists(st.integers(1, 100), max_size=30), st.integers(1, 64), st.integers(0, 500))
def test_lanes_take_every_row_within_their_memory_and_are_never_the_slower_plan(sizes, threads, at_once):
    left = sizes
    for count, lanes in plan_lanes(sizes, threads, at_once):
        rows, left = left[:count], left[count:]
        assert len(rows) == count > 0
        assert threads % lanes == 0
        assert lanes == 1 or lanes * max(rows) <= at_once
        busy = np.zeros(lanes)
        for size in rows:
            busy[busy.argmin()] += size
        assert lanes * busy.max() <= GAIN * sum(rows)
    assert not left


def test_a_row_that_would_keep_a_lane_waiting_gets_all_the_threads():
    assert list(plan_lanes([900, 500, 500, 500], 2, 1000)) == [(1, 1), (2, 2), (1, 1)]


def test_a_failure_in_a_lane_stops_the_work_and_gives_the_threads_back():
    begun = []

    def work(piece):
        begun.append((torch.get_num_threads(), torch.is_grad_enabled()))
        return 6 // (3 - piece)

    with torch.no_grad():
        results = side_by_side(work, range(1000), 2)
        assert [next(results) for _ in range(3)] == [2, 3, 6]
        with pytest.raises(ZeroDivisionError):
            next(results)
    assert len(begun) < 10
    assert set(begun) == {(1, False)}
    assert torch.get_num_threads() == 2
