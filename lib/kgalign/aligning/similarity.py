"""Each text's most similar texts in the other graph, without comparing all with all."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch
from scipy.sparse import csr_array, csr_matrix
from sparse_dot_topn import sp_matmul_topn

from kgalign.errors import KgalignError
from kgalign.matching.scorers import EmbeddingScorer
from kgalign.parts.tuning import processor_has_bfloat16

COMMON_SHARE, COMMON_FROM, COMMON_ALWAYS = 0.05, 200, 3000  # n-grams in more texts say little and cost much
LEAD_POWER = 0.75  # puts an encoder's similarities on the scale of the n-grams'; fitted on ZH-EN's training links


def ngram_counts(texts: Sequence[str]) -> csr_array:
    """Texts by the character 2- to 4-grams of their words, each padded with a space. Texts are ASCII.

    This is scikit-learn's `char_wb` as array operations, which is ten times faster than its loop.
    """
    padded = [" " + text.replace(" ", " \0 ") + " \0" if text else "" for text in texts]
    letters = np.frombuffer("".join(padded).encode("ascii") + bytes(3), dtype=np.uint8)
    owners = np.repeat(np.arange(len(texts), dtype=np.int32), [len(text) for text in padded])
    codes, whole = letters[:-3].astype(np.int32), letters[:-3] > 0
    rows, grams = [], []
    for length in (2, 3, 4):
        following = letters[length - 1 :][: len(codes)]
        codes, whole = codes * 128 + following, whole & (following > 0)
        rows.append(owners[whole])
        grams.append(codes[whole])
    columns, distinct = pd.factorize(np.concatenate(grams))
    return csr_array((np.ones(len(columns), np.float32), (np.concatenate(rows), columns)), (len(texts), len(distinct)))


def by_letters(source: Sequence[str], target: Sequence[str], count: int, least: float) -> csr_array:
    """Cosines of sublinear TF-IDF of the character n-grams."""
    if not (any(source) and any(target)):
        return csr_array((len(source), len(target)))
    rows = ngram_counts([*source, *target])
    holders, total = np.bincount(rows.indices), rows.shape[0]
    rarity = 1 + np.log((1 + total) / (1 + holders))
    rarity[holders > np.clip(COMMON_SHARE * total, COMMON_FROM, COMMON_ALWAYS)] = 0
    rows.data = ((1 + np.log(rows.data)) * rarity[rows.indices]).astype(np.float32)
    rows.eliminate_zeros()
    rows.data /= np.sqrt(rows.power(2).sum(axis=1)).repeat(np.diff(rows.indptr))
    first, second = csr_matrix(rows[: len(source)]), csr_matrix(rows[len(source) :].T)
    return csr_array(sp_matmul_topn(first, second, count, threshold=least, n_threads=torch.get_num_threads()))


def by_meaning(source: Sequence[str], target: Sequence[str], count: int, model: str, device: str) -> csr_array:
    """From a sentence encoder. A cosine is rescaled so that a text's runner-ups, not unrelated texts, mark 0."""
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError:
        raise KgalignError("An encoder needs the extra: pip install 'kgalign[encoder]'.") from None
    try:
        encoder = SentenceTransformer(model, device=device)
    except (OSError, ValueError) as error:
        raise KgalignError(f"Cannot load the encoder '{model}': {error}") from None
    if device == "cpu" and processor_has_bfloat16():
        encoder.bfloat16()  # three times as fast, and its vectors hardly differ
    first, second = (encoder.encode(list(t), batch_size=128, convert_to_tensor=True).float() for t in (source, target))
    scorer, ids = EmbeddingScorer.cosine(first, second), (np.arange(len(source)), np.arange(len(target)))
    forward, backward = scorer.top_k(*ids, count), scorer.reversed().top_k(*ids[::-1], count)
    crowd = (forward.scores[:, -1:] + backward.scores[forward.targets, -1]) / 2
    lead = ((forward.scores - crowd) / np.maximum(1 - crowd, 0.05)).clip(0, 1)
    return csr_array((lead.ravel() ** LEAD_POWER, tuple(forward.pairs().T)), shape=(len(source), len(target)))
