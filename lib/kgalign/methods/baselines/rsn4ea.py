"""RSN4EA (Guo et al., ICML 2019): a recurrent network that predicts the next symbol of walks across both graphs."""

import math
from typing import ClassVar

import numpy as np
import torch
from pydantic import Field, PositiveFloat, PositiveInt
from scipy.optimize import brentq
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

GROUP = 512  # predictions that share a sample of the noise
PAPER = {
    "sample": None,
    "batch": 256,  # the authors' batches of 512 give a random half no weight
    "rate": 0.0005,
    "epochs": 30,
    "check_every": 3,
    "patience": 2,
    "short_products": False,
}
SMOKE = {"width": 32, "layers": 1, "dropout": 0.2, "walk_entities": 3, "batch": 256, "rate": 0.02, "epochs": 6}


class Rsn4Ea(EpochMethod):
    """RSN4EA: an LSTM reads walks of entity, relation, entity and so on, and predicts each next symbol.

    A skip connection lets the output at a relation see its subject. The loss is noise-contrastive estimation.
    """

    name: ClassVar = "rsn4ea"
    revision: ClassVar = 3
    profiles: ClassVar = {"paper": PAPER, "smoke": SMOKE}

    width: PositiveInt = 100
    """The dimension of the embeddings and the LSTM."""
    layers: PositiveInt = 2
    """The LSTM's layers."""
    dropout: ProperShare = 0.4
    """The dropout rate."""
    walk_entities: int = Field(8, ge=2)
    """The entities of one walk."""
    noise: PositiveInt = 10_240
    """Distinct noise classes, and at most a third of all classes. Their number shapes the noise's distribution."""
    sample: PositiveInt | None = 768
    """Draws from that distribution for a group of predictions. With none, `noise` draws serve the whole batch."""
    batch: PositiveInt = 512
    """Walks a step."""
    rate: PositiveFloat = 0.007
    epochs: PositiveInt = 14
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


def noise_chances(size: int, count: int) -> np.ndarray:
    """For each of `size` ranks, its chance to be among `count` distinct log-uniform draws, as TensorFlow makes them.

    One draw gives rank c with p = log((c + 2)/(c + 1))/log(size + 1). So t tries include it with 1 − (1 − p)^t, and
    t is such that these chances add up to `count`.

    >>> noise_chances(6, 2).round(2).tolist()
    [0.64, 0.42, 0.31, 0.25, 0.2, 0.17]
    """
    misses = 1 - np.log1p(1 / np.arange(1, size + 1)) / math.log(size + 1)
    tries = brentq(lambda tries: np.sum(1 - misses**tries) - count, 0, 100 * size)
    return 1 - misses**tries


class Vocabulary(nn.Module):
    """The input and output rows of one kind of symbol, and its noise, which favours the frequent symbols."""

    def __init__(self, size: int, seen: Ids, settings: Rsn4Ea, runtime: Runtime) -> None:
        super().__init__()
        self.inputs, self.outputs = (
            nn.Parameter(nn.init.xavier_normal_(torch.empty(size, settings.width))) for _ in "io"
        )
        self.biases = nn.Parameter(torch.full((size,), -math.log(size)))  # from 0, an epoch goes on lowering them
        self.noise = max(1, min(settings.noise, size // 3))
        self.sample = min(settings.sample or self.noise, self.noise)
        ranks = np.argsort(-np.bincount(seen.ravel(), minlength=size), kind="stable").argsort()
        self.expected = runtime.tensor(noise_chances(size, self.noise)[ranks] * self.sample / self.noise).float()
        """How often each symbol is in one sample, on average."""

    def loss(self, states: Tensor, answers: Tensor) -> Tensor:
        """Noise-contrastive estimation of the `answers` (n,) from the `states` (n, d).

        The logit of class c is state·w_c + b_c − log(expected count of c). Each group of predictions has a sample of
        its own, so that a step reaches many classes.
        """
        groups = math.ceil(len(states) / GROUP) if self.sample < self.noise else 1
        drawn = torch.multinomial(self.expected, groups * self.sample, replacement=True)
        ids = torch.cat([answers, drawn])
        offsets = (self.biases - self.expected.log()).index_select(0, ids)
        # A column of ones in the states brings the offsets into the products.
        states = pad(states, (0, 1), value=1)
        rows = torch.cat([self.outputs.index_select(0, ids), offsets[:, None]], dim=1)
        true_rows, noise_rows = rows.split([len(answers), len(drawn)])
        true = torch.linalg.vecdot(states, true_rows)
        noise = grouped_products(states, noise_rows.unflatten(0, (groups, -1)))
        return softplus(-true).sum() + softplus(noise).sum()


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
