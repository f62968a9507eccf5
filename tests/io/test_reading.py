import bz2
import csv
import gzip
import json
import lzma
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from kgalign import KgalignError, read_graph
from kgalign.data import archives
from kgalign.io import inputs
from kgalign.io.links import read_links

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
    with pytest.raises(
        KgalignError, match="has no columns named a, b, c or head, relation, tail: its first row is Whom"
    ):
        read_graph(frame, columns=[["a", "b", "c"]])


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
        ("g.rdf", "<a><b></a>", "g.rdf, line 1: not well-formed XML"),
        ("g.owl", f"@prefix : <{EX}> .", "to be read as RDF/XML, but it is Turtle.*--format ttl"),
        ("g.nt", gzip.compress(b""), "compressed with gzip.*--format nt.gz"),
        ("g.csv", "<!DOCTYPE html><html>", "web page"),
        ("g.csv.xz", "a,r,b", "is no .xz file"),
        ("g.xlsx", "a,r,b", "not an Excel workbook"),
        ("g.zip", "a,r,b", "Cannot unpack"),
        ("g.jsonld", '{"@context": "http://localhost:9/c", "@id": "a"}', "never fetched"),
        ("g.csv", "id,name\n1,Ada\n2,Bo\n1,Cy\n", "line 4: '1' in column 'id' already identifies line 2"),
        ("g.csv", "id,name,city\n1,Ada,Rome\n2,Bo\n3,Cy,Oslo\n", "line 3: expected 3 cells, found 2"),
        ("g.csv", "1,2,3,4\n5,6,7,8\n", "4 columns and no header"),
        ("g.csv", "".join(f"p{n},name {n},{n}.5\n" for n in range(12)), "could be triples, records .*--id"),
        ("g.csv", "".join(f"n{n % 7},n{n * 3 % 7},0.{n % 2}\n" for n in range(14)), "or an edge list"),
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
    monkeypatch.setattr(archives, "MOST_BYTES", 10)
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


def test_a_row_of_data_that_looks_like_a_header_loses_nothing():
    rows = [*ROWS, ("value", "type", "entity"), ("#1_Record", "by", "x")]
    assert triples(write("g.tsv", delimited(rows, "\t"))) == set(rows)


PACKERS = {"bz2": bz2.compress, "xz": lzma.compress, "zst": lambda content: pa.compress(content, "zstd", asbytes=True)}


@pytest.mark.parametrize("packing", [*PACKERS, "zip"])
def test_a_packed_file_reads_as_the_plain_one(packing):
    content = delimited(ROWS, "\t").encode()
    if packing == "zip":
        with zipfile.ZipFile("g.tsv.zip", "w") as bundle:
            for name in ("data/g.tsv", "README.txt", "__MACOSX/._g.tsv"):
                bundle.writestr(name, content)
    else:
        write(f"g.tsv.{packing}", PACKERS[packing](content))
    assert triples(f"g.tsv.{packing}") == set(ROWS)


def test_a_workbook_with_a_title_a_margin_and_a_second_sheet():
    book = openpyxl.Workbook()
    for row in [["My list"], [], ["ID", "Born", "Size"], [7, pd.Timestamp("1990-09-28"), 1.5], [8, None, 2.0]]:
        book.active.append([None, *row])
    book.save("g.xlsx")
    assert sorted(read_graph("g.xlsx").literals["text"]) == ["1.5", "1990-09-28", "2", "7", "8"]
    book.create_sheet("Notes").append(["nothing"])
    book.save("g.xlsx")
    with pytest.raises(KgalignError, match=r"several sheets: Sheet, Notes\. Name one, as in g\.xlsx/Sheet"):
        read_graph("g.xlsx")
    assert read_graph("g.xlsx/Sheet").graph.size == 2


@pytest.mark.parametrize(
    ("name", "text", "formats"),
    [
        ("g.jsonld", json.dumps({"@context": {"@vocab": EX}, "@id": f"{EX}a", "p": {"@id": f"{EX}b"}}), []),
        ("g.trig", f"@prefix : <{EX}> . :g {{ :a :p :b }}", []),
        ("g.n3", f"@prefix : <{EX}> . :a :p :b .", []),
        ("g.owl", f"@prefix : <{EX}> . :a :p :b .", ["ttl"]),
        ("dump", gzip.compress(f"<{EX}a> <{EX}p> <{EX}b> .".encode()), ["nt.gz"]),
        ("g.csv", f"{EX}a,{EX}p,{EX}b", ["ttl"]),
    ],
)
def test_more_formats_and_naming_one(name, text, formats):
    assert triples(write(name, text), formats=formats) == {(f"{EX}a", f"{EX}p", f"{EX}b")}


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("g.nt", f"<{EX}a> <{EX}p> <{EX}{{}}> .", f'<{EX}a\\"> <{EX}p> <{EX}x> .'),
        ("g.nt", f"<{EX}a> <{EX}p> <{EX}{{}}> .", f'<{EX}a> <{EX}p> "cut off'),
        ("g.nt", f"<{EX}a> <{EX}p> <{EX}{{}}> .", f"<{EX}a> <{EX}p> <{EX}cut"),
        ("g.ttl", f"<{EX}a> <{EX}p> <{EX}{{}}> .", f"<{EX}a> oops <{EX}x> ."),
        ("g.tsv", "a\tp\t{}", "a\tp"),
        ("g.csv", "a,p,{}", 'a,p,"x'),
    ],
)
def test_a_bad_line_is_named_and_can_be_skipped_alone(name, good, bad):
    lines = [good.format(n) for n in range(9)]
    write(name, "\n".join([*lines[:4], bad, *lines[4:], ""]))
    with pytest.raises(KgalignError, match=r"line 5: .*--skip-bad-lines"):
        read_graph(name)
    graph = read_graph(name, skip_bad_lines=True)
    assert len(graph.graph.triples) == 9
    assert "skipped 1 bad line (5)" in graph.counts


@pytest.mark.parametrize(
    ("name", "start", "opening", "middle", "closing", "end"),
    [
        ("g.nt", f"<{EX}s> <{EX}p> ", f"<<( <{EX}s> <{EX}p> ", f"<{EX}o>", " )>>", " ."),
        ("g.ttl", f"<{EX}s> <{EX}p> ", f"[ <{EX}p> ", '"]]"', " ]", " ."),
        ("g.jsonld", "", f'{{"{EX}p": ', "1", "}", ""),
        (
            "g.rdf",
            f'<r:RDF xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns="{EX}"><a>',
            '<p r:parseType="Resource">',
            "",
            "</p>",
            "</a></r:RDF>",
        ),
    ],
)
def test_nesting_is_read_up_to_the_limit_and_refused_past_it(name, start, opening, middle, closing, end):
    def nested(depth):
        return write(name, start + opening * depth + middle + closing * depth + end)

    assert read_graph(nested(inputs.MOST_DEPTH - 2)).graph.size
    with pytest.raises(KgalignError, match="nested more than"):
        read_graph(nested(20_000))


@pytest.mark.parametrize("header", ["source,target,weight", ":START_ID,:END_ID,:TYPE", "From,To,since"])
def test_an_edge_list_joins_its_first_two_columns(header):
    found = triples(write("g.csv", f"{header}\na,b,1\nb,c,1\n"))
    assert {(head, tail) for head, _, tail in found} == {("a", "b"), ("b", "c")}


@pytest.mark.parametrize("separator", "\t,;")
@pytest.mark.parametrize("above", ["", "Customers\n\n", "Customers{0}{0}\n"])
@pytest.mark.parametrize(
    ("header", "ids", "chosen"),
    [
        ("ID,Name,City", [], "ID"),
        ("nr,wer,wo", [], "nr"),
        ("sku,what,where", ["WHAT"], "what"),
        ("id,name,city", ["row-number"], "row-number"),
    ],
)
def test_records_and_their_identifier_column(separator, above, header, ids, chosen):
    rows = [header.split(","), ("c7", "Ada, Lady", "Rome"), ("c9", "Bo", "Rome")]
    graph = read_graph(write("g.csv", above.format(separator) + delimited(rows, separator)), ids=ids)
    assert (graph.id_column, graph.graph.size, len(graph.literals)) == (chosen, 2, 6)


@pytest.mark.parametrize(
    ("text", "negative"),
    [
        ("source,target,label\na1,x1,1\nb2,y2,0\n", [["b2", "y2"]]),
        ("left_id,right_id,Is Match\na1,x1,TRUE\nb2,y2,false\nc3,z3,\n", [["b2", "y2"]]),
        ("a1,x1,1.0\nb2,y2,0.0\n", [["b2", "y2"]]),
        ("source,target,relation\na1,x1,=\nb2,y2,<\n", None),
        ("source,target,rank\na1,x1,1.0\na1,y2,2.0\n", None),
        ("a1|x1|=|0.9|CLS\nb2|y2|>|0.9|CLS\n", None),
        ("a1,owl:sameAs,x1\nb2,skos:broadMatch,y2\n", None),
        ("SrcEntity\tTgtEntity\tScore\na1\tx1\t0.7\n", None),
        (",mine,theirs,sim\n0,a1,x1,0.7\n", None),
        ("a1 x1\n", None),
        ("subject_id\tobject_id\na1\tx1\nb2\tsssom:NoTermFound\n", None),
    ],
)
def test_link_files_of_other_tools(text, negative):
    assert read_links(write("l.txt", text), "seed").pairs.to_numpy().tolist() == [["a1", "x1"]]
    assert not negative or read_links("l.txt", "rejected", negative=True).pairs.to_numpy().tolist() == negative


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("source,target,checked\na,x,yes\nb,y,no\n", "column 'checked' holds yes, no"),
        ("source,target,label\na,x,1\nb,y,2\n", "line 3: column 'label' holds '2'"),
    ],
)
def test_a_column_that_may_give_verdicts_is_questioned(text, message):
    with pytest.raises(KgalignError, match=message):
        read_links(write("l.csv", text), "seed")


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", "\t\t\n"])
def test_sssom_metadata_survives_other_line_ends_and_a_spreadsheets_padding(ending):
    lines = ["# curie_map:", f"#   ex: {EX}", "subject_id\tobject_id", "ex:a\tex:b", ""]
    assert read_links(write("l.tsv", ending.join(lines)), "seed").pairs.to_numpy().tolist() == [[f"{EX}a", f"{EX}b"]]


def test_sssom_metadata_may_lie_beside_the_table():
    write("l.sssom.yml", f"curie_map:\n  ex: {EX}\n")
    write("l.sssom.tsv", "subject_id\tpredicate_id\tobject_id\nex:a\tskos:exactMatch\tex:b\n")
    assert read_links("l.sssom.tsv", "seed").pairs.to_numpy().tolist() == [[f"{EX}a", f"{EX}b"]]
