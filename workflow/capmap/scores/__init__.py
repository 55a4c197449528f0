"""The scores that a study can map. To add one, write a subclass of `Score` in this folder and list it here."""

from capmap.errors import InputError, suggest
from capmap.scores.base import Score
from capmap.scores.influence import Influence
from capmap.scores.reliance import Reliance
from capmap.scores.similarity import Similarity

RELIANCE, INFLUENCE, SIMILARITY = Reliance(), Influence(), Similarity()

# A report leads with the first of these that its study has.
SCORES: dict[str, Score] = {score.name: score for score in (RELIANCE, INFLUENCE, SIMILARITY)}


def score_named(name: str) -> Score:
    if name.lower() not in SCORES:
        raise InputError(f"There is no score '{name}'. {suggest(name, SCORES)}")
    return SCORES[name.lower()]
