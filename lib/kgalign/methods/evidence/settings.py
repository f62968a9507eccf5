"""The settings of evidence propagation. One setting serves all data."""

from typing import Annotated, ClassVar

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from kgalign.methods.base import Method
from kgalign.settings import ProperShare


class EvidenceSettings(Method):
    name: ClassVar = "evidence"
    revision: ClassVar = 2

    rounds: Annotated[int, Field(ge=4)] = 12  # more follow while the matches still spread
    most_rounds: PositiveInt = 40
    beliefs: PositiveInt = 16  # targets kept for each source
    damping: ProperShare = 0.6  # the share of the last beliefs that is kept; half as much while the matches spread

    relation_matching: bool = True
    gain: NonNegativeFloat = 1000.0
    floor: NonNegativeFloat = 0.005  # what a shared neighbour says, whatever the relations
    gathered: NonNegativeInt = 24  # new targets a source and round
    hub_edges: PositiveInt = 300  # a neighbour with more only scores the targets that others found

    relation_profile: NonNegativeFloat = 5.5
    one_hop_profile: NonNegativeFloat = 2.5
    two_hop_profile: NonNegativeFloat = 8.5
    three_hop_profile: NonNegativeFloat = 5.0
    profile_width: PositiveInt = 80
    search_every: NonNegativeInt = 3  # rounds; 0 is never

    missing_edge_cost: NonNegativeFloat = 0.35
    caution: NonNegativeFloat = 17.0  # raises the evidence that a match needs; 0 is off
    temperature: PositiveFloat = 1.2
    early_temperature: PositiveFloat = 2.3  # while the matches spread, so that early mistakes stay soft
    competition: NonNegativeInt = 30  # repeats a round; 0 lets each source choose alone
    hidden_share: ProperShare = 0.05  # of the seeds, kept back for a while to see whether they are found
