"""IMEA (Xin et al., WSDM 2022): a Transformer over walks, with soft labels from reasoning about edges."""

import math
from typing import ClassVar

import numpy as np
import torch
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn

from kgalign.data.graph import Task, counterparts
from kgalign.matching.search import EmbeddingScorer
from kgalign.matching.selection import resolve_conflicts
from kgalign.methods.baselines.imea_reasoning import Reasoner
from kgalign.methods.baselines.walks import biased_walks
from kgalign.methods.epochs import Encoder, EpochMethod
from kgalign.methods.runtime import Runtime
from kgalign.nn.layers import Dropout, normalise
from kgalign.nn.negative_sampling import uniform_negatives
from kgalign.settings import ProperShare, Share

HEADS = 8
MIDDLE = (1, 2, 3)
OWN_TARGET = 0.6
SPREAD_TARGET = 0.4
CHOICES = 10
AVERAGED = 3
PAPER = {
    "width": 256,
    "layers": 8,
    "hidden_width": 1024,
    "dropout": 0.2,
    "input_dropout": 0.5,
    "classes": None,
    "batch": 4096,
    "walk_share": 1.0,
    "rate": 0.0001,
    "epochs": 32,
    "short_products": False,
}


class Imea(EpochMethod):
    """IMEA, as released: a Transformer guesses the hidden entity of a walk.

    The cross-entropy's soft target also gives weight to that entity's counterpart. A margin loss holds the seed links
    together, and `Reasoner` proposes further pairs.
    """

    name: ClassVar = "imea"
    profiles: ClassVar = {
        "paper": PAPER,
        "smoke": {"width": 32, "hidden_width": 32, "batch": 512, "walk_share": 0.25, "rate": 0.02, "epochs": 4},
    }

    width: PositiveInt = Field(128, multiple_of=HEADS)
    """The dimension of the embeddings and the Transformer."""
    layers: PositiveInt = 1
    """The Transformer's layers."""
    hidden_width: PositiveInt = 128
    """The width of its feed-forward layers."""
    dropout: ProperShare = 0.0
    """Its dropout rate."""
    input_dropout: ProperShare = 0.2
    """The dropout rate of its input."""
    classes: PositiveInt | None = 1024
    """Entities sampled for a step's softmax. With none it covers all."""
    margin: PositiveFloat = 0.2
    """The distance beyond which a negative link costs nothing."""
    batch: PositiveInt = 1024
    """Walks a step."""
    walk_share: PositiveFloat = 0.15
    """The walks drawn for a pass, as a share of all."""
    reason_from: NonNegativeInt = 3
    """The first epoch with a pass for the pseudo-labels. 0 is never."""
    threshold: Share = 0.6
    """The agreement of edges that a pseudo-label needs."""
    rate: PositiveFloat = 0.0015
    epochs: PositiveInt = 8
    check_every: PositiveInt = 1
    patience: PositiveInt | None = 2
    keep_best: bool = True

    def encoder(self, task: Task, runtime: Runtime) -> "ImeaEncoder":
        return ImeaEncoder(self, task, runtime)


class ImeaEncoder(Encoder):
    """An entity table, trained through the Transformer. The last epochs' tables are averaged."""

    settings: Imea
    gradient_clip = 2.0

    def __init__(self, settings: Imea, task: Task, runtime: Runtime) -> None:
        super().__init__(settings, task, runtime)
        size = task.entity_count
        width = settings.width
        self.entities = nn.Parameter(nn.init.xavier_normal_(torch.empty(size + 1, width)))  # the last is the mask
        shape = (width, HEADS, settings.hidden_width, settings.dropout, "gelu")
        layers = (nn.TransformerEncoderLayer(*shape, batch_first=True) for _ in range(settings.layers))
        self.network = nn.Sequential(Dropout(settings.input_dropout), *layers)
        for matrix in (part for part in self.network.parameters() if part.dim() == 2):
            nn.init.trunc_normal_(matrix, std=0.02, a=-0.04, b=0.04)
        self.walks = runtime.tensor(np.unique(biased_walks(task, 5, 4, runtime.rng)[:, ::2], axis=0))
        self.partners = runtime.tensor(counterparts(task.joint_links(task.seeds), size))
        self.reasoner = Reasoner(task, runtime)
        self.state["recent"] = []

    def forward(self, entities: Tensor) -> Tensor:
        return self.entities.index_select(0, entities)

    def final_scorer(self) -> EmbeddingScorer:
        rows = sum(self.state["recent"], normalise(self.entities.detach()))
        return EmbeddingScorer.cosine(*rows[:-1].split([self.task.source.size, self.task.target.size]))

    def train_epoch(self, epoch: int) -> Tensor:
        targets = OWN_TARGET * (self.partners >= 0)
        if 0 < self.settings.reason_from <= epoch:
            pairs, agreement = self.proposals()
            extended = (
                self.partners.index_put((pairs[:, 0],), pairs[:, 1]),
                targets.index_put((pairs[:, 0],), agreement / 10),
            )
            self._pass(int(self.runtime.rng.choice(MIDDLE)), *extended)
        loss = torch.stack([self._pass(position, self.partners, targets) for position in MIDDLE]).mean()
        self.state["recent"] = [*self.state["recent"], normalise(self.entities.detach())][-AVERAGED:]
        return loss

    @torch.no_grad()
    def proposals(self) -> tuple[Tensor, Tensor]:
        """One-to-one pairs of joint ids whose edges agree, and how far."""
        task = self.task
        ranking = self.scorer().top_k(task.source_candidates, task.target_candidates, CHOICES)
        pairs = task.joint_links(ranking.pairs())
        agreement = self.reasoner.agreement(self.runtime.tensor(pairs), normalise(self.entities[:-1])).cpu().numpy()
        kept = np.flatnonzero(agreement > self.settings.threshold)
        kept = kept[resolve_conflicts(pairs[kept], ranking.scores.ravel()[kept], CHOICES)]
        return self.runtime.tensor(pairs[kept]), self.runtime.tensor(agreement[kept])

    def _pass(self, position: int, partners: Tensor, targets: Tensor) -> Tensor:
        settings = self.settings
        walks = self.walks
        losses = []
        steps = math.ceil(settings.walk_share * len(walks) / settings.batch)
        for ids in torch.randint(len(walks), (steps, settings.batch), device=walks.device):
            batch = walks[ids]
            hidden = walks[ids, position]
            batch[:, position] = self.task.entity_count
            outputs = self.network(self(batch.flatten()).unflatten(0, batch.shape))[:, position]
            loss = self.guessing_loss(outputs, hidden, partners[hidden], targets[hidden])
            losses.append(self.optimise(loss + self.link_loss(max(1, 5 * len(self.seeds) // steps))))
        return torch.stack(losses).mean()

    def guessing_loss(self, outputs: Tensor, hidden: Tensor, partners: Tensor, targets: Tensor) -> Tensor:
        """Cross-entropy with soft targets: on the hidden entity, on its partner, and a little on all."""
        size = self.task.entity_count
        named = torch.stack([hidden, partners.clamp(min=0)], dim=1)
        logits = torch.linalg.vecdot(outputs[:, None], self(named.flatten()).unflatten(0, named.shape))
        classes = self(torch.randperm(size, device=hidden.device)[: self.settings.classes])
        others = outputs @ classes.T
        normalisers = others.logsumexp(dim=1)
        if len(classes) < size:  # the sample stands for all the rest, and the two that matter are added
            parts = normalisers + math.log(size / len(classes)), logits[:, 0], logits[:, 1].where(targets > 0, -1e4)
            normalisers = torch.stack(parts).logsumexp(dim=0)
        wanted = OWN_TARGET * logits[:, 0] + targets * logits[:, 1] + SPREAD_TARGET * outputs @ classes.mean(dim=0)
        return ((OWN_TARGET + SPREAD_TARGET + targets) * normalisers - wanted).mean()

    def link_loss(self, count: int) -> Tensor:
        """The mean squared distance of `count` seed links, and a hinge on that of their negatives."""
        seeds = self.seeds
        device = self.seeds.device
        true = seeds[torch.randint(len(seeds), (count,), device=device)]
        negative = (
            uniform_negatives(true.flatten(), 2, (self.task.source.size, self.task.target.size)).view(-1, 2, 2).mT
        )
        rows = normalise(self(torch.cat([true.flatten(), negative.flatten()]))).unflatten(0, (-1, 2))
        distances = (rows[:, 0] - rows[:, 1]).square().sum(dim=1)
        return distances[:count].mean() + (self.settings.margin - distances[count:]).relu().mean()
