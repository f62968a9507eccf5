"""RpAlign's settings. docs/rpalign.md says where `standard` departs from the paper, and why."""

import math
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from kgalign.errors import KgalignError
from kgalign.methods.base import Method
from kgalign.methods.rpalign.augmentation import RelationConflicts
from kgalign.parts import interactions

Percent = Annotated[float, Field(ge=0, le=100)]

PAPER: dict[str, Any] = {
    "distance": "absolute",
    "width": 500,
    "margin": 24.0,
    "confidence": "score",
    "choices": 1,
    "warm_up": 3,
    "share_increase": 10.0,
    "spread": None,
    "seed_spread": 0.0,
    "iterations": 100,
    "steps": 250_000,
    "batch": 128,
    "chunk": 1,
    "uniform_negatives": 32,
    "filtered": True,
    "negative_weight": 1.0,
    "anchor_weight": 1.0,
    "rival_every": 0,
    "relation_conflicts": "drop-attested",
    "optimiser": "adam",
    "rate": 1e-4,
    "schedule": "paper",
    "short_products": False,
}
FAITHFUL = PAPER | {
    # Arithmetic.
    "distance": "squared",
    "spread": math.pi,
    "batch": 2048,
    "chunk": 128,
    "uniform_negatives": 0,
    "filtered": False,
    "optimiser": "row-adam",
    "short_products": True,
    # Budget.
    "iterations": 24,
    "steps": None,
    "epochs": 4.0,
    # Chosen on held-out seeds.
    "margin": 5.0,
    "reach": 2.5,
    "width": 250,
    "rate": 0.2,
}
SMOKE: dict[str, Any] = {
    "width": 64,
    "iterations": 6,
    "warm_up": 3,
    "share_increase": 30.0,
    "epochs": 6.0,
    "batch": 256,
}
BILINEAR = {"spread": 0.1, "seed_spread": 0.3, "rate": 0.02, "cubic_penalty": 1e-6, "negative_weight": 0.3}
# What each other score needs in place of pRotatE's defaults, unless it is set.
SUITED: dict[str, dict[str, Any]] = {
    "transe": {"spread": 0.018, "seed_spread": 0.15, "rate": 0.02},
    "distmult": BILINEAR,
    "complex": BILINEAR,
}


class RpAlignSettings(Method):
    name: ClassVar = "rpalign"
    profiles: ClassVar = {"paper": PAPER, "faithful": FAITHFUL, "smoke": SMOKE}

    # The variants of Table 3.
    aligned_relations: bool = True
    aligned_entities: bool = True
    self_training: bool = True
    prediction: Literal["anchor", "cosine", "circle-cosine"] = "anchor"  # cosine of the rows, or of [cos, sin]
    model: Literal["protate", "transe", "distmult", "complex"] = "protate"

    # Where the paper can be read in two ways.
    relation_conflicts: RelationConflicts = "keep"
    swap: Literal["one-end", "both-ends"] = "one-end"

    # The score and its loss.
    distance: Literal["squared", "absolute"] = "squared"
    width: PositiveInt = 250
    margin: PositiveFloat = 3.0  # γ
    reach: PositiveFloat = 2.0  # squared pRotatE only: the distance of two unrelated rows, in margins
    temperature: NonNegativeFloat = 1.0  # α
    negative_weight: PositiveFloat = 3.0
    cubic_penalty: NonNegativeFloat = 0.0
    spread: PositiveFloat | None = 0.3  # entries start within ±spread; None is RotatE's (γ + 2)/width
    seed_spread: NonNegativeFloat = math.pi  # both ends of a seed link start as one row this wide; 0 is off

    # Self-training.
    iterations: PositiveInt = 24
    warm_up: PositiveInt = 4  # iterations before the first pairs are labelled
    first_share: Percent = 20.0  # N
    share_increase: Percent = 5.0
    keep_better: bool = True
    choices: Annotated[int, Field(ge=1, le=10)] = (
        4  # a source that loses a conflict tries again, up to this many targets in all
    )
    confidence: Literal["lead", "score"] = "lead"  # what the top N% are top in; a lead is over the runner-up

    # The work of one iteration.
    epochs: PositiveFloat = 2.0  # triples drawn, in multiples of the two graphs' own
    steps: PositiveInt | None = None  # a fixed count in place of `epochs`
    batch: PositiveInt = 2048
    chunk: PositiveInt = 64  # triples that share negatives, and whose answers are each other's negatives
    uniform_negatives: NonNegativeInt = 16  # further negatives a chunk
    filtered: bool = False  # whether to drop negatives that are training triples
    anchor_weight: PositiveFloat = 0.3  # how often an anchor triple is drawn, relative to any other
    rival_every: NonNegativeInt = 24  # each such step sets the labelled pairs against their rivals; 0 is off
    optimiser: Literal["row-rms", "row-adam", "adam"] = "row-rms"
    rate: PositiveFloat = 0.16
    schedule: Literal["fading", "paper"] = "fading"
    short_products: bool = True

    @model_validator(mode="before")
    @classmethod
    def _suited(cls, values: dict[str, Any]) -> dict[str, Any]:
        return SUITED.get(str(values.get("model")), {}) | values

    @model_validator(mode="after")
    def _whole_chunks(self) -> "RpAlignSettings":
        if self.batch % self.chunk:
            raise KgalignError(f"The batch ({self.batch}) must be a multiple of the chunk ({self.chunk}).")
        if self.chunk + self.uniform_negatives < 2:
            raise KgalignError("A chunk of 1 has no negatives of its own: set uniform_negatives.")
        return self

    def interaction(self) -> interactions.Interaction:
        squared, shape = (
            self.distance == "squared",
            (self.width, self.margin, self.spread or (self.margin + 2) / self.width),
        )
        if self.model == "protate" and squared:
            return interactions.SquaredPRotatE(*shape, self.reach)
        kind = {
            "protate": interactions.PRotatE,
            "transe": interactions.SquaredTransE if squared else interactions.TransE,
            "distmult": interactions.DistMult,
            "complex": interactions.ComplEx,
        }[self.model]
        return kind(*shape)

    def rate_at(self, iteration: int) -> float:
        """The paper's steps down after iterations 2 and 20; ours fades to nothing over the second half."""
        if self.schedule == "paper":
            return self.rate / (1 if iteration <= 2 else 5 if iteration <= 20 else 25)
        return self.rate * min(1, 2 * (1 - (iteration - 1) / self.iterations))
