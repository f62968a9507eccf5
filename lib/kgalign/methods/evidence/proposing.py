"""Profiles: four weak signals, which also propose candidates that no shared neighbour leads to."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from llvmlite.binding import get_host_cpu_features
from numpy.typing import NDArray
from scipy.sparse import csr_array, diags_array

from kgalign.data.graph import Ids
from kgalign.host import in_parallel
from kgalign.methods.evidence.kernels import compiled, in_threads, insert
from kgalign.methods.evidence.structure import Floats, ShortIds, Structure, matched_mass

PROFILE_NAMES = ("relation profile", "one-hop profile", "two-hop profile", "three-hop profile")
SEARCH_WIDTH = 80  # columns of each profile that the search reads
BLOCK_CELLS = 2**21  # scores held at once by the search
Bytes = NDArray[np.int8]


@dataclass(frozen=True, eq=False)
class Profiles:
    """Each entity's four profiles side by side in one row of bytes, of shape (entities, 4·width).

    `unit` times the inner product of two entities' profiles is their cosine times that profile's strength. A byte
    a number is enough, since a random projection is far rougher than that.
    """

    source: Bytes
    target: Bytes
    unit: float

    def add_scores(self, name: str, sources: Ids, targets: ShortIds, scores: Floats, against: str = "") -> None:
        """Add what the named profile gives each of the sources (n,) with each of its targets (n, k).

        With `against`, the targets are seen through that profile instead.
        """
        width = self.source.shape[1] // len(PROFILE_NAMES)
        first = PROFILE_NAMES.index(name) * width
        other_first = PROFILE_NAMES.index(against or name) * width
        arguments = self.source, self.target, first, other_first, width, self.unit, sources, targets, scores
        in_threads(_add_products, len(sources), *arguments)

    def search(self, sources: Ids, targets: Ids, penalties: Floats, count: int) -> Ids:
        """Each source's `count` best targets, by the sum of all four profiles less the target's penalty.

        The search is quadratic, so of a wide profile it reads only the first columns.
        """
        width = self.source.shape[1] // len(PROFILE_NAMES)
        columns = np.flatnonzero(np.arange(self.source.shape[1]) % width < SEARCH_WIDTH)
        products_with = _multiplier(self.target[targets].take(columns, axis=1))
        prices = penalties[targets] / self.unit * min(1, SEARCH_WIDTH / width)
        best = np.empty((len(sources), min(count, len(targets))), np.int32)
        block_rows = max(64, BLOCK_CELLS // len(targets))
        for first in range(0, len(sources), block_rows):
            block = slice(first, first + block_rows)
            _best_columns(products_with(self.source[sources[block]].take(columns, axis=1)), prices, best[block])
        return targets[best]


def _multiplier(keys: Bytes) -> Callable[[Bytes], ShortIds]:
    """What gives `queries @ keys.T` fastest. Both ways are exact."""
    # Torch multiplies bytes on such a processor, but saves less time than importing it would take.
    if (torch := sys.modules.get("torch")) and get_host_cpu_features().get("avx512vnni"):
        return lambda queries: torch._int_mm(torch.from_numpy(queries), torch.from_numpy(keys).T).numpy()
    floats = keys.astype(np.float32).T
    return lambda queries: (queries.astype(np.float32) @ floats).astype(np.int32)


def profiles(
    graphs: tuple[Structure, Structure],
    weights: csr_array,
    top: ShortIds,
    mass: Floats,
    strengths: Sequence[float],
    width: int,
    rng: np.random.Generator,
) -> Profiles:
    """Random projections of each entity's relations, and of the matched entities one, two and three hops away.

    Args:
        graphs: The source and the target.
        weights: W, the match of each source relation with each target relation.
        top: Each source's best target.
        mass: The belief in that target, or 0 where it is not to count.
        strengths: The nats that a cosine of 1 gives, for each profile.
        width: The dimension of each projection.
        rng: Draws the projections.
    """
    target = graphs[1]
    shares = (diags_array((weights.sum(axis=1) + 0.1) ** -0.5) @ weights).astype(np.float32)
    source_relations = shares @ _signs(target.relation_count, width, rng).astype(np.float32)
    relation_rows = source_relations, shares.T @ source_relations
    labels = _signs(target.size, width, rng)
    target_mass = matched_mass(top, mass, target.size).astype(np.float32)
    masses = target_mass[top] * (mass > 0), target_mass

    unit = (max(strengths) or 1) / 127**2
    lengths = [(strength / unit) ** 0.5 for strength in strengths]

    def side(graph: Structure, by_relation: Floats, signs: Bytes, matched: Floats) -> Bytes:
        rows = np.empty((graph.size, len(PROFILE_NAMES), width), dtype=np.int8)
        _store(_times(graph.relation_roots, by_relation), lengths[0], rows, 0)
        spread: Floats = signs * matched[:, None]
        for hops in (1, 2, 3):
            spread = _times(graph.spreading, spread)
            if hops == 2:  # what returns to an entity from itself would only confirm what is already believed of it
                spread -= signs * (matched * graph.echo)[:, None]
            _store(spread, lengths[hops], rows, hops)
        return rows.reshape(graph.size, -1)

    source_rows, target_rows = in_parallel(side, graphs, relation_rows, (labels[top], labels), masses)
    return Profiles(source_rows, target_rows, unit)


def _signs(count: int, width: int, rng: np.random.Generator) -> Bytes:
    """Random ±1, which project as well as Gaussians and are drawn far faster."""
    bits = np.unpackbits(rng.integers(256, size=count * width // 8 + 1, dtype=np.uint8), count=count * width)
    return 2 * bits.view(np.int8).reshape(count, width) - 1


def _times(matrix: csr_array, rows: Floats) -> Floats:
    """`matrix @ rows`, on every core."""
    product = np.zeros((matrix.shape[0], rows.shape[1]), dtype=np.float32)
    in_threads(_add_rows, len(product), matrix.indptr, matrix.indices, matrix.data, rows, product)
    return product


@compiled
def _add_rows(
    first_row: int, last_row: int, starts: Ids, columns: Ids, values: Floats, rows: Floats, product: Floats
) -> None:
    for row in range(first_row, last_row):
        total = product[row]
        for entry in range(starts[row], starts[row + 1]):
            value = values[entry]
            other = rows[columns[entry]]
            for column in range(len(total)):
                total[column] += value * other[column]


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
    first_column: int,
    other_column: int,
    width: int,
    unit: float,
    sources: Ids,
    targets: ShortIds,
    scores: Floats,
) -> None:
    for row in range(first_row, last_row):
        own = source[sources[row], first_column : first_column + width]
        for place in range(targets.shape[1]):
            if targets[row, place] >= 0:
                other = target[targets[row, place], other_column : other_column + width]
                total = np.int32(0)
                for column in range(width):
                    total = np.int32(total + np.int32(own[column]) * np.int32(other[column]))
                scores[row, place] += unit * total


@compiled
def _best_columns(products: ShortIds, prices: Floats, best: ShortIds) -> None:
    values = np.empty(best.shape[1])
    for row in range(len(products)):
        ids = best[row]
        count = 0
        least = -np.inf
        for column in range(len(prices)):
            value = products[row, column] - prices[column]
            if value > least:
                count = insert(ids, values, count, np.int32(column), value)
                least = values[-1] if count == len(values) else least
