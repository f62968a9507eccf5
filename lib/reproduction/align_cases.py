"""The inputs of the benchmark of `align`, written as files as a user would have them."""

import hashlib
import itertools
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

import kgalign
from kgalign.data import registry
from kgalign.data.benchmark import Benchmark
from kgalign.data.graph import Graph, Ids
from kgalign.io.links import read_links

Pairs = set[tuple[str, str]]
ENCODER = "paraphrase-multilingual-MiniLM-L12-v2"
SHUFFLES = 3


@dataclass(frozen=True)
class Case:
    """One call of the command. Cases of one data set and name are pooled."""

    data: str
    name: str
    arguments: Sequence[str | Path]
    reference: Pairs
    is_complete: bool = True
    """Whether every link that the reference lacks is wrong."""
    ranks: bool = False
    """Whether the measure is Hits@1 among all targets, and not F1."""
    seeds: Pairs = field(default_factory=set)
    sources: set[str] | None = None
    """The only sources to judge, where the reference covers one class."""


def names(work: Path, encoder: bool = False) -> Iterator[Case]:
    """DBP15K with its IRIs as names."""
    for pair in ("zh", "ja", "fr"):
        data = f"dbp15k-{pair}-en"
        benchmark = registry.dataset(data).load()
        files = [_triples(work / "a.tsv", benchmark.source), _triples(work / "b.tsv", benchmark.target)]
        test = _named(benchmark, benchmark.folds[1].test)
        if encoder:
            yield Case(data, "names, no seeds, encoder", [*files, "--encoder", ENCODER], test, ranks=True)
            continue
        seeds = _table(work / "seeds.tsv", sorted(_named(benchmark, benchmark.folds[1].train)))
        yield Case(data, "names, 30% seeds", [*files, "--seeds", seeds], test, ranks=True)
        yield Case(data, "names, no seeds", files, test, ranks=True)


def overlaps(work: Path) -> Iterator[Case]:
    """FR-EN, cut so that its graphs share only some entities. The first shuffle served for tuning, and is left out."""
    benchmark = registry.dataset("dbp15k-fr-en").load()
    links = np.concatenate([benchmark.folds[1].train, benchmark.folds[1].test])
    for shared, shuffle in itertools.product((5000, 1500, 0), range(1, SHUFFLES + 1)):
        order = np.random.default_rng(shuffle).permutation(links)
        kept = (len(links) + shared) // 2
        files = [
            _triples(work / "a.tsv", benchmark.source, order[:kept, 0]),
            _triples(work / "b.tsv", benchmark.target, order[-kept:, 1]),
        ]
        name = f"{shared:,} of {kept:,} shared" if shared else "nothing shared"
        yield Case("dbp15k-fr-en", name, files, _present(_named(benchmark, links), files))


def deleted(work: Path) -> Iterator[Case]:
    """EN-FR by structure alone, with entities deleted from each side."""
    benchmark = registry.dataset("openea-en-fr-15k").load()
    split = benchmark.folds[1]
    others = np.random.default_rng(1).permutation(np.concatenate([split.validation, split.test]))
    gone = others[:2400, 0], others[2400:4800, 1]
    files = [
        _triples(work / name, graph, np.setdiff1d(np.arange(graph.size), entities))
        for name, graph, entities in zip(("a.tsv", "b.tsv"), (benchmark.source, benchmark.target), gone, strict=True)
    ]
    seeds = _present(_named(benchmark, split.train), files)
    arguments: list[str | Path] = [
        *files,
        "--seeds",
        _table(work / "seeds.tsv", sorted(seeds)),
        "--signals",
        "structure",
    ]
    name = "structure, 2,400 entities deleted a side"
    yield Case("openea-en-fr-15k", name, arguments, _named(benchmark, others[4800:]), seeds=seeds)


def tables(work: Path, samples: Path) -> Iterator[Case]:
    """Tables of products, papers, restaurants and generated people."""
    subprocess.run([sys.executable, samples / "records/people.py", "100000", work / "people", "1"], check=True)
    folders = [samples / "records" / name for name in ("abt-buy", "walmart-amazon", "fodors-zagats", "dblp-acm")]
    for folder in [*folders, work / "people"]:
        name = "100,000 a side" if folder.name == "people" else "records"
        reference = _listed(folder / "reference.csv")
        yield Case(folder.name, name, [folder / "a.csv", folder / "b.csv"], reference, folder.name != "walmart-amazon")


def ontologies(work: Path, samples: Path) -> Iterator[Case]:
    """OAEI's Anatomy track, and the 21 pairs of its Conference track."""
    folder = samples / "ontologies/anatomy"
    files = [folder / "mouse.owl.gz", folder / "human.owl.gz"]
    yield Case("oaei-anatomy", "ontologies", files, _listed(folder / "reference.rdf"))
    for reference in sorted(samples.glob("ontologies/conference/*-*.rdf")):
        files = [reference.with_name(f"{name}.owl") for name in reference.stem.split("-")]
        yield Case("oaei-conference", "21 pairs of ontologies", files, _listed(reference))


def instances(work: Path, samples: Path) -> Iterator[Case]:
    """OAEI 2010's persons and restaurants, under random IRIs, since their own give the answers away."""
    for path in [*samples.glob("oaei-persons/*.ttl"), *samples.glob("oaei-restaurants/*")]:
        # Graph 2 has `restaurant2…` wherever the reference has `Restaurant1…`, so 23 of its targets do not exist.
        text = path.read_text(encoding="utf-8").replace("2-Restaurant1", "2-restaurant2")
        text = re.sub(r"(PREFIX\d:|oaie/restaurant\d-)(\w+)", lambda found: f"{found[1]}e{_hash(found[0])}", text)
        (work / path.name).write_text(text, encoding="utf-8")
    arguments: list[str | Path] = [work / "person1.ttl", work / "person2.ttl", "--class", "Person"]
    yield Case("oaei-persons", "no seeds", arguments, _listed(work / "person-gold.ttl"))
    lines = (work / "attr_triples_1").read_text(encoding="utf-8").splitlines()
    restaurants = {line.split("\t")[0] for line in lines if "phone" in line}
    yield Case(
        "oaei-restaurants",
        "no seeds, reference repaired",
        [work, work],
        _listed(work / "ent_links"),
        sources=restaurants,
    )


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _table(path: Path, rows: Iterable[Sequence[str]]) -> Path:
    pd.DataFrame(rows).to_csv(path, sep="\t", header=False, index=False)
    return path


def _triples(path: Path, graph: Graph, kept: Ids | None = None) -> Path:
    triples = graph.triples if kept is None else graph.triples[np.isin(graph.triples[:, [0, 2]], kept).all(axis=1)]
    heads, relations, tails = triples.T
    return _table(path, zip(graph.names[heads], graph.relations[relations], graph.names[tails], strict=True))


def _named(benchmark: Benchmark, links: Ids) -> Pairs:
    return set(zip(benchmark.source.names[links[:, 0]], benchmark.target.names[links[:, 1]], strict=True))


def _present(pairs: Pairs, files: Sequence[Path]) -> Pairs:
    """Those whose two entities still have a triple."""
    sources, targets = (set(kgalign.read_graph(file).graph.names) for file in files)
    return {(source, target) for source, target in pairs if source in sources and target in targets}


def _listed(path: Path) -> Pairs:
    return set(map(tuple, read_links(path, "reference").pairs.to_numpy()))
