"""A benchmark's questions as the engine's items: to score, and to sketch."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from capmap.benchmarks.prompts import Question
from capmap.errors import InputError
from capmap.tokens import Encoder, Item

if TYPE_CHECKING:
    from capmap.engine.language_model import LanguageModel


def _questions(table: pl.DataFrame) -> Iterator[Question]:
    return (Question(*fields) for fields in table.select("text", "choices", "answer").iter_rows())


def requests(table: pl.DataFrame) -> list[tuple[str, list[str]]]:
    """Each question's few-shot context and its continuations."""
    asked = zip(_questions(table), table["preamble"], table["form"], strict=True)
    return [(preamble + question.block(form), question.continuations(form)) for question, preamble, form in asked]


class Exam:
    """Tokenised once, and taken by as many adapters as there are."""

    def __init__(self, table: pl.DataFrame, encoder: Encoder) -> None:
        self.table = table
        pairs = [(context, option) for context, options in requests(table) for option in options]
        self.items = encoder.answers([context for context, _ in pairs], [option for _, option in pairs])
        self.characters = np.array([len(option) for _, option in pairs])
        self.counts = table["choices"].list.len().to_numpy().astype(int)
        self.firsts = np.cumsum(self.counts) - self.counts

    def take(self, model: "LanguageModel") -> pl.DataFrame:
        """Options compare per character, which for letters is the same as comparing them raw.

        A free-text answer is right when greedy decoding would begin with it.
        """
        log_probs, greedy = model.score(self.items)
        answers = self.table["answer"].to_numpy()
        picks = np.array([options.argmax() for options in np.split(log_probs / self.characters, self.firsts[1:])])
        return self.table.select("question", "ranking").with_columns(
            correct=np.where(self.counts > 1, picks == answers, greedy[self.firsts]),
            log_prob=log_probs[self.firsts + answers],
            cut=np.logical_or.reduceat([item.cut for item in self.items], self.firsts),
        )


def unanswered(table: pl.DataFrame) -> pl.DataFrame:
    """Make the table of answers for questions that no model has answered."""
    return table.select("question", "ranking").with_columns(correct=pl.lit(None, pl.Boolean), cut=False)


def solved_texts(table: pl.DataFrame) -> list[str]:
    """Write each question with its gold answer, as plain text."""
    return [f"{question.text} {question.choices[question.answer]}" for question in _questions(table)]


def _in_chat(questions: list[Question], folder: Path) -> list[str]:
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    if not tokenizer.chat_template:
        raise InputError(f"{folder} has no chat template. Choose another attribution.query_template.")
    turns = [[{"role": "user", "content": question.text}] for question in questions]
    return tokenizer.apply_chat_template(turns, tokenize=False, add_generation_prompt=True)


def query_items(table: pl.DataFrame, encoder: Encoder, template: str, loss: str, max_tokens: int) -> list[Item]:
    """The bare questions with their gold answers, without examples."""
    questions = list(_questions(table))
    if template == "chat":
        prompts, answers = _in_chat(questions, encoder.folder), [q.choices[q.answer] for q in questions]
    else:
        prompts, answers = (
            [q.block(template) for q in questions],
            [q.continuations(template)[q.answer] for q in questions],
        )
    items = encoder.answers(prompts, answers, max_tokens)
    return items if loss == "answer" else [Item(item.ids, cut=item.cut) for item in items]
