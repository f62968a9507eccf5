"""Candidate pairs that the graphs' structure proposes, for where an exact search of all pairs would take too long."""

import numpy as np
from scipy.sparse import csr_matrix
from sparse_dot_topn import sp_matmul_topn

from kgalign.data.graph import Graph, Ids, Task
from kgalign.host import thread_count

HUB_EDGES = 100  # a neighbour with more would propose too many pairs, and say little of each


def proposed_pairs(task: Task, links: Ids, count: int) -> Ids:
    """For each candidate source, the `count` candidate targets that share the most linked neighbours with it.

        shared(s, t) = Σ over the links (u, u′) with u next to s and u′ next to t, of 1/degree(u′)

    The work grows with the edges. `links` (m, 2) need not be one to one, and the result has shape (n, 2).
    """
    before = _adjacency(task.source)[task.source_candidates]
    after = _adjacency(task.target)[:, task.target_candidates]
    degrees = np.diff(after.indptr)[links[:, 1]]
    usable = (degrees > 0) & (degrees <= HUB_EDGES)
    across = _matrix(links[usable], 1 / degrees[usable], (task.source.size, task.target.size))
    shared = sp_matmul_topn((before @ across).tocsr(), after, count, n_threads=thread_count()).tocoo()
    return np.stack([task.source_candidates[shared.row], task.target_candidates[shared.col]], axis=1)


def _adjacency(graph: Graph) -> csr_matrix:
    ends = np.concatenate([graph.triples[:, [0, 2]], graph.triples[:, [2, 0]]])
    return _matrix(ends, np.ones(len(ends)), (graph.size, graph.size))


def _matrix(pairs: Ids, values: np.ndarray, shape: tuple[int, int]) -> csr_matrix:
    return csr_matrix((values.astype(np.float32), tuple(pairs.T.astype(np.int32))), shape=shape)
