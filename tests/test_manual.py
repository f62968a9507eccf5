import ast
import re

import pytest

from kgalign.experiments.checkout import checkout
from reproduction import manual

each_page = pytest.mark.parametrize("page", manual.pages(checkout()), ids=lambda page: page.name)


@each_page
def test_its_figures_and_settings_are_those_of_the_records_and_the_code(page, root):
    text = page.read_text(encoding="utf-8")
    assert manual.refreshed(text, root / "results") == text, "run `python -m reproduction.manual`"


def test_a_figure_typed_into_the_readme_is_noticed(root):
    doctored = re.sub(r"(`faithful`.*?\| )\.\d+", r"\1.999", (root / "README.md").read_text(encoding="utf-8"))
    assert ".999" in doctored
    assert ".999" not in manual.refreshed(doctored, root / "results")


@each_page
def test_its_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_public_class_and_function_of_the_library_has_a_docstring(root):
    bare = []
    for path in root.glob("lib/kgalign/**/*.py"):
        nodes = [node for node in ast.parse(path.read_bytes()).body if isinstance(node, ast.ClassDef | ast.FunctionDef)]
        bare += [f"{path.name}: {node.name}" for node in nodes if node.name[0] != "_" and not ast.get_docstring(node)]
    assert bare == []
