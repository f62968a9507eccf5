import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kgalign
from kgalign import KgalignError
from kgalign.data import registry
from kgalign.data.generated import generate

BENCHMARK = generate(400)
SPLIT = BENCHMARK.folds[1]
ALL_LINKS = np.concatenate([SPLIT.train, SPLIT.validation, SPLIT.test])
BASES = {"source_base": "https://example.org/a/", "target_base": "https://example.org/b/"}


def frames(source_names, target_names):
    sides = zip((BENCHMARK.source, BENCHMARK.target), (source_names, target_names), strict=True)
    return [
        pd.DataFrame(
            {"head": names[g.triples[:, 0]], "relation": g.relations[g.triples[:, 1]], "tail": names[g.triples[:, 2]]}
        )
        for g, names in sides
    ]


def pairs(links, source_names, target_names):
    connected = (BENCHMARK.source.degrees[links[:, 0]] > 0) & (BENCHMARK.target.degrees[links[:, 1]] > 0)
    return [(source_names[s], target_names[t]) for s, t in links[connected]]


def words(count, seed):
    letters = np.random.default_rng(seed).choice(list("abcdefghiklmnoprstu"), (count, 9))
    return np.array(["".join(word) for word in letters], dtype=object)


@pytest.fixture
def example(root):
    folder = root / "notebooks/example"
    return folder / "shelf.csv", folder / "katalog.ttl", folder / "reference.csv"


@pytest.fixture
def shelf(example):
    return kgalign.align(*example[:2], attributes=["born on", "published"], **BASES)


@pytest.mark.parametrize(
    "accidental", [np.arange(400).astype(str), np.char.add("Q", np.arange(400).astype(str)), words(400, 0)]
)
def test_identifiers_that_are_equal_by_accident_do_not_mislead(accidental):
    names = (accidental.astype(object),) * 2
    with_seeds = kgalign.align(*frames(*names), pairs(SPLIT.train, *names))
    assert kgalign.evaluate(with_seeds, pairs(ALL_LINKS, *names), complete=True).f1 > 0.95
    without = kgalign.align(*frames(*names))
    assert without.links.empty
    assert "Found no links" in without.summary()


@pytest.mark.parametrize("shared", [words(440, 1), np.char.add("Q", np.arange(440).astype(str)).astype(object)])
def test_names_that_structure_bears_out_need_no_seeds(shared):
    source, target = shared[:400], words(400, 2)
    target[ALL_LINKS[::2, 1]] = source[ALL_LINKS[::2, 0]]
    found = kgalign.align(*frames(source, target))
    assert kgalign.evaluate(found, pairs(ALL_LINKS, source, target), complete=True).f1 > 0.95
    assert kgalign.align(*frames(source, target), signals="structure").links.empty


@pytest.mark.slow
def test_seeds_teach_the_score_and_that_needs_no_torch():
    names = [np.array([f"{side}{n}" for n in range(400)], dtype=object) for side in "ab"]
    for frame, file in zip(frames(*names), ("a.csv", "b.csv"), strict=True):
        frame.to_csv(file, index=False)
    code = (
        f"import sys, kgalign; kgalign.align('a.csv', 'b.csv', seeds={list(pairs(SPLIT.train, *names))}); "
        "print('kgalign.methods.evidence.learned' in sys.modules, 'torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "True False\n"


def test_entities_with_values_alone_are_matched_and_row_numbers_are_ignored():
    rng = np.random.default_rng(0)
    days, heights, order = (
        pd.date_range("1950-01-13", periods=60, freq="97D"),
        rng.permutation(60) + 1500,
        rng.permutation(60),
    )
    source = [
        (f"p{n}", *fact)
        for n in range(60)
        for fact in (("born", f"{days[n]:%Y-%m-%d}"), ("mm", heights[n]), ("row", n))
    ]
    target = [
        (f"p{row}", *fact)
        for row, n in enumerate(order)
        for fact in (("geboren", f"{days[n]:%d %B %Y}"), ("größe", f"{heights[n]:,}.0"), ("zeile", row))
    ]
    attributes = ["born", "mm", "row", "geboren", "größe", "zeile"]
    found = kgalign.align(pd.DataFrame(source), pd.DataFrame(target), attributes=attributes)
    assert kgalign.evaluate(found, [(f"p{n}", f"p{row}") for row, n in enumerate(order)]).f1 == 1
    assert found.weights.set_index("signal")["weight"]["values: row"] == 0


def test_the_example_is_aligned_and_books_without_a_counterpart_are_left(shelf, example):
    scores = kgalign.evaluate(shelf, example[2], complete=True)
    assert (scores.precision, scores.recall >= 0.95) == (1, True)
    assert {"The Trial", "The Castle"} <= set(shelf.doubtful()["source"])
    assert "Thomas Mann" in shelf.explain("The Magic Mountain").terms["source neighbour"].tolist()
    assert shelf.relations.query("`source relation` == 'written by'")["inverse"].iloc[0]


def test_a_rejected_pair_is_never_offered_again(shelf, example):
    (pair,) = shelf.links.query("source == 'Emma'")[["source", "target"]].to_numpy().tolist()
    again = kgalign.align(*example[:2], rejected=[pair])
    assert pair not in again.candidates[["source", "target"]].to_numpy().tolist()


def test_a_class_limits_the_links_and_blank_nodes_only_carry_evidence():
    for name, order in (("a", range(20)), ("b", range(19, -1, -1))):
        lines = [f':e{place} a :Thing ; :at [ :code "{words(20, 0)[n]}" ] .' for place, n in enumerate(order)]
        Path(f"{name}.ttl").write_text(f"@prefix : <http://{name}.org/> .\n" + "\n".join(lines))
    found = kgalign.align("a.ttl", "b.ttl")
    assert not found.candidates[["source", "target"]].stack().str.startswith("_:").any()
    reference = [(f"http://a.org/e{n}", f"http://b.org/e{19 - n}") for n in range(20)]
    assert kgalign.evaluate(kgalign.align("a.ttl", "b.ttl", classes="thing"), reference, complete=True).f1 == 1
    with pytest.raises(KgalignError, match=r"Unknown class 'Person'\. Valid: http://a\.org/Thing"):
        kgalign.align("a.ttl", "b.ttl", classes="Person")


@pytest.mark.parametrize("name", ["l.tsv", "l.csv", "l.nt", "l.rdf", "l.sssom.tsv", "l.TSV.gz"])
def test_every_output_can_be_fed_back_as_seeds(name):
    odd = ["007", "NA", "1e3", "=SUM(A1)", '"Weird_Al"_Y', "東京 <b>&", "50%25", "http://x.org/a^b/é`", "a,b"]
    graph = pd.DataFrame({"head": odd, "relation": "next", "tail": np.roll(odd, 1)})
    found = kgalign.align(graph, graph, [(each, each) for each in odd], **BASES)
    found.write(name)
    assert sorted(kgalign.align(graph, graph, name, **BASES).seeds) == sorted(found.seeds)
    assert name != "l.csv" or not re.search("(^|,)=", Path(name).read_text(), re.MULTILINE)


@pytest.mark.slow
def test_an_encoder_matches_names_across_scripts():
    pytest.importorskip("sentence_transformers")
    english = ["dog", "water", "mountain", "book", "teacher", "moon", "bread", "war"]
    chinese = ["狗", "水", "山", "书", "老师", "月亮", "面包", "战争"]
    graphs = [
        pd.DataFrame({"head": [f"{prefix}{n}" for n in order], "relation": "label", "tail": labels})
        for prefix, order, labels in (("a", range(8), english), ("b", range(7, -1, -1), chinese))
    ]
    reference = [(f"a{n}", f"b{7 - n}") for n in range(8)]
    for encoder, found in ((None, 0), ("paraphrase-multilingual-MiniLM-L12-v2", 8)):
        alignment = kgalign.align(*graphs, attributes="label", encoder=encoder)
        assert kgalign.evaluate(alignment.candidates, reference).right == pytest.approx(found, abs=1)


@pytest.mark.parametrize(
    ("seeds", "message"),
    [
        ("Emma\t{}n1\nNobody\t{}n1\n", r"seeds.tsv, line 2: 'Nobody' is no entity of .*shelf.csv"),
        ("Emma\t{}Buch\n\nEmma\t{}Ort\n", "seeds.tsv, line 3: 'Emma' is linked otherwise at line 1"),
        ("{}Buch\tEmma\n{}Ort\tRouen\n", "seeds.tsv, line 2: the columns are swapped"),
    ],
)
def test_bad_seeds_are_reported_with_their_lines_and_nothing_is_lost(command, example, seeds, message):
    Path("seeds.tsv").write_text(seeds.format(*["https://example.org/katalog/"] * 2))
    Path("links.tsv").write_text("earlier")
    code, _, err = command("align", *example[:2], "--seeds", "seeds.tsv", "-o", "links.tsv")
    assert code == 1
    assert re.search(message, err)
    assert Path("links.tsv").read_text() == "earlier"


def test_the_command_writes_links_candidates_and_relations_and_scores_them(command, example):
    options = "--attribute", "born on", "--attribute", "published", "--candidates", "c.tsv", "--relations", "r.csv"
    code, out, _ = command("align", *example[:2], "-o", "links.tsv", *options)
    assert code == 0
    assert "Signals used: structure, names, values" in out
    assert "estimated precision" in out
    assert list(pd.read_csv("links.tsv", sep="\t")) == ["source", "target", "confidence"]
    ranks = pd.read_csv("c.tsv", sep="\t").groupby("source")["rank"]
    assert (set(ranks.min()), ranks.max().max()) == ({1}, 10)
    assert "written by" in Path("r.csv").read_text()
    assert "precision 1.0000" in command("evaluate", "links.tsv", example[2])[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-o", "link-to-input.tsv"], "is also an input"),
        (["-o", "old.tsv", "--candidates", "old.tsv"], "is also an input or another output"),
        (["-o", "links.xlsx"], "Cannot tell a format"),
        (["-o", "links.nt", "--candidates", "old.tsv"], "--source-base"),
        (["-o", "old.tsv", "--signals", "nmes"], "Valid: structure, names, values"),
        (["-o", "old.tsv", "--attribute", "colour"], "Unknown attribute 'colour'"),
        (["-o", "old.tsv", "--method", "gcn"], "needs at least 30"),
    ],
)
def test_a_refused_command_changes_no_file(command, options, message):
    Path("graph.tsv").write_text("a\tr\tb\nb\tr\tc\n")
    Path("old.tsv").write_text("earlier")
    Path("link-to-input.tsv").symlink_to("graph.tsv")
    before = {path: path.read_text() for path in Path().iterdir()}
    code, _, err = command("align", "graph.tsv", "graph.tsv", *options)
    assert code == 1
    assert message in err
    assert {path: path.read_text() for path in Path().iterdir()} == before


def test_another_method_gets_confidence_from_held_out_seeds():
    names = BENCHMARK.source.names, BENCHMARK.target.names
    seeds = pairs(SPLIT.train, *names)
    found = kgalign.align(*frames(*names), seeds, method="rpalign", profile="smoke")
    new = found.links[~found.links["source"].isin(dict(seeds))]
    assert len(new) > 100
    precision = kgalign.evaluate(new, pairs(ALL_LINKS, *names), complete=True).precision
    assert precision == pytest.approx(new["confidence"].mean(), abs=0.12)


def test_the_rule_for_a_partial_reference():
    links, reference = (
        [("a", "1"), ("b", "9"), ("z", "3"), ("y", "8")],
        [("a", "1"), ("b", "2"), ("c", "3"), ("d", "4")],
    )
    partial, complete = (kgalign.evaluate(links, reference, complete=flag) for flag in (False, True))
    assert (partial.precision, partial.recall, partial.f1, partial.unjudged) == pytest.approx((1 / 3, 1 / 4, 2 / 7, 1))
    assert complete.precision == 1 / 4
    assert kgalign.evaluate(links, reference, seeds=[("a", "1")]).right == 0


@pytest.mark.real_data
@pytest.mark.slow
def test_names_align_dbp15k_without_seeds():
    folder = Path(os.environ["KGALIGN_DATA"], "dbp15k-zh-en")
    benchmark = registry.dataset("dbp15k-zh-en").load()
    reference = [(benchmark.source.names[s], benchmark.target.names[t]) for s, t in benchmark.folds[1].test]
    assert kgalign.evaluate(kgalign.align(folder, folder).candidates, reference).recall > 0.89


def test_tiny_graphs_are_linked_by_equal_names_and_by_nothing_less():
    source = pd.DataFrame([("Paris", "in", "France"), ("Rome", "in", "Italy"), ("Italy", "borders", "France")])
    target = pd.DataFrame([("Paris", "dans", "France"), ("Madrid", "dans", "Spain"), ("Spain", "voisin", "France")])
    assert set(kgalign.align(source, target, signals="names").links["target"]) == {"Paris", "France"}
    unrelated = pd.DataFrame([("cat", "eats", "mouse"), ("owl", "eats", "mouse"), ("dog", "chases", "cat")])
    assert kgalign.align(source, unrelated).links.empty


def test_sssom_seeds_serve_graphs_whose_identifiers_are_curies():
    graph = pd.DataFrame([("HP:1", "is_a", "HP:2")])
    Path("s.tsv").write_text("#curie_map:\n#  HP: http://purl.org/HP_\nsubject_id\tobject_id\nHP:1\tHP:2\n")
    assert kgalign.align(graph, graph, "s.tsv").seeds == [("HP:1", "HP:2")]


def test_seeds_that_correct_misleading_names_do_not_discredit_the_other_names():
    source, target, corrected = words(400, 1), words(400, 2), ALL_LINKS[:15]
    target[ALL_LINKS[:, 1]] = source[ALL_LINKS[:, 0]]
    target[corrected[:, 1]] = np.roll(target[corrected[:, 1]], 1)
    found = kgalign.align(*frames(source, target), pairs(corrected, source, target))
    assert "Signals used: structure, names" in found.summary()
    assert kgalign.evaluate(found, pairs(ALL_LINKS, source, target), complete=True).f1 > 0.98


def test_format_and_skipping_serve_the_seeds_too(command, example):
    Path("known").write_text("@prefix owl: <http://www.w3.org/2002/07/owl#> .\noops\n")
    options = *example[:2], "--seeds", "known", "-o", "links.tsv"
    assert "it is Turtle" in command("align", *options)[2]
    assert "Bad lines skipped among those: 1." in command("align", *options, "--format", "ttl", "--skip-bad-lines")[1]
