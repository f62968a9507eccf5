import math
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import kgalign
from kgalign import KgalignError
from kgalign.errors import Interrupted
from kgalign.experiments import estimates, running
from kgalign.methods.baselines.gcn_gat import Gcn
from kgalign.workbench.comparison import Comparison

CELL = """
import numpy as np
import kgalign

POWER = 1.0

def feature(graph):
    return graph.degrees[:, None] ** POWER + np.load("shift.npy")

class Mine(kgalign.Method):
    noise: float = 0.1

    def fit(self, task, runtime):
        source, target = feature(task.source), feature(task.target)
        return kgalign.EmbeddingScorer(source + self.noise * runtime.rng.random(source.shape), target, "l1")
"""


def mine(cell=CELL, **settings):
    if not Path("shift.npy").exists():
        np.save("shift.npy", 1.0)
    variables = {"__name__": "__main__"}
    exec(cell, variables)
    return variables["Mine"](**settings)


def test_the_table_by_hand():
    hits = {"a & b": [0.5, 0.6, 0.7], "c": [0.4, 0.4, 0.4]}
    rows = [
        {"dataset": "d", "method": method, "fold": 1, "seed": seed}
        | dict.fromkeys(["hits@1", "hits@5", "hits@10"], value)
        | {"mrr": 1 - value}
        for method, values in hits.items()
        for seed, value in enumerate(values)
    ]
    table = Comparison(pd.DataFrame(rows))
    frame = table.to_frame().loc["d"]
    assert frame.at["a & b", "hits@1 ±"] == pytest.approx(4.3027 * 0.1 / 3**0.5, abs=1e-4)
    t = 0.2 / (0.1 / 3**0.5)
    assert frame.at["c", "hits@1 p"] == pytest.approx(1 - t / math.sqrt(t**2 + 2))  # Student's t with 2 degrees
    assert math.isnan(frame.at["a & b", "hits@1 p"])
    first, second = (line for line in table.to_latex(["hits@1", "mrr"]).splitlines() if line.startswith("{}d &"))
    assert r"a \& b & 3 & \textbf{0.600 $\pm$ 0.248} & 0.400" in first
    assert r"0.400 $\pm$ 0.000 & \textbf{0.600 $\pm$ 0.000} & 0.074" in second


def test_a_comparison_agrees_with_single_runs_and_reuses_them(capsys):
    alone = [kgalign.run(mine(), "demo-300", seed=seed).metrics["mrr"] for seed in (0, 1)]
    table = kgalign.compare([mine(), mine(noise=5), "gcn"], ["demo-300"], seeds=[0, 1], profile="smoke")
    assert capsys.readouterr().out.endswith("Runs trained: 4.\n")
    frame = table.to_frame().loc["demo-300"]
    assert list(frame.index) == ["Mine (noise=0.1)", "Mine (noise=5)", "gcn"]
    assert frame["mrr"].iloc[0] == pytest.approx(np.mean(alone))
    assert "<b>" in table._repr_html_().split("gcn")[1]


@pytest.mark.parametrize(
    ("old", "new", "trained"),
    [
        ("POWER = 1.0", "# A comment moves every line.\nPOWER = 1.0", 0),
        ("POWER = 1.0", "POWER = 2.0", 1),
        ("** POWER", "* POWER", 1),
        ('"l1"', '"dot"', 1),
    ],
)
def test_a_class_is_trained_again_only_if_what_it_uses_has_changed(old, new, trained, capsys):
    for cell in (CELL, CELL.replace(old, new)):
        kgalign.compare([mine(cell)], ["demo-300"])
    assert capsys.readouterr().out.endswith(f"Runs trained: {trained}.\n")


def test_a_file_that_a_class_reads_counts_too(capsys):
    for shift in (1.0, 2.0):
        np.save("shift.npy", shift)
        kgalign.compare([mine()], ["demo-300"])
    assert capsys.readouterr().out.endswith("Runs trained: 1.\n")


def test_an_interrupted_comparison_goes_on_in_the_middle_of_a_run(monkeypatch, capsys):
    class Twice(Gcn):
        def alignment_loss(self, true, negative):
            return 2 * super().alignment_loss(true, negative)

    def compare(**options):
        return kgalign.compare([Twice.configured("smoke")], ["demo-300"], seeds=[0, 1], device="cpu", **options)

    whole = compare(output_dir="elsewhere")
    steps = []

    def interrupting(bar, done, total):
        steps.append(done)
        if steps.count(3) == 2 and done == 3:
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(running, "show", interrupting)
    with pytest.raises(Interrupted):
        compare()
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert compare().runs.equals(whole.runs)
    out, err = capsys.readouterr()
    assert out.endswith("Runs trained: 1.\n")
    assert "Resuming after round 3" in err


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: kgalign.compare([Gcn], ["demo"]), r"Call the class: Gcn\(\)"),
        (lambda: kgalign.compare(["gcn", "gcn"], ["demo"]), "Pass a dict"),
        (lambda: kgalign.compare([], ["demo"]), "at least one"),
        (lambda: kgalign.tune("gcn", "demo", {"rat": (0.1, 1)}), "Unknown setting 'rat'"),
        (lambda: kgalign.tune("gcn", "demo", {"rate": (1, 0.1)}), "Bad space"),
        (lambda: kgalign.tune("gcn", "demo", {"rate": [0.1]}, scored_on="test"), "validation links only"),
    ],
)
def test_a_mistake_is_named_before_anything_is_trained(call, message):
    with pytest.raises(KgalignError, match=message):
        call()
    assert not Path("output").exists()


def test_a_search_never_scores_test_links_and_resumes():
    def search(trials, **options):
        return kgalign.tune(mine(noise=50), "demo-300", {"noise": (0.01, 100)}, trials=trials, **options)

    search(4)
    resumed = search(8)
    records = [running.Record.read(path) for path in Path("output").rglob("*.json")]
    assert [record.protocol["scored_on"] for record in records] == ["validation"] * 8
    assert resumed.trials.equals(search(8, output_dir="elsewhere").trials)
    assert resumed.best.noise == resumed.trials.loc[resumed.trials["mrr"].idxmax(), "noise"] != 50


def test_only_long_training_is_announced(capsys):
    def announced(dataset, **settings):
        spec = running.RunSpec(Gcn.configured("faithful", **settings), running.registry.dataset(dataset))
        estimates.announce([spec], "cpu")
        return capsys.readouterr().err, estimates.seconds_of(spec)

    assert announced("demo-300")[0] == ""
    assert "Training gcn on demo-100000, fold 1, seed 0, on cpu. That is about" in announced("demo-100000")[0]
    assert announced("demo", epochs=20_000)[1] == pytest.approx(2 * announced("demo", epochs=10_000)[1])


def test_running_out_of_gpu_memory_names_the_settings_to_lower():
    class Greedy(Gcn):
        def fit(self, task, runtime):
            raise torch.cuda.OutOfMemoryError

    with pytest.raises(KgalignError, match=r"Lower `width` \(now 256\) or `sample` \(now 1024\)"):
        kgalign.run(Greedy(), "demo-300")
