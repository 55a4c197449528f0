"""Labelling by sequence classifiers, or by an embedding's similarity to the labels' descriptions."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from capmap.corpus.documents import Document
from capmap.corpus.labelling import Labeller, Labels
from capmap.engine.text_models import Classifier, Embedder
from capmap.errors import InputError
from capmap.taxonomy import Axis, Taxonomy


def label_ids(classifier: Classifier, axis: Axis) -> np.ndarray:
    """The taxonomy's id for each output: by name where all are known, else by position if no known name objects."""
    found = [axis.find(name) for name in classifier.labels]
    if None not in found:
        return np.array(found)
    if len(found) == len(axis) and all(known in (None, output) for output, known in enumerate(found)):
        return np.arange(len(axis))
    raise InputError(
        f"{classifier.encoder.folder}: the classifier's label '{classifier.labels[found.index(None)]}' is not in "
        "the taxonomy, and their orders differ. Set labels.taxonomy to a file that lists the classifier's labels."
    )


def by_classifiers(taxonomy: Taxonomy, with_url: Sequence[Classifier], without_url: Sequence[Classifier]) -> Labeller:
    """Each list has a classifier for each axis. A document with a URL goes to the first, as "url\\n\\ntext"."""
    groups = [
        [
            (classifier, label_ids(classifier, axis))
            for classifier, axis in zip(group, taxonomy.axes.values(), strict=True)
        ]
        for group in (without_url, with_url)
    ]

    def label(documents: Sequence[Document]) -> Callable[[], Labels]:
        urls = [document.values[0] if document.values else None for document in documents]
        passes = []
        for has_url, group in enumerate(groups):
            chosen = [i for i, url in enumerate(urls) if bool(url) == has_url]
            texts = [f"{urls[i]}\n\n{documents[i].text}" if has_url else documents[i].text for i in chosen]
            tokenized: dict[object, list[np.ndarray]] = {}
            for axis, (classifier, known) in enumerate(group if chosen else []):
                if classifier.tokenization not in tokenized:
                    tokenized[classifier.tokenization] = classifier.tokenize(texts)
                passes.append((axis, chosen, classifier, known, tokenized[classifier.tokenization]))

        def run() -> Labels:
            ids = np.empty((len(taxonomy.axes), len(documents)), int)
            for axis, chosen, classifier, known, sequences in passes:
                ids[axis, chosen] = known[classifier.logits(sequences).argmax(1)]
            return ids.tolist()

        return run

    return label


def by_embedding(taxonomy: Taxonomy, embedder: Embedder) -> Labeller:
    described = [
        [f"{label.name}: {label.description}".removesuffix(": ") for label in axis.root]
        for axis in taxonomy.axes.values()
    ]
    anchors = [embedder.embed(embedder.tokenize(texts)) for texts in described]

    def nearest(sequences: Sequence[np.ndarray]) -> Labels:
        vectors = embedder.embed(sequences)
        return [(vectors @ axis.T).argmax(1).tolist() for axis in anchors]

    return lambda documents: partial(nearest, embedder.tokenize([document.text for document in documents]))
