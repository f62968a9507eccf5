import csv
import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import CountVectorizer

from kgalign import KgalignError, read_graph
from kgalign.aligning import inputs, spelling
from kgalign.aligning.links import read_links
from kgalign.aligning.similarity import ngram_counts

ROWS = [("007", "knows", "NA"), ("1e3", "knows", "東京"), ('"Weird_Al"_Y', "likes", "a, b; c"), ("NA", "likes", "007")]
EX = "http://example.org/"


def triples(given, **options):
    graph = read_graph(given, **options).graph
    return {(graph.names[h], graph.relations[r], graph.names[t]) for h, r, t in graph.triples}


def write(name, text):
    content = text if isinstance(text, bytes) else text.encode()
    Path(name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    return name


def delimited(rows, separator):
    if separator == "\t":
        return "".join("\t".join(row) + "\n" for row in rows)
    return pd.DataFrame(rows).to_csv(sep=separator, header=False, index=False)


@pytest.mark.parametrize("separator", "\t,;|")
@pytest.mark.parametrize(
    "resave",
    [
        lambda text, _: text,
        lambda text, _: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text, s: f"\n{s}{s}\n" + text + "\n\n",
        lambda text, s: f"Subject{s}PREDICATE{s}object\n" + text,
        lambda text, s: f"My graph\nExported today{s}{s}\n\nhead{s}relation{s}tail\n" + text,
        lambda text, s: "# a comment\n" + text.replace("\n", f"{s}\n"),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(separator, resave):
    assert triples(write("graph.csv.gz", resave(delimited(ROWS, separator), separator))) == set(ROWS)


@pytest.mark.parametrize("seed", range(10))
def test_any_identifier_survives_a_csv_or_a_quoted_tsv(seed):
    rng, letters = np.random.default_rng(seed), list("ab0.,;|\"'é東= #")
    rows = [tuple("x" + "".join(rng.choice(letters, 4)) + "y" for _ in range(3)) for _ in range(20)]
    for separator, quoting in ((",", csv.QUOTE_MINIMAL), (";", csv.QUOTE_ALL), ("\t", csv.QUOTE_MINIMAL)):
        pd.DataFrame(rows).to_csv("graph.txt", sep=separator, quoting=quoting, header=False, index=False)
        assert triples("graph.txt") == set(rows)


def test_columns_are_found_by_name_in_any_order():
    frame = pd.DataFrame(ROWS, columns=["Who", "How", "Whom"]).assign(note="x")[["Whom", "note", "Who", "How"]]
    frame.to_csv("graph.csv")
    frame.to_parquet("graph.parquet")
    for given in (frame, "graph.csv", "graph.parquet"):
        assert triples(given, columns=[["who", "how", "whom"]]) == set(ROWS)
    with pytest.raises(KgalignError, match="has no columns named head, relation, tail: its columns are Whom"):
        read_graph(frame)


def test_whole_numbers_in_a_frame_with_gaps_stay_whole():
    assert triples(pd.DataFrame({"s": [1, 2], "p": "r", "o": [7, None]})) == {("1", "r", "7")}


def test_the_rdf_formats_agree():
    turtle = f'\ufeff@prefix : <{EX}> . :a :p :é ; :v "1"^^:t ; :q [ :p :a ] .'
    lines = [f"<{EX}a> <{EX}p> <{EX}é>", f'<{EX}a> <{EX}v> "1"', f"<{EX}a> <{EX}q> _:x", f"_:x <{EX}p> <{EX}a>"]
    xml = (
        f'<?xml version="1.0" encoding="windows-1252"?><r:RDF xmlns="{EX}" '
        f'xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><r:Description r:about="{EX}a"><p r:resource="{EX}é"/>'
        f'<v>1</v><q r:parseType="Resource"><p r:resource="{EX}a"/></q></r:Description></r:RDF>'
    )
    files = {"g.TTL": turtle, "g.nt.gz": " .\n".join([*lines, ""]), "g.nq": f" <{EX}g> .\n".join([*lines, ""])}
    for name, text in (files | {"g.rdf": xml.encode("cp1252")}).items():
        assert triples(write(name, text)) == {
            (f"{EX}a", f"{EX}p", f"{EX}é"),
            (f"{EX}a", f"{EX}q", "_:0"),
            ("_:0", f"{EX}p", f"{EX}a"),
        }
        assert read_graph(name).literals["text"].tolist() == ["1"]


def test_attributes_by_name_by_list_or_as_triples():
    write("graph.tsv", "a\tknows\tb\na\tage\t7\n")
    assert ("a", "age", "7") in triples("graph.tsv")
    assert "7" in read_graph("graph.tsv").values["text"].tolist()
    for options in ({"attributes": ["age"]}, {"attribute_file": write("names.txt", "age\n")}):
        assert triples("graph.tsv", **options) == {("a", "knows", "b")}
    assert "alone" in read_graph("graph.tsv", attribute_file=write("more.tsv", "alone\tage\t9\n")).graph.names


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("g.tsv", "a\tr\tb\n\nc\td\n", "g.tsv, line 3: expected 3 cells"),
        ("g.csv", "a,r,b\na,r,b,c\na,r,d\n", "g.csv, line 2: expected 3 cells"),
        ("g.csv", 'a,r,b\na,r,"b\nc,r,d\n', "g.csv, line 2: a quote is not closed"),
        ("g.csv", "Title,,\na,r,b\n", "g.csv, line 1: the head or the relation is empty"),
        ("g.tsv", "a\tr\tb\né\tr\tb\n".encode("cp1252"), "g.tsv, line 2: not UTF-8"),
        ("g.tsv", "a\tr\tb\n".encode("utf-16-le"), "not UTF-8"),
        ("g.tsv", "\n", "holds no triples"),
        ("g.nt", f"<{EX}a> <{EX}p> <{EX}b> .\n<{EX}a> oops .\n", "g.nt, line 2: not valid N-Triples"),
        ("g.rdf", "<a><b></a>", "not well-formed XML: .*line 1"),
        ("g.parquet", "text", "not a Parquet file"),
    ],
)
def test_a_bad_file_is_named_with_its_line(name, content, message):
    with pytest.raises(KgalignError, match=message):
        read_graph(write(name, content))


def test_a_missing_truncated_or_oversized_file(monkeypatch):
    with pytest.raises(KgalignError, match=r"Cannot read g\.tsv: No such file"):
        read_graph("g.tsv")
    Path("g.tsv.gz").write_bytes(gzip.compress(b"a\tr\tb\n" * 1000)[:-10])
    with pytest.raises(KgalignError, match=r"Cannot read g\.tsv\.gz"):
        read_graph("g.tsv.gz")
    monkeypatch.setattr(inputs, "MOST_ROWS", 2)
    with pytest.raises(KgalignError, match="more than 2 rows"):
        read_graph(write("g.tsv", delimited(ROWS, "\t")))
    monkeypatch.setattr(inputs, "MOST_BYTES", 10)
    with pytest.raises(KgalignError, match="the limit is"):
        read_graph("g.tsv")


def test_only_equivalences_are_links():
    sssom = (
        f"#curie_map:\n#  ex: {EX}\nsubject_id\tpredicate_id\tpredicate_modifier\tobject_id\n"
        "ex:a\tskos:exactMatch\t\tex:b\nex:c\tskos:broadMatch\t\tex:d\nex:e\towl:sameAs\tNot\tex:f\n"
    )
    cell = (
        f'<map><Cell><entity1 r:resource="{EX}%s"/><entity2 r:resource="{EX}%s"/><relation>%s</relation></Cell></map>'
    )
    oaei = (
        '<r:RDF xmlns="http://knowledgeweb.semanticweb.org/heterogeneity/alignment" '
        f'xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><Alignment>{cell % ("a", "b", "=")}'
        f"{cell % ('c', 'd', '&lt;')}</Alignment></r:RDF>"
    )
    prefixed = f"@prefix x: <{EX}> .\n\nx:a\tx:b\n"
    for name, text in {"l.sssom.tsv": sssom, "l.rdf": oaei, "l.ttl": prefixed}.items():
        assert read_links(write(name, text), "seed").pairs.to_numpy().tolist() == [[f"{EX}a", f"{EX}b"]]


@pytest.mark.parametrize(
    "same",
    [
        ("1000", "1,000", "1e3", "1 000", "1.000,0", '"1000.0"^^xsd:double', "+1000"),
        (
            "1990-09-28",
            "28.09.1990",
            "9/28/1990",
            "19900928",
            "28 September 1990",
            "Sep 28th, 1990",
            "1990-09-28T00:00:00Z",
        ),
        ("212/677-0606", "(212) 677 0606"),
        ("Café Müller", '"cafe  muller"@de'),
    ],
)
def test_values_match_across_spellings(same):
    assert set.intersection(*map(spelling.spellings, same))


@pytest.mark.parametrize("different", [("1000", "100"), ("-5", "5"), ("1.5", "15"), ("1990-01-02", "1990-02-01")])
def test_different_values_do_not_match(different):
    assert not set.intersection(*map(spelling.spellings, different))


def test_a_name_may_hold_a_slash():
    names = ["AC/DC", "S%C3%A3o_Paulo", "b", "c"]
    assert spelling.own_parts([EX + name for name in names]) == ["AC/DC", "São_Paulo", "b", "c"]


def test_ngrams_are_scikit_learns():
    texts = ["new york", "york 12", "", "banana bandana"]
    ours, theirs = ngram_counts(texts), CountVectorizer(analyzer="char_wb", ngram_range=(2, 4)).fit_transform(texts)
    assert ((ours @ ours.T).toarray() == (theirs @ theirs.T).toarray()).all()


def test_a_row_of_data_that_looks_like_a_header_loses_nothing():
    rows = [*ROWS, ("value", "type", "entity"), ("#1_Record", "by", "x")]
    assert triples(write("g.tsv", delimited(rows, "\t"))) == set(rows)
