import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch

import kgalign
from kgalign import KgalignError
from kgalign.experiments.record import Record
from kgalign.experiments.scoring import link_quality
from kgalign.files import replacing
from kgalign.matching.scorers import Ranking
from kgalign.matching.selection import mutually_best
from kgalign.methods.baselines.gcn_gat import Gcn

QUICK = ("run", "gcn", "demo-300", "--profile", "smoke")


def run(**options):
    return kgalign.run("gcn", "demo-300", profile="smoke", **options)


def records():
    return sorted(Path("output").glob("runs/*/*"))


def test_a_run_is_reused_until_something_that_decides_it_changes(monkeypatch):
    first = run()
    assert (first.reused, run().reused, run(retrain=True).reused) == (False, True, False)
    assert run().metrics == first.metrics
    for change in (
        {"seed": 1},
        {"fold": 2},
        {"pool": "all"},
        {"settings": {"rate": 0.01}},
        {"seed_ratio": 0.2},
    ):
        assert not run(**change).reused
    monkeypatch.setattr(Gcn, "revision", 99)
    assert not run().reused


def test_json_prints_the_record_alone(command):
    code, out, _ = command(*QUICK, "--json", "--set", "nearest=none", "--set", "keep_best=false")
    record = json.loads(out)
    assert code == 0
    assert set(record["metrics"]) == {"hits@1", "hits@5", "hits@10", "mrr"}
    assert set(record["decoders"]) == {"nearest", "csls", "sinkhorn"}
    assert record["seconds"] > 0 < record["peak_memory_mb"]
    assert (record["settings"]["nearest"], record["settings"]["keep_best"]) == (None, False)
    assert record == json.loads(records()[0].read_text())


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("run", "rpalgn", "demo"), "Unknown method 'rpalgn'. Valid: rpalign, gaea"),
        (("run", "gcn", "dbp15k-zh"), "Valid: dbp15k-zh-en"),
        ((*QUICK, "--set", "rte=1"), "Unknown setting 'rte'. Valid: rate"),
        ((*QUICK, "--set", "rate=fast"), "Bad value 'fast' for 'rate'"),
        ((*QUICK, "--set", "rate"), "Expected KEY=VALUE"),
        (("run", "rpalign", "demo", "--set", "model=rotate"), "'protate', 'transe', 'distmult' or 'complex'"),
        (("run", "gcn", "demo", "--profile", "quick"), "Valid: standard, faithful, paper, smoke"),
        ((*QUICK, "--fold", "6"), "Valid: 1, 2, 3, 4, 5"),
        ((*QUICK, "--pool", "some"), "'test' or 'all'"),
        ((*QUICK, "--seed", "-1"), "Bad seed"),
        ((*QUICK, "--device", "cuda:99"), "was asked for, but torch"),
        ((*QUICK, "--device", "tpu"), "Valid: auto, cpu, cuda"),
        (
            (
                "run",
                "rpalign",
                "demo-300",
                "--profile",
                "smoke",
                "--set",
                "rate=1e38",
                "--set",
                "model=distmult",
            ),
            "NaN",
        ),
        (("run", "gat", "demo-300", "--profile", "smoke", "--set", "rate=1e30"), "NaN"),
    ],
)
def test_a_mistake_gets_a_message_a_failing_exit_and_no_record(command, words, message):
    code, out, err = command(*words)
    assert (code, out) == (1, "")
    assert message in err
    assert not records()


def test_a_run_at_chance_says_so(command):
    assert "chance level" in command(*QUICK, "--wrong-seeds", "1")[2]


def test_a_users_own_method_runs_and_is_never_reused():
    class Degrees:
        def fit(self, task):
            rows = (torch.tensor(graph.degrees[:, None]).float() for graph in (task.source, task.target))
            return kgalign.EmbeddingScorer(*rows, "l1")

    class Changed(Gcn):
        pass

    assert 0 < kgalign.run(Degrees(), "demo-300").metrics["hits@10"] < 0.5
    assert not any(kgalign.run(Changed.configured("smoke"), "demo-300").reused for _ in range(2))
    assert not run().reused


def test_a_fresh_result_answers_questions_and_displays():
    result = run()
    top = result.top(result.task.source.names[result.task.source_candidates[0]], k=3)
    assert len(top) == 3
    assert (np.diff(top["score"]) <= 0).all()
    assert f"{result.metrics['mrr']:.3f}" in result._repr_html_()


def test_a_failed_write_harms_nothing(tmp_path):
    (path := tmp_path / "record.json").write_text("whole")
    with pytest.raises(KeyboardInterrupt), replacing(path) as scratch:
        scratch.write_text("ha")
        raise KeyboardInterrupt
    assert [found.read_text() for found in tmp_path.iterdir()] == ["whole"]


def test_a_killed_run_leaves_no_record_and_harms_none():
    run()
    before = {path: path.read_bytes() for path in records()}
    code = "import kgalign.cli, kgalign.experiments.running; print(flush=True); kgalign.cli.main()"
    words = ["run", "rpalign", "demo-300", "--set", "iterations=100000"]
    with subprocess.Popen([sys.executable, "-c", code, *words], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        time.sleep(1)
        assert process.poll() is None
        process.kill()
    assert {path: path.read_bytes() for path in records()} == before


def test_a_damaged_record_is_named():
    run()
    records()[0].write_text("{")
    with pytest.raises(KgalignError, match=records()[0].name):
        run()


def test_every_committed_record_is_the_one_that_its_run_would_find(root):
    from kgalign.experiments.verification import spec_of

    paths = sorted(root.glob("results/runs/*/*.json"))
    assert paths
    for path in paths:
        record = Record.read(path)
        assert path == root / f"results/runs/{spec_of(record).stem}-{record.device}.json"


def test_verify_agrees_with_a_true_record_and_not_with_a_doctored_one(command):
    run()
    assert command("verify", "--records", "output")[0] == 0
    record = json.loads(records()[0].read_text())
    record["metrics"]["hits@1"] += 0.05
    records()[0].write_text(json.dumps(record))
    code, out, _ = command("verify", "--records", "output")
    assert code == 1
    assert "DIFFERS: gcn on demo-300" in out


def test_help_imports_no_heavy_library():
    code = "import sys, kgalign.cli; print(*sorted({'torch', 'numpy', 'pandas'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout.strip() == b""


def test_runs_of_two_classes_of_one_name_both_keep_their_records():
    for power in (1, 2):

        class Mine(kgalign.Method):
            def fit(self, task, runtime, power=power):
                source, target = (
                    torch.tensor(graph.degrees[:, None] ** power * 1.0) for graph in (task.source, task.target)
                )
                return kgalign.EmbeddingScorer(source, target, "l1")

        kgalign.run(Mine(), "demo-300")
    assert len(list(Path().glob("output/own-runs/*/*.json"))) == 2


def test_a_record_from_before_a_setting_was_added_is_reused():
    kgalign.run("gcn", "demo-300", profile="smoke")
    (path,) = Path().glob("output/runs/*/*")
    stored = json.loads(path.read_text())
    del stored["settings"]["dropout"]
    path.unlink()
    path.with_name("demo-300-000000000000-cpu.json").write_text(json.dumps(stored))
    assert kgalign.run("gcn", "demo-300", profile="smoke", device="cpu").reused
    assert not kgalign.run("gcn", "demo-300", profile="smoke", settings={"dropout": 0.1}).reused


def test_help_lists_a_methods_settings(command):
    assert "drop_rate=0.1" in command("run", "gaea", "--help")[1]


def test_precision_and_recall_leave_out_the_validation_links():
    proposed = np.array([[0, 0], [1, 2], [5, 5], [7, 8]])  # right, wrong, a validation link, and unknown
    found = link_quality(proposed, links=np.array([[0, 0], [1, 1], [2, 2], [3, 3]]), ignored=np.array([[5, 5]]))
    assert found == {"proposed": 3, "precision": 1 / 3, "judged_precision": 1 / 2, "recall": 1 / 4}


def test_a_pair_is_mutually_best_only_if_no_other_list_scores_its_target_higher():
    ranking = Ranking(np.array([0, 1]), np.array([[0, 1], [1, 2]]), np.array([[0.9, 0.8], [0.7, 0.1]]))
    assert mutually_best(ranking).tolist() == [[0, 0]]


def test_among_all_entities_a_run_also_says_which_have_a_counterpart():
    links = kgalign.run("evidence", "demo-300", pool="all").record.analysis["links"]
    assert 0.8 < links["precision"] <= links["judged_precision"]
    assert links["recall"] > 0.8


def test_a_record_from_before_the_learned_score_is_one_of_the_plain_score(tmp_path):
    record = kgalign.run("evidence", "demo-300", settings={"learned": False}).record
    earlier = {name: value for name, value in record.settings.items() if name not in ("learned", "parts")}
    record.model_copy(update={"settings": earlier}).write(tmp_path / "old/runs/evidence/demo-300-any-cpu.json")
    assert kgalign.run("evidence", "demo-300", settings={"learned": False}, output_dir=tmp_path / "old").reused
    assert not kgalign.run("evidence", "demo-300", output_dir=tmp_path / "old").reused
