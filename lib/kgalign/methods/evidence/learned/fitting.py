"""Learning the score from seeds that are hidden in turn, and the finishing rounds that use it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from kgalign.data.graph import Ids, Task, among
from kgalign.host import in_parallel
from kgalign.methods.evidence.competition import compete
from kgalign.methods.evidence.confidence import TIED, dangling_share, discounted, trust_in
from kgalign.methods.evidence.explanation import EvidenceScorer
from kgalign.methods.evidence.learned.features import FAMILIES, Features, Side
from kgalign.methods.evidence.learned.network import Choices, Network
from kgalign.methods.evidence.learned.score import LearnedScore
from kgalign.methods.evidence.propagation import Propagation
from kgalign.methods.evidence.settings import FEW_REPEATS, EvidenceSettings
from kgalign.methods.evidence.structure import Beliefs, Floats, ShortIds, Structure
from kgalign.methods.runtime import Runtime, Step

MOST_HIDDEN = 6000  # seeds to learn from; where one part has as many, one trial is run
FEWEST_CHOICES = 50
STILL_SPREADING = 1.1  # a trial stops sooner than a plain run, since the finishing rounds go on from it
TRIAL_ROUNDS = 5, 4  # at least this many to spread, and this many cautious ones
LISTED = 16  # pairs that are described for a source, at most
LEAST_LISTED = 1e-4
LEAST_FOR_OUTSIDERS = 1e-3
DAMPING = 0.1, 0.4  # in the first finishing round, and in the others
TEMPERATURE = 0.65  # below 1, since the competition gives softer beliefs than the choices that the learner saw
SURE = 0.8
SELF_SUPPORT = 0.2  # nats by which the finishing rounds are too sure of held-out links, on average over seven sets
DISCOUNT = 3.3  # fitted on EN-FR with a fifth of the entities deleted from each side


class Shortlist(NamedTuple):
    """The pairs of a round that are worth describing."""

    targets: ShortIds
    """All candidates of each open source, of shape (n, k)."""
    is_listed: np.ndarray
    """Of the same shape."""
    pairs: Ids
    plain: Floats
    """The plain score of each of the `pairs`."""

    @classmethod
    def of(cls, propagation: Propagation) -> "Shortlist":
        """Begin a round, and keep each source's likeliest pairs by the plain score and by its present beliefs."""
        targets, scores = propagation.scored_candidates(search=True)
        lenient = scores / propagation.settings.early_temperature
        chances, propagation.scales = compete(targets, lenient, propagation.scales, FEW_REPEATS)
        chances[:, : propagation.settings.beliefs] += propagation.beliefs.probabilities[propagation.sources]
        floors = np.where(propagation.is_outside[0][propagation.sources, None], LEAST_FOR_OUTSIDERS, LEAST_LISTED)
        least = np.maximum(np.sort(chances, axis=1)[:, -LISTED:][:, :1], floors)
        is_listed = (chances >= least) & (targets >= 0)
        pairs = np.stack([propagation.sources.repeat(is_listed.sum(axis=1)), targets[is_listed]], axis=1)
        return cls(targets, is_listed, pairs, scores[is_listed])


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
        propagation.advance(cautious=False, search=False)  # with so little matched, the search would find little
        propagation.spread(TRIAL_ROUNDS[0], STILL_SPREADING, report)
        for _ in range(TRIAL_ROUNDS[1]):
            propagation.advance(cautious=True)
        _, _, pairs, plain = Shortlist.of(propagation)
        rows, sizes = choices_among(pairs, hidden)
        terms, values = Features(sides, propagation.last).of(pairs[rows], plain[rows])

        believed, beliefs = propagation.beliefs.pairs(np.setdiff1d(propagation.sources, hidden[:, 0]))
        beliefs *= ~np.isin(believed[:, 1], hidden[:, 1])
        matrix = csr_array((beliefs, tuple(believed.T)), shape=(task.source.size, task.target.size))
        trust = trust_in(propagation.beliefs, hidden)
        return cls(Choices(values, sizes), terms, matrix, propagation.scales, trust, _sure(propagation, hidden))


def fit_learned(settings: EvidenceSettings, task: Task, runtime: Runtime) -> EvidenceScorer | None:
    """Run the trials, train the learner on their hidden seeds, and finish with all seeds known.

    None if too few hidden seeds come back to learn from, as when the seeds are wrong.
    """
    # The learner can only choose among what is listed, so more beliefs are kept, and fewer new ones gathered.
    settings = settings.changed(beliefs=3 * settings.beliefs // 2, gathered=2 * settings.gathered // 3)
    graphs = Structure.both(task)
    sides = in_parallel(Side, graphs)
    parts = hidden_parts(runtime.rng.permutation(task.seeds), settings.parts)
    steps = len(parts) + settings.finishing_rounds
    trials: list[Trial] = []
    for hidden in parts:
        propagation = Propagation(settings.lean(), task, graphs, hidden, runtime.rng, settings.outsiders)
        trials.append(Trial.of(propagation, hidden, sides, lambda: runtime.report(Step(len(trials) + 0.5, steps))))
    choices = Choices(*map(np.concatenate, zip(*(trial.choices for trial in trials), strict=True)))
    if len(choices.sizes) < FEWEST_CHOICES or np.mean([trial.trust for trial in trials]) < 1:
        return None
    heeded = ~np.isin(trials[0].terms, FAMILIES[settings.left_out] if settings.left_out else [])
    score = LearnedScore(sides, Network.trained(choices, heeded, settings.hidden_units, runtime.rng))

    propagation = Propagation(settings, task, graphs, task.seeds[:0], runtime.rng, settings.outsiders)
    mean = sum((trial.beliefs for trial in trials[1:]), trials[0].beliefs) / len(trials)
    propagation.resume(Beliefs.of(mean, task.source.size, settings.beliefs), trials[-1].scales)
    scales: Floats = np.ones(task.target.size)
    for number in range(settings.finishing_rounds):
        scales = _finishing_round(propagation, score, scales, DAMPING[number > 0])
        runtime.report(Step(len(parts) + number + 1, steps, {"matched": propagation.matched}))

    candidates, hidden_seeds = np.sum([trial.sure for trial in trials], axis=0)
    pool_sizes = len(trials) * np.array([len(task.source_candidates), len(task.target_candidates)])
    dangling = dangling_share(np.max(candidates / pool_sizes), hidden_seeds.mean(), sum(map(len, parts)))
    runtime.facts.update(trust=1.0, unmatched=dangling, choices=len(choices.sizes))
    pairs, beliefs = propagation.beliefs.pairs(task.source_candidates)
    confidence = discounted(beliefs, SELF_SUPPORT + (DISCOUNT * dangling if settings.caution else 0))
    return EvidenceScorer(pairs, confidence, TIED, True, propagation, score)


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


def _finishing_round(propagation: Propagation, score: LearnedScore, scales: Floats, damping: float) -> Floats:
    """Describe, score and compete. It takes and returns the scales of the competition under the learned score."""
    targets, is_listed, pairs, plain = Shortlist.of(propagation)
    scores = np.zeros(targets.shape)
    scores[is_listed] = score.of(propagation.last, pairs, plain) / TEMPERATURE
    fresh, scales = compete(np.where(is_listed, targets, -1), scores, scales, propagation.settings.competition)
    propagation.believe(targets, fresh, damping)
    return scales


def _sure(propagation: Propagation, hidden: Ids) -> np.ndarray:
    top, mass = propagation.beliefs.firm(SURE)
    sources = np.flatnonzero(mass)
    task = propagation.task
    groups = (task.source_candidates, task.target_candidates), hidden.T
    return np.array([[np.isin(sources, ends[0]).sum(), np.isin(top[sources], ends[1]).sum()] for ends in groups])
