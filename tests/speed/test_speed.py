import json
import math
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import kgalign
from kgalign.data.generated import generate
from kgalign.data.graph import Task, no_links
from kgalign.errors import KgalignError
from kgalign.experiments.study import Study
from kgalign.methods import method_class
from reproduction.speed import devices, inputs, loops, plan, views
from reproduction.speed.bench import Bench
from reproduction.speed.counting import count, count_one_more
from reproduction.speed.launcher import launch
from reproduction.speed.measurement import Measurement, Probe, take


def bench_of(measure, profile="smoke"):
    return Bench(Study(profile=profile, use_committed=False), measure)


def invented(figures):
    """The standard probes, each with the figures that `figures` gives it, or not run."""
    machine = {"device": "cpu", "hardware": "abacus", "threads": 1, "commit": None, "versions": {}, "created": ""}
    rest = {"function": "", "arguments": {}, "files": 0, "other_load": 0, "seconds": 1, "peak_memory_mb": 1}
    given = ((probe, figures(probe)) for probe in plan.probes("standard"))
    return [(probe, found and Measurement(**machine, **rest | found)) for probe, found in given]


def test_a_command_has_its_own_peak_memory_and_not_its_callers():
    held = np.ones(2**25)  # 256 MB
    small, printed = launch([sys.executable, "-c", "print('done')"])
    large, _ = launch([sys.executable, "-c", f"b'x' * {held.nbytes}"])
    assert printed == "done\n"
    assert small["peak_memory_mb"] < 64
    assert 256 < large["peak_memory_mb"] < 320


def test_a_failing_command_is_no_measurement():
    with pytest.raises(RuntimeError, match=r"code 1\. ZeroDivisionError"):
        launch([sys.executable, "-c", "1 / 0"])


def test_a_fresh_process_hands_back_its_findings(tmp_path):
    inputs.write_pair(100, tmp_path)
    found = take(Probe("readers", "interfaces:read", {"reader": "TSV"}, 100), tmp_path)
    assert found.values == {"triples": len((tmp_path / "source.tsv").read_text().splitlines())}
    assert str(tmp_path) not in found.model_dump_json()


@pytest.mark.parametrize("reader", inputs.FILES)
def test_every_format_holds_the_same_graph(reader, tmp_path):
    inputs.write_pair(100, tmp_path)
    inputs.write_format(reader, tmp_path)
    graph = kgalign.read_graph(tmp_path / inputs.FILES[reader]).graph
    heads, relations, tails = graph.triples.T
    read = map("\t".join, zip(graph.names[heads], graph.relations[relations], graph.names[tails], strict=True))
    assert sorted(read) == sorted((tmp_path / "source.tsv").read_text().splitlines())


def test_links_name_only_entities_that_the_files_hold(tmp_path):
    assert (generate(15_000).source.degrees == 0).any()
    inputs.write_pair(15_000, tmp_path)
    words = {path.stem: set(path.read_text().split()) for path in tmp_path.glob("*.tsv")}
    assert words["seeds"] | words["reference"] <= words["source"] | words["target"]


def test_only_what_is_named_and_missing_is_measured(capsys):
    measured = bench_of("readers").run()
    assert {probe.part for probe, found in measured if found} == {"readers"}
    next(Path("output/derived/speed").iterdir()).unlink()
    again = bench_of("readers").run()
    assert sum(before != after for before, after in zip(measured, again, strict=True)) == 1
    assert f"reused: {len(inputs.FILES) - 1}. Made: 1." in capsys.readouterr().out


def test_a_failure_is_raised_after_the_others_are_saved():
    bench = bench_of("readers")
    bench.probes.insert(0, Probe("readers", "interfaces:read", {"reader": "Morse"}, 300, fresh=False))
    with pytest.raises(KgalignError, match=r"(?s)1 of .*Morse"):
        bench.run()
    assert len(list(Path("output/derived/speed").iterdir())) == len(inputs.FILES)


def test_parts_are_taken_in_the_order_named():
    assert bench_of("readers,all").parts == ["readers", *plan.PARTS[:-1]]
    assert set(plan.PARTS) - set(bench_of([]).parts) == {"peer", "samples"}
    with pytest.raises(KgalignError, match="Unknown part 'raeders'"):
        bench_of("raeders")


def test_a_new_revision_of_a_method_leaves_its_runs_unmeasured(monkeypatch):
    before = plan.probes("standard")
    assert len({json.dumps([probe.part, probe.identity]) for probe in before}) == len(before)
    monkeypatch.setattr(method_class("gaea"), "revision", 1000)
    changed = [old for old, new in zip(before, plan.probes("standard"), strict=True) if old.identity != new.identity]
    assert {probe.arguments["method"] for probe in changed} == {"gaea"}


def test_without_records_nothing_is_measured_and_every_row_says_so():
    measured = bench_of([], "standard").run()
    assert not Path("output").exists()
    for view in (
        views.runs,
        views.growth,
        views.peer,
        views.loops,
        views.interfaces,
        views.readers,
        views.samples,
        views.targets,
    ):
        assert ((views.shown(view(measured)) == "not run").sum(axis=1) == 1).all(), view


def test_products_and_gathered_rows_are_counted():
    left, right, ids = torch.ones(3, 4), torch.ones(4, 5), torch.tensor([1, 2])
    table = torch.ones(1000, 8)
    assert count(lambda: left @ right) == {"operations": 2 * 3 * 4 * 5, "bytes": 4 * (12 + 20 + 15)}
    assert count(lambda: table.index_select(0, ids).T) == {"operations": 0, "bytes": 2 * 8 + 2 * (2 * 8 * 4)}
    one_more = count_one_more(lambda times: [table.sum(), *(left @ right for _ in range(times))], 1, 4)
    assert one_more == count(lambda: left @ right)


def test_the_count_of_rpaligns_step_is_its_six_products(small_task):
    method = method_class("rpalign").configured("smoke")
    scores = method.batch * (method.chunk + method.uniform_negatives)
    assert loops.LOOPS["RpAlign's step"](small_task[0], "smoke")["operations"] == 6 * 2 * scores * method.width


def test_visits_cross_a_link_and_spare_hubs(graph_of):
    star = graph_of([(0, 0, 1), (2, 0, 0), (0, 0, 3)])
    task = Task(star, star, np.array([[0, 0]]), no_links(), np.array([1, 2]), np.array([1, 2, 3]))
    assert loops.visits(task, task.seeds, hub_edges=3) == 2 * 3
    assert loops.visits(task, task.seeds, hub_edges=2) == 0


def test_the_clock_finds_the_gathering_inside_evidence(small_task):
    found = loops.LOOPS["evidence's gathering"](small_task[0], "smoke")
    assert found["seconds"] != 0
    assert found["bytes"] > 0


def test_quadratic_time_has_the_power_two_and_misses_its_goal():
    def figures(probe):
        if probe.part in views.GROWTH:
            size = int(probe.arguments["dataset"].removeprefix("demo-"))
            return {"seconds": (size / 15_000) ** 2, "peak_memory_mb": size / 200, "values": {"hits@1": 1}}

    measured = invented(figures)
    powers = views.growth(measured).query("Method == 'evidence'")
    assert powers["Power of time"].tolist() == ["–", "2.00", "2.00"]
    assert powers["Power of memory"].tolist() == ["–", "1.00", "1.00"]
    goals = views.targets(measured).query("Verdict != '–'")
    assert goals[["Measured", "Verdict"]].to_numpy().tolist() == [["2.00", "missed"]] * 3


def test_the_peer_counts_with_its_best_batch():
    values = {"ours": 6000, "theirs": {"8": 100, "4": 150}, "width": 2, "negatives": 3, "batch": 8, "version": "1"}
    goal = views.targets(invented(lambda probe: {"values": values} if probe.part == "peer" else None))
    goal = goal.query("Verdict != '–'").squeeze()
    assert (goal["Measured"], goal["Verdict"]) == ("40.00 times", "missed")


def test_align_is_held_against_what_ran_beside_it():
    other = {"program": "theirs", "seconds": 4, "peak_memory_mb": 1, "f1": 0.9}
    figures = {"seconds": 3, "values": {"f1": 0.95, "other": other}}
    goals = views.targets(invented(lambda probe: figures if probe.part == "samples" else None))[:3]
    assert goals["Measured"].tolist() == ["0.75 times", "0.75 times", "5.00 points"]
    assert goals["Verdict"].tolist() == ["met", "missed", "met"]


def test_the_samples_need_their_folder():
    with pytest.raises(KgalignError, match="Set `samples` to the folder"):
        bench_of("samples").run()


def test_the_time_to_a_goal_is_the_first_that_reaches_it():
    rows = [("RpAlign", "ZH-EN", 5, 0.1), ("RpAlign", "ZH-EN", 10, 0.9), ("RpAlign", "ZH-EN", 20, 0.95)]
    points = pd.DataFrame([*rows, ("GAEA", "EN-FR", 1, 0.1)], columns=["Method", "Data", "Seconds", "Hits@1"])
    table = views.time_to_goal(points, views.goals().assign(seconds=1000))
    assert table["Reached by second"].tolist() == ["10.0", "not reached", "not run", "not run"]
    assert table["Ratio"].tolist() == ["100", "–", "–", "–"]


def test_a_gpu_run_stands_beside_the_same_run_on_a_cpu():
    record = kgalign.run("gaea", "demo-100", profile="smoke", device="cpu").record

    def like(**changes):
        return record.model_copy(update={"seconds": 20, "cpu_seconds": math.inf} | changes)

    on_gpu = {"device": "cuda", "hardware": "a GPU", "seconds": 2}
    others = [like(seed=1, seconds=99), like(**on_gpu, settings=record.settings | {"layers": 1})]
    (row,) = devices.beside_cpu([like(), like(**on_gpu), *others]).to_dict("records")
    assert (row["n"], row["GPU seconds"], row["CPU seconds"], row["Ratio"]) == (1, "2.0", "20.0", "10.0")
    assert devices.beside_cpu([like(**on_gpu)])["CPU seconds"].tolist() == ["not run"]


@pytest.mark.slow
def test_the_peer_trains_at_our_width_and_negatives(monkeypatch):
    interaction, shapes = pytest.importorskip("pykeen.nn.modules").RotatEInteraction, set()
    forward = interaction.forward
    monkeypatch.setattr(interaction, "forward", lambda self, h, r, t: shapes.add(h.shape) or forward(self, h, r, t))
    found = take(next(probe for probe in plan.probes("smoke") if probe.part == "peer")).values
    scored = {(int(batch) * count, found["width"]) for batch in found["theirs"] for count in (1, found["negatives"])}
    assert shapes == scored
