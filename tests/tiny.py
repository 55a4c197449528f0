"""Tiny models with random weights, and tiny studies of them."""

import contextlib
import json
from functools import cache
from pathlib import Path

import pytest
import yaml

from capmap import HOME

SHARED = HOME.parent / "shared"
DEMO = HOME / "resources" / "demo"
VOCABULARY = 400
SHAPE = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "num_attention_heads": 4}
YARN = {"rope_type": "yarn", "factor": 8.0, "original_max_position_embeddings": 64, "rope_theta": 100.0}
ARCHITECTURES = {
    "llama": SHAPE | {"num_key_value_heads": 2, "tie_word_embeddings": True},
    "mistral": SHAPE | {"num_key_value_heads": 2, "sliding_window": 8},
    "olmo2": SHAPE,
    "olmo3": SHAPE
    | {
        "num_hidden_layers": 4,
        "sliding_window": 8,
        "layer_types": ["sliding_attention"] * 3 + ["full_attention"],
        "rope_scaling": YARN,
        "rope_theta": 100.0,
    },
    "qwen2": SHAPE
    | {"num_key_value_heads": 2, "use_sliding_window": True, "sliding_window": 8, "max_window_layers": 1},
    "qwen3": SHAPE | {"num_key_value_heads": 1, "head_dim": 16},
    "gpt_neox": SHAPE,
    "gpt2": {"n_embd": 32, "n_layer": 2, "n_head": 4, "scale_attn_by_inverse_layer_idx": True},
    # Not packable: it caps its attention scores and its logits.
    "gemma2": SHAPE | {"num_key_value_heads": 2, "head_dim": 8, "final_logit_softcapping": 2.0},
}

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the public test data is not beside the checkout")


def read_lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def write_lines(path, records):
    Path(path).write_text("".join(json.dumps(record) + "\n" for record in records))
    return Path(path)


@cache
def texts():
    return sorted({record["text"] for path in DEMO.glob("corpus-*") for record in read_lines(path)} - {""})


def save_tokenizer(folder, template="$A", chat_template=None):
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers
    from transformers import PreTrainedTokenizerFast

    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    special = ["<pad>", "<s>", "</s>"]
    trainer = trainers.BpeTrainer(
        vocab_size=VOCABULARY, special_tokens=special, initial_alphabet=alphabet, show_progress=False
    )
    tokenizer.train_from_iterator(texts(), trainer)
    tokenizer.post_processor = processors.TemplateProcessing(template, special_tokens=[("<s>", 1), ("</s>", 2)])
    names = dict(zip(["pad_token", "bos_token", "eos_token"], special, strict=True))
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, chat_template=chat_template, **names).save_pretrained(folder)
    return Path(folder)


def save_model(folder, architecture="llama", seed=0, **changes):
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM

    tokens = {"vocab_size": VOCABULARY, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
    settings = ARCHITECTURES[architecture] | tokens | {"max_position_embeddings": 512, "initializer_range": 0.1}
    torch.manual_seed(seed)
    model = AutoModelForCausalLM.from_config(
        AutoConfig.for_model(architecture, **json.loads(json.dumps(settings | changes)))
    )
    for name, parameter in model.named_parameters():
        if name.endswith("bias"):  # zero at first, which would hide a bias that is left out
            parameter.data.normal_(std=0.1)
    model.save_pretrained(folder)
    return save_tokenizer(folder)


def load(folder, **hardware):
    from capmap.engine.hardware import choose_hardware
    from capmap.engine.language_model import LanguageModel

    return LanguageModel.load(Path(folder), choose_hardware(**{"device": "cpu", "precision": "fp32"} | hardware))


def stock(folder):
    import torch
    from transformers import AutoModelForCausalLM

    return AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32, attn_implementation="eager").eval()


def random_items(lengths, seed=0):
    import numpy as np

    from capmap.tokens import Item

    generator = np.random.default_rng(seed)
    return [Item(generator.integers(3, VOCABULARY, length).astype(np.int32)) for length in lengths]


def documents():
    """96 documents in 3 x 2 bins."""
    return [{"text": text, "topic": i % 3, "format": i // 3 % 2} for i, text in enumerate(texts())]


def write_study(folder, model, corpus=None, **sections):
    """A study with its files. `sections` update the settings, one level deep."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    corpus = [documents()[:40], documents()[40:]] if corpus is None else corpus
    for number, records in enumerate(corpus):
        write_lines(folder / f"pages-{number}.jsonl", records)
    (folder / "taxonomy.yaml").write_text("topics: [Arts, Health, Law]\nformats: [Story, Guide]\n")
    for name, source in ("social", "social_reasoning"), ("stem", "stem_knowledge"):
        write_lines(folder / f"{name}.jsonl", read_lines(DEMO / f"{source}.jsonl"))
    settings = {
        "name": "tiny",
        "model": {"documents": str(model)},
        "corpus": {"files": "pages-*.jsonl"},
        "labels": {"method": "columns", "taxonomy": "taxonomy.yaml"},
        "sample": {"docs_per_bin": 6, "max_tokens": 48, "block": 4},
        "attribution": {"projections": 2, "rank": 4, "late_rank": 6, "curvature_documents": 40, "downweight": 50},
        "benchmarks": {"social": {"files": "social.jsonl"}},
        "unlearning": {"topics": ["Arts"], "seeds": [0], "forget_documents": 2, "batch_size": 2, "max_steps": 4}
        | {"learning_rate": 1e-3, "tune_every": 3, "check_every": 2, "check_documents": 4},
        "engine": {"device": "cpu", "precision": "fp32"},
    }
    (folder / "study.yaml").write_text(yaml.safe_dump(settings))
    return change_study(folder, **sections)


def change_study(folder, **sections):
    path = Path(folder) / "study.yaml"
    settings = yaml.safe_load(path.read_text())
    for name, section in sections.items():
        settings[name] = settings.get(name, {}) | section if isinstance(section, dict) else section
    path.write_text(yaml.safe_dump(settings))
    return Path(folder)


def run_jobs(folder, until="aggregate", only=None):
    """A study's jobs in this process, which spares each of them the import of torch. Returns its layout."""
    from capmap.jobs.running import run_stages
    from capmap.layout import Layout
    from capmap.stages import stages_between
    from capmap.study_file import load_study

    with contextlib.chdir(folder):
        layout = Layout.of("tiny")
        run_stages(load_study(["study.yaml"]), layout, only or stages_between("fetch_model", until))
    return Layout(Path(folder) / layout.root)
