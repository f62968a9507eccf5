"""The rounds of evidence propagation, and how far its result can be trusted."""

import numpy as np

from kgalign.data.graph import Ids, Task
from kgalign.methods.evidence.explanation import EvidenceScorer
from kgalign.methods.evidence.propagation import Propagation
from kgalign.methods.evidence.settings import EvidenceSettings
from kgalign.methods.evidence.structure import Beliefs, Floats
from kgalign.methods.runtime import Runtime, Step

STILL_SPREADING = 1.03  # growth of the matched mass in one round
FEWEST_HIDDEN = 20
MOST_HIDDEN = 200
RETURN_OF_SOUND_SEEDS = 0.4  # of the confidence put on hidden seeds; sound ones give about 1, scrambled ones 0
DISCOUNT = 7.0  # fitted on EN-FR with a fifth of the entities deleted from each side
FEW_SOURCES = 30  # a share of fewer is mostly noise, and counts for less
TIED = 1e-9


class Evidence(EvidenceSettings):
    """Evidence propagation. It has no embeddings and no gradient descent.

    Each round scores candidates by their neighbours' present matches, and lets the sources compete for targets.
    """

    def fit(self, task: Task, runtime: Runtime) -> EvidenceScorer:
        """Let the matches spread from the seeds and the clues, then sharpen them. Scores are probabilities."""
        hidden = runtime.rng.permutation(task.seeds)[: self._hidden_count(task)]
        propagation = Propagation(self, task, hidden, runtime.rng)

        def advance(count: int, cautious: bool) -> None:
            for _ in range(count):
                propagation.advance(cautious)
                total = max(self.rounds, propagation.rounds)
                runtime.report(Step(propagation.rounds, total, {"matched": propagation.matched}))

        # Caution would keep the matches from spreading, so it waits until they have.
        quarter = self.rounds // 4
        advance(self.rounds - 2 * quarter - 1, cautious=False)
        while propagation.rounds < self.most_rounds:
            before = propagation.matched
            advance(1, cautious=False)
            if propagation.matched <= STILL_SPREADING * before:
                break
        advance(quarter, cautious=True)
        trust = trust_in(propagation.beliefs, hidden)
        propagation.reveal(hidden)
        advance(quarter, cautious=True)

        dangling = min(propagation.dangling_shares)
        runtime.facts.update(trust=trust, threshold=propagation.threshold, unmatched=dangling)
        highest_share = 0.1 if len(task.source_candidates) < FEW_SOURCES else 0.4
        pairs, beliefs = propagation.beliefs.pairs(task.source_candidates)
        confidence = trust * discounted(beliefs, min(dangling, highest_share) if self.caution else 0)
        return EvidenceScorer(pairs, confidence, trust * TIED, True, propagation)

    def _hidden_count(self, task: Task) -> int:
        """None where clues hold the alignment in place, since seeds may then be the hardest cases."""
        seeds = 0 if task.clues.direct else len(task.seeds)
        wanted = np.clip(round(self.hidden_share * seeds), FEWEST_HIDDEN, MOST_HIDDEN)
        return min(int(wanted), seeds // 3) if self.hidden_share else 0


def trust_in(beliefs: Beliefs, hidden: Ids) -> float:
    """The factor on every confidence: 1 unless the hidden seeds contradict the beliefs about them.

    Propagation talks itself into some alignment even from scrambled seeds. Hidden seeds then do not come back,
    whereas with a share of wrong seeds the others still do, and the alignment is sound.
    """
    claimed = beliefs.probabilities[hidden[:, 0], 0]
    confirmed = claimed[beliefs.targets[hidden[:, 0], 0] == hidden[:, 1]].sum()
    # Half a link's benefit of the doubt, so that a few doubtful seeds condemn nothing.
    return float(min(1, (confirmed + 0.5) / (RETURN_OF_SOUND_SEEDS * claimed.sum() + 0.5)))


def discounted(beliefs: Floats, dangling_share: float) -> Floats:
    """Lower odds where many entities lack a counterpart: those pair up, and then lend each other support."""
    factor = np.exp(-DISCOUNT * dangling_share)
    return factor * beliefs / (factor * beliefs + 1 - beliefs)
