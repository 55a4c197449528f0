from pathlib import Path

import pytest
import torch

import references
import tiny
from capmap.engine.hardware import choose_hardware
from capmap.engine.language_model import LanguageModel
from capmap.engine.sketching import Sketcher
from capmap.errors import InputError
from capmap.hub import fetch_model
from capmap.sketch_shapes import Shape


@pytest.fixture(scope="module")
def pythia():
    return Path(fetch_model("EleutherAI/pythia-70m")["path"])


@pytest.fixture
def default_with_bf16(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": True})
        hardware = choose_hardware("cpu")
    assert hardware.precision == "bf16"
    return hardware


def test_pythias_sketches_are_right_by_default_where_the_hardware_has_bf16(pythia, default_with_bf16, caplog):
    model = LanguageModel.load(pythia, default_with_bf16)
    assert model.describe()["precision"] == "fp32"
    assert "Going on in fp32" in caplog.text
    with pytest.raises(InputError, match=r"engine\.fp8: false"):
        Sketcher(model, 1, {"full": Shape(8)}, 0, fp8=True)
    sketcher, items = Sketcher(model, 1, {"full": Shape(8)}, 0), model.encoder.documents(tiny.texts()[:1], 48)
    ((_, made, _),) = sketcher.sketch(items, range(1))
    ours = made["full"]
    reference = references.autograd_sketches(tiny.stock(pythia), items, 8, seed=0)
    expected = torch.stack([reference[name] for name in sketcher.layers], 1)
    assert (ours[:, 0] - expected).norm() < 0.01 * expected.norm()


def test_bf16_that_was_asked_for_is_kept_with_a_warning(pythia, caplog):
    assert tiny.load(pythia, precision="bf16").describe()["precision"] == "bf16"
    assert "Set engine.precision: fp32" in caplog.text


@pytest.mark.parametrize("architecture", tiny.ARCHITECTURES)
def test_a_model_that_bears_bf16_keeps_it_and_the_check_leaves_no_trace(
    architecture, model_of, default_with_bf16, caplog
):
    model, items = LanguageModel.load(model_of(architecture), default_with_bf16), tiny.random_items([20])
    assert (model.describe()["precision"], model.tokens, caplog.text) == ("bf16", 0, "")
    assert model.score(items)[0] == model.score(items)[0]
