"""RSN4EA (Guo et al., ICML 2019): a recurrent network that predicts the next symbol of walks across both graphs."""

import math
from typing import ClassVar

import numpy as np
import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import pad, softplus

from kgalign.data.graph import Ids, Task
from kgalign.matching.search import EmbeddingScorer
from kgalign.methods.baselines.walks import biased_walks
from kgalign.methods.epochs import Encoder, EpochMethod
from kgalign.methods.runtime import Runtime
from kgalign.nn.layers import Affine, Dropout, standardised, xavier
from kgalign.nn.negative_sampling import grouped_products
from kgalign.settings import ProperShare

GROUP = 128  # predictions that share a sample of the noise
PAPER = {
    "layers": 2,
    "walk_entities": 8,
    "sample": None,
    "batch": 256,  # the authors' batches of 512 give a random half no weight
    "rate": 0.0005,
    "epochs": 30,
    "check_every": 3,
    "patience": 2,
    "short_products": False,
}
SMOKE = {"width": 32, "dropout": 0.2, "walk_entities": 3, "batch": 256, "rate": 0.02, "epochs": 6}


class Rsn4Ea(EpochMethod):
    """RSN4EA: an LSTM reads walks of entity, relation, entity and so on, and predicts each next symbol.

    A skip connection lets the output at a relation see its subject. The loss is noise-contrastive estimation.
    """

    name: ClassVar = "rsn4ea"
    revision: ClassVar = 2
    profiles: ClassVar = {"paper": PAPER, "smoke": SMOKE}

    width: PositiveInt = 100
    """The dimension of the embeddings and the LSTM."""
    layers: PositiveInt = 1
    """The LSTM's layers."""
    dropout: ProperShare = 0.4
    """The dropout rate."""
    walk_entities: int = Field(6, ge=2)
    """The entities of one walk."""
    noise: PositiveInt = 10_240
    """Noise classes for each prediction, and at most a third of all classes."""
    sample: PositiveInt | None = 192
    """How many of them are drawn, to stand for all. With none, all are drawn once for the whole batch."""
    batch: PositiveInt = 1024
    """Walks a step."""
    rate: PositiveFloat = 0.003
    epochs: PositiveInt = 12
    """The most epochs. Each draws half as many walks as there are."""
    check_every: PositiveInt = 1
    patience: PositiveInt | None = 4

    def encoder(self, task: Task, runtime: Runtime) -> "RsnEncoder":
        return RsnEncoder(self, task, runtime)


class LinearLstm(nn.Module):
    """An LSTM layer with the identity in place of tanh, which torch's own cannot be. Time is the first axis."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.weights = nn.Parameter(nn.init.orthogonal_(torch.empty(2 * width, 4 * width)))
        self.bias = nn.Parameter(torch.tensor([1.0, 0, 0, 0]).repeat_interleave(width))  # the forget gate is first

    def forward(self, inputs: Tensor) -> Tensor:
        from_input, from_state = self.weights.chunk(2)
        states: list[Tensor] = []
        cell = torch.zeros_like(inputs[0])
        width = inputs.shape[2]
        for step in nn.functional.linear(inputs, from_input.T, self.bias):
            gates, news = (torch.addmm(step, states[-1], from_state) if states else step).split(3 * width, dim=1)
            forget, write, show = gates.sigmoid().chunk(3, dim=1)
            cell = torch.addcmul(forget * cell, write, news)
            states.append(show * cell)
        return torch.stack(states)


class Vocabulary(nn.Module):
    """The input and output rows of one kind of symbol, and its noise: log-uniform over the ranks by frequency."""

    def __init__(self, size: int, seen: Ids, settings: Rsn4Ea, runtime: Runtime) -> None:
        super().__init__()
        self.inputs, self.outputs = (
            nn.Parameter(nn.init.xavier_normal_(torch.empty(size, settings.width))) for _ in "io"
        )
        self.biases = nn.Parameter(torch.zeros(size))
        self.noise = max(1, min(settings.noise, size // 3))
        self.sample = min(settings.sample or self.noise, self.noise)
        self.by_rank = runtime.tensor(np.argsort(-np.bincount(seen.ravel(), minlength=size), kind="stable"))
        chances = (1 / (self.by_rank.argsort() + 1)).log1p() / math.log(size + 1)
        self.log_expected = (self.noise * chances).log()

    def loss(self, states: Tensor, answers: Tensor) -> Tensor:
        """Noise-contrastive estimation of the `answers` (n,) from the `states` (n, d).

        Each group of predictions has a sample of its own. Under one small sample for all, a rare class would be
        pushed down once in hundreds of steps, and Adam would damp that one large push.
        """
        size = len(self.biases)
        groups = math.ceil(len(states) / GROUP) if self.sample < self.noise else 1
        drawn = (size + 1) ** torch.rand(groups * self.sample, device=answers.device)
        ids = torch.cat([answers, self.by_rank[drawn.long().clamp(max=size) - 1]])
        sizes = [len(answers), len(drawn)]
        rows, noise_rows = self.outputs.index_select(0, ids).split(sizes)
        offsets, noise_offsets = (self.biases - self.log_expected).index_select(0, ids).split(sizes)
        true = torch.linalg.vecdot(states, rows) + offsets
        # A column of ones brings the offsets into the product.
        samples = torch.cat([noise_rows, noise_offsets[:, None]], dim=1).unflatten(0, (groups, -1))
        noise = grouped_products(pad(states, (0, 1), value=1), samples)
        return softplus(-true).sum() + self.noise / self.sample * softplus(noise).sum()


def _standardised(rows: Tensor) -> Tensor:
    """Over the batch, for each position and coordinate."""
    flat = standardised(rows.transpose(0, 1).flatten(1))
    return flat.view(len(flat), len(rows), -1).transpose(0, 1)


class RsnEncoder(Encoder):
    """The recurrent skipping network. Its input rows are the entities' embeddings."""

    settings: Rsn4Ea
    gradient_clip = 2.0

    def __init__(self, settings: Rsn4Ea, task: Task, runtime: Runtime) -> None:
        super().__init__(settings, task, runtime)
        walks = biased_walks(task, settings.walk_entities, 2, runtime.rng)
        width = settings.width
        self.walks = runtime.tensor(walks)
        self.entities = Vocabulary(task.entity_count, walks[:, ::2], settings, runtime)
        self.relations = Vocabulary(2 * task.relation_count, walks[:, 1::2], settings, runtime)
        layers = (part for _ in range(settings.layers) for part in (LinearLstm(width), Dropout(settings.dropout)))
        self.network = nn.Sequential(*layers)
        self.before = Affine(width)
        self.after = Affine(width)
        self.from_state = xavier([width], width)
        self.from_subject = xavier([width], width)

    def forward(self, entities: Tensor) -> Tensor:
        return self.entities.inputs.index_select(0, entities)

    def scorer_of(self, sources: Tensor, targets: Tensor) -> EmbeddingScorer:
        return EmbeddingScorer(sources, targets)

    def train_epoch(self, epoch: int) -> Tensor:
        batch = self.settings.batch
        walks = self.walks
        drawn = torch.randint(len(walks), (math.ceil(len(walks) / 2 / batch), batch), device=walks.device)
        return torch.stack([self.optimise(self.loss(walks[ids].T) / (2 * batch)) for ids in drawn]).mean()

    def loss(self, walks: Tensor) -> Tensor:
        """`walks` has a row for each position."""
        subjects, relations, objects = (walks[start::2][: len(walks) // 2].flatten() for start in range(3))
        rows = [self(subjects), self.relations.inputs.index_select(0, relations)]
        inputs = torch.stack([part.unflatten(0, (-1, walks.shape[1])) for part in rows], dim=1).flatten(0, 1)
        inputs = self.before(_standardised(inputs))
        at_subject, at_relation = self.network(inputs).unflatten(0, (-1, 2)).unbind(1)
        # The skip: a relation's output sees its subject directly.
        skipped = at_relation @ self.from_state + inputs[::2] @ self.from_subject
        outputs = [self.after(_standardised(part)).flatten(0, 1) for part in (at_subject, skipped)]
        return self.relations.loss(outputs[0], relations) + self.entities.loss(outputs[1], objects)
