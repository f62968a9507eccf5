"""IPTransE (Zhu et al., IJCAI 2017): translations along paths, and soft alignment of likely pairs."""

from typing import ClassVar

import numpy as np
import pandas as pd
import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

from kgalign.data.graph import Ids, Task
from kgalign.data.triples import chains
from kgalign.methods.baselines.sharing import SharingEncoder, SharingMethod
from kgalign.methods.baselines.translation import OPENEA, SMOKE
from kgalign.methods.epochs import shuffled_batches
from kgalign.methods.runtime import Runtime
from kgalign.nn.layers import normalise
from kgalign.nn.losses import margin_loss, squared_distances
from kgalign.nn.negative_sampling import uniform_negatives
from kgalign.settings import Share

MOST_BRANCHES = 100  # of a path that is kept


class IpTransE(SharingMethod):
    """IPTransE: TransE with one row for both ends of a seed link, and a margin loss that makes r₁ + r₂ ≈ r along paths.

    Now and then it also trains on the swapped triples of likely pairs, weighted by their cosine.
    """

    name: ClassVar = "iptranse"
    profiles: ClassVar = {
        "paper": OPENEA | {"align_every": 100, "shared_relations": False},
        "smoke": SMOKE | {"align_every": 20},
    }

    margin: PositiveFloat = 1.5
    """The margin of all three losses."""
    path_weight: NonNegativeFloat = 0.1
    """The weight of the loss on paths."""
    align_every: PositiveInt = 25
    """Epochs between rounds of soft alignment."""
    threshold: Share = 0.7
    """The cosine that a soft pair needs."""
    rate: PositiveFloat = 0.2
    epochs: PositiveInt = 125
    patience: PositiveInt | None = None
    keep_best: bool = False

    def encoder(self, task: Task, runtime: Runtime) -> "IpTransEEncoder":
        return IpTransEEncoder(self, task, runtime)


def paths(triples: Ids, entity_count: int) -> Ids:
    """Rows of r₁, r₂, r, w: a chain h → m → t beside a triple (h, r, t), and how many ways the chain could branch."""
    frame = pd.DataFrame(triples, columns=["head", "relation", "tail"])
    tails = frame.groupby(["head", "relation"])["tail"].transform("size").to_numpy()
    first, second = chains(triples, entity_count)
    columns = {"head": triples[first, 0], "tail": triples[second, 2], "branches": tails[first] * tails[second]}
    found = pd.DataFrame(columns | {"first": triples[first, 1], "second": triples[second, 1]})
    found = found[found["branches"] <= MOST_BRANCHES].merge(frame, on=["head", "tail"])
    return found[["first", "second", "relation", "branches"]].to_numpy(copy=True)


class IpTransEEncoder(SharingEncoder):
    """Adds the loss on paths, and the rounds of soft alignment."""

    settings: IpTransE
    losses = ("main", "soft")

    def __init__(self, settings: IpTransE, task: Task, runtime: Runtime) -> None:
        super().__init__(settings, task, runtime)
        self.paths = runtime.tensor(paths(task.joint_triples(), task.entity_count))

    def triple_loss(self, triples: Tensor) -> Tensor:
        loss = margin_loss(*self.energies(triples, self.uniform(1)), self.settings.margin)
        return loss + self.settings.path_weight * self._path_loss() if len(self.paths) else loss

    def _path_loss(self) -> Tensor:
        drawn = torch.randint(len(self.paths), (len(self.paths) // self.steps,), device=self.runtime.device)
        first, second, direct, branches = self.paths[drawn].T
        relations = normalise(self.relation_rows())
        sizes = (len(self.task.source.relations), len(self.task.target.relations))
        others = torch.cat([direct[:, None], uniform_negatives(direct, 1, sizes)], dim=1)
        sums = relations.index_select(0, first) + relations.index_select(0, second)
        true, negative = squared_distances(sums, relations, others).T
        return ((true + self.settings.margin - negative).relu() / branches).sum()

    def train_epoch(self, epoch: int) -> Tensor:
        if epoch > 1 and (epoch - 1) % self.settings.align_every == 0:
            triples, weights = map(self.runtime.tensor, self._soft_triples())
            for batch in shuffled_batches(torch.arange(len(triples), device=triples.device), self.steps_for(triples)):
                true, negative = self.energies(triples[batch], self._anyone)
                self.optimise((weights[batch, None] * (true + self.settings.margin - negative).relu()).sum(), "soft")
        return super().train_epoch(epoch)

    def _anyone(self, entities: Tensor) -> Tensor:
        return torch.randint_like(entities[:, None], self.task.entity_count)

    def _soft_triples(self) -> tuple[Ids, np.ndarray]:
        """Swapped triples of each source and its best target, which several may share, weighted by their cosine."""
        task = self.task
        ranking = self.scorer().top_k(task.source_candidates, task.target_candidates, 1)
        sure = ranking.scores[:, 0] > self.settings.threshold
        pairs = task.joint_links(ranking.pairs()[sure])
        swaps = pd.DataFrame(np.concatenate([pairs, pairs[:, ::-1]]), columns=["old", "new"])
        swaps["weight"] = np.tile(ranking.scores[sure, 0], 2)
        frame = pd.DataFrame(task.joint_triples())
        found = [frame.merge(swaps, left_on=end, right_on="old") for end in (0, 2)]
        triples = np.concatenate([found[0][["new", 1, 2]], found[1][[0, 1, "new"]]])
        return triples, np.concatenate([part["weight"] for part in found], dtype=np.float32)
