"""The choice between the learned and the plain score, and the rounds of the plain one."""

import numpy as np

from kgalign.data.graph import Task
from kgalign.methods.evidence.confidence import HIGHEST_DANGLING, TIED, discounted, trust_in
from kgalign.methods.evidence.explanation import EvidenceScorer
from kgalign.methods.evidence.propagation import Propagation
from kgalign.methods.evidence.settings import EvidenceSettings
from kgalign.methods.evidence.structure import Structure
from kgalign.methods.runtime import Runtime, Step

FEWEST_TO_LEARN = 100  # seeds
FEWEST_BESIDE_CLUES = 1000  # matches to learn from
STILL_SPREADING = 1.03  # growth of the matched mass in one round
FEWEST_HIDDEN = 20
MOST_HIDDEN = 200
DISCOUNT = 7.0  # fitted on EN-FR with a fifth of the entities deleted from each side
FEW_SOURCES = 30  # a share of fewer is mostly noise, and counts for less


class Evidence(EvidenceSettings):
    """Evidence propagation. It has no embeddings.

    Each round scores candidates by their neighbours' present matches, and lets the sources compete for targets.
    What each kind of evidence is worth is learned from the seeds or the sure links or, with few, set beforehand.
    """

    def fit(self, task: Task, runtime: Runtime) -> EvidenceScorer:
        """Let the matches spread from the seeds and the clues, then sharpen them. Scores are probabilities."""
        may_learn = self.learned and len(task.source_candidates) and len(task.target_candidates)
        if may_learn and len(task.seeds) >= FEWEST_TO_LEARN and not task.clues.direct:
            from kgalign.methods.evidence.learned.fitting import fit_learned  # whose kernels are compiled on first use

            if scorer := fit_learned(self, task, runtime):
                return scorer
        plain = self._fit_plain(task, runtime)
        assert plain.propagation
        if may_learn and task.clues.direct and plain.propagation.matched >= FEWEST_BESIDE_CLUES:
            from kgalign.methods.evidence.learned.fitting import fit_beside_clues

            return fit_beside_clues(self, plain.propagation, runtime) or plain
        return plain

    def _fit_plain(self, task: Task, runtime: Runtime) -> EvidenceScorer:
        hidden = runtime.rng.permutation(task.seeds)[: self._hidden_count(task)]
        graphs = Structure.both(task)
        propagation = Propagation(self, task, graphs, hidden, runtime.rng)

        def report() -> None:
            total = max(self.rounds, propagation.rounds)
            runtime.report(Step(propagation.rounds, total, {"matched": propagation.matched}))

        def sharpen(count: int) -> None:
            for _ in range(count):
                propagation.advance(cautious=True)
                report()

        # Caution would keep the matches from spreading, so it waits until they have.
        quarter = self.rounds // 4
        propagation.spread(self.rounds - 2 * quarter, STILL_SPREADING, report)
        sharpen(quarter)
        trust = trust_in(propagation.beliefs, hidden)
        propagation.reveal(hidden)
        sharpen(quarter)

        dangling = min(propagation.dangling_shares)
        runtime.facts.update(trust=trust, threshold=propagation.threshold, unmatched=dangling)
        highest_share = 0.1 if len(task.source_candidates) < FEW_SOURCES else HIGHEST_DANGLING
        pairs, beliefs = propagation.beliefs.pairs(task.source_candidates)
        confidence = trust * discounted(beliefs, DISCOUNT * min(dangling, highest_share) if self.caution else 0)
        return EvidenceScorer(pairs, confidence, trust * TIED, True, propagation)

    def _hidden_count(self, task: Task) -> int:
        """None where clues hold the alignment in place, since seeds may then be the hardest cases."""
        seeds = 0 if task.clues.direct else len(task.seeds)
        wanted = np.clip(round(self.hidden_share * seeds), FEWEST_HIDDEN, MOST_HIDDEN)
        return min(int(wanted), seeds // 3) if self.hidden_share else 0
