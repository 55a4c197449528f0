"""WebOrganizer's classifiers, on a small checkpoint in their layout, and the other labelling models."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch
import torch.nn.functional as F
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer
from transformers import AutoModel, AutoModelForSequenceClassification, AutoTokenizer, BertConfig

import tiny
from capmap.engine.hardware import choose_hardware
from capmap.engine.text_models import Classifier, Embedder
from capmap.errors import InputError
from capmap.hub import fetch_model
from capmap.plan import Plan
from capmap.study import Study

WIDTH, INNER, HEADS, LAYERS = 32, 48, 4, 2
CPU = choose_hardware("cpu", "fp32", 300)
TEXTS = [text[:size] for text, size in zip(tiny.texts(), [400, 9, 120, 60, 400, 30], strict=False)]


def save_gte(folder, labels, seed=0, **changes):
    """gte-base-en-v1.5's config and weight names, as its original code saves them."""
    linear = {"new.pooler.dense": (WIDTH, WIDTH), "classifier": (len(labels), WIDTH)}
    norms = ["new.embeddings.LayerNorm"]
    shapes = {"new.embeddings.word_embeddings.weight": (tiny.VOCABULARY, WIDTH)}
    for layer in (f"new.encoder.layer.{i}" for i in range(LAYERS)):
        linear[f"{layer}.attention.qkv_proj"], linear[f"{layer}.attention.o_proj"] = (3 * WIDTH, WIDTH), (WIDTH, WIDTH)
        linear[f"{layer}.mlp.down_proj"], shapes[f"{layer}.mlp.up_gate_proj.weight"] = (
            (WIDTH, INNER),
            (2 * INNER, WIDTH),
        )
        norms += [f"{layer}.attn_ln", f"{layer}.mlp_ln"]
    for name, shape in (linear | dict.fromkeys(norms, (WIDTH,))).items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    torch.manual_seed(seed)
    weights = {name: torch.randn(shape) * (0.02 if name.endswith("bias") else 0.4) for name, shape in shapes.items()}
    weights |= {f"{name}.weight": weights[f"{name}.weight"] + 1 for name in norms}
    save_file(weights, tiny.save_tokenizer(folder, "<s> $A </s>") / "model.safetensors", {"format": "pt"})
    config = {
        "model_type": "new",
        "architectures": ["NewForSequenceClassification"],
        "auto_map": {"AutoConfig": "Alibaba-NLP/new-impl--configuration.NewConfig"},
        "vocab_size": tiny.VOCABULARY,
        "hidden_size": WIDTH,
        "intermediate_size": INNER,
        "num_attention_heads": HEADS,
        "num_hidden_layers": LAYERS,
        "hidden_act": "gelu",
        "layer_norm_eps": 1e-12,
        "layer_norm_type": "layer_norm",
        "logn_attention_scale": False,
        "max_position_embeddings": 8192,
        "pack_qkv": True,
        "pad_token_id": 0,
        "position_embedding_type": "rope",
        "rope_scaling": {"factor": 2.0, "type": "ntk"},
        "rope_theta": 500000,
        "torch_dtype": "float32",
        "type_vocab_size": 0,
        "unpad_inputs": True,
        "use_memory_efficient_attention": True,
        "id2label": dict(enumerate(labels)),
    }
    (folder / "config.json").write_text(json.dumps(config | changes))
    return folder


def plain_gte(folder, text, limit=8192):
    """The architecture, written out for one text."""
    weights = load_file(folder / "model.safetensors")

    def linear(x, name):
        return F.linear(x, weights[f"{name}.weight"], weights.get(f"{name}.bias"))

    def norm(x, name):
        return F.layer_norm(x, (WIDTH,), weights[f"{name}.weight"], weights[f"{name}.bias"], 1e-12)

    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.enable_truncation(limit)
    ids, head = tokenizer.encode(text).ids, WIDTH // HEADS
    frequencies = (500000 * 2.0) ** (-torch.arange(0, head, 2) / head) / 2.0 ** (2 / head)
    turn = torch.polar(torch.ones(1), torch.arange(len(ids))[:, None] * frequencies)

    def rotated(x):
        z = torch.complex(*x.chunk(2, -1)) * turn
        return torch.cat([z.real, z.imag], -1)

    x = norm(weights["new.embeddings.word_embeddings.weight"][ids], "new.embeddings.LayerNorm")
    for layer in (f"new.encoder.layer.{i}" for i in range(LAYERS)):
        q, k, v = linear(x, f"{layer}.attention.qkv_proj").view(-1, 3, HEADS, head).permute(1, 2, 0, 3)
        attended = ((rotated(q) @ rotated(k).mT / head**0.5).softmax(-1) @ v).transpose(0, 1).flatten(1)
        x = norm(x + linear(attended, f"{layer}.attention.o_proj"), f"{layer}.attn_ln")
        up, gate = linear(x, f"{layer}.mlp.up_gate_proj").chunk(2, -1)
        x = norm(x + linear(up * F.gelu(gate), f"{layer}.mlp.down_proj"), f"{layer}.mlp_ln")
    return linear(linear(x[0], "new.pooler.dense").tanh(), "classifier").numpy()


def test_the_classifier_gives_the_plain_logits_here_and_in_a_fresh_process(tmp_path):
    folder = save_gte(tmp_path, ["a", "b", "c"])
    classifier = Classifier(folder, CPU, 150)
    logits = classifier.logits(classifier.tokenize(TEXTS))
    assert classifier.packed
    np.testing.assert_allclose(logits, [plain_gte(folder, text, 150) for text in TEXTS], atol=2e-3)
    code = (
        "import sys; from pathlib import Path; from capmap.engine import hardware, text_models;"
        "c = text_models.Classifier(Path(sys.argv[1]), hardware.choose_hardware('cpu', 'fp32', 300), 150);"
        "print(c.logits(c.tokenize(sys.argv[2:])).tolist())"
    )
    fresh = subprocess.run([sys.executable, "-c", code, folder, *TEXTS], capture_output=True, check=True).stdout
    assert json.loads(fresh) == logits.tolist()


def test_a_missing_weight_or_an_unknown_variant_is_refused(tmp_path):
    weights = load_file(save_gte(tmp_path, ["a", "b"]) / "model.safetensors")
    save_file({name: w for name, w in weights.items() if "pooler" not in name}, tmp_path / "model.safetensors")
    with pytest.raises(InputError, match=r"lacks 2 weights.*pooler"):
        Classifier(tmp_path, CPU, 100)
    with pytest.raises(InputError, match="logn_attention_scale is not supported"):
        Classifier(save_gte(tmp_path, ["a", "b"], logn_attention_scale=True), CPU, 100)


def test_the_default_pair_reads_urls_and_its_twins_take_the_rest(llama, tmp_path):
    """Folders with the Hub's names stand in for the Hub. The format classifiers list their labels in another order."""
    orders = {"Topic": ["LABEL_0", "Health", "LABEL_2"], "Format": ["guide", "story"]}
    names = [(axis, twin) for axis in orders for twin in ("", "-NoURL")]
    folders = {
        (axis, twin): save_gte(tmp_path / "WebOrganizer" / f"{axis}Classifier{twin}", orders[axis], seed)
        for seed, (axis, twin) in enumerate(names)
    }
    places = [lambda url: {"url": url}, lambda url: {"metadata": {"warc_url": url}}, lambda url: {"url": None}]
    records = [{"text": text} | places[i % 3](f"https://example.org/{i}") for i, text in enumerate(tiny.texts()[:24])]
    tiny.write_study(tmp_path, llama, [records], labels={"method": "classifier"})
    labels = pl.read_parquet(tiny.run_jobs(tmp_path, until="label").labels.format(part=0)).sort("row")
    for axis, ids in ("Topic", [0, 1, 2]), ("Format", [1, 0]):
        inputs = [("-NoURL", "") if i % 3 == 2 else ("", f"https://example.org/{i}\n\n") for i in range(24)]
        logits = [
            plain_gte(folders[axis, twin], url + r["text"]) for (twin, url), r in zip(inputs, records, strict=True)
        ]
        assert labels[f"{axis.lower()}_id"].to_list() == [ids[row.argmax()] for row in logits]
        assert labels[f"{axis.lower()}_id"].n_unique() > 1


def test_without_urls_only_the_twins_are_fetched():
    settings = {"name": "s", "model": {"documents": "m"}, "corpus": {"files": "f"}, "benchmarks": {"socialiqa": {}}}
    models = Plan(Study(**settings, labels={"use_url": False})).label_models
    assert set(models.values()) == {"WebOrganizer/TopicClassifier-NoURL", "WebOrganizer/FormatClassifier-NoURL"}


def test_another_classifier_equals_transformers_one_text_at_a_time(tmp_path):
    torch.manual_seed(0)
    config = BertConfig(vocab_size=tiny.VOCABULARY, max_position_embeddings=64, initializer_range=0.3, **tiny.SHAPE)
    model = AutoModelForSequenceClassification.from_config(config).eval()
    model.save_pretrained(tiny.save_tokenizer(tmp_path, "<s> $A </s>"))
    tokenizer = AutoTokenizer.from_pretrained(tmp_path)
    expected = [
        model(torch.tensor([tokenizer.encode(t, truncation=True, max_length=64)])).logits[0].tolist() for t in TEXTS
    ]
    classifier = Classifier(tmp_path, CPU, 8192)
    np.testing.assert_allclose(classifier.logits(classifier.tokenize(TEXTS)), expected, atol=1e-4)


def test_a_real_embedding_model_equals_mean_pooling_and_finds_plain_topics(llama, tmp_path):
    folder = fetch_model("sentence-transformers/all-MiniLM-L6-v2")["path"]
    model, tokenizer, texts = (
        AutoModel.from_pretrained(folder),
        AutoTokenizer.from_pretrained(folder),
        [*TEXTS, "word " * 999],
    )
    with torch.no_grad():
        states = [model(**tokenizer(t, truncation=True, max_length=256, return_tensors="pt"))[0].mean(1) for t in texts]
    embedder = Embedder(Path(folder), CPU, 8192)
    np.testing.assert_allclose(embedder.embed(embedder.tokenize(texts)), F.normalize(torch.cat(states)), atol=1e-5)

    pages = ["The judge sentenced the thief.", "The gallery shows oil paintings.", "The doctor treated my fever."]
    tiny.write_study(tmp_path, llama, [[{"text": page} for page in pages]], labels={"method": "embedding"})
    (tmp_path / "taxonomy.yaml").write_text("topics: [Arts, Health, {name: Third, description: courts and crime}]")
    labels = pl.read_parquet(tiny.run_jobs(tmp_path, until="label").labels.format(part=0)).sort("row")
    assert labels.select("topic_id", "format_id").rows() == [(2, 0), (0, 0), (1, 0)]
