"""Scoring a problem's candidates, learning from the surest links, and giving each pair its confidence."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy.sparse import csr_array

from kgalign.aligning import scoring
from kgalign.aligning.competition import Competition, best_others, distinct_pairs, leaders, places
from kgalign.aligning.confidence import Calibration, Decoys, shares
from kgalign.aligning.logistic import expit
from kgalign.aligning.problem import Problem
from kgalign.aligning.scoring import Term
from kgalign.aligning.signals.attribute import AttributeSignal
from kgalign.aligning.signals.crowding import CrowdingSignal
from kgalign.aligning.signals.hierarchy import HierarchySignal
from kgalign.aligning.signals.neighbours import NeighbourSignal
from kgalign.aligning.stages import Stages
from kgalign.data.graph import Ids, among
from kgalign.host import in_parallel
from kgalign.methods.base import Method, fit
from kgalign.methods.runtime import Runtime

if TYPE_CHECKING:
    from kgalign.methods.evidence.explanation import EvidenceScorer

ROUNDS = 2  # of learning, and again of trusting the links found
SURE = 0.9
FEW_CHANGES = 0.01  # of the sure links
FEWEST_EXAMPLES = 20  # sure links, below which the prior weights stay
MOST_EXAMPLES = 5_000
DOUBTED_SHARE = 0.15  # of the sure links; the weakest may be look-alikes, which must not teach the weights
RIVALS = 10  # of each end of a sure link
SPREADS = ((50, 120), (1.2, 4.0))  # of the threshold's prior, by examples: learned weights drift from true nats
CLUE_WEIGHT = 2.2  # puts names and values on the scale of propagation's own terms
CLEARLY = 3  # nats above what a match needs
TIED = 3.0  # nats
DECOYS_SAY = 0.6  # in the confidence, where there are no names or values
LISTED = 10
LEARNED_ON = 50_000  # sources; with twice as many, the weights are learned on a sample
BORNE_OUT = 0.99  # of the links
LARGE_GRAPH = 50_000  # entities, from which `evidence` has the plain score, fewer rounds and shorter lists
FEWER_ROUNDS = 6


@dataclass(frozen=True, eq=False)
class Solution:
    """Candidate pairs with their terms and their confidence."""

    problem: Problem
    sizes: tuple[int, int]
    """How many sources and targets take part."""
    pairs: Ids
    """Distinct and sorted, with the seeds among them, of shape (n, 2)."""
    terms: list[Term]
    crowding: Term
    """One more term, which is computed from the sum of the others."""
    ties: np.ndarray
    """Whether each pair is strong, and about as good as another of its source, and of its target; of shape (2, n)."""
    competition: Competition
    calibration: Calibration
    confidence: np.ndarray
    examples: int
    """The number of links from which the weights were learned, or 0."""
    trust: float = 1.0
    """The factor by which all confidences were lowered, since hidden seeds were not found again."""

    @classmethod
    def of(
        cls, problem: Problem, pairs: Ids, terms: list[Term], examples: int, sizes: tuple[int, int] | None = None
    ) -> Self:
        """Add up the terms, match, and measure the confidence. `sizes` are those of a sample of the entities."""
        many_to_one = problem.options.many_to_one
        source, target = problem.sides
        sizes = sizes or (len(source.pool), len(target.pool))
        scores = scoring.total(terms, len(pairs))
        best = in_parallel(lambda ends, side: leaders(ends, scores, side.graph.size, 4), pairs.T, problem.sides)
        crowds = CrowdingSignal(scores, best, many_to_one)
        crowding = Term.of(crowds, pairs)
        is_strong = scores > np.log(max(len(source.pool), len(target.pool), 1)) + CLEARLY
        rivals = in_parallel(lambda ends, top: best_others(ends, scores, top), pairs.T, best)
        ties = np.array([is_strong & (np.abs(rival - scores) < TIED) for rival in rivals])
        scores += crowding.values
        scores[among(pairs, problem.task.seeds)] = np.inf
        competition = Competition.of(pairs, scores, many_to_one)
        wrong = []
        for side, other in [(0, target)] if many_to_one else [(0, target), (1, source)]:
            found = competition.decoys(side, ties[side], other.ancestors if other.is_schema else None)
            eased = found + crowds.reliefs[side][pairs[competition.links, side]]
            wrong.append(np.minimum(eased, scores[competition.links]))
        decoys = Decoys(scores[competition.links], wrong, sizes)
        calibration = Calibration.of(decoys, float(np.interp(examples, *SPREADS)))
        confidence = shares(competition, calibration, many_to_one)
        return cls(problem, sizes, pairs, terms, crowding, ties, competition, calibration, confidence, examples)

    def relearned(self) -> "Solution":
        """With the weights that best tell the sure links and the seeds from their rivals, if there are enough."""
        problem = self.problem
        pairs = self.pairs
        scores = self.competition.scores
        is_example = ~among(pairs, problem.shared)  # those have one description, and would teach that nothing varies
        sure = np.flatnonzero(is_example & (self.confidence > SURE))
        # The best √n links have too few decoys above them to be judged, so they may all be coincidences. And the sure
        # links of two ontologies have equal names, which say nothing of how unequal ones compare.
        unjudged = np.sqrt(2 * min(self.sizes))
        has_enough = len(sure) >= max(FEWEST_EXAMPLES, unjudged) and not problem.joins_schemas
        if not has_enough and len(problem.seeds) < FEWEST_EXAMPLES:
            return self
        sure = sure[scores[sure] >= np.quantile(scores[sure], DOUBTED_SHARE, method="lower")]
        sure = np.random.default_rng(problem.options.seed).permutation(sure)[:MOST_EXAMPLES]
        sides = pairs.T[: 1 if problem.options.many_to_one else 2]
        is_rival = np.zeros(len(pairs), dtype=bool)
        for ends in sides:
            near = np.flatnonzero(np.isin(ends, ends[sure]))
            is_rival[near[places(ends[near], scores[near]) <= RIVALS]] = True
        is_example &= is_rival
        is_example[sure] = True
        examples = np.flatnonzero(is_example)
        if len(examples) < len(sure) + FEWEST_EXAMPLES:
            return self
        terms = scoring.learned(self.terms, examples, np.isin(examples, sure))
        return Solution.of(problem, pairs, terms, len(sure), self.sizes)

    def agreements(self) -> Iterator[tuple[Term, AttributeSignal, int, int]]:
        """For each pair of attributes: its term, its signal, the links that have both, and those with equal values."""
        is_link = self.confidence >= 0.5
        for term in self.terms:
            if isinstance(term.signal, AttributeSignal):
                yield term, term.signal, int(term.is_known[is_link].sum()), int(term.feature("equal")[is_link].sum())


def solve(problem: Problem, method: Callable[[], Method], runtime: Runtime, stage: Stages) -> Solution:
    """First by names and values alone and then, where both graphs have edges, with their structure.

    `method` gives `evidence` with its settings. Loading it takes longer than a small problem does, so that waits.
    """
    solution = _by_text(problem, stage)
    if problem.has_structure and problem.joins_schemas and problem.signals:
        solution = _with_hierarchy(solution)
    elif problem.has_structure and (settled := _with_neighbours(solution)):
        solution = settled
    elif problem.has_structure:
        stage("Following the edges")
        propagated = _propagated(solution, method(), runtime)
        stage("Measuring confidence")
        solution = _with_structure(solution, propagated, runtime.facts["trust"])
    return _doubting_the_unheard_of(solution)


def _by_text(problem: Problem, stage: Stages) -> Solution:
    """Score the candidates by names and values. A large problem learns its weights on a sample first."""
    pairs = _with_seeds(problem, problem.candidates)
    sample, sizes = (
        _sample(pairs) if len(problem.sides[0].pool) >= 2 * LEARNED_ON and problem.signals else (pairs, None)
    )
    stage("Comparing")
    solution = Solution.of(
        problem, sample, in_parallel(lambda signal: Term.of(signal, sample), problem.signals), 0, sizes
    )
    for _ in range(ROUNDS):
        before = solution.confidence
        solution = solution.relearned()
        if _has_settled(before, solution.confidence):
            break
    if sample is pairs:
        return solution
    stage("Comparing", 0.5)
    return Solution.of(problem, pairs, in_parallel(lambda term: term.on(pairs), solution.terms), solution.examples)


def _has_settled(before: np.ndarray, after: np.ndarray) -> bool:
    """Whether a round left the sure links so nearly as they were that another would only repeat it."""
    changes = np.sum((before > SURE) != (after > SURE))
    return bool(changes <= FEW_CHANGES * np.sum(before > SURE))


def _sample(pairs: Ids) -> tuple[Ids, tuple[int, int]]:
    """The pairs of the first sources and all rivals for their targets, and how many entities those have.

    Entities are numbered at random, so the first are as good as any.
    """
    sources, targets = pairs.T
    sample = pairs.compress(np.isin(targets, targets[sources < LEARNED_ON]), axis=0)
    source_count, target_count = (np.count_nonzero(np.bincount(ends)) for ends in sample.T)
    return sample, (int(source_count), int(target_count))


def _with_neighbours(by_text: Solution) -> Solution | None:
    """One look at the neighbours, where that is enough; or else None.

    It is if every entity of the smaller graph has a link already, and the edges bear nearly all of those out. No
    entity is then left for the matches to spread to.
    """
    problem = by_text.problem
    links = by_text.competition.links
    links = links[by_text.calibration(by_text.competition.scores[links]) > 0]
    if (
        not by_text.examples
        or len(links) < by_text.sizes[0 if problem.options.many_to_one else np.argmin(by_text.sizes)]
    ):
        return None
    signal = NeighbourSignal(problem.sides, problem.task, by_text.pairs, by_text.confidence)
    term = Term.of(signal, by_text.pairs)
    if np.mean(term.feature(signal.name)[links] > 0.5) < BORNE_OUT:
        return None
    return Solution.of(problem, by_text.pairs, [*by_text.terms, term], by_text.examples)


def _with_hierarchy(by_text: Solution) -> Solution:
    solution = by_text
    for _ in range(ROUNDS):
        hierarchy = HierarchySignal(by_text.problem.sides, solution.pairs, solution.confidence)
        terms = [*by_text.terms, Term.of(hierarchy, by_text.pairs)]
        solution = Solution.of(by_text.problem, by_text.pairs, terms, by_text.examples)
    return solution


def _propagated(by_text: Solution, method: Any, runtime: Runtime) -> "EvidenceScorer":
    """Run `evidence`, with names and values as its clues.

    They have their prior weights here. Those were not learned from the links that text alone makes sure, and so
    still heed a faint likeness, which the structure may bear out.
    """
    problem = by_text.problem
    pairs = by_text.pairs
    task = problem.task
    scores = CLUE_WEIGHT * (scoring.total([term.weighted() for term in by_text.terms], len(pairs)) + 2)
    is_clue = (
        (scores > 0) & (places(pairs[:, 0], scores) < 2 * LISTED) & ~among(pairs, task.seeds) & bool(by_text.terms)
    )
    if is_clue.any():
        clues = csr_array((scores[is_clue], tuple(pairs[is_clue].T)), shape=(task.source.size, task.target.size))
        task = replace(task, clues=replace(task.clues, direct={"text": clues}, hints=partial(_hints, problem)))
    given = method.model_fields_set
    is_large = task.source.size > LARGE_GRAPH
    if "learned" not in given and (is_large or problem.options.many_to_one):  # the learner chooses from both sides
        method = method.changed(learned=False)
    if is_large and not given & {"rounds", "beliefs", "gathered", "competition"}:
        method = method.lean().changed(rounds=FEWER_ROUNDS)
    if problem.options.many_to_one:
        task = replace(task, target_candidates=problem.sides[1].pool)
        method = method.changed(competition=0)
    return fit(method, task, runtime)  # type: ignore[return-value]


def _hints(problem: Problem, pairs: Ids) -> np.ndarray:
    return np.sum(in_parallel(lambda signal: signal.hints(pairs), problem.signals), axis=0)


def _with_structure(by_text: Solution, propagated: "EvidenceScorer", trust: float) -> Solution:
    """Propagation says which target is a source's best. The decoys say whether it is right.

    Each round reads the neighbours by the confidence of the round before, so wrong matches lose each other's support.
    """
    from kgalign.aligning.signals.structure import StructureSignal  # which loads the compiled kernels

    problem = by_text.problem
    propagation = propagated.propagation
    assert propagation
    believed, beliefs = propagation.beliefs.pairs(problem.task.source_candidates)
    is_listed = places(believed[:, 0], beliefs) < LISTED
    is_near = np.any([places(ends, by_text.competition.scores) < LISTED // 2 for ends in by_text.pairs.T], axis=0)
    pairs = _with_seeds(problem, np.concatenate([by_text.pairs[is_near], believed[is_listed]]))
    sources = pairs[:, 0]
    which = _looked_up(believed, beliefs, pairs)
    which[among(pairs, problem.task.seeds)] = 1

    text_terms = in_parallel(lambda term: term.on(pairs), by_text.terms)
    solution = by_text
    confidence = which
    weights = None
    for _ in range(ROUNDS):
        structure = Term.of(StructureSignal(propagation, pairs, confidence), pairs, weights)
        solution = Solution.of(problem, pairs, [*text_terms, structure], solution.examples).relearned()
        *text_terms, structure = solution.terms
        weights = structure.weights
        whether = expit(solution.calibration(solution.competition.scores))
        # A source's beliefs may sum to no more than the chance that what it believes in is right.
        mass = np.bincount(sources, which)[sources] + 1e-100
        before = confidence
        confidence = which * np.minimum(1, np.bincount(sources, which * whether)[sources] / mass**2)
        if _has_settled(before, confidence):
            break
    if not text_terms:
        # With edges alone, a decoy's best pair is its link's twin, and condemns too much. Propagation's own
        # confidence errs the other way where many entities dangle.
        own = _looked_up(propagated.pairs, propagated.scores / max(trust, 1e-9), pairs)
        confidence = confidence**DECOYS_SAY * own ** (1 - DECOYS_SAY)
    return replace(solution, confidence=trust * confidence, trust=trust)


def _doubting_the_unheard_of(solution: Solution) -> Solution:
    """Cap the confidence of a pair that contradicts an attribute in which hardly any link disagrees.

    Twins agree in nearly everything, and the decoys may include none. So where d other links disagree in an
    attribute, half a wrong one is assumed beside them, and the cap is (d + 1)/(d + 1.5).
    """
    confidence = solution.confidence.copy()
    for term in solution.terms:
        if isinstance(term.signal, AttributeSignal):
            disagrees = term.feature("unlike")
            others = max(0, int(np.sum(disagrees & (solution.confidence > 0.5))) - 1)
            cap = (others + 1) / (others + 1.5)
            confidence[disagrees & (confidence > cap)] = cap
    return replace(solution, confidence=confidence)


def _looked_up(listed: Ids, values: np.ndarray, pairs: Ids) -> np.ndarray:
    """For each of `pairs`, its value if it is among the `listed` ones, or 0."""
    size = max(listed.max(initial=0), pairs.max(initial=0)) + 1
    return csr_array((values, tuple(listed.T)), shape=(size, size))[tuple(pairs.T)] if len(pairs) else np.zeros(0)


def _with_seeds(problem: Problem, pairs: Ids) -> Ids:
    return distinct_pairs(pairs.compress(problem.allowed(pairs), axis=0), problem.task.seeds)
