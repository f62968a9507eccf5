import csv
import os
import stat
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pyoxigraph
import pytest

from kgalign.files import write_text
from kgalign.io import export
from kgalign.io.links import read_links

SIDES = export.Side("source", "https://a.org/", "https://a.org/onto", "a.owl"), export.Side("target", "https://b.org/")


def random_links(seed, prefix=""):
    rng, letters = np.random.default_rng(seed), [*"ab0.,;|\"'é東=+@#()[]<&%/\\ ", "\t", "\n", "\r", "# "]
    names = [prefix + "".join(rng.choice(letters, rng.integers(1, 6))).strip() + f"x{n}" for n in range(40)]
    return pd.DataFrame({"source": names[:20], "target": names[20:], "confidence": rng.uniform(0.5, 1, 20)})


def written(links, name):
    Path(name).write_bytes(export.rendered(links, Path(name), export.LINKS, SIDES))
    return read_links(name, "seed").pairs.to_numpy().tolist()


@pytest.mark.parametrize("seed", range(25))
@pytest.mark.parametrize("name", ["l.tsv", "l.csv", "l.sssom.tsv"])
def test_any_identifier_reads_back_whole(name, seed):
    links = random_links(seed, "http://x.org/" * ("sssom" in name))
    pairs = links[["source", "target"]].to_numpy().tolist()
    assert written(links, name) == pairs
    if name == "l.tsv":
        with Path(name).open(newline="", encoding="utf-8") as file:
            assert [row[:2] for row in csv.reader(file, delimiter="\t", strict=True)][1:] == pairs


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("name", ["l.nt", "l.rdf"])
def test_rdf_output_passes_a_strict_parser_and_decodes_to_the_same_iris(name, seed):
    links = random_links(seed, "http://x.org/")
    expected = links[["source", "target"]].map(unquote).to_numpy().tolist()
    assert [list(map(unquote, pair)) for pair in written(links, name)] == expected
    assert len(list(pyoxigraph.parse(path=name))) >= 20


def test_an_alignment_names_its_ontologies():
    written(random_links(0), "l.rdf")
    ontologies = ElementTree.parse("l.rdf").iterfind(".//{*}Ontology")
    assert [value for each in ontologies for value in each.attrib.values()] == ["https://a.org/onto", "https://b.org/"]


@pytest.mark.slow
def test_the_sssom_package_validates_every_row_and_expands_it_to_the_same_iri():
    parsers, validators = (pytest.importorskip(f"sssom.{name}") for name in ("parsers", "validators"))
    iris = [
        f"http://x.org/{name}" for name in ("Kite_(band)", "Brühl", "青岭县", "a[1]", "a,b", "O'Hara", "50%25", "x/")
    ]
    written(pd.DataFrame({"source": iris, "target": iris[::-1], "confidence": 0.9}), "l.sssom.tsv")
    mappings = parsers.parse_sssom_table("l.sssom.tsv")
    validators.validate(mappings)
    assert sorted(map(mappings.converter.expand, mappings.df["subject_id"])) == sorted(iris)


def test_writing_keeps_a_link_a_pipe_and_a_private_mode():
    Path("kept").touch(0o600)
    Path("link").symlink_to("kept")
    write_text(Path("link"), "new")
    assert Path("link").is_symlink()
    assert (Path("kept").read_text(), stat.S_IMODE(Path("kept").stat().st_mode)) == ("new", 0o600)
    os.mkfifo("pipe")
    with os.fdopen(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_text(Path("pipe"), "through")
        assert (reader.read(), Path("pipe").is_fifo()) == (b"through", True)
