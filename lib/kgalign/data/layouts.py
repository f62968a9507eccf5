"""The folder layouts of the public benchmarks, told apart by the files that they hold."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from kgalign.data.benchmark import Benchmark, Split
from kgalign.data.graph import Graph, Ids, Labels, distinct_rows, no_links
from kgalign.errors import KgalignError


@dataclass(frozen=True)
class Layout:
    """File patterns, where `{}` is 1 or 2 for a graph. Link files lie in each folder that `folds` matches."""

    triples: str
    train: str
    test: str
    validation: str | None = None
    folds: str | None = None

    def fold_folders(self, folder: Path) -> dict[int, Path]:
        if self.folds is None:
            return {1: folder}
        return {int(path.name): path for path in sorted(folder.glob(self.folds)) if path.name.isdecimal()}


LAYOUTS = {
    "DBP15K": Layout("triples_{}", "sup_pairs", "ref_pairs"),
    "SRPRS or DWY100K": Layout("triples_{}", "sup_ent_ids", "ref_ent_ids"),
    "OpenEA": Layout("rel_triples_{}", "train_links", "test_links", "valid_links", "721_5fold/*"),
    "OpenEA with ids": Layout(
        "mapped_triples_{}", "mapped_train_links", "mapped_test_links", "mapped_valid_links", "721_5fold/*"
    ),
    "ContEA": Layout("ba*/*triples_{}", "base/train_links", "batch5/all_test_links", "base/valid_links"),
}


def layout_of(folder: Path) -> Layout:
    for layout in LAYOUTS.values():
        has_seeds = any((fold / layout.train).is_file() for fold in layout.fold_folders(folder).values())
        if has_seeds and all(any(folder.glob(layout.triples.format(side))) for side in (1, 2)):
            return layout
    expected = "; ".join(
        f"{name}: {layout.triples.format('1|2')} and {Path(layout.folds or '', layout.train)}"
        for name, layout in LAYOUTS.items()
    )
    raise KgalignError(f"{folder} is not a benchmark folder. The layouts and their files are {expected}.")


def triple_files(folder: Path, side: int) -> list[Path]:
    """One graph's triple files, in the first layout that has any."""
    found = (sorted(folder.glob(layout.triples.format(side))) for layout in LAYOUTS.values())
    return next(filter(None, found), [])


def files_of(folder: Path) -> list[Path]:
    """Every file that `read_benchmark` reads."""
    layout = layout_of(folder)
    patterns = [name.format(side) for name in (layout.triples, "ent_ids_{}", "rel_ids_{}") for side in (1, 2)]
    links = [str(Path(layout.folds or "", n)) for n in (layout.train, layout.validation, layout.test) if n]
    return sorted(path for pattern in patterns + links for path in folder.glob(pattern))


def read_rows(path: Path, columns: int) -> pd.DataFrame:
    """Rows of text, indexed by line number. Tabs separate the fields; in a line without one, spaces do."""
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except OSError as error:
        raise KgalignError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise KgalignError(f"{path}, line {line}: not UTF-8 text. Save the file as UTF-8.") from None
    kept = ((n, line) for n, line in enumerate(map(str.strip, lines), 1) if line and not line.startswith("# "))
    rows = {n: tuple(line.split("\t" if "\t" in line else None)) for n, line in kept}
    for number, row in rows.items():
        if len(row) != columns:
            raise KgalignError(
                f"{path}, line {number}: expected {columns} fields, separated by tabs or spaces; found {len(row)}."
            )
    return pd.DataFrame(list(rows.values()), index=list(rows), columns=range(columns), dtype=object)


def read_benchmark(folder: Path) -> Benchmark:
    layout = layout_of(folder)
    source, target = (_read_graph(folder, layout, side) for side in (1, 2))
    indexes = pd.Index(source.labels, dtype=object), pd.Index(target.labels, dtype=object)
    folds = {number: _read_split(fold, layout, indexes) for number, fold in layout.fold_folders(folder).items()}
    return Benchmark(source, target, folds)


def _read_graph(folder: Path, layout: Layout, side: int) -> Graph:
    paths = sorted(folder.glob(layout.triples.format(side)))
    heads, relations, tails = np.concatenate([read_rows(path, 3).to_numpy() for path in paths]).T
    if not len(heads):
        raise KgalignError(f"{paths[0]} holds no triples.")
    entity_names, relation_names = (read_names(folder / f"{kind}_ids_{side}") for kind in ("ent", "rel"))
    graph, _ = numbered(heads, relations, tails, np.array(list(entity_names), dtype=object), side)
    return replace(
        graph,
        names=np.array([entity_names.get(label, label) for label in graph.labels], dtype=object),
        relations=np.array([relation_names.get(label, label) for label in graph.relations], dtype=object),
    )


def numbered(heads: Labels, relations: Labels, tails: Labels, others: Labels, side: int) -> tuple[Graph, Ids]:
    """Graph 1 or 2 from triples of text and further entities, and the ids of those."""
    # Sorted, so that the order of the rows does not matter; then shuffled, since ids and spelling give answers away.
    codes, labels = pd.factorize(np.concatenate([heads, tails, others]), sort=True)
    order = np.random.default_rng(side).permutation(len(labels))
    head_ids, tail_ids, other_ids = np.split(np.argsort(order)[codes], [len(heads), 2 * len(heads)])
    relation_ids, relation_labels = pd.factorize(relations, sort=True)
    triples, labels = distinct_rows(np.stack([head_ids, relation_ids, tail_ids], axis=1)), labels[order]
    listed = pd.unique(np.stack([head_ids, tail_ids], axis=1).ravel())
    return Graph(triples, labels, labels, relation_labels, listed), other_ids


def read_names(path: Path) -> dict[str, str]:
    return dict(read_rows(path, 2).to_numpy().tolist()) if path.exists() else {}


def _read_split(fold: Path, layout: Layout, indexes: tuple[pd.Index, pd.Index]) -> Split:
    linked = [np.zeros(len(index), dtype=bool) for index in indexes]

    def read_links(name: str) -> Ids:
        rows = read_rows(fold / name, 2).drop_duplicates()
        links = np.stack([index.get_indexer(rows[side]) for side, index in enumerate(indexes)], axis=1)
        for side, ids in enumerate(links.T):
            # An entity linked twice would be both a seed and an answer, or have two answers.
            repeated = linked[side][ids] | rows[side].duplicated().to_numpy()
            for bad, problem in (
                (ids < 0, f"is no entity of graph {side + 1}"),
                (repeated, "is linked twice"),
            ):
                if bad.any():
                    line = rows.index[bad.argmax()]
                    raise KgalignError(f"{fold / name}, line {line}: '{rows.at[line, side]}' {problem}.")
            linked[side][ids] = True
        return distinct_rows(links)

    train = read_links(layout.train)
    validation = read_links(layout.validation) if layout.validation else no_links()
    return Split(train, validation, read_links(layout.test))
