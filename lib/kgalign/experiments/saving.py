"""A result as one NumPy archive of plain arrays and JSON, so that loading it runs no code. See docs/records.md."""

import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from kgalign.data.benchmark import Answers
from kgalign.data.graph import Graph, Task
from kgalign.errors import KgalignError
from kgalign.experiments.record import Record
from kgalign.experiments.scoring import Trained
from kgalign.files import replacing
from kgalign.matching.metrics import DEPTH
from kgalign.matching.scorers import ListScorer, Scorer
from kgalign.matching.search import EmbeddingScorer

FILE = "result.npz"
FORMAT = 1
SIDES = ("source", "target")
TEXTS = ("labels", "names", "relations")
TASK = ("seeds", "validation", "source_candidates", "target_candidates")
ANSWERS = ("links", "sources", "targets")


def write(folder: Path, record: Record, title: str, trained: Trained) -> None:
    """Write `result.npz` into the folder, in one step."""
    task = trained.task
    arrays, options = _scorer_parts(trained)
    about = {"format": FORMAT, "title": title, "record": record.model_dump(mode="json"), "scorer": options}
    for side in SIDES:
        graph = getattr(task, side)
        arrays[f"{side}_triples"] = graph.triples
        about[side] = {name: getattr(graph, name).tolist() for name in TEXTS}
    arrays |= {name: getattr(task, name) for name in TASK}
    arrays |= {f"test_{name}": getattr(trained.answers, name) for name in ANSWERS}
    arrays["about"] = np.frombuffer(json.dumps(about).encode(), np.uint8)
    try:
        with replacing(folder / FILE) as scratch, scratch.open("wb") as file:
            np.savez(file, **arrays)
    except OSError as error:
        raise KgalignError(f"Cannot save a result in the folder {folder}: {error.strerror}.") from None


def read(folder: Path) -> tuple[Record, str, Trained]:
    """What `write` was given."""
    path = folder if folder.is_file() else folder / FILE
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            about = json.loads(arrays["about"].tobytes())
            if about["format"] > FORMAT:
                raise KgalignError(f"{path} has format {about['format']}, from a later kgalign. Upgrade to read it.")
            source, target = (_graph(arrays[f"{side}_triples"], about[side]) for side in SIDES)
            task = Task(source, target, *(arrays[name] for name in TASK))
            answers = Answers(*(arrays[f"test_{name}"] for name in ANSWERS))
            trained = Trained(task, answers, _scorer(arrays, about["scorer"]))
            return Record.model_validate(about["record"]), about["title"], trained
    except OSError as error:
        raise KgalignError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile):
        raise KgalignError(f"{path} is damaged, or was not written by `Result.save`.") from None


def _graph(triples: np.ndarray, texts: dict[str, list[str]]) -> Graph:
    labels, names, relations = (np.array(texts[name], dtype=object) for name in TEXTS)
    return Graph(triples, labels, names, relations)


def _scorer_parts(trained: Trained) -> tuple[dict[str, Any], dict[str, Any]]:
    """A scorer's arrays and its options. One of the user's own class is kept as its lists, since its code is not."""
    scorer = trained.scorer
    if type(scorer) is EmbeddingScorer:
        arrays = {f"{side}_embeddings": getattr(scorer, side).numpy(force=True) for side in SIDES}
        return arrays, {"similarity": scorer.similarity, "scale": float(scorer.scale), "offset": float(scorer.offset)}
    if not isinstance(scorer, ListScorer):
        scorer = ListScorer.of_ranking(scorer.top_k(trained.task.source_candidates, trained.answers.targets, DEPTH))
    options = {"tolerance": float(scorer.tolerance), "probabilities": scorer.probabilities}
    return {"pairs": scorer.pairs, "scores": scorer.scores}, options


def _scorer(arrays: Any, options: dict[str, Any]) -> Scorer:
    if "pairs" in arrays:
        return ListScorer(arrays["pairs"], arrays["scores"], **options)
    return EmbeddingScorer(arrays["source_embeddings"], arrays["target_embeddings"], **options)
