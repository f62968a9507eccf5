"""A benchmark with its answers, and how a protocol cuts a Task from it."""

from dataclasses import dataclass

import numpy as np

from kgalign.data.graph import Graph, Ids, Task
from kgalign.data.protocol import Protocol
from kgalign.errors import KgalignError, unknown


@dataclass(frozen=True, eq=False)
class Split:
    """One division of the links into seeds, validation links and test links, each of shape (n, 2)."""

    train: Ids
    validation: Ids
    test: Ids


@dataclass(frozen=True, eq=False)
class Benchmark:
    """Two graphs and their known links, split once for each fold. Folds count from 1."""

    source: Graph
    target: Graph
    folds: dict[int, Split]


@dataclass(frozen=True, eq=False)
class Answers:
    """The links to score a method on. Only the experimenter holds them."""

    links: Ids
    """Rows of source, target, of shape (n, 2)."""
    sources: Ids
    """All sources that compete for the targets under CSLS and Sinkhorn, sorted."""
    targets: Ids
    """The targets that are ranked for each source, sorted."""


def make_task(benchmark: Benchmark, protocol: Protocol) -> tuple[Task, Answers]:
    """Split a benchmark into what a method may see and what it is scored on.

    >>> from kgalign.data.generated import generate
    >>> task, answers = make_task(generate(100), Protocol())
    >>> len(task.seeds), len(task.validation), len(answers.links)
    (27, 9, 54)
    """
    if protocol.fold not in benchmark.folds:
        raise unknown("fold", protocol.fold, benchmark.folds)
    split = benchmark.folds[protocol.fold]
    if protocol.seed_ratio is not None:
        split = _with_seed_ratio(split, protocol.seed_ratio)
    if protocol.pool == "all":
        sources = np.setdiff1d(np.arange(benchmark.source.size), split.train[:, 0])
        targets = np.setdiff1d(np.arange(benchmark.target.size), split.train[:, 1])
    else:
        linked = np.concatenate([split.validation, split.test])
        sources = np.unique(linked[:, 0])
        targets = np.unique(linked[:, 1])
    seeds = _with_wrong_targets(split.train, protocol.wrong_seeds)
    task = Task(benchmark.source, benchmark.target, seeds, split.validation, sources, targets)
    if protocol.scored_on == "validation":
        task = task.with_validation()
        answers = Answers(task.validation, task.source_candidates, task.target_candidates)
    elif protocol.pool == "all":
        answers = Answers(split.test, sources, targets)
    else:
        answers = Answers(split.test, np.unique(split.test[:, 0]), np.unique(split.test[:, 1]))
    if not len(answers.links):
        raise KgalignError(f"This split leaves no {protocol.scored_on} links to score.")
    return task, answers


def _with_seed_ratio(split: Split, ratio: float) -> Split:
    """Published seeds come first, so that the seeds of a smaller ratio are part of a larger one's."""
    rng = np.random.default_rng(0)
    links = np.concatenate([rng.permutation(split.train), rng.permutation(split.test)])
    train, test = np.split(links, [round(ratio * (len(links) + len(split.validation)))])
    return Split(train, split.validation, test)


def _with_wrong_targets(seeds: Ids, share: float) -> Ids:
    chosen = np.random.default_rng(1).permutation(len(seeds))[: round(share * len(seeds))]
    wrong = seeds.copy()
    wrong[chosen, 1] = np.roll(seeds[chosen, 1], 1)
    return wrong
