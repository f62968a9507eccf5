"""Case studies: what trained models say about single entities."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch

from kgalign.data.benchmark import Answers, make_task
from kgalign.data.graph import Graph, Ids, Task, short_name
from kgalign.errors import KgalignError
from kgalign.experiments.running import train_and_save
from kgalign.experiments.spec import RunSpec
from kgalign.experiments.study import Study
from kgalign.matching.search import EmbeddingScorer
from kgalign.methods.rpalign.method import RpAlign

Case = dict[str, Any]
SHOWN = 5


@dataclass
class Cases:
    """Questions to several models of one task. An answer is kept; only a new question needs the models."""

    study: Study
    specs: Mapping[str, RunSpec]

    @classmethod
    def plan(cls, study: Study, models: Mapping[str, tuple[str, Mapping[str, Any]]]) -> "Cases":
        """Plan a run of each labelled method and settings. The notebook's settings apply to RpAlign."""
        first: dict[str, Any] = {
            "only": [study.datasets[0].name],
            "seeds": study.seeds[:1],
            "folds": study.folds[:1],
        }
        specs = {
            label: study.plan(label, method, settings, overridden=method == "rpalign", **first)[0]
            for label, (method, settings) in models.items()
        }
        study.models_wanted |= {spec.key for spec in specs.values()}
        return cls(study, specs)

    def entity(self, name: str) -> Case:
        """One test source's answer, and each model's best targets for it."""
        return self._kept(["entity", name], lambda: self._describe(self._link_of(name)))

    def by_rule(self, winner: str, loser: str, count: int = 1) -> list[Case]:
        """Of the test links that `winner` gets right and `loser` does not, those of the most typical degree.

        If there are too few, the links that `winner` gets right follow, and then the rest.
        """

        def choose() -> list[Case]:
            links = self._answers.links
            wins, other_wins = (self._right(label) for label in (winner, loser))
            degrees = self._task.source.degrees[links[:, 0]]
            decisive = wins & ~other_wins
            typical = np.median(degrees[decisive] if decisive.any() else degrees)
            order = np.lexsort((links[:, 0], np.abs(degrees - typical), ~wins, ~decisive))
            return [self._describe(link) for link in links[order[:count]]]

        return self._kept(["rule", winner, loser, count], choose)

    def pictures(self, cases: Sequence[Case], rival_of: str) -> dict[str, list[Case]]:
        """For each model, the first two principal components of each case's source, answer and rival.

        The rival is the best wrong target of the model `rival_of`.
        """

        def project() -> dict[str, list[Case]]:
            ids = np.array([[*case["ids"], case["models"][rival_of]["best_wrong"]] for case in cases])
            graphs = (self._task.source, self._task.target, self._task.target)
            found = {}
            for label, model in self._models.items():
                rows = torch.cat([model.source[ids[:, :1]], model.target[ids[:, 1:]]], dim=1).flatten(0, 1)
                left, lengths, _ = torch.linalg.svd(rows - rows.mean(dim=0), full_matrices=False)
                points = (left * lengths)[:, :2].view(-1, 3, 2).tolist()
                found[label] = [
                    {
                        "points": spots,
                        "names": [_named(graph, n) for graph, n in zip(graphs, trio, strict=True)],
                    }
                    for spots, trio in zip(points, ids, strict=True)
                ]
            return found

        return self._kept(["pictures", [case["ids"] for case in cases], rival_of], project)

    def _kept(self, question: list[Any], compute: Callable[[], Any]) -> Any:
        depends_on = [question, {label: spec.key for label, spec in self.specs.items()}]
        return self.study.derived(f"case-{question[0]}", depends_on, compute)

    @cached_property
    def _posed(self) -> tuple[Task, Answers]:
        spec = next(iter(self.specs.values()))
        return make_task(spec.dataset.load(), spec.protocol)

    @property
    def _task(self) -> Task:
        return self._posed[0]

    @property
    def _answers(self) -> Answers:
        return self._posed[1]

    @cached_property
    def _models(self) -> dict[str, EmbeddingScorer]:
        store = self.study.store
        for spec in self.specs.values():
            if not store.model_path(spec).exists():
                print(f"Training {spec} for its model, which is kept in the output folder.")
                train_and_save(spec, store, self.study.device, keep_model=True)
        return {label: store.load_model(spec) for label, spec in self.specs.items()}

    def _link_of(self, name: str) -> Ids:
        found = self._answers.links[self._answers.links[:, 0] == self._task.source.find(name)]
        if not len(found):
            raise KgalignError(f"'{name}' is a seed or has no link, so there is nothing to predict for it.")
        return found[0]

    def _right(self, label: str) -> np.ndarray:
        links = self._answers.links
        return self._models[label].top_k(links[:, 0], self._answers.targets, 1).targets[:, 0] == links[:, 1]

    def _describe(self, link: Ids) -> Case:
        source = self._task.source
        target = self._task.target
        return {
            "ids": link.tolist(),
            "source": short_name(source.names[link[0]]),
            "answer": short_name(target.names[link[1]]),
            "degrees": [int(source.degrees[link[0]]), int(target.degrees[link[1]])],
            "models": {label: self._opinion(label, link) for label in self._models},
        }

    def _opinion(self, label: str, link: Ids) -> Case:
        """Probabilities are formula 7: a softmax of the scores over all candidates."""
        model = self._models[label]
        method = self.specs[label].method
        task = self._task
        ranking = model.top_k(link[:1], self._answers.targets, len(self._answers.targets))
        targets = ranking.targets[0]
        probabilities = torch.from_numpy(ranking.scores[0]).softmax(0).tolist()
        opinion = {
            "rank": int(np.flatnonzero(targets == link[1])[0]) + 1,
            "best_wrong": int(targets[targets != link[1]][0]),
            "top": [
                [short_name(task.target.names[t]), p] for t, p in zip(targets[:SHOWN], probabilities, strict=False)
            ],
        }
        if isinstance(method, RpAlign):
            kinds = method.augment(task, model.notes["links"].numpy()).values()
            ends = np.concatenate(list(kinds))[:, [0, 2]]
            opinion["generated"] = [int((ends == entity).any(axis=1).sum()) for entity in task.joint_links(link)]
        return opinion


def _named(graph: Graph, entity: int) -> str:
    name = short_name(graph.names[entity])
    label = graph.labels[entity]
    return name if name == short_name(label) else f"{name} ({label})"
