import json

import numpy as np
import polars as pl
import pytest
import torch
from torch.nn.functional import cosine_similarity

import references
import tiny
from capmap.attribution.sketches import sketch_in_turns, sketch_items
from capmap.attribution.store import Sketches
from capmap.engine import fp8
from capmap.engine.sketching import Sketcher
from capmap.errors import InputError
from capmap.scores import INFLUENCE
from capmap.sketch_shapes import Shape
from capmap.tokens import Item

# Several are longer than the sliding windows, and one is scored from its middle, as a query is.
ITEMS = [*tiny.random_items([5, 50, 23, 3, 70, 9, 9]), Item(tiny.random_items([30], seed=1)[0].ids, start=26)]


def sketches(model, items, under=range(2), projections=2):
    sketcher = Sketcher(model, projections, {"full": Shape(8)}, seed=1)
    found = {}
    for members, rows, _ in sketcher.sketch(items, under):
        found |= dict(zip(members, rows["full"], strict=True))
    return torch.stack([found[i] for i in range(len(items))]), list(sketcher.layers)


@pytest.mark.parametrize("architecture", tiny.ARCHITECTURES)
def test_every_layer_equals_autograd_and_bergson(architecture, model_of, tmp_path):
    folder = model_of(architecture)
    model = tiny.load(folder, row_tokens=100)
    ours, layers = sketches(model, ITEMS)
    assert model.packed == (architecture != "gemma2")
    autograd = references.autograd_sketches(tiny.stock(folder), ITEMS, 8, seed=65)
    bergson = references.bergson_sketches(tiny.stock(folder), ITEMS, 8, 65, tmp_path)
    for reference in autograd, bergson:
        assert set(reference) == set(layers)
        expected = torch.stack([reference[name] for name in layers], 1)
        assert cosine_similarity(ours[:, 1], expected, dim=2, eps=1e-20).min() >= 0.9999
        torch.testing.assert_close(ours[:, 1].norm(dim=2), expected.norm(dim=2), rtol=1e-3, atol=0)


@pytest.mark.parametrize("beside", [{}, {"full": Shape(8)}])
@pytest.mark.parametrize("architecture", ["olmo3", "gpt2"])
def test_the_late_sketch_equals_autograd_with_or_without_the_full_one(architecture, beside, tmp_path):
    folder = tiny.save_model(tmp_path, architecture, **({"n_layer": 4} if architecture == "gpt2" else {}))
    sketcher = Sketcher(tiny.load(folder, row_tokens=1000), 2, beside | {"late": Shape(12, 0.1)}, seed=1)
    ((members, made, _),) = sketcher.sketch(ITEMS, range(2))
    assert {name.split(".")[1] for name in sketcher.sketches["late"].layers} == {"2", "3"}
    for name, sketch in sketcher.sketches.items():
        reference = references.autograd_sketches(tiny.stock(folder), ITEMS, sketch.rank, seed=65)
        expected = torch.stack([reference[layer] for layer in sketch.layers], 1)[members]
        assert ((made[name][:, 1] - expected).norm(dim=2) / expected.norm(dim=2)).max() < 1e-3


def test_a_document_alone_and_packed_has_one_sketch(model_of):
    alone, _ = sketches(tiny.load(model_of("olmo3"), row_tokens=1), ITEMS)
    packed, _ = sketches(tiny.load(model_of("olmo3"), row_tokens=1000), ITEMS)
    assert ((alone - packed).flatten(1).norm(dim=1) / alone.flatten(1).norm(dim=1)).max() < 1e-5


def test_one_projection_is_the_same_alone_and_among_others(llama):
    together, _ = sketches(tiny.load(llama), ITEMS, range(3), projections=3)
    alone, _ = sketches(tiny.load(llama), ITEMS, range(1, 2))
    torch.testing.assert_close(alone[:, 0], together[:, 1])
    assert cosine_similarity(together[:, 0].flatten(1), together[:, 1].flatten(1)).abs().max() < 0.3


def test_yarn_acts_on_full_attention_layers_only(tmp_path):
    """The checkpoint is in the form that OLMo 3 was published in, with one rope_scaling for the whole model."""

    def losses(layer_types, yarn):
        folder = tiny.save_model(tmp_path / f"{layer_types[-1]}-{yarn}", "olmo3", layer_types=layer_types)
        config = json.loads((folder / "config.json").read_text())
        del config["rope_parameters"]
        config |= {"rope_theta": 100.0, "rope_scaling": tiny.YARN if yarn else None}
        (folder / "config.json").write_text(json.dumps(config))
        ours = -tiny.load(folder).score(ITEMS)[0] / [item.scored for item in ITEMS]
        stock = tiny.stock(folder)
        np.testing.assert_allclose(ours, [references.mean_loss(stock, item).item() for item in ITEMS], rtol=1e-5)
        return ours

    sliding, mixed = ["sliding_attention"] * 4, ["sliding_attention"] * 3 + ["full_attention"]
    np.testing.assert_array_equal(losses(sliding, yarn=True), losses(sliding, yarn=False))
    assert np.abs(losses(mixed, yarn=True) - losses(mixed, yarn=False)).max() > 1e-3


def test_a_model_with_no_linear_layer_is_an_error(tmp_path):
    with pytest.raises(InputError, match="no linear layer"):
        Sketcher(tiny.load(tiny.save_model(tmp_path, num_hidden_layers=0)), 1, {"full": Shape(4)}, 0)


def test_skipped_documents_change_nothing_and_keep_their_places(llama):
    model = tiny.load(llama)
    sketcher, good = Sketcher(model, 2, {"full": Shape(8)}, 0), tiny.texts()[:3]
    clean = sketch_in_turns(sketcher, good, [0, 1, 0], 40)
    mixed = sketch_in_turns(sketcher, ["", good[0], "a", good[1], good[2]], [1, 0, 0, 1, 0], 40)
    assert [mixed["rows.0"].tolist(), mixed["rows.1"].tolist()] == [[1, 4], [3]]
    assert mixed["tokens"].tolist() == [0, 40, 0, 40, 40]
    assert mixed["cut"].tolist() == [False, True, False, True, True]
    for name in "values.0", "values.1", "scales.0", "scales.1":
        np.testing.assert_array_equal(mixed[name], clean[name])


def test_int8_keeps_each_layer(llama):
    exact, _ = sketches(tiny.load(llama), ITEMS)
    stored = sketch_items(Sketcher(tiny.load(llama), 2, {"full": Shape(8)}, 1), ITEMS)
    restored = torch.from_numpy(stored["values.1"] * stored["scales.1"][..., None])
    assert ((restored - exact[:, 1]).norm(dim=2) / exact[:, 1].norm(dim=2)).max() < 0.02


@pytest.mark.parametrize("architecture", ["llama", "gpt2"])
def test_fp8_is_close_and_does_not_depend_on_a_documents_neighbours(architecture, model_of):
    def stored(rounded, **hardware):
        made = sketch_items(
            Sketcher(tiny.load(model_of(architecture), **hardware), 1, {"full": Shape(8)}, 0, rounded), ITEMS
        )
        return torch.from_numpy(made["values.0"] * made["scales.0"][..., None]).flatten(1)

    assert 0.9 < cosine_similarity(stored(True), stored(False)).min() < 0.9999
    assert cosine_similarity(stored(True), stored(True, row_tokens=16)).min() > 0.9999


def test_simulated_fp8_equals_torchs_scaled_product():
    torch.manual_seed(0)
    x, (weight, scale) = torch.randn(1, 32, 64) * torch.rand(1, 32, 1) ** 4, fp8.factor(torch.randn(48, 64), True)
    tokens, token_scale = fp8.quantise(x[0])
    expected = torch._scaled_mm(tokens, weight.T, token_scale, scale.T, out_dtype=torch.float32)
    torch.testing.assert_close(fp8.times(x, weight, scale)[0], expected)


def test_an_empty_shard_needs_no_model(llama, tmp_path):
    layout = tiny.run_jobs(tiny.write_study(tmp_path, llama, sample={"docs_per_bin": 32, "block": 16}))
    assert "device" not in Sketches(layout.sketch.format(shard=1)).about["counts"]
    assert pl.read_csv(layout.of_score(INFLUENCE).table)["documents"].to_list() == [16] * 6


def test_the_fingerprint_follows_the_matrices(llama):
    settings = [(2, 8, 0), (2, 8, 0), (2, 8, 1), (1, 8, 0), (2, 4, 0)]
    sketchers = (Sketcher(tiny.load(llama), count, {"full": Shape(rank)}, seed) for count, rank, seed in settings)
    first, again, *others = (sketcher.fingerprints["projections"] for sketcher in sketchers)
    assert first == again
    assert len({first, *others}) == 4


def test_a_sum_over_ten_thousand_bf16_tokens_equals_the_float64_sum(tmp_path):
    model = tiny.load(tiny.save_model(tmp_path, max_position_embeddings=10_001, num_hidden_layers=1), precision="bf16")
    seen, head = [], model.head
    model.head = lambda *arguments: seen.append(head(*arguments)) or seen[-1]
    total = model.score(tiny.random_items([10_001]))[0][0]
    values = seen[0][0]
    assert len(values) == 10_000
    assert total == pytest.approx(sum(values.tolist()), rel=1e-12)


@pytest.mark.parametrize("limit", [80, 30])
def test_out_of_memory_takes_smaller_rows_and_gives_the_same_sketches(llama, limit):
    expected, _ = sketches(tiny.load(llama), ITEMS)
    model = tiny.load(llama)

    def refuse(module, inputs):
        if inputs[0].shape[1] > limit and not model.checkpointing:
            raise torch.OutOfMemoryError

    model.model.model.norm.register_forward_pre_hook(refuse)
    torch.testing.assert_close(sketches(model, ITEMS)[0], expected)
    assert model.room < model.hardware.row_tokens
    assert model.checkpointing == (limit < 69)  # the longest document has 69 inputs


def test_out_of_memory_with_nothing_left_to_try_is_an_error(llama):
    model = tiny.load(llama)

    def refuse(module, inputs):
        raise torch.OutOfMemoryError

    model.model.model.norm.register_forward_pre_hook(refuse)
    with pytest.raises(torch.OutOfMemoryError):
        model.score(ITEMS)
