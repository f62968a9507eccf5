import io
import math
import shutil
import subprocess

import pandas as pd
import pytest
from scipy import stats

from kgalign import Study
from kgalign.experiments.noise import Noise
from kgalign.report import Section, comparisons, figures, statistics
from kgalign.report.claims import Claim
from kgalign.report.pages import write_report
from kgalign.report.statistics import Interval
from kgalign.report.tables import Table

HOSTILE = [
    "<script>alert(1)</script>",
    "=SUM(A1)",
    "a|b *c* [d](e)",
    r"50% $x^2$ \input{f} #_&~",
    "[東京] Ærø",
    "-2+cmd",
]
TABLE = Table("Names & more", pd.DataFrame({"Name": HOSTILE, "Gap": "+0.010 ± 0.002"}), "A 5% note")


def runs_of(**variants):
    rows = [(name, "D", fold, 0, value) for name, values in variants.items() for fold, value in enumerate(values)]
    return pd.DataFrame(rows, columns=["variant", "dataset", "fold", "seed", "hits@1"]).assign(record=True)


def test_a_paired_effect_is_scipys_paired_t_interval():
    first, second = [0.50, 0.62, 0.71, 0.43], [0.49, 0.60, 0.70, 0.40]
    found = statistics.effect(runs_of(a=first, b=second), "a", "b")
    assert (found.low, found.high) == pytest.approx(tuple(stats.ttest_rel(first, second).confidence_interval()))


def test_single_runs_borrow_the_seed_noise_or_decide_nothing():
    runs = runs_of(a=[0.7], b=[0.6])
    assert statistics.effect(runs, "a", "b").half_width == math.inf
    borrowed = statistics.effect(runs, "a", "b", noise=Noise(0.01, 12))
    assert borrowed.half_width == pytest.approx(2.179 * 0.01 * 2**0.5, rel=1e-3)


@pytest.mark.parametrize(
    ("effects", "verdict"),
    [
        ([Interval(0.02, 0.01)], "holds"),
        ([Interval(-0.02, 0.01)], "does not hold"),
        ([Interval(0.02, 0.03)], "undecided"),
        ([Interval(0.05, 0.01), Interval(-0.02, 0.01)], "holds"),
        ([Interval(0.01, 0.01), Interval(0.0, 0.01)], "undecided"),
        ([Interval(math.nan, math.nan)], "undecided"),
    ],
)
def test_verdicts(effects, verdict):
    assert Claim("", "", effects).verdict == verdict


@pytest.mark.parametrize(("profile", "verdict"), [("faithful", "holds"), ("standard", "undecided")])
def test_only_the_papers_own_algorithm_decides_a_claim(profile, verdict):
    table = Section(Study(profile=profile), "name", "Title").claims([Claim("", "", Interval(0.02, 0.01))])
    assert table.frame["Verdict"].tolist() == [verdict]


def test_a_claimed_size_can_be_too_large_or_too_small():
    verdicts = [Claim.of_size("", "", Interval(found, 0.01), 0.3).verdict for found in (0.1, 0.3, 0.5)]
    assert verdicts == ["does not hold", "holds", "does not hold"]


def test_ours_the_papers_and_the_gap():
    runs = runs_of(a=[0.5, 0.7], b=[math.nan]).assign(record=[True, True, None])
    paper = pd.DataFrame({"variant": ["a", "b"], "dataset": "D", "hits@1": [0.55, 0.4]})
    assert comparisons.beside_paper(runs, paper, ["hits@1"]).to_numpy().tolist() == [
        ["D", "a", 2, "0.600 ± 0.141", "0.550", "+0.050"],
        ["D", "b", 0, "not run", "0.400", "–"],
    ]


def test_text_stays_text():
    assert "<script>" not in TABLE._repr_html_() + TABLE.markdown()
    assert r"a\|b \*c\* \[d\](e)" in TABLE.markdown()
    sheet = pd.read_csv(io.StringIO(TABLE.csv()))
    assert (sheet["Name"][1], sheet["Name"][5], sheet["Gap"][0]) == ("'=SUM(A1)", "'-2+cmd", "+0.010 ± 0.002")
    assert TABLE.latex().isascii()
    assert r"\input" not in TABLE.latex()


@pytest.mark.filterwarnings("error")
def test_any_name_can_be_drawn():
    section = Section(Study(), "name", "Title")
    chart = pd.DataFrame({name: [1, 2] for name in [*HOSTILE, r"$\broken$"]})
    assert section.figure("names", "Names", figures.curves({"東京": chart}, "x")).png.startswith(b"\x89PNG")


def test_the_report_never_replaces_someones_readme(tmp_path):
    (tmp_path / "README.md").write_text("mine")
    Section(Study(output_dir=tmp_path), "name", "Title").table("t", "A table", TABLE.frame)
    (tmp_path / "name.md").write_text("mine too")
    assert "[Title](kgalign-name.md)" in write_report(tmp_path).read_text()
    assert "A table" in (tmp_path / "kgalign-name.md").read_text()
    assert (tmp_path / "name.md").read_text() == "mine too"
    assert (tmp_path / "README.md").read_text() == "mine"


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_every_table_compiles(root, tmp_path):
    tables = [TABLE.latex(), *(path.read_text() for path in root.glob("results/tables/*.tex"))]
    preamble = r"\documentclass{article}\usepackage{booktabs,adjustbox}\begin{document}"
    (tmp_path / "all.tex").write_text(preamble + "\\clearpage\n".join(tables) + r"\end{document}")
    done = subprocess.run(["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "all.tex"], capture_output=True)
    assert done.returncode == 0, done.stdout[-1500:]
