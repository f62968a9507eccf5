"""Comparing names by their meaning, with a sentence encoder."""

from typing import TYPE_CHECKING

import numpy as np
from scipy.sparse import csr_array

from kgalign.aligning.attributes import Attribute, row_pairs
from kgalign.aligning.comparisons import faintly
from kgalign.aligning.signals import Features, Signal
from kgalign.data.graph import Ids
from kgalign.errors import KgalignError

if TYPE_CHECKING:
    from kgalign.matching.search import EmbeddingScorer

KEPT = 20  # targets of each name
LEAD_POWER = 0.75  # puts an encoder's similarities on the scale of trigrams'; fitted on ZH-EN's training links
HINT = 4.0  # nats for a cosine of 1 between centred embeddings; chosen on JA-EN's training links


class MeaningSignal(Signal):
    """How far two names' embeddings lead those of their runner-ups, from 0 to 1. It compares all names with all."""

    name = "meaning of the names"
    family = "names"

    def __init__(self, source: Attribute, target: Attribute, model: str, device: str) -> None:
        written = source.texts.written
        self.sides = source, target
        scorer, self.centred = _encoded([written.take(side.values).to_pylist() for side in self.sides], model, device)
        rows, leads = _leads(scorer, len(source.values), len(target.values))
        pairs = np.stack([source.entities[rows[:, 0]], target.entities[rows[:, 1]]], axis=1)
        order = np.argsort(-leads, kind="stable")
        best = order[np.unique(pairs[order], axis=0, return_index=True)[1]]
        self.leads = csr_array((leads[best], tuple(pairs[best].T)), shape=(source.size, target.size))
        surprisal = 2 * np.log(len(target.values) + 1) + 2  # about that of a name that is seen once
        self.priors = {"alike": 0.25 * surprisal, "nearly equal": 0.35 * surprisal}

    def propose(self, count: int) -> Ids:
        return np.stack(self.leads.nonzero(), axis=1).astype(np.int64)

    def features(self, pairs: Ids) -> Features:
        leads = self.leads[pairs[:, 0], pairs[:, 1]] if len(pairs) else np.zeros(0)
        return {"alike": faintly(leads), "nearly equal": leads**4}

    def hints(self, pairs: Ids) -> np.ndarray:
        owners, first, second = row_pairs(*self.sides, pairs)
        cosines = np.zeros(len(pairs))
        np.maximum.at(cosines, owners, self.centred.pair_scores(np.stack([first, second], axis=1)))
        return HINT * cosines


def _encoded(texts: list[list[str]], model: str, device: str) -> tuple["EmbeddingScorer", "EmbeddingScorer"]:
    """The cosines of two sides' texts; and those after each side's mean, which is mostly its language, is taken off."""
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError:
        raise KgalignError("An encoder needs the extra: pip install 'kgalign[encoder]'.") from None
    from kgalign.matching.search import EmbeddingScorer
    from kgalign.methods.devices import resolve_device
    from kgalign.nn.layers import normalise
    from kgalign.nn.precision import processor_has_bfloat16

    device = resolve_device(device)
    try:
        encoder = SentenceTransformer(model, device=device)
    except (OSError, ValueError) as error:
        raise KgalignError(f"Cannot load the encoder '{model}': {error}") from None
    if device == "cpu" and processor_has_bfloat16():
        encoder.bfloat16()  # three times as fast, and its vectors hardly differ
    rows = [encoder.encode(side, batch_size=128, convert_to_tensor=True).float() for side in texts]
    first, second = (normalise(side) for side in rows)
    centred = EmbeddingScorer.cosine(first - first.mean(dim=0), second - second.mean(dim=0))
    return EmbeddingScorer.cosine(first, second), centred


def _leads(scorer: "EmbeddingScorer", source_count: int, target_count: int) -> tuple[Ids, np.ndarray]:
    """Each source text's nearest targets. A cosine is rescaled so that the runner-ups, not unrelated texts, mark 0."""
    sources = np.arange(source_count)
    targets = np.arange(target_count)
    forward = scorer.top_k(sources, targets, min(KEPT, target_count))
    backward = scorer.reversed().top_k(targets, sources, min(KEPT, source_count))
    crowd = (forward.scores[:, -1:] + backward.scores[forward.targets, -1]) / 2
    leads = ((forward.scores - crowd) / np.maximum(1 - crowd, 0.05)).clip(0, 1)
    return forward.pairs(), leads.ravel() ** LEAD_POWER
