"""A generated pair as a user's files, in each format that kgalign reads."""

from pathlib import Path

import pandas as pd
from pyoxigraph import NamedNode, Quad, RdfFormat, serialize

from kgalign.data.generated import generate
from kgalign.data.graph import Graph

BASE = "https://example.org/"
WARM_UP_SIZE = 300  # entities a side, of a pair that is aligned only to compile the kernels
FILES = {
    "TSV": "source.tsv",
    "TSV, gzip": "source.tsv.gz",
    "CSV": "source.csv",
    "Parquet": "source.parquet",
    "DataFrame": "source.parquet",
    "N-Triples": "source.nt",
    "N-Quads": "source.nq",
    "Turtle": "source.ttl",
    "RDF/XML": "source.rdf",
    "benchmark folder": "folder",
}


def write_pair(size: int, folder: Path) -> None:
    """`source.tsv`, `target.tsv`, `seeds.tsv` and the other links as `reference.tsv`."""
    pair = generate(size)
    for name, graph in (("source", pair.source), ("target", pair.target)):
        _write_tsv(_triples(graph), folder / f"{name}.tsv")
    for name, links in (("seeds", pair.folds[1].train), ("reference", pair.folds[1].test)):
        # A file of triples cannot hold an entity that has none.
        sources, targets = links[(pair.source.degrees[links[:, 0]] > 0) & (pair.target.degrees[links[:, 1]] > 0)].T
        ends = pd.DataFrame({"source": pair.source.names[sources], "target": pair.target.names[targets]})
        _write_tsv(BASE + ends, folder / f"{name}.tsv")


def write_format(reader: str, folder: Path) -> None:
    """The source graph that `write_pair` left in `folder`, again as `reader` reads it."""
    path = folder / FILES[reader]
    if path.exists():
        return
    frame = pd.read_csv(folder / "source.tsv", sep="\t", names=["head", "relation", "tail"])
    if path.suffix == ".csv":
        frame.to_csv(path, index=False)
    elif path.suffix == ".parquet":
        frame.to_parquet(path)
    elif path.suffix == ".gz":
        _write_tsv(frame, path)
    elif not path.suffix:
        path.mkdir()
        _write_tsv(frame, path / "rel_triples_1")
    else:
        named = NamedNode(BASE + "graph") if path.suffix == ".nq" else None
        quads = (Quad(NamedNode(h), NamedNode(r), NamedNode(t), named) for h, r, t in frame.to_numpy())
        serialize(quads, path, RdfFormat.from_extension(path.suffix[1:]), prefixes={"ex": BASE})


def _triples(graph: Graph) -> pd.DataFrame:
    heads, relations, tails = graph.triples.T
    columns = {"head": graph.names[heads], "relation": graph.relations[relations], "tail": graph.names[tails]}
    return BASE + pd.DataFrame(columns)


def _write_tsv(frame: pd.DataFrame, path: Path) -> None:
    frame.to_csv(path, sep="\t", header=False, index=False)
