import json
import os
from pathlib import Path

import numpy as np
import pytest

from kgalign import KgalignError
from kgalign.data import registry
from kgalign.data.download import Remote, checksum
from kgalign.data.generated import generate
from kgalign.data.layouts import read_benchmark

BENCHMARK = generate(60)


def write(folder, files):
    for name, rows in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("".join("\t".join(map(str, row)) + "\n" for row in rows), encoding="utf-8")
    return folder


def named_triples(graph):
    return {(graph.names[h], graph.relations[r], graph.names[t]) for h, r, t in graph.triples}


def named_links(benchmark, links):
    return {(benchmark.source.names[s], benchmark.target.names[t]) for s, t in links}


def dwy100k_files():
    split, files = BENCHMARK.folds[1], {}
    for side, (graph, start) in enumerate([(BENCHMARK.source, 0), (BENCHMARK.target, 60)], 1):
        files[f"triples_{side}"] = graph.triples + start
        files[f"ent_ids_{side}"] = list(enumerate(graph.names, start))
        files[f"rel_ids_{side}"] = list(enumerate(graph.relations, start))
    return files | {
        "sup_ent_ids": split.train + np.array([0, 60]),
        "ref_ent_ids": split.test + np.array([0, 60]),
    }


def test_dwy100k_loads_through_the_registry(tmp_path, monkeypatch):
    registered = registry.REMOTES["dwy100k-dbp-wd"]
    folder = write(tmp_path / "dwy100k-dbp-wd", dwy100k_files())
    sums = {name: checksum(folder / name, registered.algorithm) for name in registered.files}
    monkeypatch.setitem(registry.REMOTES, "dwy100k-dbp-wd", Remote("DBP-WD", "", 1, registered.algorithm, sums))
    monkeypatch.setenv("KGALIGN_DATA", str(tmp_path))
    loaded = registry.dataset("dwy100k-dbp-wd").load()
    assert named_triples(loaded.target) == named_triples(BENCHMARK.target)
    assert named_links(loaded, loaded.folds[1].test) == named_links(BENCHMARK, BENCHMARK.folds[1].test)


def test_native_openea_has_all_its_folds(tmp_path):
    files = {f"rel_triples_{n}": named_triples(g) for n, g in enumerate((BENCHMARK.source, BENCHMARK.target), 1)}
    present = [{name for h, _, t in triples for name in (h, t)} for triples in files.values()]
    for fold, split in BENCHMARK.folds.items():
        for name, links in (("train", split.train), ("valid", split.validation), ("test", split.test)):
            pairs = {(s, t) for s, t in named_links(BENCHMARK, links) if s in present[0] and t in present[1]}
            files[f"721_5fold/{fold}/{name}_links"] = pairs
    data = registry.dataset(write(tmp_path / "any name", files))
    loaded = data.load()
    assert data.folds == (1, 2, 3, 4, 5)
    assert named_links(loaded, loaded.folds[4].validation) == files["721_5fold/4/valid_links"]


def test_ids_no_longer_give_the_answer_away(tmp_path):
    ring = [(n, 0, (n + 1) % 500) for n in range(500)]
    pairs = [(n, n) for n in range(500)]
    files = {"triples_1": ring, "triples_2": ring, "sup_pairs": pairs[:100], "ref_pairs": pairs[100:]}
    loaded = read_benchmark(write(tmp_path, files))
    test = loaded.folds[1].test
    assert abs(np.corrcoef(test.T)[0, 1]) < 0.15
    assert (loaded.source.labels[test[:, 0]] == loaded.target.labels[test[:, 1]]).all()


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text,
        lambda text: "\n" + text.replace("\n", "\n\n"),
        lambda text: text.replace("\t", " "),
        lambda text: text + text,
    ],
)
def test_a_resaved_file_reads_the_same(tmp_path, resave):
    path = write(tmp_path, dwy100k_files()) / "triples_1"
    path.write_bytes(resave(path.read_text()).encode())
    assert named_triples(read_benchmark(tmp_path).source) == named_triples(BENCHMARK.source)


@pytest.mark.parametrize(
    ("name", "rows", "message"),
    [
        ("triples_1", [(0, 0, 1), (2, 3)], "triples_1, line 2: expected 3 fields"),
        ("triples_2", [], "holds no triples"),
        ("sup_ent_ids", [(0, 60), (1, 999)], "sup_ent_ids, line 2: '999' is no entity of graph 2"),
        (
            "ref_ent_ids",
            BENCHMARK.folds[1].train + np.array([0, 60]),
            "ref_ent_ids, line 1: .* is linked twice",
        ),
    ],
)
def test_bad_files_are_named_with_their_line(tmp_path, name, rows, message):
    with pytest.raises(KgalignError, match=message):
        read_benchmark(write(tmp_path, dwy100k_files() | {name: rows}))


def test_a_folders_fingerprint_follows_its_content_not_its_name(tmp_path):
    first, second = (registry.dataset(write(tmp_path / name, dwy100k_files())) for name in "ab")
    changed = registry.dataset(write(tmp_path / "a", {"triples_1": [(0, 0, 1)]}))
    assert first.fingerprint == second.fingerprint != changed.fingerprint


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("name", "triples", "links", "folds"),
    [
        ("dbp15k-zh-en", (70_414, 95_142), (4500, 0, 10_500), 1),
        ("dbp15k-ja-en", (77_214, 93_484), (4500, 0, 10_500), 1),
        ("dbp15k-fr-en", (105_998, 115_722), (4500, 0, 10_500), 1),
        ("openea-en-fr-15k", (47_334, 40_864), (3000, 1500, 10_500), 5),
        ("openea-en-de-15k", (47_676, 50_419), (3000, 1500, 10_500), 5),
        ("openea-d-w-15k", (38_265, 42_746), (3000, 1500, 10_500), 5),
        ("openea-d-y-15k", (30_291, 26_638), (3000, 1500, 10_500), 5),
        ("srprs-en-fr", (36_508, 33_532), (4500, 0, 10_500), 1),
        ("srprs-en-de", (38_363, 37_377), (4500, 0, 10_500), 1),
        ("contea-zh-en", (229_383, 400_306), (3623, 1811, 24_678), 1),
    ],
)
def test_exact_counts(name, triples, links, folds):
    loaded = registry.dataset(name).load()
    assert (len(loaded.source.triples), len(loaded.target.triples)) == triples
    assert [(len(s.train), len(s.validation), len(s.test)) for s in loaded.folds.values()] == [links] * folds


@pytest.mark.real_data
def test_the_registry_names_every_set_of_the_caches_manifest():
    manifest = Path(os.environ["KGALIGN_DATA"]) / "manifest.json"
    if not manifest.exists():
        pytest.skip("this cache has no manifest")
    assert set(json.loads(manifest.read_text())) == set(registry.REMOTES)
