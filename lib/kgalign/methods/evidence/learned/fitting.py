"""Learning the score from the trials' examples, and the finishing rounds that use it."""

from collections.abc import Sequence

import numpy as np

from kgalign.data.graph import Task
from kgalign.host import in_parallel
from kgalign.methods.evidence.competition import compete
from kgalign.methods.evidence.confidence import TIED, dangling_share, discounted
from kgalign.methods.evidence.explanation import EvidenceScorer
from kgalign.methods.evidence.learned.features import FAMILIES, Side
from kgalign.methods.evidence.learned.network import Choices, Network
from kgalign.methods.evidence.learned.score import LearnedScore
from kgalign.methods.evidence.learned.shortlist import Shortlist
from kgalign.methods.evidence.learned.trials import MOST_HIDDEN, Trial, hidden_parts, thinned_examples
from kgalign.methods.evidence.propagation import Propagation
from kgalign.methods.evidence.settings import EvidenceSettings
from kgalign.methods.evidence.structure import Beliefs, Floats, Structure
from kgalign.methods.runtime import Runtime, Step

FEWEST_CHOICES = 50
MANY_DANGLE = 0.25  # of the candidates; the sure links then include pairs of dangling entities, and mislead
DAMPING = 0.1, 0.4  # in the first finishing round, and in the others
TEMPERATURE = 0.6  # below 1, since the competition gives softer beliefs than the choices that the learner saw
SELF_SUPPORT = 0.35  # nats by which the finishing rounds are too sure of held-out links, on average over five sets
DISCOUNT = 3.3  # fitted on EN-FR with a fifth of the entities deleted from each side


def fit_learned(settings: EvidenceSettings, task: Task, runtime: Runtime) -> EvidenceScorer | None:
    """Run the trials, train the learner on their examples, and finish with all seeds known.

    None if too few hidden seeds come back to learn from, as when the seeds are wrong.
    """
    # The learner can only choose among what is listed, so more beliefs are kept, and fewer new ones gathered.
    settings = settings.changed(beliefs=3 * settings.beliefs // 2, gathered=2 * settings.gathered // 3)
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
        examples.append(thinned_examples(settings, task, graphs, mean, runtime.rng, report)[1])
    score = LearnedScore(sides, _trained(settings, trials[0].terms, examples, runtime.rng))

    finishing = settings.with_wide_profiles().changed(
        search_every=min(settings.search_every, 1), competition=2 * settings.competition
    )
    propagation = Propagation(finishing, task, graphs, task.seeds[:0], runtime.rng, settings.outsiders)
    propagation.resume(Beliefs.of(mean, task.source.size, settings.beliefs), trials[-1].scales)
    scales: Floats = np.ones(task.target.size)
    for number in range(settings.finishing_rounds):
        scales = _finishing_round(propagation, score, scales, DAMPING[number > 0])
        runtime.report(Step(len(parts) + number + 2, steps, {"matched": propagation.matched}))

    runtime.facts.update(trust=1.0, unmatched=dangling, choices=choice_count)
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
