"""The folder layouts of the public benchmarks, told apart by the files that they hold."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from kgalign.data import archives
from kgalign.data.benchmark import Benchmark, Split
from kgalign.data.graph import Graph, Ids, Labels, distinct_rows, no_links
from kgalign.errors import KgalignError

SEED_SHARE = 0.3  # of the links, where a folder does not split them
USUAL_VARIANTS = ({"0_3"}, {"mapping", "mtranse"})  # folders of the papers' split, with two ids for a seed link


@dataclass(frozen=True)
class Layout:
    """The patterns of a benchmark's files. Link files lie in each folder that `folds` matches."""

    triples: str
    """`{}` stands for a graph's mark in `sides`."""
    train: str | None
    """The seed links. With none, `test` holds all links, and a fixed draw of them are the seeds."""
    test: str
    validation: str | None = None
    folds: str | None = None
    sides: tuple[str, str] = ("1", "2")

    def fold_folders(self, folder: Path) -> dict[int, Path]:
        """The folder of each fold's links, by the fold's number."""
        if self.folds is None:
            return {1: folder}
        return {int(path.name): path for path in sorted(folder.glob(self.folds)) if path.name.isdecimal()}

    def triple_files(self, folder: Path, side: int) -> list[Path]:
        """The triple files of graph 1 or 2."""
        return sorted(folder.glob(self.triples.format(self.sides[side - 1])))

    def fits(self, folder: Path) -> bool:
        """Whether the folder has this layout's triples and links."""
        has_links = any((fold / (self.train or self.test)).is_file() for fold in self.fold_folders(folder).values())
        return has_links and all(self.triple_files(folder, side) for side in (1, 2))


LAYOUTS = {
    "DBP15K": Layout("triples_{}", "sup_pairs", "ref_pairs"),
    "SRPRS or DWY100K": Layout("triples_{}", "sup_ent_ids", "ref_ent_ids"),
    "OpenEA": Layout("rel_triples_{}", "train_links", "test_links", "valid_links", "721_5fold/*"),
    "OpenEA with ids": Layout(
        "mapped_triples_{}", "mapped_train_links", "mapped_test_links", "mapped_valid_links", "721_5fold/*"
    ),
    "ContEA": Layout("ba*/*triples_{}", "base/train_links", "batch5/all_test_links", "base/valid_links"),
    "DBP15K, unsplit": Layout("triples_{}", None, "ref_ent_ids"),
    "DBP15K with IRIs": Layout("{}_triples", None, "ent_ILLs", sides=("s", "t")),
    "DBP15K in full": Layout("{}_rel_triples", None, "ent_ILLs", sides=("[!e]?", "en")),
    "OpenEA, unsplit": Layout("rel_triples_{}", None, "ent_links"),
}


def layout_of(folder: Path) -> Layout | None:
    """The first layout that fits the folder."""
    return next((layout for layout in LAYOUTS.values() if layout.fits(folder)), None)


def benchmark_folder(path: Path, holds_one: Callable[[Path], object] = layout_of) -> Path:
    """The folder of the one benchmark at or below `path`, which may be, or lead into, an archive.

    Publishers ship several splits of a pair in nested folders. Of those, the one that the papers use is taken.
    """
    root = archives.unpacked(path)
    layout = layout_of(root)
    if holds_one(root) and not (layout and layout.train is None):
        return root
    found = [folder for folder in [root, *sorted(root.glob("*/**/"))] if holds_one(folder)]
    for usual in USUAL_VARIANTS:
        found = [folder for folder in found if usual & set(folder.relative_to(root).parts)] or found
    if len(found) > 1:
        first = path / found[0].relative_to(root)
        raise KgalignError(
            f"{path} holds several benchmarks: {archives.listing(found, root)}. Name one, as in {first}."
        )
    if not found:
        expected = "; ".join(
            f"{name}: {layout.triples.format('|'.join(layout.sides))} and {layout.train or layout.test}"
            for name, layout in LAYOUTS.items()
        )
        raise KgalignError(f"{path} is not a benchmark folder. The layouts and their files are {expected}.")
    return found[0]


def triple_files(folder: Path, side: int = 1) -> list[Path]:
    """One graph's triple files, in the first layout that has any."""
    found = (layout.triple_files(folder, side) for layout in LAYOUTS.values())
    return next(filter(None, found), [])


def files_of(folder: Path, layout: Layout) -> list[Path]:
    """Every file that `read_benchmark` reads."""
    links = [str(Path(layout.folds or "", name)) for name in (layout.train, layout.validation, layout.test) if name]
    others = [path for pattern in ["ent_ids_[12]", "rel_ids_[12]", *links] for path in folder.glob(pattern)]
    return sorted([*layout.triple_files(folder, 1), *layout.triple_files(folder, 2), *others])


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


def read_benchmark(path: Path) -> Benchmark:
    """Both graphs and every fold of the benchmark at or below `path`."""
    folder = benchmark_folder(path)
    layout = layout_of(folder)
    assert layout
    source, target = (_read_graph(folder, layout, side) for side in (1, 2))
    indexes = pd.Index(source.labels, dtype=object), pd.Index(target.labels, dtype=object)
    folds = {number: _read_split(fold, layout, indexes) for number, fold in layout.fold_folders(folder).items()}
    return Benchmark(source, target, folds)


def _read_graph(folder: Path, layout: Layout, side: int) -> Graph:
    paths = layout.triple_files(folder, side)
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
    codes, labels = pd.factorize(np.concatenate([heads, tails, others]), sort=True)
    relation_ids, relation_labels = pd.factorize(relations, sort=True)
    return shuffled(codes, labels, relation_ids, relation_labels, side)


def shuffled(
    codes: Ids, labels: np.ndarray, relation_ids: Ids, relation_labels: Labels, side: int
) -> tuple[Graph, Ids]:
    """The same from numbers: `codes` has the places of the heads, tails and others among the sorted `labels`."""
    # Sorted, so that the order of the rows does not matter; then shuffled, since ids and spelling give answers away.
    order = np.random.default_rng(side).permutation(len(labels))
    ids = np.empty_like(order)
    ids[order] = np.arange(len(order))
    head_ids, tail_ids, other_ids = np.split(ids[codes], [len(relation_ids), 2 * len(relation_ids)])
    triples = distinct_rows(np.stack([head_ids, relation_ids, tail_ids], axis=1))
    labels = labels[order]
    listed = pd.unique(np.stack([head_ids, tail_ids], axis=1).ravel())
    return Graph(triples, labels, labels, relation_labels, listed), other_ids


def read_names(path: Path) -> dict[str, str]:
    """The name of each id in an `ent_ids` or `rel_ids` file, if there is such a file."""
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

    if layout.train is None:
        links = np.random.default_rng(0).permutation(read_links(layout.test))
        train, test = np.split(links, [round(SEED_SHARE * len(links))])
        return Split(distinct_rows(train), no_links(), distinct_rows(test))
    train = read_links(layout.train)
    validation = read_links(layout.validation) if layout.validation else no_links()
    return Split(train, validation, read_links(layout.test))
