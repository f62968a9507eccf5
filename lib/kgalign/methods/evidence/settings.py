"""The settings of evidence propagation. One setting serves all data."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from kgalign.methods.base import Method
from kgalign.settings import ADDED, Earlier, ProperShare

LEARNER_REVISION = 2  # raise it when the learned score changes; the plain score's records stay valid
WIDER = 3  # a feature's profile, than a plain round's
FEW_REPEATS = 10  # of the competition, where it need not be exact
Family = Literal[
    "neighbours", "profiles", "degrees", "missing edges", "walks", "co-occurring relations", "co-occurring neighbours"
]


class EvidenceSettings(Method):
    """The settings of `evidence`."""

    name: ClassVar = "evidence"
    revision: ClassVar = 2
    uses_torch: ClassVar = False

    learned: Annotated[bool, Earlier(False)] = True
    """Whether the score is learned from the seeds, where there are enough. If not, the plain score is used."""
    parts: Annotated[int, Field(ge=2), ADDED] = 5
    """The seeds are cut into this many parts, and each is hidden in turn to learn from."""
    thinning: Annotated[ProperShare, ADDED] = 0.25
    """The share of the edges that one more trial lacks, to learn from the sure links too. With 0 there is none."""
    outsiders: Annotated[bool, ADDED] = True
    """Whether the learned score matches the entities outside the pool among themselves, for their evidence."""
    left_out: Annotated[Family | None, ADDED] = None
    """A family of features that the learned score does without."""
    hidden_units: Annotated[NonNegativeInt, ADDED] = 32
    """The width of the learner's hidden layer. With 0 it is linear."""
    finishing_rounds: Annotated[PositiveInt, ADDED] = 5
    """Rounds under the learned score."""

    rounds: Annotated[int, Field(ge=4)] = 12
    """The least number of rounds. More follow while the matches still spread."""
    most_rounds: PositiveInt = 40
    """After this many rounds the matches spread no further."""
    beliefs: PositiveInt = 16
    """Targets kept for each source."""
    damping: ProperShare = 0.6
    """The share of the last beliefs that a round keeps. It is half as much while the matches spread."""

    relation_matching: bool = True
    """Whether a shared neighbour counts for more through matching relations."""
    gain: NonNegativeFloat = 1000.0
    """Scales the support of each shared neighbour before its logarithm is taken."""
    floor: NonNegativeFloat = 0.005
    """What a shared neighbour says, whatever the relations."""
    gathered: NonNegativeInt = 24
    """New candidates for each source in each round."""
    hub_edges: PositiveInt = 300
    """A neighbour with more edges only scores the candidates that others found."""

    relation_profile: NonNegativeFloat = 5.5
    """The nats that alike relations give."""
    one_hop_profile: NonNegativeFloat = 2.5
    """The nats that alike matched entities one hop away give."""
    two_hop_profile: NonNegativeFloat = 8.5
    """The same for two hops."""
    three_hop_profile: NonNegativeFloat = 5.0
    """The same for three hops."""
    profile_width: PositiveInt = 80
    """The dimension of each profile's random projection. The search reads at most the first 80."""
    search_every: NonNegativeInt = 3
    """Rounds between searches by the profiles. 0 is never."""

    missing_edge_cost: NonNegativeFloat = 0.35
    """The weight of the edges that a match should have and lacks."""
    caution: NonNegativeFloat = 17.0
    """Raises the evidence that a match needs where entities dangle. 0 is off."""
    temperature: PositiveFloat = 1.2
    """Divides the scores in the cautious rounds."""
    early_temperature: PositiveFloat = 2.3
    """Divides them while the matches spread, so that early mistakes stay soft."""
    competition: NonNegativeInt = 30
    """Repeats of the competition in each round. With 0 each source chooses alone."""
    hidden_share: ProperShare = 0.05
    """The share of the seeds that is kept back for a while, to see whether they are found."""

    def identifying(self) -> dict[str, Any]:
        return super().identifying() | ({"learner": LEARNER_REVISION} if self.learned else {})

    def for_learning(self) -> Self:
        """These settings with more beliefs and fewer new candidates, since the learner chooses among the listed."""
        return self.changed(beliefs=3 * self.beliefs // 2, gathered=2 * self.gathered // 3)

    def with_wide_profiles(self) -> Self:
        """These settings for a round whose pairs are described, where the noise of a projection would mislead."""
        return self.changed(profile_width=WIDER * self.profile_width)

    def lean(self) -> Self:
        """These settings with shorter lists and a rougher competition, for a run whose beliefs are refined later."""
        return self.changed(
            beliefs=max(1, 3 * self.beliefs // 4),
            gathered=2 * self.gathered // 3,
            competition=min(self.competition, FEW_REPEATS),
        )
