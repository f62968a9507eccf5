"""RpAlign's settings. docs/rpalign.md says where each profile departs from the paper, and why."""

import math
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from kgalign.errors import KgalignError
from kgalign.methods.base import Method
from kgalign.methods.rpalign.augmentation import RelationConflicts
from kgalign.nn import interactions
from kgalign.settings import ADDED

Percent = Annotated[float, Field(ge=0, le=100)]
EXACT_PAIRS = 10**9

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
    "exact_pairs": None,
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
    "exact_pairs": EXACT_PAIRS,
    # Budget.
    "iterations": 24,
    "steps": None,
    "epochs": 8.0,
    # Chosen on held-out seeds.
    "margin": 5.0,
    "reach": 2.5,
    "width": 250,
    "rate": 0.2,
}
SWEEP_BUDGET = {"epochs": 4.0}
"""Half of `faithful`'s, for the ablation and the sweeps. It costs about .01 of Hits@1."""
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
# The same under `faithful`, where they start from RotatE's range. Margin and rate were chosen on held-out seeds.
FAITHFUL_BILINEAR = {"spread": None, "margin": 24.0, "rate": 0.008}
FAITHFUL_SUITED: dict[str, dict[str, Any]] = {
    "transe": {"spread": None, "margin": 3.0, "rate": 0.008},
    "distmult": FAITHFUL_BILINEAR,
    "complex": FAITHFUL_BILINEAR,
}


class RpAlignSettings(Method):
    """RpAlign's settings, and what follows from them alone."""

    name: ClassVar = "rpalign"
    profiles: ClassVar = {"paper": PAPER, "faithful": FAITHFUL, "smoke": SMOKE}

    # The variants of Table 3.
    aligned_relations: bool = True
    """Whether triples are copied under likely aligned relations (3.1.1). False is "wo/align-relation"."""
    aligned_entities: bool = True
    """Whether triples are copied to linked entities (3.1.3). False is "wo/align-entity"."""
    self_training: bool = True
    """Whether predicted pairs become pseudo-labels (3.4). False is "wo/self-training"."""
    prediction: Literal["anchor", "cosine", "circle-cosine"] = "anchor"
    """What ranks the targets: the `anchor` relation's score, the `cosine` of the raw rows, or `circle-cosine`, the
    cosine of the phases as points on the circle, which is "repl.cos"."""
    model: Literal["protate", "transe", "distmult", "complex"] = "protate"
    """The triple score: `protate`, `transe`, `distmult` or `complex`. Each brings its own range, rate and penalty."""

    # Where the paper can be read in several ways.
    relation_conflicts: Annotated[RelationConflicts, ADDED] = "keep"
    """Which conflicting pairs of relations are dropped (4.5.2): `keep`, `mutual`, `drop` or `drop-attested`."""
    swap: Annotated[Literal["one-end", "both-ends"], ADDED] = "one-end"
    """Whether a swapped triple has `one-end` replaced, or may have `both-ends` replaced."""

    # The score and its loss.
    distance: Literal["squared", "absolute"] = "squared"
    """`squared` is the distance that the paper prints, and `absolute` that of RotatE's program."""
    width: PositiveInt = 250
    """d, the embedding size."""
    margin: PositiveFloat = 3.0
    """γ, the distance at which a triple scores 0."""
    reach: PositiveFloat = 2.0
    """The distance of two unrelated rows, in margins. It fixes the modulus C of squared pRotatE."""
    temperature: NonNegativeFloat = 1.0
    """α, by which the loss weighs harder negatives more."""
    negative_weight: PositiveFloat = 3.0
    """The weight of the negatives' term in the loss."""
    cubic_penalty: NonNegativeFloat = 0.0
    """The weight of the regulariser Σ|x|³."""
    spread: PositiveFloat | None = 0.3
    """Entries start within ±spread. With none it is RotatE's (γ + 2)/d. Either that or π makes phases uniform."""
    seed_spread: NonNegativeFloat = math.pi
    """Both ends of a seed link start as one random row within ±seed_spread. 0 is off."""

    # Self-training.
    iterations: PositiveInt = 24
    """Rounds of augmenting, training and labelling."""
    warm_up: PositiveInt = 4
    """Iterations before the first pseudo-labels."""
    first_share: Percent = 20.0
    """The first N: the percentage of the predicted pairs that become pseudo-labels."""
    share_increase: Percent = 5.0
    """By how much N rises each iteration, up to 100."""
    keep_better: bool = True
    """Whether an older pseudo-label stays unless a new pair outscores it."""
    choices: Annotated[int, Field(ge=1, le=10)] = 4
    """A source that loses a conflict tries its next target, up to this many in all."""
    confidence: Literal["lead", "score"] = "lead"
    """What the top N% are top in: their `score`, or their `lead` over the source's runner-up."""
    exact_pairs: Annotated[PositiveInt | None, ADDED] = EXACT_PAIRS
    """With more pairs of candidates than this, self-training scores those that the structure proposes. With none
    it always scores all. The run's own metrics always rank all."""

    # The work of one iteration.
    epochs: PositiveFloat = 2.0
    """The triples drawn in an iteration, in multiples of the two graphs' own."""
    steps: PositiveInt | None = None
    """A fixed number of steps an iteration, in place of `epochs`."""
    batch: PositiveInt = 2048
    """Triples a step."""
    chunk: PositiveInt = 64
    """This many triples share their negatives, and their answers are each other's negatives."""
    uniform_negatives: NonNegativeInt = 16
    """Further negatives of each chunk, drawn uniformly."""
    filtered: bool = False
    """Whether a negative that makes a training triple is left out."""
    anchor_weight: PositiveFloat = 0.3
    """How often an anchor triple is drawn, relative to any other."""
    rival_every: NonNegativeInt = 24
    """Each such step sets the pseudo-labels against their nearest rivals, as hard negatives. 0 is off."""
    optimiser: Literal["row-rms", "row-adam", "adam"] = "row-rms"
    """`adam` is dense Adam. `row-adam` takes its step sizes on the rows read alone, and `row-rms` RMSprop's."""
    rate: PositiveFloat = 0.16
    """The first learning rate."""
    schedule: Literal["fading", "paper"] = "fading"
    """`paper` divides the rate by 5 after iterations 2 and 20. `fading` lets it fall to 0 over the second half."""
    short_products: bool = True
    """Whether training uses mixed precision in matrix products, where the hardware has it."""

    @classmethod
    def configured(cls, profile: str = "standard", /, **settings: Any) -> Self:
        suited = FAITHFUL_SUITED.get(str(settings.get("model")), {}) if profile == "faithful" else {}
        return super().configured(profile, **suited | settings)

    @model_validator(mode="before")
    @classmethod
    def _suited(cls, values: dict[str, Any]) -> dict[str, Any]:
        return SUITED.get(str(values.get("model")), {}) | values

    @model_validator(mode="after")
    def _whole_chunks(self) -> Self:
        if self.batch % self.chunk:
            raise KgalignError(f"The batch ({self.batch}) must be a multiple of the chunk ({self.chunk}).")
        if self.chunk + self.uniform_negatives < 2:
            raise KgalignError("A chunk of 1 has no negatives of its own: set uniform_negatives.")
        return self

    def interaction(self) -> interactions.Interaction:
        """The triple score f_r(h, t). Override this to try another."""
        squared = self.distance == "squared"
        spread = self.spread or (self.margin + 2) / self.width
        if self.model == "protate" and squared:
            return interactions.SquaredPRotatE(self.width, self.margin, spread, self.reach)
        kinds = {
            "protate": interactions.PRotatE,
            "transe": interactions.SquaredTransE if squared else interactions.TransE,
            "distmult": interactions.DistMult,
            "complex": interactions.ComplEx,
        }
        return kinds[self.model](self.width, self.margin, spread)

    def rate_at(self, iteration: int) -> float:
        """The learning rate of an iteration, counted from 1 (section 4.2)."""
        if self.schedule == "paper":
            return self.rate / (1 if iteration <= 2 else 5 if iteration <= 20 else 25)
        return self.rate * min(1, 2 * (1 - (iteration - 1) / self.iterations))
