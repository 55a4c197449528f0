from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import references
import tiny
from capmap.engine.hardware import ROW_TOKENS, choose_hardware
from capmap.engine.rows import lay_out, pack, pack_sharing
from capmap.tokens import Item

sequences = st.lists(st.lists(st.integers(3, 5), min_size=1, max_size=12).map(np.array), min_size=1, max_size=20)


@given(st.lists(st.integers(1, 50), max_size=60), st.integers(1, 80))
def test_packing_places_each_sequence_once_within_the_room(lengths, room):
    rows = pack(lengths, room)
    assert sorted(i for row in rows for i in row) == list(range(len(lengths)))
    loads = [sum(lengths[i] for i in row) for row in rows]
    assert all(load <= room or len(row) == 1 for load, row in zip(loads, rows, strict=True))
    assert sum(load <= room / 2 for load in loads) <= 1  # first fit leaves at most one row half empty


def test_rows_of_web_lengths_are_97_percent_full():
    lengths = np.clip(np.random.default_rng(0).lognormal(7, 1, 2304), 8, 4096).astype(int)
    assert lengths.sum() / len(pack(lengths.tolist(), 8192)) / 8192 > 0.97


@pytest.mark.parametrize("median", [500, 1100])
def test_an_unlearning_step_on_a_gpu_wastes_under_a_tenth_of_its_rows(median):
    hardware = replace(choose_hardware("cpu", "fp32", ROW_TOKENS["cuda"]), compiled=True)
    batches = np.clip(np.random.default_rng(0).lognormal(np.log(median), 1, (200, 16)), 8, 2048).astype(int)
    loads = np.array([batch[row].sum() for batch in batches for row in pack(batch, hardware.row_tokens)])
    assert loads.sum() / (loads + -loads % hardware.row_multiple).sum() > 0.9


@given(sequences, st.integers(1, 30), st.booleans(), st.sampled_from([1, 8]))
def test_each_token_sees_exactly_its_own_past(sequences, room, share, multiple):
    rows = pack_sharing(sequences, room) if share else pack(list(map(len, sequences)), room)
    assert sorted(i for row in rows for i in row) == list(range(len(sequences)))
    for members in rows:
        row = lay_out(sequences, members, share=share, multiple=multiple)
        assert row.used <= room or len(members) == 1
        assert len(row.ids) % multiple == 0
        k = np.arange(len(row.ids))
        for member, path in zip(members, row.paths, strict=True):
            for position, q in enumerate(path):
                seen = (k <= q) & (q < row.reach)
                assert row.ids[seen].tolist() == sequences[member][: position + 1].tolist()
                assert row.positions[seen].tolist() == list(range(position + 1))


def shared_items():
    prefix, *questions = (item.ids for item in tiny.random_items([30, 6, 11, 4, 4]))
    options = [[7], [8], [7, 9, 10]]
    return [Item(np.concatenate([prefix, q, option]), 30 + len(q)) for q in questions for option in options]


@pytest.mark.parametrize("architecture", tiny.ARCHITECTURES)
def test_a_shared_prefix_is_computed_once_and_changes_nothing(architecture, model_of):
    model, stock, items = tiny.load(model_of(architecture)), tiny.stock(model_of(architecture)), shared_items()
    expected = [-references.mean_loss(stock, item).item() * item.scored for item in items]
    np.testing.assert_allclose(model.score(items)[0], expected, rtol=1e-5)
    if model.packed:
        assert model.tokens == 30 + (6 + 11 + 4 + 4) + 4 * 2


def test_dynamic_rope_is_not_packed(tmp_path):
    rope = {"rope_type": "dynamic", "factor": 2.0, "rope_theta": 100.0}
    assert not tiny.load(tiny.save_model(tmp_path, rope_parameters=rope)).packed
