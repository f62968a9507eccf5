"""A benchmark with its answers, and the protocol that cuts a Task from it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import PositiveInt

from kgalign.data.graph import Graph, Ids, Task
from kgalign.errors import KgalignError, unknown
from kgalign.settings import ProperShare, Settings, Share


@dataclass(frozen=True, eq=False)
class Split:
    train: Ids
    validation: Ids
    test: Ids


@dataclass(frozen=True, eq=False)
class Benchmark:
    source: Graph
    target: Graph
    folds: dict[int, Split]


class Protocol(Settings):
    """How a run is set up and scored. The defaults are the papers' protocol."""

    fold: PositiveInt = 1
    pool: Literal["test", "all"] = "test"  # the candidates: linked entities only, or all but the seeds
    seed_ratio: ProperShare | None = None  # share of all links used as seeds; None is the published split
    wrong_seeds: Share = 0.0  # share of the seeds whose targets are exchanged among themselves
    scored_on: Literal["test", "validation"] = "test"  # tuning scores on validation links


@dataclass(frozen=True, eq=False)
class Answers:
    """What only the experimenter holds."""

    links: Ids
    sources: Ids  # sorted; all that compete for the targets under CSLS and Sinkhorn
    targets: Ids  # the entities ranked for each source


def pose(benchmark: Benchmark, protocol: Protocol) -> tuple[Task, Answers]:
    if protocol.fold not in benchmark.folds:
        raise unknown("fold", protocol.fold, benchmark.folds)
    split = benchmark.folds[protocol.fold]
    if protocol.seed_ratio is not None:
        split = _with_seed_ratio(split, protocol.seed_ratio)
    if protocol.pool == "all":
        sources = np.setdiff1d(np.arange(benchmark.source.size), split.train[:, 0])
        targets = np.setdiff1d(np.arange(benchmark.target.size), split.train[:, 1])
    else:
        sources, targets = (np.unique(side) for side in np.concatenate([split.validation, split.test]).T)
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
