from pathlib import Path

import numpy as np
import pytest

import kgalign
from kgalign import KgalignError
from kgalign.data.benchmark import Answers
from kgalign.data.graph import Graph, Task, no_links
from kgalign.experiments import error_analysis
from kgalign.experiments.scoring import Trained
from kgalign.methods.baselines.same_name import SameName
from kgalign.methods.runtime import Runtime


@pytest.fixture
def paths(graph_of):
    """Two paths 0 - 1 - 2 - 3 and a lone entity, with the seed (0, 0). 2 is taken for 1, and 3 is tied with 2."""
    source, target = (graph_of([[0, 0, 1], [1, 0, 2], [2, 0, 3]], 5, prefix) for prefix in "ab")
    rest = np.arange(1, 5)
    task = Task(source, target, np.array([[0, 0]]), no_links(), rest, rest)
    pairs = np.array([[1, 1], [2, 1], [2, 2], [3, 2], [3, 3]])
    scorer = kgalign.ListScorer(pairs, np.array([1, 0.9, 0.5, 0.4, 0.4]))
    return Trained(task, Answers(np.stack([rest, rest], axis=1), rest, rest), scorer)


def test_ranks_degrees_and_distances_by_hand(paths):
    links = error_analysis.link_table(paths, "nearest")
    assert links["rank"].tolist() == [1, 2, 1.5, 2.5]
    assert links["prediction"].fillna("none").tolist() == ["b1", "b1", "b2", "none"]
    assert links["seed_distance"].tolist() == [1, 2, 3, np.inf]
    assert error_analysis.by_degree(links)["hits@1"].to_dict() == {"0–1": 0.375, "2": 0.5}
    assert error_analysis.by_distance(links)["hits@1"].to_dict() == {"1": 1, "2": 0, "3": 0.5, "no path": 0.25}


def test_neighbours_that_a_seed_joins_share_a_row(paths):
    table = error_analysis.neighbourhoods(paths.task, error_analysis.link_table(paths, "nearest"), "a1")
    assert list(table.columns) == ["source: a1", "answer: b1"]
    assert table.to_numpy().tolist() == [["← r0 a0", "← r0 b0"], ["r0 → a2", "r0 → b2"]]
    assert list(table.index) == ["seed", "other"]


def test_a_rank_far_down_is_exact():
    class Blind:
        def fit(self, task, runtime):
            return kgalign.EmbeddingScorer(*runtime.rng.normal(size=(2, task.source.size, 8)))

    result = kgalign.run(Blind(), "demo-600")
    sources, targets = (result.ranks[end].str[1:].astype(int).to_numpy() for end in ("source", "target"))
    scores = result.scorer.source.numpy()[sources] @ result.scorer.target.numpy()[targets].T
    plain = (scores >= scores.diagonal()[:, None]).sum(axis=1)
    assert result.ranks["rank"].to_numpy() == pytest.approx(plain, abs=0.5)  # rounding may tie two
    assert result.ranks["rank"].max() > 300


def test_a_reused_record_can_be_analysed_and_set_against_another(capsys):
    fresh, reused = (kgalign.run("gcn", "demo-300", profile="smoke") for _ in range(2))
    assert reused.reused
    assert reused.ranks.equals(fresh.ranks)
    assert "trained again" in capsys.readouterr().err
    assert fresh.ranks["hit"].mean() == pytest.approx(fresh.metrics["hits@1"], abs=1e-5)
    other = kgalign.run("gaea", "demo-300", profile="smoke")
    errors = other.against(fresh)
    assert errors.counts.loc["gaea right"].sum() == (other.ranks["hit"] == 1).sum()
    assert (errors.links["right"] == "gcn").sum() == errors.counts.at["gaea wrong", "gcn right"]
    with pytest.raises(KgalignError, match="different test links"):
        fresh.against(kgalign.run("gcn", "demo-300", profile="smoke", fold=2))


@pytest.mark.parametrize("method", ["rpalign", "evidence", "lightea"])
def test_a_saved_result_loads_whole(method):
    result = kgalign.run(method, "demo-300", profile="smoke")
    result.save("kept")
    loaded = kgalign.load("kept")
    assert loaded.record == result.record
    assert loaded.ranks.equals(result.ranks)
    assert loaded.top(source := result.ranks["source"][0]).equals(result.top(source))


def test_loading_runs_no_code_and_names_a_damaged_file():
    class Planted:
        def __reduce__(self):
            return Path.touch, (Path("ran"),)

    Path("kept").mkdir()
    with pytest.raises(KgalignError, match="No such file"):
        kgalign.load("kept")
    np.savez("kept/result.npz", about=np.array([Planted()]))
    with pytest.raises(KgalignError, match="damaged"):
        kgalign.load("kept")
    assert not Path("ran").exists()


def test_same_name_joins_equal_names_and_no_others():
    def graph(*names):
        names = np.array(names, dtype=object)
        return Graph(np.array([[0, 0, 1]]), names, names, names[:1])

    source = graph("http://fr.dbpedia.org/resource/AC/DC", "http://fr.dbpedia.org/resource/Le_Mans", "Londres")
    target = graph("London", "http://example.org/city#le%20mans", "http://dbpedia.org/resource/AC/DC", "DC")
    task = Task(source, target, no_links(), no_links(), np.arange(3), np.arange(4))
    assert SameName().fit(task, Runtime()).pairs.tolist() == [[0, 2], [1, 1]]
