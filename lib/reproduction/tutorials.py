"""What the three tutorial notebooks need besides their lessons: two small graphs, their parameters, and pictures."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Annotated

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Circle
from numpy.typing import ArrayLike
from pydantic import BeforeValidator, Field, NonNegativeFloat, PositiveInt

from kgalign.data.graph import Graph, Ids, Task, among, distinct_rows, no_links
from kgalign.errors import KgalignError, lookup
from kgalign.report.figures import COLOURS, panels, theme
from kgalign.report.rendering import Picture
from kgalign.settings import Settings, Share, listed

# The English name, the German name, and where the entity is drawn. None means that the graph lacks it.
PLACES = [
    ("Spain", "Spanien", 0.4, 1.6),
    ("France", "Frankreich", 1.2, 4.2),
    ("Belgium", "Belgien", 1.8, 6.8),
    ("Netherlands", "Niederlande", 1.4, 8.8),
    ("Germany", "Deutschland", 5.0, 7.3),
    ("Switzerland", "Schweiz", 4.4, 3.2),
    ("Italy", "Italien", 5.5, 1.1),
    ("Austria", "Österreich", 5.9, 4.4),
    ("Czechia", "Tschechien", 7.6, 6.4),
    ("Poland", "Polen", 8.4, 8.3),
    ("Slovakia", "Slowakei", 9.3, 5.3),
    ("Hungary", "Ungarn", 9.7, 3.9),
    ("Madrid", "Madrid", 0.2, 0.2),
    ("Paris", "Paris", 0.0, 3.0),
    ("Brussels", "Brüssel", 0.0, 7.8),
    ("Amsterdam", "Amsterdam", 1.5, 9.8),
    ("Berlin", "Berlin", 4.8, 9.6),
    ("Cologne", "Köln", 3.6, 8.6),
    ("Geneva", "Genf", 3.5, 1.0),
    ("Rome", "Rom", 6.4, 0.0),
    ("Vienna", "Wien", 6.7, 2.1),
    ("Prague", "Prag", 9.6, 7.3),
    ("Warsaw", "Warschau", 9.4, 9.7),
    ("Budapest", "Budapest", 9.7, 1.1),
    ("Rhine", "Rhein", 3.8, 5.5),
    ("Danube", "Donau", 7.9, 3.6),
    ("Elbe", "Elbe", 6.8, 8.5),
    ("Rhône", "Rhone", 2.4, 2.0),
    ("Meuse", "Maas", 0.4, 5.8),
    ("Lyon", None, 1.7, 0.6),
    ("Milan", None, 4.6, 0.0),
    ("Kraków", None, 7.5, 9.7),
    (None, "Hamburg", 6.6, 9.8),
    (None, "Linz", 8.2, 2.1),
    (None, "Basel", 3.3, 4.3),
]
RELATIONS = {
    "borders": "grenzt an",
    "capital of": "Hauptstadt von",
    "city in": "Stadt in",
    "flows through": "fließt durch",
    "lies on": "liegt an",
}
# For each relation, each head's tails. A border is listed once and holds both ways.
FACTS = {
    "borders": {
        "France": "Spain Belgium Germany Switzerland Italy",
        "Germany": "Belgium Netherlands Switzerland Austria Czechia Poland",
        "Austria": "Switzerland Italy Czechia Slovakia Hungary",
        "Slovakia": "Czechia Poland Hungary",
        "Belgium": "Netherlands",
        "Switzerland": "Italy",
        "Czechia": "Poland",
    },
    "capital of": {
        "Madrid": "Spain",
        "Paris": "France",
        "Brussels": "Belgium",
        "Amsterdam": "Netherlands",
        "Berlin": "Germany",
        "Rome": "Italy",
        "Vienna": "Austria",
        "Prague": "Czechia",
        "Warsaw": "Poland",
        "Budapest": "Hungary",
    },
    "city in": {
        "Cologne": "Germany",
        "Geneva": "Switzerland",
        "Lyon": "France",
        "Milan": "Italy",
        "Kraków": "Poland",
        "Hamburg": "Germany",
        "Linz": "Austria",
        "Basel": "Switzerland",
    },
    "flows through": {
        "Rhine": "Switzerland Austria Germany France Netherlands",
        "Danube": "Germany Austria Slovakia Hungary",
        "Elbe": "Czechia Germany",
        "Rhône": "Switzerland France",
        "Meuse": "France Belgium Netherlands",
    },
    "lies on": {
        "Cologne": "Rhine",
        "Basel": "Rhine",
        "Vienna": "Danube",
        "Budapest": "Danube",
        "Linz": "Danube",
        "Geneva": "Rhône",
        "Lyon": "Rhône",
        "Hamburg": "Elbe",
    },
}
# The facts that each graph lacks, by their two ends.
GAPS = (
    [("Germany", "Belgium"), ("Austria", "Switzerland"), ("Rhine", "Austria"), ("Slovakia", "Poland")],
    [("France", "Italy"), ("Rhine", "France"), ("Meuse", "Netherlands"), ("Danube", "Slovakia")],
)


FEWEST_ANSWERS = 10

Names = Annotated[list[str], BeforeValidator(listed)]


class RpAlignParameters(Settings):
    """What a reader of the RpAlign tutorial may change."""

    seeds: Names
    width: Annotated[int, Field(ge=1, le=1000)]
    restarts: PositiveInt


class GaeaParameters(Settings):
    """What a reader of the GAEA tutorial may change."""

    seeds: Names
    drop_rate: Share
    contrastive_weight: NonNegativeFloat


class EvaluationParameters(Settings):
    """What a reader of the evaluation tutorial may change."""

    seeds: Names
    few_seeds: Names
    temperature: Annotated[float, Field(ge=0.2)]  # below this, exp(S/T) overflows


def europe(seeds: Sequence[str]) -> tuple[Task, Ids]:
    """An English and a German graph of some European countries, cities and rivers.

    Args:
        seeds: The English names of the entities whose links are given.

    Returns:
        The task, and the links to be found as rows of source, target. Their entities are the task's candidates.
    """
    source, source_ids = _graph(0)
    target, target_ids = _graph(1)
    links = {name: (number, target_ids[name]) for name, number in source_ids.items() if name in target_ids}
    known = np.array([lookup("seed", name, links) for name in seeds])
    answers = np.array([link for name, link in links.items() if name not in seeds])
    if not len(known) or len(answers) < FEWEST_ANSWERS:
        raise KgalignError(f"Choose between 1 and {len(links) - FEWEST_ANSWERS} seeds, so that enough is left to find.")
    return Task(source, target, known, no_links(), answers[:, 0], np.sort(answers[:, 1])), answers


def _graph(side: int) -> tuple[Graph, dict[str, int]]:
    """The English (0) or German (1) graph, and its ids by the names that `FACTS` uses."""
    places = sorted((place for place in PLACES if place[side]), key=lambda place: str(place[side]))
    ids = {str(english or german): number for number, (english, german, _, _) in enumerate(places)}
    relations = sorted(RELATIONS.values() if side else RELATIONS)
    triples = []
    for english, facts in FACTS.items():
        relation = relations.index(RELATIONS[english] if side else english)
        for head, tails in facts.items():
            for tail in tails.split():
                if head in ids and (head, tail) not in GAPS[side]:
                    triples.append((ids[head], relation, ids[tail]))
                    if english == "borders":
                        triples.append((ids[tail], relation, ids[head]))
    names = np.array([place[side] for place in places], dtype=object)
    return Graph(distinct_rows(np.array(triples)), names, names, np.array(relations, dtype=object)), ids


WHERE = {name: (x, y) for *names, x, y in PLACES for name in names if name}
RELATION_COLOURS = {
    name: COLOURS[n] for n, pair in zip((7, 3, 4, 0, 2), RELATIONS.items(), strict=True) for name in pair
}
SEED, RIGHT, WRONG = "#ffd966", "#74c69d", "#f4978e"


def _draw_graph(panel: Axes, graph: Graph, fills: Mapping[int, object], dropped: Ids | None = None) -> None:
    """Entities as labelled boxes, white unless `fills` has them, and triples as lines, dotted if `dropped`."""
    gone = set() if dropped is None else set(map(tuple, dropped.tolist()))
    for head, relation, tail in graph.triples.tolist():
        ends = np.array([WHERE[graph.names[head]], WHERE[graph.names[tail]]])
        style = {"color": RELATION_COLOURS[graph.relations[relation]], "linewidth": 1.2}
        if (head, relation, tail) in gone:
            style = {"color": "black", "linewidth": 1.6, "linestyle": ":"}
        panel.add_line(Line2D(*ends.T, **style))
    for entity, name in enumerate(graph.names):
        box = {"boxstyle": "round,pad=0.2", "facecolor": fills.get(entity, "white"), "edgecolor": "0.6"}
        panel.text(*WHERE[name], name, ha="center", va="center", size=8, bbox=box, in_layout=False)
    panel.set(xlim=(-0.8, 10.5), ylim=(-0.4, 10.2))
    panel.set_axis_off()


def draw_graphs(task: Task, caption: str = "The two graphs. Seeds are yellow.", kept: Ids | None = None) -> Picture:
    """Both graphs side by side. With `kept`, triples in joint ids, the edges that it leaves out are dotted."""
    with panels(["Source: English", "Target: German"], width=4.2, height=4.5) as (figure, axes):
        own_triples = np.split(task.joint_triples(), [len(task.source.triples)])
        for side, graph in enumerate((task.source, task.target)):
            dropped = None
            if kept is not None:
                ends = kept[:, [0, 2]]
                dropped = graph.triples[~among(own_triples[side][:, [0, 2]], np.concatenate([ends, ends[:, ::-1]]))]
            _draw_graph(axes[side], graph, dict.fromkeys(task.seeds[:, side].tolist(), SEED), dropped)
        lines = [
            Line2D([], [], color=RELATION_COLOURS[name], label="\n".join((name, german)))
            for name, german in RELATIONS.items()
        ]
        figure.legend(handles=lines, loc="outside lower center", ncols=len(lines), frameon=False, fontsize=8.5)
    return Picture.of(figure, caption)


def draw_beliefs(task: Task, answers: Ids, beliefs: Mapping[str, np.ndarray], caption: str) -> Picture:
    """The source graph for each matrix of beliefs, two to a row.

    An entity is green as far as it believes in its answer, or red as far as it believes more in another target.
    """
    answer_of = dict(answers.tolist())
    rows = math.ceil(len(beliefs) / 2)
    with theme():
        figure = Figure(figsize=(8.4, 3.7 * rows), layout="constrained")
        for place, (title, matrix) in enumerate(beliefs.items(), 1):
            fills: dict[int, object] = {}
            for source, row in enumerate(matrix):
                is_right = source in answer_of and np.isclose(row[answer_of[source]], row.max())
                fills[source] = 1 - row.max() * (1 - np.array(to_rgb(RIGHT if is_right else WRONG)))
            fills |= dict.fromkeys(task.seeds[:, 0].tolist(), SEED)
            _draw_graph(figure.add_subplot(rows, 2, place, title=title), task.source, fills)
    return Picture.of(figure, caption)


def _draw_circle(panel: Axes, *radii: float) -> None:
    for radius in radii:
        panel.add_patch(Circle((0, 0), radius, fill=False, color="0.75"))
    panel.set(xlim=(-1.15, 1.15), ylim=(-1.15, 1.15), aspect="equal")
    panel.set_axis_off()


def draw_rotations(walks: Mapping[str, Mapping[str, float]], caption: str) -> Picture:
    """A circle for each walk: named phases, with an arrow that turns from each to the next."""
    with panels(list(walks), width=3.6, height=3.0) as (figure, axes):
        for panel, walk in zip(axes, walks.values(), strict=True):
            _draw_circle(panel, 1)
            panel.set(xlim=(-1.9, 1.9), ylim=(-1.4, 1.4))
            for name, phase in walk.items():
                x, y = math.cos(phase), math.sin(phase)
                panel.plot([0, x], [0, y], color="0.3", marker="o", markevery=[1], linewidth=0.8)
                panel.text(1.12 * x, 1.16 * y, name, ha="left" if x > 0 else "right", va="center")
            for number, (start, end) in enumerate(pairwise(walk.values())):
                arc = 0.8 * np.exp(1j * np.linspace(start + 0.05, end - 0.05))
                points = np.stack([arc.real, arc.imag], axis=1)
                arrow = {"arrowstyle": "-|>", "mutation_scale": 15, "color": COLOURS[number], "linewidth": 1.5}
                panel.plot(*points[:-2].T, color=COLOURS[number])
                panel.annotate("", points[-1], points[-4], arrowprops=arrow | {"shrinkA": 0, "shrinkB": 0})
    return Picture.of(figure, caption)


def draw_phases(sources: ArrayLike, targets: ArrayLike, scores: ArrayLike, caption: str) -> Picture:
    """How well n true pairs agree, in the first dimension, in all d of them, and by their scores.

    Args:
        sources: The sources' phases after the anchor's rotation, of shape (n, d).
        targets: Their counterparts' phases, of shape (n, d).
        scores: Of every source with every target, of shape (n, n).
        caption: The picture's text.
    """
    sources, targets, scores = np.asarray(sources), np.asarray(targets), np.asarray(scores)
    with panels(["One dimension", "All dimensions", "Scores"], width=2.8, height=3.3) as (figure, axes):
        dial, square, grid = axes
        _draw_circle(dial, 0.6, 1)
        points = np.stack([0.6 * np.exp(1j * sources[:, 0]), np.exp(1j * targets[:, 0])])
        dial.plot(points.real, points.imag, color="0.4", linewidth=0.8)
        for ring, label, colour in zip(points, ("source", "target"), COLOURS, strict=False):
            dial.scatter(ring.real, ring.imag, s=18, color=colour, zorder=3, label=label)
        dial.legend(loc="upper center", bbox_to_anchor=(0.5, 0.02), ncols=2, frameon=False, columnspacing=0.5)

        square.grid(False)
        square.scatter(sources % math.tau, targets % math.tau, s=5, alpha=0.6, linewidths=0, color=COLOURS[0])
        square.set(xlabel="source + anchor", ylabel="target", xlim=(0, math.tau), ylim=(0, math.tau), aspect="equal")
        for side in (square.xaxis, square.yaxis):
            side.set_ticks([0, math.pi, math.tau], ["0", "π", "2π"])

        grid.imshow(scores, cmap="Blues")
        best = scores.argmax(axis=1)
        rows = np.arange(len(best))
        grid.scatter(best, rows, s=14, c=np.where(best == rows, "white", "red"), linewidths=0)
        grid.set(xlabel="target", ylabel="source", xticks=[], yticks=[])
    return Picture.of(figure, caption)


def draw_matrices(matrices: Mapping[str, pd.DataFrame], caption: str, top: float | None = None) -> Picture:
    """Heat maps side by side that share their rows. Colours run from 0 to `top`, or over each matrix's own range."""
    height = 1.7 + 0.125 * max(len(frame) for frame in matrices.values())
    with panels(list(matrices), width=min(4.6, 8.4 / len(matrices)), height=height) as (figure, axes):
        for panel, frame in zip(axes, matrices.values(), strict=True):
            image = panel.imshow(frame, cmap="Blues", vmin=None if top is None else 0, vmax=top, aspect="auto")
            columns = [name.replace(" ", "\n") for name in frame.columns]
            panel.set_xticks(range(len(columns)), columns, rotation=90 if len(columns) > 5 else 0, size=8)
            panel.set_yticks(range(len(frame)), frame.index if panel is axes[0] else [""] * len(frame), size=8)
            panel.tick_params(pad=1, length=0)
            panel.grid(False)
            if top is None or panel is axes[-1]:
                figure.colorbar(image, pad=0.02, aspect=30).ax.tick_params(labelsize=8)
    return Picture.of(figure, caption)
