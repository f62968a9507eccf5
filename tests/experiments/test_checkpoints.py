import subprocess
import sys
import time
from pathlib import Path

import pytest

import kgalign
from kgalign.methods import METHODS, checkpoints

RUN = {"profile": "smoke", "device": "cpu"}


def outcome(record):
    unsteady = ("seconds", "triples_per_second")
    return record.decoders, [
        {name: value for name, value in line.items() if name not in unsteady} for line in record.history
    ]


def interrupt(monkeypatch, method, after, **options):
    save = checkpoints.Checkpoint.save_if_due

    def save_and_stop(checkpoint, parts, runtime, done):
        if done == after:
            save(checkpoint, parts, runtime, done)
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(checkpoints, "SECONDS_BETWEEN", 0)
        patch.setattr(checkpoints.Checkpoint, "save_if_due", save_and_stop)
        kgalign.run(method, "demo-300", **RUN | options)


# Each is stopped after a round that leaves something for the next, such as labelled pairs.
CASES = [
    ("rpalign", 4, {}),
    ("rpalign", 4, {"optimiser": "adam", "distance": "absolute", "rate": 0.001, "width": 8}),
    ("gaea", 5, {}),
    ("alinet", 5, {"first_mirror": 3, "mirror_every": 4}),
    ("lightea", 2, {}),
    ("dual-amn", 7, {}),
    ("bootea", 25, {}),
    ("gcn-align", 15, {"redraw_every": 10}),
]
WITHOUT_ROUNDS = {"evidence", "same-name"}
CASES += [
    pytest.param(method, 3, {}, marks=pytest.mark.slow)
    for method in sorted(METHODS.keys() - {case[0] for case in CASES} - WITHOUT_ROUNDS)
]


@pytest.mark.parametrize(("method", "after", "settings"), CASES)
def test_an_interrupted_run_ends_as_a_whole_one(method, after, settings, monkeypatch, capsys):
    whole = kgalign.run(method, "demo-300", output_dir="whole", settings=settings, **RUN)
    interrupt(monkeypatch, method, after, settings=settings)
    rounds = []
    monkeypatch.setattr(checkpoints.Checkpoint, "save_if_due", lambda _, parts, runtime, done: rounds.append(done))
    resumed = kgalign.run(method, "demo-300", settings=settings, **RUN)
    assert outcome(resumed.record) == outcome(whole.record)
    assert all(done > after for done in rounds)
    assert "Resuming" in capsys.readouterr().err
    assert not list(Path().glob("output/checkpoints/*/*"))


@pytest.mark.gpu
def test_a_run_resumes_on_a_gpu(monkeypatch):
    whole = kgalign.run("gaea", "demo-300", output_dir="whole", **RUN | {"device": "cuda"})
    interrupt(monkeypatch, "gaea", 5, device="cuda")
    resumed = kgalign.run("gaea", "demo-300", **RUN | {"device": "cuda"})
    # A GPU adds in no fixed order, so the last digits differ between any two runs.
    assert resumed.history["loss"].tolist() == pytest.approx(whole.history["loss"].tolist(), rel=0.01)


@pytest.mark.parametrize("place", [0.001, 0.5, 0.999, None])
def test_a_damaged_checkpoint_starts_the_run_again_with_a_message(place, monkeypatch, capsys):
    whole = kgalign.run("gcn", "demo-300", output_dir="whole", **RUN)
    interrupt(monkeypatch, "gcn", 3)
    (path,) = Path().glob("output/checkpoints/*/*")
    content = bytearray(path.read_bytes())
    if place:
        content[int(place * len(content))] ^= 1
    path.write_bytes(content if place else content[:100])
    again = kgalign.run("gcn", "demo-300", **RUN)
    assert f"{path.name} is damaged, so the run starts again" in capsys.readouterr().err
    assert outcome(again.record) == outcome(whole.record)


def test_a_checkpoint_without_a_checksum_of_its_own_is_still_resumed(monkeypatch, capsys):
    interrupt(monkeypatch, "gcn", 3)
    (path,) = Path().glob("output/checkpoints/*/*")
    path.write_bytes(path.read_bytes()[: -checkpoints.TRAILER_BYTES])
    kgalign.run("gcn", "demo-300", **RUN)
    assert "Resuming after round 3" in capsys.readouterr().err


@pytest.mark.slow
def test_a_killed_command_resumes_to_the_same_result(command):
    words = ["run", "rpalign", "demo", "--profile", "smoke", "--device", "cpu", "--set", "iterations=30"]
    eager = (
        "from kgalign.methods import checkpoints; checkpoints.SECONDS_BETWEEN = 0; from kgalign.cli import main; main()"
    )
    with subprocess.Popen([sys.executable, "-c", eager, *words]) as process:
        while process.poll() is None and not list(Path().glob("output/checkpoints/*/*.pt")):
            time.sleep(0.02)
        process.kill()
    assert not list(Path().glob("output/runs/*/*"))
    assert "Resuming" in command(*words)[2]
    resumed, whole = (
        kgalign.run("rpalign", "demo", settings={"iterations": 30}, output_dir=folder, **RUN)
        for folder in ("output", "whole")
    )
    assert resumed.reused
    assert outcome(resumed.record) == outcome(whole.record)
