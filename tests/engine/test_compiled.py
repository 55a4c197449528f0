"""The GPU's path: on a GPU where there is one, and on the CPU as far as torch allows."""

import dataclasses
from functools import partial

import numpy as np
import pytest
import torch
from torch.nn.functional import cosine_similarity, cross_entropy

import tiny
from capmap.engine.adapters import Adapter
from capmap.engine.hardware import choose_hardware
from capmap.engine.head import Head
from capmap.engine.language_model import LanguageModel
from capmap.engine.loading import blocks
from capmap.engine.sketching import Sketcher
from capmap.sketch_shapes import Shape
from capmap.tokens import Item

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
ITEMS = tiny.random_items([5, 200, 23, 3, 70, 9, 130])  # some reach far past the sliding window


@pytest.fixture(scope="module")
def olmo(tmp_path_factory):
    return tiny.save_model(tmp_path_factory.mktemp("olmo"), "olmo3", hidden_size=128, num_key_value_heads=2)


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()


def sketch(model, fp8=False):
    rows = list(Sketcher(model, 2, {"full": Shape(16), "late": Shape(24, 0.1)}, 0, fp8).sketch(ITEMS, range(2)))
    order = np.argsort([member for members, _, _ in rows for member in members])
    both = [torch.cat([sketches.flatten(1) for sketches in made.values()], 1) for _, made, _ in rows]
    return torch.cat(both).cpu()[order]


def gradient(model):
    adapter = Adapter(model, 4, 8, 0.1)
    weights = torch.randn(len(adapter.read()), generator=torch.Generator().manual_seed(0)) / 20
    adapter.write(weights)
    return adapter.gradient(ITEMS, [0]).cpu()[None]


def scores(model):
    items = [Item(np.concatenate([ITEMS[4].ids, item.ids]), 71) for item in ITEMS]
    return torch.from_numpy(model.score(items)[0])[None]


@pytest.mark.filterwarnings("ignore:flex_attention called without")
def test_flex_attention_on_padded_rows_equals_attention_by_sequence(olmo):
    hardware = dataclasses.replace(choose_hardware("cpu", "fp32", 512), compiled=True)
    with torch.compiler.set_stance("force_eager"):
        model = LanguageModel.load(olmo, hardware)
        torch.testing.assert_close(scores(model), scores(tiny.load(olmo)), rtol=1e-5, atol=0)
    assert model.row_tokens % 128 == 0
    assert model.row_tokens > model.tokens


@pytest.mark.parametrize(("work", "wider"), [(sketch, 1), (partial(sketch, fp8=True), 1), (gradient, 0)])
def test_blocks_trace_whole_and_share_their_compilations(olmo, work, wider):
    """Flex attention has no backward pass on a CPU, so this traces the blocks around attention by sequence."""
    graphs = []

    def backend(graph, inputs):
        graphs.append(graph)
        return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)

    model = tiny.load(olmo, row_tokens=1024)  # one row: here, unlike on a GPU, each row has its own shape
    for block in blocks(model.model):
        block.compile(backend=backend, fullgraph=True, dynamic=False)
    torch.testing.assert_close(work(model), work(tiny.load(olmo)), rtol=1e-4, atol=1e-5)
    # The first block, the other sliding ones, and the full one; the late sketch makes one sliding block wider.
    assert len(graphs) == 3 + wider


def test_another_row_or_projection_compiles_nothing_new(olmo):
    graphs, model = [], tiny.load(olmo)

    def backend(graph, inputs):
        graphs.append(graph)
        return graph

    for block in blocks(model.model)[1:3]:
        block.compile(backend=backend, fullgraph=True, dynamic=False)
    sketcher = Sketcher(model, 2, {"full": Shape(4)}, 0)
    for projection in range(2):
        list(sketcher.sketch(tiny.random_items([30, 7], seed=projection), range(projection, projection + 1)))
    assert len(graphs) == 1


@pytest.mark.parametrize(("compiled", "words"), [(True, 100), (False, 2049)])  # padded; in pieces, the last of one word
def test_the_head_equals_autograd(compiled, words):
    torch.manual_seed(0)
    weight, hidden = torch.randn(words, 8), torch.randn(1500, 8, requires_grad=True)
    targets = torch.cat(
        [torch.randint(words, (1000,)), (hidden[1000:-1] @ weight.T).argmax(1), torch.tensor([words - 1])]
    )
    with torch.compiler.set_stance("force_eager"):
        ours, greedy = Head(weight, compiled)(hidden, targets)
    assert torch.equal(greedy, (hidden @ weight.T).argmax(1) == targets)
    plain, scale = (
        -cross_entropy(hidden.double() @ weight.T.double(), targets, reduction="none").float(),
        torch.randn(1500),
    )
    torch.testing.assert_close(ours, plain)
    torch.testing.assert_close(*(torch.autograd.grad(values, hidden, scale) for values in (ours, plain)))


@pytest.mark.parametrize("work", [sketch, gradient, scores])
def test_bf16_agrees_with_fp32_on_the_cpu(olmo, work):
    assert cosine_similarity(work(tiny.load(olmo, precision="bf16")), work(tiny.load(olmo))).min() >= 0.99


@needs_gpu
@pytest.mark.parametrize("work", [sketch, gradient, scores])
@pytest.mark.parametrize(
    ("precision", "row_tokens", "least"), [("fp32", 512, 0.9999), ("fp32", 16, 0.9999), ("bf16", 512, 0.99)]
)
def test_the_gpu_agrees_with_the_cpu(olmo, work, precision, row_tokens, least):
    ours = work(tiny.load(olmo, device="cuda", precision=precision, row_tokens=row_tokens))
    assert cosine_similarity(ours, work(tiny.load(olmo))).min() >= least


@needs_gpu
def test_fp8_on_the_gpu_agrees_with_its_simulation(olmo):
    if torch.cuda.get_device_capability() < (8, 9):
        pytest.skip("this GPU has no fp8")
    ours = sketch(tiny.load(olmo, device="cuda", precision="bf16"), fp8=True)
    assert cosine_similarity(ours, sketch(tiny.load(olmo), fp8=True)).min() >= 0.9
