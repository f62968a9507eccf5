"""Names and values: what each entity has, and which are alike across the graphs."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from scipy.sparse import coo_array, csr_array

from kgalign.aligning import similarity, spelling
from kgalign.aligning.graphs import UserGraph

NAMES_KEPT, LEAST_NAME_COSINE = 20, 0.1
VALUES_KEPT, LEAST_VALUE_COSINE = 4, 0.5
NEAR_VALUE_POWER = 6  # a cosine of 0.9 counts as half a match
LABEL, WORDS, SERIAL = "labels", "identifiers", "serial identifiers"


def names_of(graph: UserGraph) -> pd.DataFrame:
    """Rows of entity, kind, raw text and plain text: an entity's labels or else its identifier's own part."""
    rows = graph.values
    labels = rows.loc[graph.is_label(rows["attribute"]), ["entity", "text"]].assign(kind=LABEL)
    others = np.setdiff1d(np.flatnonzero(~graph.blank), labels["entity"])
    parts = [spelling.spaced(part) for part in spelling.own_parts(graph.graph.names[others].tolist())]
    names = pd.concat([labels, pd.DataFrame({"entity": others, "text": parts, "kind": WORDS})], ignore_index=True)
    names["plain"] = [spelling.plain_text(text) for text in names["text"]]
    names.loc[np.array(spelling.are_serial(names["plain"].tolist()), dtype=bool) & (names["kind"] == WORDS), "kind"] = (
        SERIAL
    )
    return names[names["plain"] != ""].astype({"entity": np.int64})


def name_similarities(
    names: Sequence[pd.DataFrame], sizes: tuple[int, int], encoder: str | None, device: str
) -> dict[tuple[str, str], csr_array]:
    """For each kind of source name and kind of target name, the best similarity of each pair of entities."""
    found = []
    if all(len(side) for side in names):
        serial = [side["kind"] == SERIAL for side in names]
        worded = [side[~is_serial] for side, is_serial in zip(names, serial, strict=True)]
        equal = names[0].merge(names[1][_rare(names[1]["plain"])], on="plain").assign(similarity=1.0)
        # Q421 is no nearer to Q4212 than to Q7, so serial identifiers match only when equal.
        found += [
            equal,
            _paired(worded, "plain", lambda a, b: similarity.by_letters(a, b, NAMES_KEPT, LEAST_NAME_COSINE)),
        ]
        if encoder and all(len(side) for side in worded):
            found.append(_paired(worded, "text", lambda a, b: similarity.by_meaning(a, b, NAMES_KEPT, encoder, device)))
    if not found:
        return {}
    best = pd.concat(found).groupby(["kind_x", "kind_y", "entity_x", "entity_y"])["similarity"].max().reset_index()
    return {
        kinds: csr_array((part["similarity"], (part["entity_x"], part["entity_y"])), shape=sizes)
        for kinds, part in best.groupby(["kind_x", "kind_y"])
    }


def _rare(texts: pd.Series) -> pd.Series:
    return texts.map(texts.value_counts()) <= NAMES_KEPT


def _paired(names: Sequence[pd.DataFrame], column: str, compare: Callable[[list, list], csr_array]) -> pd.DataFrame:
    """Each distinct text is compared once."""
    target_names = names[1][_rare(names[1][column])]
    (source_codes, source_texts), (target_codes, target_texts) = (
        pd.factorize(n[column], sort=True) for n in (names[0], target_names)
    )
    found = coo_array(compare(list(source_texts), list(target_texts)))
    pairs = pd.DataFrame({"row": found.row, "column": found.col, "similarity": found.data.astype(float)})
    first, second = names[0].assign(row=source_codes), target_names.assign(column=target_codes)
    return pairs.merge(first[["row", "entity", "kind"]]).merge(second[["column", "entity", "kind"]], on="column")


def values_of(graph: UserGraph) -> pd.DataFrame:
    """Rows of entity, attribute and value."""
    rows = graph.values.copy()
    readings = {text: sorted(spelling.spellings(text)) for text in rows["text"].unique()}
    rows["value"] = pd.Series([tuple(readings[text]) for text in rows["text"]], rows.index, dtype=object)
    return rows[np.array([bool(value) for value in rows["value"]], dtype=bool)].astype({"entity": np.int64})


def value_similarities(source: Sequence[tuple[str, ...]], target: Sequence[tuple[str, ...]]) -> csr_array:
    """1 for values that share a reading, and less for texts that are nearly the same."""
    readings = [
        pd.Series(list(side), dtype=object).explode().rename("reading").reset_index() for side in (source, target)
    ]
    equal = readings[0].merge(readings[1], on="reading").drop_duplicates(["index_x", "index_y"])
    shape = (len(source), len(target))
    exact = csr_array((np.ones(len(equal)), (equal["index_x"], equal["index_y"])), shape=shape)
    source_texts, target_texts = (
        [("" if value[0].startswith(spelling.EXACT) else value[0]) for value in side] for side in (source, target)
    )
    near = similarity.by_letters(source_texts, target_texts, VALUES_KEPT, LEAST_VALUE_COSINE).power(NEAR_VALUE_POWER)
    return csr_array(exact.maximum(near))
