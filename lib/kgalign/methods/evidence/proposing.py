"""Four weak signals, which also propose targets that no shared neighbour leads to."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array, diags_array
from torch.nn.functional import embedding_bag

from kgalign.data.graph import Ids
from kgalign.methods.evidence.kernels import compiled, in_threads, insert
from kgalign.methods.evidence.structure import Floats, ShortIds, Structure, matched_mass

SIGNALS = ("relation profile", "one-hop profile", "two-hop profile", "three-hop profile")
BLOCK_CELLS = 2**21  # scores held at once by the search
Bytes = NDArray[np.int8]


@dataclass(frozen=True, eq=False)
class Profiles:
    """A row an entity: `unit` times the product of two rows is the sum of the weighted cosines of the signals.

    A byte a number is enough, since a random projection is far rougher than that.
    """

    source: Bytes
    target: Bytes
    unit: float

    def add_scores(self, sources: Ids, targets: ShortIds, scores: Floats) -> None:
        in_threads(_add_products, len(sources), self.source, self.target, self.unit, sources, targets, scores)

    def terms(self, source: int, target: int) -> Floats:
        """What each signal gives one pair."""
        return (self.unit * self.source[source] * self.target[target]).reshape(len(SIGNALS), -1).sum(axis=1)

    def search(self, sources: Ids, targets: Ids, penalties: Floats, count: int) -> Ids:
        """Each source's best targets by score less penalty."""
        # Floats hold these sums exactly too, but without the processor's help torch multiplies bytes slowly.
        in_bytes = torch.cpu.get_capabilities().get("avx512_vnni")
        kind, multiply = (torch.int8, torch._int_mm) if in_bytes else (torch.float32, torch.mm)
        keys, prices = torch.from_numpy(self.target[targets]).to(kind).T, penalties[targets] / self.unit
        best, rows = np.empty((len(sources), min(count, len(targets))), np.int32), max(64, BLOCK_CELLS // len(targets))
        for first in range(0, len(sources), rows):
            products = multiply(torch.from_numpy(self.source[sources[first : first + rows]]).to(kind), keys)
            _best_columns(products.int().numpy(), prices, best[first : first + rows])
        return targets[best]


def profiles(
    graphs: tuple[Structure, Structure],
    weights: csr_array,
    top: ShortIds,
    mass: Floats,
    strengths: Sequence[float],
    width: int,
    rng: np.random.Generator,
) -> Profiles:
    """Random projections of each entity's relations, and of the matched entities one, two and three hops away."""
    target = graphs[1]
    shares = (diags_array((weights.sum(axis=1) + 0.1) ** -0.5) @ weights).astype(np.float32)
    source_relations = shares @ _signs(target.relation_count, width, rng).astype(np.float32)
    relation_rows = source_relations, shares.T @ source_relations
    labels, target_mass = _signs(target.size, width, rng), matched_mass(top, mass, target.size).astype(np.float32)
    labelled = (labels[top], target_mass[top] * (mass > 0)), (labels, target_mass)

    unit = (max(strengths) or 1) / 127**2
    lengths = [(strength / unit) ** 0.5 for strength in strengths]
    sides = []
    for graph, by_relation, (signs, matched) in zip(graphs, relation_rows, labelled, strict=True):
        rows = np.empty((graph.size, len(SIGNALS), width), dtype=np.int8)
        _store(_times(graph.relation_roots, by_relation), lengths[0], rows, 0)
        spread = signs * matched[:, None]
        for hops in (1, 2, 3):
            spread = _times(graph.spreading, spread)
            if hops == 2:  # what returns to an entity from itself would only confirm what is already believed of it
                spread -= signs * (matched * graph.echo)[:, None]
            _store(spread, lengths[hops], rows, hops)
        sides.append(rows.reshape(graph.size, -1))
    return Profiles(sides[0], sides[1], unit)


def _signs(count: int, width: int, rng: np.random.Generator) -> Bytes:
    """Random ±1, which project as well as Gaussians and are drawn far faster."""
    bits = np.unpackbits(rng.integers(256, size=count * width // 8 + 1, dtype=np.uint8), count=count * width)
    return 2 * bits.view(np.int8).reshape(count, width) - 1


def _times(matrix: csr_array, rows: Floats) -> Floats:
    """`matrix @ rows`. Unlike SciPy, torch fetches ahead and uses every core."""
    columns, table, starts, values = map(torch.from_numpy, (matrix.indices, rows, matrix.indptr, matrix.data))
    if not len(columns):
        return np.zeros((matrix.shape[0], rows.shape[1]), dtype=np.float32)
    return embedding_bag(columns, table, starts[:-1], mode="sum", per_sample_weights=values).numpy()


@compiled
def _store(signal: Floats, length: float, rows: Bytes, number: int) -> None:
    """Each row of a signal, brought to `length` and rounded."""
    for row in range(len(signal)):
        total = np.float32(0)
        for column in range(signal.shape[1]):
            total += signal[row, column] * signal[row, column]
        factor = np.float32(length / (np.sqrt(total) + 1e-6))
        for column in range(signal.shape[1]):
            rows[row, number, column] = np.int32(np.rint(signal[row, column] * factor))


@compiled
def _add_products(
    first_row: int,
    last_row: int,
    source: Bytes,
    target: Bytes,
    unit: float,
    sources: Ids,
    targets: ShortIds,
    scores: Floats,
) -> None:
    for row in range(first_row, last_row):
        for place in range(targets.shape[1]):
            first, second, total = sources[row], targets[row, place], np.int32(0)
            if second >= 0:
                for column in range(source.shape[1]):
                    total = np.int32(total + np.int32(source[first, column]) * np.int32(target[second, column]))
                scores[row, place] += unit * total


@compiled
def _best_columns(products: ShortIds, prices: Floats, best: ShortIds) -> None:
    values = np.empty(best.shape[1])
    for row in range(len(products)):
        ids, count, least = best[row], 0, -np.inf
        for column in range(len(prices)):
            value = products[row, column] - prices[column]
            if value > least:
                count = insert(ids, values, count, np.int32(column), value)
                least = values[-1] if count == len(values) else least
