"""Which test links a method misses, and what those have in common."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from kgalign.data.graph import Graph, Ids, Task, short_name
from kgalign.errors import KgalignError
from kgalign.experiments.scoring import DEGREE_BINS, Trained, link_rankings
from kgalign.matching.decoders import decode
from kgalign.matching.metrics import ranks_of

FAR = 4  # edges from a seed, at which distances are counted together
SCORES_AT_ONCE = 2**22


def link_table(trained: Trained, decoder: str) -> pd.DataFrame:
    """A row for each test link, with these columns.

    source, target: The link's two ends.
    rank: The target's place among the candidates, from 1. Tied targets share the mean of their places.
    prediction: The target that came first, or none if the method listed none.
    source_degree, target_degree: The number of triples of each end.
    seed_distance: The number of edges from the source to the nearest seed; infinite if no path leads to one.
    hit: 1 if the target came first, 0 if not, and 1/n if it shared the first place with n − 1 others.
    """
    task = trained.task
    answers = trained.answers
    sources, targets = answers.links.T
    ranking = link_rankings(decode(trained.scorer, answers.sources, answers.targets), answers)[decoder]
    ranks = ranks_of(ranking, targets, len(answers.targets))
    places = ranks.mean()
    # The decoders re-rank a short list. An answer below it keeps the place that its score gives it.
    below = np.flatnonzero((ranks.better + ranks.tied == len(answers.targets)) & (ranking.targets[:, -1] >= 0))
    block = max(1, SCORES_AT_ONCE // len(answers.targets))
    for first in range(0, len(below), block):
        rows = below[first : first + block]
        whole = trained.scorer.top_k(sources[rows], answers.targets, len(answers.targets))
        places[rows] = ranks_of(whole, targets[rows], len(answers.targets)).mean()
    predicted = np.where(ranks.hits(1) == 1, targets, ranking.targets[:, 0])
    columns = {
        "source": task.source.names[sources],
        "target": task.target.names[targets],
        "rank": places,
        "prediction": pd.Series(task.target.names[predicted]).where(predicted >= 0),
        "source_degree": task.source.degrees[sources],
        "target_degree": task.target.degrees[targets],
        "seed_distance": distances_from(task.source, task.seeds[:, 0])[sources],
        "hit": ranks.hits(1),
    }
    return pd.DataFrame(columns)


def distances_from(graph: Graph, entities: Ids) -> np.ndarray:
    """For each entity of the graph, the number of edges to the nearest of `entities`, in either direction."""
    heads, _, tails = graph.triples.T.astype(np.int32)
    edges = csr_array((np.ones(len(heads)), (heads, tails)), shape=(graph.size, graph.size))
    return dijkstra(edges, directed=False, indices=entities, unweighted=True, min_only=True)


def by_degree(links: pd.DataFrame) -> pd.DataFrame:
    """The accuracy of a `link_table` by the smaller degree of a link's two ends."""
    labels = [str(low) if high == low + 1 else f"{low}–{high - 1}" for low, high in pairwise(DEGREE_BINS)]
    degrees = links[["source_degree", "target_degree"]].min(axis=1).rename("degree")
    return _accuracy(links, pd.cut(degrees, [*DEGREE_BINS, np.inf], False, [*labels, f"{DEGREE_BINS[-1]}+"]))


def by_distance(links: pd.DataFrame) -> pd.DataFrame:
    """The accuracy of a `link_table` by the distance from the seeds."""
    labels = [*map(str, range(1, FAR)), f"{FAR}+", "no path"]
    return _accuracy(links, pd.cut(links["seed_distance"], [*range(FAR), 2**62, np.inf], labels=labels))


def _accuracy(links: pd.DataFrame, bins: pd.Series) -> pd.DataFrame:
    groups = links.groupby(bins, observed=True)
    return pd.DataFrame(
        {"links": groups.size(), "hits@1": groups["hit"].mean(), "median rank": groups["rank"].median()}
    )


@dataclass(frozen=True, eq=False)
class Disagreement:
    """Two methods' errors against each other. A link counts as right if its target alone came first."""

    counts: pd.DataFrame
    """The test links by which of the two get them right."""
    links: pd.DataFrame
    """The links that only one of them gets right, with each one's rank and prediction."""

    @classmethod
    def of(cls, titles: tuple[str, str], first: pd.DataFrame, second: pd.DataFrame) -> Self:
        """From the `link_table` of each."""
        if not first[["source", "target"]].equals(second[["source", "target"]]):
            raise KgalignError("The two results have different test links. Run both on one data set and fold.")
        titles = titles if titles[0] != titles[1] else (f"first {titles[0]}", f"second {titles[1]}")
        right = [links["hit"] == 1 for links in (first, second)]
        cells = np.bincount(2 * ~right[0] + ~right[1], minlength=4).reshape(2, 2)
        counts = pd.DataFrame(cells, *([f"{title} right", f"{title} wrong"] for title in titles))
        links = first[["source", "target", "source_degree", "target_degree"]].assign(right=np.where(right[0], *titles))
        for title, table in zip(titles, (first, second), strict=True):
            links = links.join(table[["rank", "prediction"]].add_suffix(f" of {title}"))
        return cls(counts, links[right[0] != right[1]])

    def __repr__(self) -> str:
        return repr(self.counts)

    def _repr_html_(self) -> str:
        return self.counts.to_html(border=0)


def neighbourhoods(task: Task, links: pd.DataFrame, source: str) -> pd.DataFrame:
    """The triples of a test source, its answer and, if that is another, its prediction.

    Neighbours that are seeds come first, and two that a seed link joins share a row. So a seed row that is filled in
    two columns is direct evidence for that pair. The other neighbours follow, in no order.
    """
    (entity,) = task.source.find(source)
    found = links[links["source"] == task.source.names[entity]]
    if found.empty:
        raise KgalignError(f"'{source}' is the source of no test link. `result.ranks` lists those.")
    link = found.iloc[0]
    columns = {f"source: {short_name(link.source)}": _edges(task.source, entity, task.seeds[:, 0])}
    for role, name in {"answer": link.target, "prediction": link.prediction}.items():
        if isinstance(name, str) and (role == "answer" or name != link.target):
            (target,) = task.target.find(name)
            columns[f"{role}: {short_name(name)}"] = _edges(task.target, target, task.seeds[:, 1])
    seeds = pd.DataFrame({title: linked for title, (linked, _) in columns.items()})
    seeds = seeds.iloc[np.argsort(-seeds.count(axis=1).to_numpy(), kind="stable")]
    others = pd.DataFrame({title: unlinked for title, (_, unlinked) in columns.items()})
    return pd.concat([seeds, others]).fillna("").set_axis(["seed"] * len(seeds) + ["other"] * len(others))


def _edges(graph: Graph, entity: int, seeds: Ids) -> tuple[pd.Series, pd.Series]:
    """An entity's neighbours as text: those that are seeds, by the number of their link, and the others."""
    arrows: dict[int, list[str]] = {}
    for head, relation, tail in graph.triples[(graph.triples[:, [0, 2]] == entity).any(axis=1)].tolist():
        name = graph.relations[relation].rsplit("/", 1)[-1]
        arrows.setdefault(tail if head == entity else head, []).append(f"{name} →" if head == entity else f"← {name}")
    texts = {end: f"{', '.join(relations)} {short_name(graph.names[end])}" for end, relations in arrows.items()}
    linked = {number: texts.pop(end) for number, end in enumerate(seeds.tolist()) if end in texts}
    return pd.Series(linked, dtype=object), pd.Series(list(texts.values()), dtype=object)
