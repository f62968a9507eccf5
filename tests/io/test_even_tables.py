"""Arrow's fast reading of even tables, against the plain reading line by line."""

from pathlib import Path

import numpy as np
import pytest

from kgalign.io import inputs
from kgalign.io.separated import even_columns, rows_of
from kgalign.io.tables import Table

CELLS = ["a", "b c", " d ", "", "Zoë", "007", "NA", "1.50", "x#y", "it's"]
ODD = ['"q"', '"a,b"', '"a""b"', ' "s"', 'mid"quote', '"open', "#c", '"two\nlines"', "a;b", "a\tb", "\u00a0n", "\x1c"]


def test_it_gives_what_the_plain_reading_gives_or_steps_aside():
    fast = 0
    for seed in range(400):
        rng = np.random.default_rng(seed)
        cells = rng.choice(np.array(CELLS, object), (rng.integers(1, 6), rng.integers(2, 5)))
        cells.flat[rng.integers(cells.size)] = rng.choice(ODD + CELLS)
        separator, end = rng.choice(list("\t,;|")), rng.choice(["\n", "\r\n", "\r"])
        text = "\ufeff" * (seed % 5 == 0) + end.join(map(str(separator).join, cells)) + end * (seed % 2)
        Path("table.csv").write_bytes(text.encode())
        file = inputs.read_file(Path("table.csv"))
        if columns := even_columns(file, 3):
            fast += 1
            found, plain = Table.of_columns(columns, "table"), Table.of_rows(rows_of(file, 3), "table")
            assert found.cells.to_dict("index") == plain.cells.to_dict("index"), text
    assert 200 < fast < 400


@pytest.mark.parametrize("text", [b"a,b\nc\n", b'a,"b\nc,d\n', b"a,b\n\xff,d\n", b"# note\na,b\n"])
def test_it_leaves_errors_and_comments_to_the_plain_reading(text):
    Path("table.csv").write_bytes(text)
    assert even_columns(inputs.read_file(Path("table.csv")), 3) is None
