"""Measures `kgalign align` through its command, and writes results/align.csv. It is a benchmark, not a test.

KGALIGN_DATA=... python tests/measure_align.py [--encoder] [FOLDER_WITH_OAEI_SAMPLES]
"""

import hashlib
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import kgalign
from kgalign.aligning.links import read_links
from kgalign.data import registry
from kgalign.experiments.machine import describe

ENCODER = "paraphrase-multilingual-MiniLM-L12-v2"
RESULTS = Path(__file__).parents[1] / "results/align.csv"
WORK = Path(tempfile.mkdtemp())


def table(name, rows):
    pd.DataFrame(rows).to_csv(WORK / name, sep="\t", header=False, index=False)
    return WORK / name


def align(*words):
    started = time.perf_counter()
    outputs = ["-o", WORK / "links.tsv", "--candidates", WORK / "candidates.tsv"]
    subprocess.run([sys.executable, "-m", "kgalign", "align", *words, *outputs], check=True, stdout=subprocess.DEVNULL)
    return round(time.perf_counter() - started, 1)


def named(benchmark, links):
    return list(zip(benchmark.source.names[links[:, 0]], benchmark.target.names[links[:, 1]], strict=True))


def triples(name, graph, deleted=()):
    heads, relations, tails = graph.triples[~np.isin(graph.triples[:, [0, 2]], deleted).any(axis=1)].T
    return table(name, zip(graph.names[heads], graph.relations[relations], graph.names[tails], strict=True))


def dbp15k(name, encoder):
    benchmark = registry.dataset(name).load()
    files = triples("source.tsv", benchmark.source), triples("target.tsv", benchmark.target)
    seeds, test = (named(benchmark, links) for links in (benchmark.folds[1].train, benchmark.folds[1].test))
    cases = {"30% seeds": ["--seeds", table("seeds.tsv", seeds)], "no seeds": []}
    for case, options in ({"no seeds, encoder": ["--encoder", ENCODER]} if encoder else cases).items():
        seconds = align(*files, *options)
        yield name, f"names, {case}", "Hits@1", kgalign.evaluate(WORK / "candidates.tsv", test).recall, seconds
        if encoder:
            listed = pd.read_csv(WORK / "candidates.tsv", sep="\t", keep_default_na=False)
            best = listed[listed["target"].isin(dict(test).values())].drop_duplicates("source")[["source", "target"]]
            yield name, f"names, {case}", "Hits@1, test pool", kgalign.evaluate(best, test).recall, seconds


def deleted_entities():
    benchmark = registry.dataset("openea-en-fr-15k").load()
    split = benchmark.folds[1]
    others = np.random.default_rng(1).permutation(np.concatenate([split.validation, split.test]))
    files = (
        triples("source.tsv", benchmark.source, others[:2400, 0]),
        triples("target.tsv", benchmark.target, others[2400:4800, 1]),
    )
    present = [set(kgalign.read_graph(file).graph.names) for file in files]
    seeds = table(
        "seeds.tsv", [(s, t) for s, t in named(benchmark, split.train) if s in present[0] and t in present[1]]
    )
    for cut in ("0.5", "0.3"):
        seconds = align(*files, "--seeds", seeds, "--signals", "structure", "--min-confidence", cut)
        scores = kgalign.evaluate(WORK / "links.tsv", named(benchmark, others[4800:]), seeds=seeds, complete=True)
        case = f"structure, 2,400 entities deleted a side, confidence from {cut}"
        for measure in ("precision", "recall", "f1"):
            yield "openea-en-fr-15k", case, measure, getattr(scores, measure), seconds


def hidden(text):
    """Random IRIs, since the samples' own give their answers away."""
    pattern = r"(PREFIX\d:|oaie/restaurant\d-)(\w+)"
    return re.sub(pattern, lambda found: found[1] + "e" + hashlib.sha256(found[0].encode()).hexdigest()[:16], text)


def oaei(samples):
    for path in [*samples.glob("oaei-persons/*.ttl"), *samples.glob("oaei-restaurants/*")]:
        (WORK / path.name).write_text(hidden(path.read_text(encoding="utf-8")), encoding="utf-8")
    seconds = align(WORK / "person1.ttl", WORK / "person2.ttl", "--class", "Person")
    yield (
        "oaei-persons",
        "no seeds",
        "f1",
        kgalign.evaluate(WORK / "links.tsv", WORK / "person-gold.ttl", complete=True).f1,
        seconds,
    )

    seconds, links = align(WORK, WORK), read_links(WORK / "links.tsv", "link").pairs
    restaurants = {
        line.split("\t")[0] for line in (WORK / "attr_triples_1").read_text().splitlines() if "phone" in line
    }
    given = (samples / "oaei-restaurants/ent_links").read_text()
    # Graph 2 has `restaurant2…` wherever the reference has `Restaurant1…`, so 23 of its targets do not exist.
    for case, text in (("as given", given), ("repaired", given.replace("2-Restaurant1", "2-restaurant2"))):
        reference = [line.split("\t") for line in hidden(text).splitlines()]
        scores = kgalign.evaluate(links[links["source"].isin(restaurants)], reference, complete=True)
        yield "oaei-restaurants", f"no seeds, reference {case}", "f1", scores.f1, seconds


if __name__ == "__main__":
    with_encoder, folders = "--encoder" in sys.argv, [Path(word) for word in sys.argv[1:] if word != "--encoder"]
    rows = [row for pair in ("zh", "ja", "fr") for row in dbp15k(f"dbp15k-{pair}-en", with_encoder)]
    rows += [] if with_encoder else [*deleted_entities(), *(row for folder in folders for row in oaei(folder))]
    machine = describe("cpu")
    found = pd.DataFrame(rows, columns=["data", "case", "measure", "value", "seconds"]).round(4)
    found = found.assign(hardware=machine.hardware, threads=machine.threads, commit=machine.commit)
    earlier = [pd.read_csv(RESULTS)] if RESULTS.exists() else []
    pd.concat([*earlier, found]).drop_duplicates(["data", "case", "measure"], keep="last").to_csv(RESULTS, index=False)
    print(found.to_string())
