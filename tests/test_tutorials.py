import numpy as np
import pytest

from kgalign.errors import KgalignError
from kgalign.experiments.notebooks import find_notebooks
from kgalign.matching import decoders
from kgalign.methods.gaea import augmentation
from kgalign.methods.rpalign.method import RpAlign
from reproduction import tutorials

RPALIGN, GAEA, EVALUATION = find_notebooks(["tutorial-rpalign", "tutorial-gaea", "tutorial-evaluation"])
SHARED = [english for english, german, _, _ in tutorials.PLACES if english and german]


def facts(graph):
    return {(graph.names[h], graph.relations[r], graph.names[t]) for h, r, t in graph.triples}


def test_the_links_join_each_name_to_its_translation():
    task, answers = tutorials.europe(["Vienna", "Meuse"])

    def named(links):
        return [(task.source.names[source], task.target.names[target]) for source, target in links]

    assert named(task.seeds) == [("Vienna", "Wien"), ("Meuse", "Maas")]
    assert ("Cologne", "Köln") in named(answers)
    assert sorted(english for english, _ in named([*task.seeds, *answers])) == sorted(SHARED)
    assert np.array_equal(task.source_candidates, np.sort(answers[:, 0]))
    assert np.array_equal(task.target_candidates, np.sort(answers[:, 1]))


def test_the_graphs_differ_as_the_tutorials_say():
    task, _ = tutorials.europe(["Vienna"])
    assert {("Belgien", "grenzt an", "Deutschland"), ("Deutschland", "grenzt an", "Belgien")} <= facts(task.target)
    assert not {("Belgium", "borders", "Germany"), ("Germany", "borders", "Belgium")} & facts(task.source)
    assert set(task.source.names) - set(SHARED) == {"Lyon", "Milan", "Kraków"}
    assert task.source.size == task.target.size  # the GAEA tutorial draws its negatives so
    assert min(task.source.degrees.min(), task.target.degrees.min()) > 0


@pytest.mark.parametrize(
    ("notebook", "change", "message"),
    [
        (RPALIGN, {"seeds": ["Viena"]}, "Unknown seed 'Viena'. Valid: Amsterdam, "),
        (RPALIGN, {"seeds": []}, "Choose between 1 and 19 seeds"),
        (RPALIGN, {"width": "wide"}, "Bad value 'wide' for 'width'"),
        (GAEA, {"seeds": SHARED}, "Choose between 1 and 19 seeds"),
        (GAEA, {"drop_rate": 60}, "Bad value 60 for 'drop_rate'"),
        (EVALUATION, {"temperature": 0}, "Bad value 0 for 'temperature'"),
        (EVALUATION, {"few_seeds": "Lyon"}, "Unknown seed 'Lyon'"),
    ],
)
def test_a_mistyped_parameter_stops_the_first_cell_with_one_line(notebook, change, message):
    with pytest.raises(KgalignError, match=message) as caught:
        notebook.evaluate(change, last=1)
    assert "\n" not in str(caught.value)


def without(name):
    return [seed for seed in RPALIGN.defaults["seeds"] if seed != name]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("notebook", "change"),
    [
        (RPALIGN, {"seeds": without("Vienna"), "width": 4, "restarts": 1}),
        (RPALIGN, {"seeds": "Spain", "restarts": "1"}),
        (GAEA, {"seeds": without("Danube"), "drop_rate": 0, "contrastive_weight": 1000}),
        (GAEA, {"seeds": "Spain", "drop_rate": 1, "contrastive_weight": 0}),
        (EVALUATION, {"seeds": "Spain", "few_seeds": "Spain", "temperature": 10}),
        (EVALUATION, {"seeds": SHARED[:19], "few_seeds": SHARED[:19], "temperature": 0.2}),
    ],
)
def test_a_tutorial_agrees_with_the_library_under_other_parameters(notebook, change, tmp_path):
    notebook.evaluate(change)  # its last cell asserts the agreement
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("notebook", "owner", "name", "value"),
    [
        (RPALIGN, RpAlign, "loss", lambda self, true, negative, excluded: -true),
        (GAEA, augmentation, "SPARED", 3),
        (EVALUATION, decoders, "SINKHORN_ROUNDS", 5),
    ],
)
def test_a_tutorial_notices_when_the_library_changes(notebook, owner, name, value, monkeypatch):
    monkeypatch.setattr(owner, name, value)
    with pytest.raises(AssertionError):
        notebook.evaluate({})
