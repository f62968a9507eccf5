"""Learning the score from the trials' examples, and the finishing rounds that use it."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from kgalign.data.graph import Task
from kgalign.host import in_parallel
from kgalign.methods.evidence.competition import compete
from kgalign.methods.evidence.confidence import HIGHEST_DANGLING, TIED, dangling_share, discounted
from kgalign.methods.evidence.explanation import EvidenceScorer
from kgalign.methods.evidence.learned.features import FAMILIES, Side
from kgalign.methods.evidence.learned.network import Choices, Network
from kgalign.methods.evidence.learned.score import LearnedScore
from kgalign.methods.evidence.learned.shortlist import Shortlist
from kgalign.methods.evidence.learned.trials import (
    MOST_HIDDEN,
    Trial,
    hidden_parts,
    sure_links,
    thinned_examples,
    with_fewer_clues,
)
from kgalign.methods.evidence.propagation import Propagation
from kgalign.methods.evidence.settings import EvidenceSettings
from kgalign.methods.evidence.structure import Beliefs, Floats, Structure
from kgalign.methods.runtime import Runtime, Step

FEWEST_CHOICES = 50
MANY_DANGLE = 0.25  # of the candidates; the sure links then include pairs of dangling entities, and mislead
SETTLED = 0.99  # beside clues, a link with this belief is left out of the finishing rounds
FEWEST_IN_DOUBT = 0.02  # entities on either side, for each match; with fewer, learning is not worth its time
DAMPING = 0.1, 0.4  # in the first finishing round, and in the others
TEMPERATURE = 0.6  # below 1, since the competition gives softer beliefs than the choices that the learner saw
SELF_SUPPORT = 0.35  # nats by which the finishing rounds are too sure of held-out links, on average over five sets
DISCOUNT = 3.3  # fitted on EN-FR with a fifth of the entities deleted from each side


def fit_learned(settings: EvidenceSettings, task: Task, runtime: Runtime) -> EvidenceScorer | None:
    """Run the trials, train the learner on their examples, and finish with all seeds known.

    None if too few hidden seeds come back to learn from, as when the seeds are wrong.
    """
    settings = settings.for_learning()
    graphs = Structure.both(task)
    sides = in_parallel(Side, graphs)
    parts = hidden_parts(runtime.rng.permutation(task.seeds), settings.parts)
    steps = len(parts) + 1 + settings.finishing_rounds
    trials: list[Trial] = []

    def report() -> None:
        runtime.report(Step(len(trials) + 0.5, steps))

    for hidden in parts:
        propagation = Propagation(settings.lean(), task, graphs, hidden, runtime.rng, settings.outsiders)
        trials.append(Trial.of(propagation, hidden, sides, report))
    examples = [trial.choices for trial in trials]
    choice_count = sum(len(choices.sizes) for choices in examples)
    if choice_count < FEWEST_CHOICES or np.mean([trial.trust for trial in trials]) < 1:
        return None
    candidates, hidden_seeds = np.sum([trial.sure for trial in trials], axis=0)
    pool_sizes = len(trials) * np.array([len(task.source_candidates), len(task.target_candidates)])
    dangling = dangling_share(np.max(candidates / pool_sizes), hidden_seeds.mean(), sum(map(len, parts)))
    mean = sum((trial.beliefs for trial in trials[1:]), trials[0].beliefs) / len(trials)
    if settings.thinning and len(task.seeds) < MOST_HIDDEN and dangling < MANY_DANGLE:
        examples.append(thinned_examples(settings, task, graphs, sure_links(mean, task), runtime.rng, report)[1])
    score = LearnedScore(sides, _trained(settings, trials[0].terms, examples, runtime.rng))

    propagation = _resumed(settings, task, graphs, mean, trials[-1].scales, runtime)
    runtime.facts.update(trust=1.0, unmatched=dangling, choices=choice_count)
    return _finished(propagation, score, dangling, runtime, len(parts) + 1)


def fit_beside_clues(settings: EvidenceSettings, plain: Propagation, runtime: Runtime) -> EvidenceScorer | None:
    """Learn from the sure links of a `plain` run with clues, and finish the sources that it left in doubt.

    Seeds teach nothing here, since beside clues they may be the hardest cases. None if there is too little to learn
    from, or nothing to finish.
    """
    settings = settings.for_learning().changed(outsiders=False)
    task = plain.task
    pairs, beliefs = plain.beliefs.pairs(task.source_candidates)
    believed = csr_array((beliefs, tuple(pairs.T)), shape=(task.source.size, task.target.size))
    propagation = _resumed(settings, task, plain.graphs, believed, plain.scales, runtime)
    propagation.settle(sure_links(believed, task, SETTLED))
    if min(len(propagation.sources), len(propagation.targets)) < FEWEST_IN_DOUBT * plain.matched:
        return None
    steps = plain.rounds + settings.finishing_rounds

    def report() -> None:
        runtime.report(Step(plain.rounds, steps))

    links = sure_links(believed, task)
    harder = with_fewer_clues(task, links, runtime.rng)
    answers = runtime.rng.permutation(links)[:MOST_HIDDEN]
    terms, choices = thinned_examples(settings, harder, plain.graphs, answers, runtime.rng, report)
    if len(choices.sizes) < FEWEST_CHOICES:
        return None
    network = _trained(settings, terms, [choices], runtime.rng)
    score = LearnedScore(in_parallel(Side, plain.graphs), network, task.clues.hints)
    runtime.facts.update(choices=len(choices.sizes))
    return _finished(propagation, score, min(*plain.dangling_shares, HIGHEST_DANGLING), runtime, plain.rounds)


def _resumed(
    settings: EvidenceSettings,
    task: Task,
    graphs: tuple[Structure, Structure],
    beliefs: csr_array,
    scales: Floats,
    runtime: Runtime,
) -> Propagation:
    """A propagation for the finishing rounds, which goes on from these beliefs."""
    finishing = settings.with_wide_profiles().changed(
        search_every=min(settings.search_every, 1), competition=2 * settings.competition
    )
    propagation = Propagation(finishing, task, graphs, task.seeds[:0], runtime.rng, settings.outsiders)
    propagation.resume(Beliefs.of(beliefs, task.source.size, settings.beliefs), scales)
    return propagation


def _finished(
    propagation: Propagation, score: LearnedScore, dangling: float, runtime: Runtime, done: int
) -> EvidenceScorer:
    """Run the finishing rounds, which follow `done` steps of progress, and turn the beliefs into confidence."""
    settings = propagation.settings
    task = propagation.task
    scales: Floats = np.ones(task.target.size)
    for number in range(settings.finishing_rounds):
        scales = _finishing_round(propagation, score, scales, DAMPING[number > 0])
        runtime.report(Step(done + number + 1, done + settings.finishing_rounds, {"matched": propagation.matched}))
    pairs, beliefs = propagation.beliefs.pairs(task.source_candidates)
    confidence = discounted(beliefs, SELF_SUPPORT + (DISCOUNT * dangling if settings.caution else 0))
    return EvidenceScorer(pairs, confidence, TIED, True, propagation, score)


def _trained(
    settings: EvidenceSettings, terms: list[str], examples: Sequence[Choices], rng: np.random.Generator
) -> Network:
    choices = Choices(*map(np.concatenate, zip(*examples, strict=True)))
    heeded = ~np.isin(terms, FAMILIES[settings.left_out] if settings.left_out else [])
    return Network.trained(choices, heeded, settings.hidden_units, rng)


def _finishing_round(propagation: Propagation, score: LearnedScore, scales: Floats, damping: float) -> Floats:
    """Describe, score and compete. It takes and returns the scales of the competition under the learned score."""
    targets, is_listed, pairs, plain = Shortlist.of(propagation)
    scores = np.zeros(targets.shape)
    scores[is_listed] = score.of(propagation.last, pairs, plain) / TEMPERATURE
    fresh, scales = compete(np.where(is_listed, targets, -1), scores, scales, propagation.settings.competition)
    propagation.believe(targets, fresh, damping)
    return scales
