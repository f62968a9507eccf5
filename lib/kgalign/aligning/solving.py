"""Scoring a problem's candidates, learning from the surest links, and giving each pair its confidence."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy.sparse import csr_array

from kgalign.aligning import scoring
from kgalign.aligning.competition import Competition, best_others, leaders, places
from kgalign.aligning.confidence import Calibration, Decoys, shares
from kgalign.aligning.logistic import expit
from kgalign.aligning.problem import Problem
from kgalign.aligning.scoring import Term
from kgalign.aligning.signals.attribute import AttributeSignal
from kgalign.aligning.signals.crowding import CrowdingSignal
from kgalign.aligning.signals.hierarchy import HierarchySignal
from kgalign.aligning.threads import in_parallel
from kgalign.data.graph import Ids, among, distinct_rows
from kgalign.methods.base import Method, fit
from kgalign.methods.runtime import Runtime

if TYPE_CHECKING:
    from kgalign.methods.evidence.explanation import EvidenceScorer

ROUNDS = 2  # of learning, and again of trusting the links found
SURE = 0.9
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


@dataclass(frozen=True, eq=False)
class Solution:
    """Candidate pairs with their terms and their confidence."""

    problem: Problem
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
    def of(cls, problem: Problem, pairs: Ids, terms: list[Term], examples: int) -> Self:
        """Add up the terms, match, and measure the confidence."""
        many_to_one = problem.options.many_to_one
        source, target = problem.sides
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
        decoys = Decoys(scores[competition.links], wrong, (len(source.pool), len(target.pool)))
        calibration = Calibration.of(decoys, float(np.interp(examples, *SPREADS)))
        confidence = shares(competition, calibration, many_to_one)
        return cls(problem, pairs, terms, crowding, ties, competition, calibration, confidence, examples)

    def relearned(self) -> "Solution":
        """With the weights that best tell the sure links and the seeds from their rivals, if there are enough."""
        problem = self.problem
        pairs = self.pairs
        scores = self.competition.scores
        is_example = ~among(pairs, problem.shared)  # those have one description, and would teach that nothing varies
        sure = np.flatnonzero(is_example & (self.confidence > SURE))
        # The best √n links have too few decoys above them to be judged, so they may all be coincidences. And the sure
        # links of two ontologies have equal names, which say nothing of how unequal ones compare.
        unjudged = np.sqrt(2 * min(len(side.pool) for side in problem.sides))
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
        return Solution.of(problem, pairs, scoring.learned(self.terms, examples, np.isin(examples, sure)), len(sure))


def solve(problem: Problem, method: Method, runtime: Runtime) -> Solution:
    """First by names and values alone and then, where both graphs have edges, with their structure."""
    pairs = _with_seeds(problem, problem.candidates)
    solution = Solution.of(problem, pairs, [Term.of(signal, pairs) for signal in problem.signals], examples=0)
    for _ in range(ROUNDS):
        solution = solution.relearned()
    if problem.has_structure and problem.joins_schemas and problem.signals:
        solution = _with_hierarchy(solution)
    elif problem.has_structure:
        solution = _with_structure(solution, _propagated(solution, method, runtime), runtime.facts["trust"])
    return _doubting_the_unheard_of(solution)


def _with_hierarchy(by_text: Solution) -> Solution:
    solution = by_text
    for _ in range(ROUNDS):
        hierarchy = HierarchySignal(by_text.problem.sides, solution.pairs, solution.confidence)
        terms = [*by_text.terms, Term.of(hierarchy, by_text.pairs)]
        solution = Solution.of(by_text.problem, by_text.pairs, terms, by_text.examples)
    return solution


def _propagated(by_text: Solution, method: Method, runtime: Runtime) -> "EvidenceScorer":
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
        task = replace(task, clues=replace(task.clues, direct={"text": clues}))
    if problem.options.many_to_one:
        task = replace(task, target_candidates=problem.sides[1].pool)
        method = method.changed(competition=0)
    return fit(method, task, runtime)  # type: ignore[return-value]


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

    text_terms = [term.on(pairs) for term in by_text.terms]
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
        confidence = which * np.minimum(1, np.bincount(sources, which * whether)[sources] / mass**2)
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
            disagrees = term.feature("unlike") > 0
            others = max(0, int(np.sum(disagrees & (solution.confidence > 0.5))) - 1)
            confidence[disagrees] = confidence[disagrees].clip(max=(others + 1) / (others + 1.5))
    return replace(solution, confidence=confidence)


def _looked_up(listed: Ids, values: np.ndarray, pairs: Ids) -> np.ndarray:
    """For each of `pairs`, its value if it is among the `listed` ones, or 0."""
    size = max(listed.max(initial=0), pairs.max(initial=0)) + 1
    return csr_array((values, tuple(listed.T)), shape=(size, size))[tuple(pairs.T)] if len(pairs) else np.zeros(0)


def _with_seeds(problem: Problem, pairs: Ids) -> Ids:
    return distinct_rows(np.concatenate([pairs[problem.allowed(pairs)], problem.task.seeds]))
