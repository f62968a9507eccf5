"""Trials: short plain runs in which some answers are known, and which so give the learner its examples.

Hidden seeds are a fair sample of the links, but they are few. So one more trial runs on thinned graphs, where links
that were sure have become hard again.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array, diags_array

from kgalign.data.graph import Ids, Task, among
from kgalign.host import in_parallel
from kgalign.methods.evidence.confidence import trust_in
from kgalign.methods.evidence.learned.features import Features, Side
from kgalign.methods.evidence.learned.network import Choices
from kgalign.methods.evidence.learned.shortlist import Shortlist
from kgalign.methods.evidence.propagation import Propagation
from kgalign.methods.evidence.settings import EvidenceSettings
from kgalign.methods.evidence.structure import Floats, Structure

MOST_HIDDEN = 6000  # links to learn from; where one part of the seeds has as many, one trial is run
STILL_SPREADING = 1.1  # a trial stops sooner than a plain run, since the finishing rounds go on from it
TRIAL_ROUNDS = 5, 2  # at least this many to spread, and this many cautious ones
SURE = 0.8
CLUELESS = 0.5  # the share of the sure links whose sources lose their clues in a thinned trial


@dataclass(frozen=True, eq=False)
class Trial:
    """What remains of a short plain run with some seeds hidden. Those look like any candidate, but have answers."""

    choices: Choices
    terms: list[str]
    """The term of each feature."""
    beliefs: csr_array
    """About the pairs that have no seed in them."""
    scales: Floats
    trust: float
    sure: np.ndarray
    """How many candidates, and how many hidden seeds, are surely matched; for each side, so of shape (2, 2)."""

    @classmethod
    def of(cls, propagation: Propagation, hidden: Ids, sides: list[Side], report: Callable[[], None]) -> "Trial":
        """Run `propagation`, which does not know the `hidden` seeds."""
        task = propagation.task
        terms, choices = examples(propagation, hidden, sides, report)

        believed, beliefs = propagation.beliefs.pairs(np.setdiff1d(propagation.sources, hidden[:, 0]))
        beliefs *= ~np.isin(believed[:, 1], hidden[:, 1])
        matrix = csr_array((beliefs, tuple(believed.T)), shape=(task.source.size, task.target.size))
        trust = trust_in(propagation.beliefs, hidden)
        return cls(choices, terms, matrix, propagation.scales, trust, _sure(propagation, hidden))


def examples(
    propagation: Propagation, links: Ids, sides: list[Side], report: Callable[[], None]
) -> tuple[list[str], Choices]:
    """Run the rounds of a trial, and describe the choices that have one of the `links` as their answer.

    Returns the term of each feature, and the choices.
    """
    propagation.advance(cautious=False, search=False)  # with so little matched, the search would find little
    propagation.spread(TRIAL_ROUNDS[0], STILL_SPREADING, report)
    for _ in range(TRIAL_ROUNDS[1]):
        propagation.advance(cautious=True)
    propagation.settings = propagation.settings.with_wide_profiles()
    _, _, pairs, plain = Shortlist.of(propagation)
    rows, sizes = choices_among(pairs, links)
    terms, values = Features(sides, propagation.last).of(pairs[rows], plain[rows])
    return terms, Choices(values, sizes)


def sure_links(beliefs: csr_array, task: Task, least: float = SURE) -> Ids:
    """The candidates' links (n, 2) with at least this belief."""
    sure = np.stack((beliefs >= least).nonzero(), axis=1, dtype=np.int64)
    return sure[np.isin(sure[:, 0], task.source_candidates)]


def thinned_examples(
    settings: EvidenceSettings,
    task: Task,
    graphs: tuple[Structure, Structure],
    links: Ids,
    rng: np.random.Generator,
    report: Callable[[], None],
) -> tuple[list[str], Choices]:
    """The examples of a trial on thinned graphs, whose answers are some sure `links`."""
    source, target = (graph.thinned(settings.thinning, rng) for graph in graphs)
    propagation = Propagation(settings.lean(), task, (source, target), task.seeds[:0], rng, settings.outsiders)
    return examples(propagation, links, in_parallel(Side, (source, target)), report)


def with_fewer_clues(task: Task, links: Ids, rng: np.random.Generator) -> Task:
    """The task without the clues of some of the `links`' sources.

    Links that names made sure would otherwise teach that names decide, which they do not for the doubtful rest.
    """
    has_clues = np.ones(task.source.size)
    has_clues[links[:, 0]] = rng.random(len(links)) >= CLUELESS
    direct = {name: csr_array(diags_array(has_clues) @ clue) for name, clue in task.clues.direct.items()}
    return replace(task, clues=replace(task.clues, direct=direct))


def hidden_parts(seeds: Ids, count: int) -> list[Ids]:
    """`count` about equal parts of the seeds or, of very many seeds, as many such parts as `MOST_HIDDEN` fill."""
    sample = seeds[:MOST_HIDDEN]
    return np.array_split(sample, min(len(sample), -(-count * len(sample) // len(seeds))))


def choices_among(pairs: Ids, links: Ids) -> tuple[Ids, Ids]:
    """Two choices for each of the `links` that is among the `pairs`: of its source's pairs, and of its target's.

    Returns the pairs' numbers, choice by choice with the link first, and the size of each choice.

    >>> rows, sizes = choices_among(np.array([[0, 4], [0, 5], [1, 5], [1, 6]]), np.array([[0, 5], [1, 7]]))
    >>> rows.tolist(), sizes.tolist()
    ([1, 0, 1, 2], [2, 2])
    """
    is_link = among(pairs, links)
    rows = []
    sizes = []
    for ends in pairs.T:
        found = np.flatnonzero(np.isin(ends, ends[is_link]))
        rows.append(found[np.lexsort((~is_link[found], ends[found]))])
        sizes.append(np.unique(ends[found], return_counts=True)[1])
    return np.concatenate(rows), np.concatenate(sizes)


def _sure(propagation: Propagation, hidden: Ids) -> np.ndarray:
    top, mass = propagation.beliefs.firm(SURE)
    sources = np.flatnonzero(mass)
    task = propagation.task
    groups = (task.source_candidates, task.target_candidates), hidden.T
    return np.array([[np.isin(sources, ends[0]).sum(), np.isin(top[sources], ends[1]).sum()] for ends in groups])
