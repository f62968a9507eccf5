"""IMEA (Xin et al., WSDM 2022): a Transformer over walks, with soft labels from reasoning about edges."""

import math
from typing import Annotated, ClassVar

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn

from kgalign.data.graph import Task, counterparts
from kgalign.data.triples import swapped_triples
from kgalign.matching.search import EmbeddingScorer
from kgalign.matching.selection import resolve_conflicts
from kgalign.methods.baselines.imea_reasoning import Reasoner
from kgalign.methods.baselines.walks import biased_walks
from kgalign.methods.epochs import Encoder, EpochMethod
from kgalign.methods.runtime import Runtime
from kgalign.nn.layers import Dropout, normalise
from kgalign.nn.negative_sampling import grouped_products, uniform_negatives
from kgalign.settings import Earlier, ProperShare, Share

HEADS = 8
MIDDLE = (1, 2, 3)
OWN_TARGET = 0.6
SPREAD_TARGET = 0.4
CHOICES = 10
AVERAGED = 3
CLASSES_A_WALK = 6  # so the larger a sample of the classes, the more walks share it
PAPER = {
    "width": 256,
    "layers": 8,
    "hidden_width": 1024,
    "dropout": 0.2,
    "input_dropout": 0.5,
    "classes": None,
    "triple_weight": 0.0,
    "batch": 4096,
    "walk_share": 1.0,
    "rate": 0.0001,
    "epochs": 32,
    "short_products": False,
}
WALKS_ALONE = {"triple_weight": 0.0, "input_dropout": 0.5, "classes": 384, "rate": 0.002, "epochs": 8}
"""The release's objective, with a schedule under which its validation levels off."""


class Imea(EpochMethod):
    """IMEA: a Transformer guesses the hidden entity of a walk.

    The cross-entropy's soft target also gives weight to that entity's counterpart. A margin loss holds the seed links
    together, a translation loss brings in the relations, and `Reasoner` proposes further pairs.
    """

    name: ClassVar = "imea"
    revision: ClassVar = 2
    profiles: ClassVar = {
        "paper": PAPER,
        "smoke": {"width": 32, "hidden_width": 32, "input_dropout": 0.2, "batch": 512, "rate": 0.02, "epochs": 4},
    }

    width: PositiveInt = Field(128, multiple_of=HEADS)
    """The dimension of the embeddings and the Transformer."""
    layers: PositiveInt = 1
    """The Transformer's layers."""
    hidden_width: PositiveInt = 128
    """The width of its feed-forward layers."""
    dropout: ProperShare = 0.0
    """Its dropout rate."""
    input_dropout: ProperShare = 0.3
    """The dropout rate of its input."""
    classes: PositiveInt | None = 2048
    """Entities sampled for a walk's softmax. With none it covers all."""
    margin: PositiveFloat = 0.2
    """The distance beyond which a negative link costs nothing."""
    triple_weight: Annotated[NonNegativeFloat, Earlier(0.0)] = 5.0
    """The weight of the translation loss. The authors' release has that loss, but switches it off."""
    batch: PositiveInt = 2048
    """Walks a step, and triples a step."""
    walk_share: PositiveFloat = 0.25
    """The walks drawn for a pass, as a share of all."""
    reason_from: NonNegativeInt = 3
    """The first epoch with a pass for the pseudo-labels. 0 is never."""
    threshold: Share = 0.6
    """The agreement of edges that a pseudo-label needs."""
    rate: PositiveFloat = 0.001
    epochs: PositiveInt = 5
    check_every: PositiveInt = 1
    patience: PositiveInt | None = 2
    keep_best: bool = True

    def encoder(self, task: Task, runtime: Runtime) -> "ImeaEncoder":
        return ImeaEncoder(self, task, runtime)


class Layer(nn.Module):
    """A Transformer layer with the normalisation after each residual. It computes only the positions that are asked."""

    def __init__(self, settings: Imea) -> None:
        super().__init__()
        width = settings.width
        self.query, self.key, self.value, self.mix = (nn.Linear(width, width) for _ in range(4))
        self.feed = nn.Sequential(
            nn.Linear(width, settings.hidden_width),
            nn.GELU(),
            Dropout(settings.dropout),
            nn.Linear(settings.hidden_width, width),
        )
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(2))
        self.dropout = Dropout(settings.dropout)

    def forward(self, rows: Tensor, asked: slice) -> Tensor:
        """From `rows` (walks, positions, d), the new rows at the `asked` positions."""
        own = rows[:, asked]
        parts = self.query(own), self.key(rows), self.value(rows)
        queries, keys, values = (part.unflatten(2, (HEADS, -1)).transpose(1, 2) for part in parts)
        attention = (queries @ keys.mT / math.sqrt(keys.shape[3])).softmax(dim=3)
        attended = (self.dropout(attention) @ values).transpose(1, 2).flatten(2)
        own = self.norms[0](own + self.dropout(self.mix(attended)))
        return self.norms[1](own + self.dropout(self.feed(own)))


class ImeaEncoder(Encoder):
    """An entity table, trained through the Transformer. The last epochs' tables are averaged."""

    settings: Imea
    gradient_clip = 2.0

    def __init__(self, settings: Imea, task: Task, runtime: Runtime) -> None:
        super().__init__(settings, task, runtime)
        size = task.entity_count
        width = settings.width
        self.entities = nn.Parameter(nn.init.xavier_normal_(torch.empty(size + 1, width)))  # the last is the mask
        self.dropout = Dropout(settings.input_dropout)
        self.network = nn.ModuleList(Layer(settings) for _ in range(settings.layers))
        for matrix in (part for part in self.network.parameters() if part.dim() == 2):
            nn.init.trunc_normal_(matrix, std=0.02, a=-0.04, b=0.04)
        self.walks = runtime.tensor(np.unique(biased_walks(task, 5, 4, runtime.rng)[:, ::2], axis=0))
        partners = counterparts(task.joint_links(task.seeds), size)
        self.partners = runtime.tensor(partners)
        triples = task.joint_triples()
        self.triples = runtime.tensor(np.concatenate([triples, swapped_triples(triples, partners)]))
        if settings.triple_weight:
            self.relations = nn.Parameter(nn.init.xavier_normal_(torch.empty(task.relation_count, width)))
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
            hidden = walks[ids, position]
            masked = walks[ids]
            masked[:, position] = self.task.entity_count
            named = torch.stack([hidden, partners[hidden].clamp(min=0)], dim=1)
            links = self.drawn_links(max(1, 5 * len(self.seeds) // steps))
            triples = self.triples[torch.randint_like(ids, len(self.triples))]
            classes = self.drawn_classes(len(ids))
            rows, named, classes, links, ends = self.read(masked, named, classes, links, triples[:, ::2])
            loss = self.guessing_loss(self.guess(rows, position), named, classes, targets[hidden])
            loss += self.link_loss(links)
            if settings.triple_weight:
                loss += settings.triple_weight * self.triple_loss(ends, triples[:, 1])
            losses.append(self.optimise(loss))
        return torch.stack(losses).mean()

    def read(self, *ids: Tensor) -> list[Tensor]:
        """The rows of each array of ids. One lookup serves all, since each would cost a gradient of the whole table."""
        rows = self(torch.cat([part.flatten() for part in ids])).split([part.numel() for part in ids])
        return [found.unflatten(0, part.shape) for found, part in zip(rows, ids, strict=True)]

    def guess(self, rows: Tensor, position: int) -> Tensor:
        """The Transformer's output (n, d) at the hidden position of the walks (n, 5, d)."""
        rows = self.dropout(rows)
        for layer in self.network[:-1]:
            rows = layer(rows, slice(None))
        return self.network[-1](rows, slice(position, position + 1))[:, 0]

    def drawn_classes(self, walks: int) -> Tensor:
        """The classes of each group of walks, (groups, classes). With a sample each, a step reaches most entities."""
        size = self.task.entity_count
        count = self.settings.classes
        if count is None or count >= size:
            return torch.arange(size, device=self.seeds.device)[None]
        return torch.randint(size, (math.ceil(walks * CLASSES_A_WALK / count), count), device=self.seeds.device)

    def guessing_loss(self, outputs: Tensor, named: Tensor, classes: Tensor, targets: Tensor) -> Tensor:
        """Cross-entropy with soft targets: on the hidden entity, on its partner, and a little on all.

        Args:
            outputs: The guesses, of shape (n, d).
            named: The rows of each hidden entity and of its partner, of shape (n, 2, d).
            classes: The rows of the classes, of shape (groups, classes, d).
            targets: The target of each partner, or 0 where there is none.
        """
        size = self.task.entity_count
        own, partner = torch.linalg.vecdot(outputs[:, None], named).T
        others = grouped_products(outputs, classes)
        normalisers = others.logsumexp(dim=1)
        if others.shape[1] < size:  # the sample stands for all the rest, and the two that matter are added
            parts = normalisers + math.log(size / others.shape[1]), own, partner.where(targets > 0, -1e4)
            normalisers = torch.stack(parts).logsumexp(dim=0)
        wanted = OWN_TARGET * own + targets * partner + SPREAD_TARGET * others.mean(dim=1)
        return ((OWN_TARGET + SPREAD_TARGET + targets) * normalisers - wanted).mean()

    def drawn_links(self, count: int) -> Tensor:
        """`count` seed links, and then twice as many random pairs; of shape (3·count, 2)."""
        true = self.seeds[torch.randint(len(self.seeds), (count,), device=self.seeds.device)]
        drawn = uniform_negatives(true.flatten(), 2, (self.task.source.size, self.task.target.size))
        return torch.cat([true, drawn.view(-1, 2, 2).mT.flatten(0, 1)])

    def link_loss(self, links: Tensor) -> Tensor:
        """The mean squared distance of the seed links, and a hinge on that of the rest; from rows (3·count, 2, d)."""
        sources, targets = (normalise(rows) for rows in links.unbind(1))
        true, negative = (sources - targets).square().sum(dim=1).tensor_split([len(links) // 3])
        return true.mean() + (self.settings.margin - negative).relu().mean()

    def triple_loss(self, ends: Tensor, relations: Tensor) -> Tensor:
        """The mean of ‖h + r − t‖² over unit rows, from the rows of heads and tails (n, 2, d) and relation ids (n,)."""
        heads, tails = (normalise(rows) for rows in ends.unbind(1))
        return (heads + normalise(self.relations)[relations] - tails).square().sum(dim=1).mean()
