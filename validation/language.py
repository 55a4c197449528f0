"""An invented language in which chosen bins teach chosen skills, and decoy bins only use the same words."""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import polars as pl

TOPICS, SENTENCES = 6, 3
SKILLS = ("recall", "agree", "compare")
DECOYS = ("reversed", "mentions")
PLAIN_BINS = 3  # in each topic
# The chance that a sentence of a teacher or its decoys is about their skill. Each topic has one of these doses.
DOSES = (0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


@dataclass(frozen=True)
class Skill:
    prompt: str
    subjects: list[str]
    answers: list[str]
    answer: Callable[[Sequence[str]], str]  # from a prompt's subjects

    def draw(self, chance: random.Random, subjects: Sequence[str]) -> tuple[list[str], list[str]]:
        """A prompt's words, and its subjects."""
        chosen = chance.sample(subjects, self.prompt.count("{}"))
        return self.prompt.format(*chosen).split(), chosen


class World:
    """Each topic has a teacher of each skill. It has subjects of its own, unless `overlap` teachers share each."""

    def __init__(self, seed: int, skills: Sequence[str] = SKILLS, overlap: int = 1) -> None:
        self.chance = chance = random.Random(seed)
        syllables = ["".join(pair) for pair in product("bdfgklmnprstvz", "aeiou")]
        words = iter(chance.sample(["".join(pair) for pair in product(syllables, repeat=2)], 400))

        def new(count: int) -> list[str]:
            return [next(words) for _ in range(count)]

        # Answers are common to all teachers. A decoy would teach a rare answer just by using it.
        names, things, numbers, places, colours, sides = map(new, (8 * TOPICS, 4 * TOPICS, 4 * TOPICS, 8, 4, 2))
        home = {name: chance.choice(places) for name in names}
        colour = {thing: colours[i // TOPICS] for i, thing in enumerate(things)}
        known = {
            "recall": Skill("{} lives in", names, places, lambda s: home[s[0]]),
            "agree": Skill("{} near {} is", things, colours, lambda s: colour[s[0]]),
            "compare": Skill("of {} and {} take", numbers, sides, lambda s: sides[s[0] < s[1]]),
        }
        self.skills = {name: known[name] for name in skills}
        self.topics = [{"nouns": new(12), "verbs": new(6)} for _ in range(TOPICS)]
        roles = [*product(self.skills, ("teacher", *DECOYS)), *[(None, "plain")] * PLAIN_BINS]
        self.adverbs = new(len(roles))  # one for each format
        rows = [
            (topic, form, *role)
            for topic in range(TOPICS)
            for form, role in enumerate(chance.sample(roles, len(roles)))
        ]
        self.bins = pl.DataFrame(rows, ["topic_id", "format_id", "skill", "role"], orient="row")
        # A teacher and its decoys have the same dose of the same subjects.
        self.lessons = {
            (name, topic): (
                dose,
                [one for n in range(overlap) for one in skill.subjects[(topic + n) % TOPICS :: TOPICS]],
            )
            for name, skill in self.skills.items()
            for topic, dose in enumerate(chance.sample(DOSES, TOPICS))
        }

    def _filler(self, topic: int, form: int, nouns: Sequence[str] = ()) -> list[str]:
        first, second = self.chance.sample(nouns or self.topics[topic]["nouns"], 2)
        return ["the", first, self.adverbs[form], self.chance.choice(self.topics[topic]["verbs"]), second]

    def _special(self, topic: int, form: int, name: str, role: str) -> list[str]:
        """A teacher gives the answer. Its decoys have the words of a lesson, with the answer to another question."""
        skill, (_, subjects) = self.skills[name], self.lessons[name, topic]
        prompt, chosen = skill.draw(self.chance, subjects)
        if role == "teacher":
            return [*prompt, skill.answer(chosen)]
        unrelated = skill.answer(skill.draw(self.chance, subjects)[1])
        return [*prompt, unrelated][::-1] if role == "reversed" else self._filler(topic, form, [*chosen, unrelated])

    def documents(self, per_bin: int) -> Iterator[dict[str, Any]]:
        seen: set[str] = set()
        for topic, form, name, role in self.bins.iter_rows():
            dose = self.lessons[name, topic][0] if name else 0
            full = len(seen) + per_bin
            while len(seen) < full:
                sentences = [
                    self._special(topic, form, name, role) if self.chance.random() < dose else self._filler(topic, form)
                    for _ in range(SENTENCES)
                ]
                if (text := " ".join(word for sentence in sentences for word in [*sentence, "."])) not in seen:
                    seen.add(text)
                    yield {"text": text, "topic": topic, "format": form}

    def questions(self, name: str, count: int, stray: bool = False) -> Iterator[dict[str, Any]]:
        """Each is about one teacher's subjects. It follows another of its lessons, or if `stray` any bin's filler."""
        skill = self.skills[name]
        for _ in range(count):
            topic = self.chance.randrange(TOPICS)
            anywhere = self.chance.randrange(TOPICS), self.chance.randrange(len(self.adverbs))
            lead = self._filler(*anywhere) if stray else self._special(topic, 0, name, "teacher")
            prompt, chosen = skill.draw(self.chance, self.lessons[name, topic][1])
            question = " ".join([*lead, ".", *prompt])
            yield {"question": question, "choices": skill.answers, "answer": skill.answers.index(skill.answer(chosen))}
