from types import SimpleNamespace

import pytest
import torch
from peft import PeftModel
from safetensors.torch import load_file, save_file

import references
import tiny
from capmap.engine.adapters import WEIGHTS, Adapter, KeyedDropout
from capmap.errors import InputError

ITEMS = tiny.random_items([5, 50])


def adapted(folder, dropout=0.0, **hardware):
    adapter = Adapter(tiny.load(folder, **hardware), 4, 8, dropout)
    adapter.write(torch.randn(len(adapter.read()), generator=torch.Generator().manual_seed(0)) / 10)
    return adapter


@pytest.mark.parametrize("architecture", ["llama", "olmo3", "gpt_neox", "gpt2", "gemma2"])
def test_peft_loads_the_adapter_and_finds_the_same_loss_and_gradient(architecture, model_of, tmp_path):
    adapter = adapted(model_of(architecture))
    adapter.save(adapter.read(), tmp_path, "base")
    reference = PeftModel.from_pretrained(tiny.stock(model_of(architecture)), tmp_path, is_trainable=True).eval()
    loss = sum(references.mean_loss(reference, item) for item in ITEMS) / 2
    trained = {name: p for name, p in reference.named_parameters() if p.requires_grad}
    assert len(trained) == 2 * reference.config.num_hidden_layers * (2 if architecture.startswith("gpt") else 4)
    assert adapter.model.mean_loss(ITEMS) == pytest.approx(loss.item(), rel=1e-6)
    expected = torch.cat([piece.flatten() for piece in torch.autograd.grad(loss, list(trained.values()))])
    torch.testing.assert_close(adapter.gradient(ITEMS, [0]), expected)


def test_documents_of_5_and_50_tokens_give_one_gradient_in_one_row_or_two(llama):
    one, two = (adapted(llama, 0.3, row_tokens=room).gradient(ITEMS, [0]) for room in (100, 20))
    torch.testing.assert_close(one, two)
    assert not torch.allclose(one, adapted(llama, 0.3).gradient(ITEMS, [1]), atol=1e-4)


def test_dropout_drops_its_share_independently():
    keys = torch.randint(1 << 30, (2, 500), dtype=torch.int32, generator=torch.Generator().manual_seed(0)) * 2 + 1
    dropout = KeyedDropout(0.2, keys[0], SimpleNamespace())
    assert dropout(torch.ones(500, 500)).eq(1).all()
    dropout.row.tokens = keys[1]
    output = dropout(torch.ones(500, 500))
    assert output.eq(0).float().mean() == pytest.approx(0.2, abs=0.005)
    assert output.mean() == pytest.approx(1, abs=0.01)
    assert (torch.corrcoef(output) - torch.eye(500)).abs().max() < 0.25


def test_a_renamed_key_is_an_error(llama, tmp_path):
    adapter = adapted(llama)
    adapter.save(adapter.read(), tmp_path, "base")
    tensors = load_file(tmp_path / WEIGHTS)
    tensors["renamed"] = tensors.pop(next(iter(tensors)))
    save_file(tensors, tmp_path / WEIGHTS)
    with pytest.raises(InputError, match="does not fit"):
        adapter.load(tmp_path)
