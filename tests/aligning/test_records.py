"""Tables of records and ontologies: which links come out, how sure they are, and reviewing them."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kgalign
from kgalign import KgalignError
from kgalign.aligning import blocking, fields
from kgalign.aligning.signals.description import DescriptionSignal

SYLLABLES = [consonant + vowel for consonant in "bcdfglmnprstvwz" for vowel in "aeiou"]


def words(count, seed, syllables=4):
    return ["".join(parts).title() for parts in np.random.default_rng(seed).choice(SYLLABLES, (count, syllables))]


def population(count, seed=0):
    rng = np.random.default_rng(seed)
    names = rng.permutation([f"{given} {family}" for given in words(40, 1, 2) for family in words(120, 2, 3)])[:count]
    born = (pd.Timestamp("1940") + pd.to_timedelta(rng.integers(24_000, size=count), "D")).strftime("%Y-%m-%d")
    return pd.DataFrame({"name": names, "born": born, "city": rng.choice(words(15, 3), count)})


def aligned(source, target, **options):
    """Rows with one index are one entity. The identifiers count the rows of each shuffled table."""
    tables = []
    for seed, (prefix, table) in enumerate((("a", source), ("b", target))):
        table = table.sample(frac=1, random_state=seed)
        tables.append(table.assign(id=[f"{prefix}{n}" for n in range(len(table))]))
    found = kgalign.align(*tables, **options)
    return found, set(map(tuple, tables[0][["id"]].join(tables[1]["id"].rename("other"), how="inner").to_numpy()))


def pairs(alignment):
    return set(map(tuple, alignment.links[["source", "target"]].to_numpy()))


@pytest.mark.parametrize("shared", [0, 50, 270])
def test_people_without_a_counterpart_stay_unlinked_and_the_summary_knows_the_overlap(shared):
    everyone = population(550)
    found, truth = aligned(
        everyone[:275], everyone[275 - shared : 550 - shared].set_axis(["who", "when", "where"], axis=1)
    )
    assert truth <= pairs(found)
    assert len(pairs(found) - truth) <= 3
    assert int(found.summary().split("About ")[1].split("%")[0]) == pytest.approx(100 * shared / 275, abs=6)


def test_a_twin_gets_no_sure_link():
    everyone = population(200).assign(given=words(200, 4), family=words(200, 5)).drop(columns="name")
    twin = everyone[:1].assign(given="Quixote").set_axis([-1])
    found, truth = aligned(everyone, pd.concat([twin, everyone[1:]]))
    assert set(map(tuple, found.links.query("confidence >= 0.9")[["source", "target"]].to_numpy())) == truth


def test_row_counters_are_no_evidence_even_where_the_order_bears_them_out():
    everyone = population(120)
    tables = [
        part.assign(id=range(1, 101), row=range(1, 101)) for part in (everyone[:100], everyone.drop(range(80, 100)))
    ]
    found = kgalign.align(*tables)
    assert pairs(found) == {(str(n), str(n)) for n in range(1, 81)}
    assert found.weights.set_index("signal")["weight"]["values: row"] == 0


def test_a_key_alone_links_and_needs_no_torch():
    keys = np.random.default_rng(0).integers(10**12, size=60)
    pd.DataFrame({"id": words(60, 0), "ean": keys, "shelf": "A"}).to_csv("a.csv", index=False)
    pd.DataFrame({"id": words(60, 1), "barcode": keys}).to_csv("b.csv", index=False)
    code = "import sys, kgalign; print(len(kgalign.align('a.csv', 'b.csv').links), 'torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "60 False\n"


@pytest.mark.parametrize(
    ("source", "target"),
    [
        (["A+", "A-"], ["A+", "A−"]),
        (["5/8", "58"], ["5/8", "58"]),
        (["172.16.1.12", "172.161.1.2"], ["172.16.1.12", "172.161.1.2"]),
        (["1931", "1987"], ["1931-05-04", "4 June 1987"]),
        (["48.137", "52.520"], ["48.137154", "52.519812"]),
    ],
)
def test_namesakes_are_told_apart_by_one_value(source, target):
    names = ["Ann Lee", "Ann Lee", *words(40, 0)]
    rest = np.random.default_rng(0).integers(2, size=40)
    found, truth = aligned(
        *(pd.DataFrame({"name": names, "x": np.array(values)[[0, 1, *rest]]}) for values in (source, target))
    )
    assert pairs(found) == truth


def test_duplicates_are_reported_and_many_to_one_links_them():
    everyone = population(80)
    doubled = pd.concat([everyone, everyone[:5]])
    assert "5 targets fit two sources equally well" in aligned(doubled, everyone)[0].summary()
    found, truth = aligned(doubled, everyone, many_to_one=True)
    assert pairs(found) == truth


@pytest.mark.parametrize("column", ["city", "town", "city=town"])
def test_must_agree(column):
    everyone = population(80)
    moved = everyone.rename(columns={"city": "town"})
    moved.loc[:2, "town"] = ["Elsewhere", "Elsewhere", None]
    assert len(aligned(everyone, moved)[0].links) == 80
    assert len(aligned(everyone, moved, must_agree=column)[0].links) == 78
    with pytest.raises(KgalignError, match=r"Unknown column .*'cty'\. Valid: born"):
        aligned(everyone, moved, must_agree="cty")


def test_an_explanation_adds_up_to_the_score_that_ranked_and_keeps_text_as_text():
    everyone = population(80).assign(note="<b>$x$")
    found, _ = aligned(everyone, everyone.assign(name=everyone["name"] + "e"))
    solution = found.solution
    for row in solution.competition.links[:3]:
        explanation = found.explain(
            *(graph.graph.names[end] for graph, end in zip(found.graphs, solution.pairs[row], strict=True))
        )
        assert explanation.score == pytest.approx(
            solution.competition.scores[row] - solution.calibration.threshold, abs=1e-4
        )
    assert explanation.records.set_index("attribute")["target"]["name"].endswith("e")
    assert explanation.runner_up[1] < 0.1
    assert "<b>$" not in explanation._repr_html_()


def test_review_saves_at_once_and_its_decisions_outlive_it():
    source = pd.DataFrame({"id": ["a", "b", *words(40, 1)], "name": ["Ann Lee", "Ann Lee", *words(40, 0)]})
    target = source.assign(id=["x", "y", *words(40, 2)])

    def run():
        return kgalign.align(source, target, decisions="decisions.tsv", min_confidence=0.6)

    first = run()
    review = first.review()
    rejected = review.pair
    assert rejected[0] in "ab"
    review.buttons["reject"].click()
    accepted = review.pair
    review.buttons["accept"].click()
    assert Path("decisions.tsv").read_text().count("\n") == 3
    second = run()
    for alignment in (first, second):
        assert accepted in pairs(alignment)
        assert list(rejected) not in alignment.candidates[["source", "target"]].to_numpy().tolist()
    assert second.review().pair not in (accepted, rejected)
    review.buttons["undo"].click()
    second.write("links.tsv")
    assert "\t".join(accepted) not in Path("links.tsv").read_text()


PREFIXES = """@prefix owl: <http://www.w3.org/2002/07/owl#> . @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
@prefix skos: <http://www.w3.org/2004/02/skos/core#> . @prefix xl: <http://www.w3.org/2008/05/skos-xl#> .
@prefix obo: <http://www.geneontology.org/formats/oboInOwl#> . @prefix up: <http://upper.org/> .
"""
LABELS = words(30, 0)


def ontology(name, term, extra=""):
    """Term n of `a` is term 29 − n of `b`, and the two trees are unrelated."""
    rng = np.random.default_rng(ord(name))
    labels = LABELS if name == "a" else LABELS[::-1]
    terms = (term.format(n=n, label=label, parent=rng.integers(n + 1)) for n, label in enumerate(labels))
    Path(f"{name}.ttl").write_text(f"{PREFIXES}@prefix : <http://{name}.org/> .\n" + "\n".join(terms) + extra)
    return f"{name}.ttl"


CLASS = ':t{n} a owl:Class ; rdfs:subClassOf owl:Thing, :t{parent} ; rdfs:label "{label}" .'
TRUTH = {(f"http://a.org/t{n}", f"http://b.org/t{29 - n}") for n in range(30)}


@pytest.mark.parametrize(
    "term",
    [
        CLASS,
        ':t{n} a owl:Class ; obo:hasExactSynonym :s{n} . :s{n} a obo:Synonym ; rdfs:label "{label}" .',
        ':t{n} a skos:Concept ; xl:prefLabel :l{n} . :l{n} a xl:Label ; xl:literalForm "{label}" .',
        ':t{n} a skos:Concept ; skos:altLabel "{label}"@en ; skos:broader :t{parent} .',
        ':t{n} :whateverItIsCalled "{label}s" .',
    ],
)
def test_ontologies_are_linked_by_their_names_and_never_by_their_machinery(term):
    assert pairs(kgalign.align(ontology("a", term), ontology("b", CLASS))) == TRUTH


def test_unlike_kinds_are_not_linked_and_shared_iris_are_counted_apart():
    shared = 'up:Thing a owl:Class ; rdfs:label "thing" .'
    source = ontology("a", CLASS, shared + ':x a owl:Class ; rdfs:label "author" .')
    found = kgalign.align(source, ontology("b", CLASS, shared + ':y a owl:ObjectProperty ; rdfs:label "author" .'))
    assert pairs(found) == TRUTH | {("http://upper.org/Thing",) * 2}
    assert "the same IRI for 1 entities" in found.summary()
    assert "Found 30 new links" in found.summary()


def test_a_serial_key_counts_once_the_other_columns_bear_it_out():
    everyone = population(200).assign(number=np.random.default_rng(0).permutation(200) + 5000)
    hidden = everyone.copy()
    hidden.loc[:19, ["name", "born", "city"]] = None
    found, truth = aligned(everyone, hidden)
    assert len(pairs(found) & truth) >= 195


@pytest.mark.parametrize("seed", range(5))
def test_sorting_finds_the_pairs_that_share_a_rare_key(seed):
    source, target = np.random.default_rng(seed).integers(25, size=(2, 60))
    rare = (np.bincount(source, minlength=25) <= 3) & (np.bincount(target, minlength=25) <= 2)
    expected = np.argwhere((source[:, None] == target) & rare[source, None])
    found = blocking.sharing((source, np.arange(60)), (target, np.arange(60)), most=(3, 2))
    assert sorted(found.tolist()) == expected.tolist()


def test_large_tables_of_short_fields_are_found_by_keys_despite_typing_errors(monkeypatch):
    monkeypatch.setattr(fields, "LARGE", 1000)
    phones = np.random.default_rng(0).integers(10**8, 10**9, size=1500).astype(str)
    everyone = population(1500).assign(phone=phones, street=words(1500, 6))
    typed = everyone[500:].copy()
    typed.loc[::10, "name"] = typed.loc[::10, "name"].str[:-1]
    typed.loc[1::7, "phone"] = ""
    found, truth = aligned(everyone[:1000], typed)
    assert not any(isinstance(signal, DescriptionSignal) for signal in found.problem.signals)
    assert truth <= pairs(found)
    assert len(pairs(found) - truth) <= 3
