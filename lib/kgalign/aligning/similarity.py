"""Each text's most similar texts in the other graph, without comparing all with all."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.sparse import csr_array, csr_matrix
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize
from sparse_dot_topn import sp_matmul_topn

from kgalign.errors import KgalignError
from kgalign.matching.scorers import EmbeddingScorer

COMMON_SHARE, COMMON_FROM, COMMON_ALWAYS = 0.05, 200, 3000  # n-grams in more texts say little and cost much


def by_letters(source: Sequence[str], target: Sequence[str], count: int, least: float) -> csr_array:
    """Cosines of sublinear TF-IDF of the character 2- to 4-grams within words."""
    if not (any(source) and any(target)):
        return csr_array((len(source), len(target)))
    texts = [*source, *target]
    rows = TfidfVectorizer(
        analyzer="char_wb", ngram_range=(2, 4), sublinear_tf=True, dtype=np.float32
    ).fit_transform(texts)
    frequent = np.clip(COMMON_SHARE * len(texts), COMMON_FROM, COMMON_ALWAYS)
    rows = normalize(csr_matrix(rows.multiply(rows.getnnz(axis=0) <= frequent)))
    rows.eliminate_zeros()
    first, second = rows[: len(source)], rows[len(source) :].T.tocsr()
    return csr_array(sp_matmul_topn(first, second, count, threshold=least, n_threads=torch.get_num_threads()))


def by_meaning(
    source: Sequence[str], target: Sequence[str], count: int, model: str, device: str
) -> csr_array:
    """From a sentence encoder. A cosine is rescaled so that a text's runner-ups, not unrelated texts, mark 0."""
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError:
        raise KgalignError("An encoder needs the extra: pip install 'kgalign[encoder]'.") from None
    try:
        encoder = SentenceTransformer(model, device=device)
    except (OSError, ValueError) as error:
        raise KgalignError(f"Cannot load the encoder '{model}': {error}") from None
    first, second = (
        encoder.encode(list(texts), batch_size=128, convert_to_tensor=True) for texts in (source, target)
    )
    scorer, ids = EmbeddingScorer.cosine(first, second), (np.arange(len(source)), np.arange(len(target)))
    forward, backward = scorer.top_k(*ids, count), scorer.reversed().top_k(*ids[::-1], count)
    crowd = (forward.scores[:, -1:] + backward.scores[forward.targets, -1]) / 2
    lead = ((forward.scores - crowd) / np.maximum(1 - crowd, 0.05)).clip(0, 1)
    return csr_array((lead.ravel() ** 0.5, tuple(forward.pairs().T)), shape=(len(source), len(target)))
