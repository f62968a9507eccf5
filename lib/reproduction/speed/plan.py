"""What the benchmark measures, the most important first."""

from dataclasses import replace
from typing import Any

from kgalign.experiments.study import SMOKE_DATASET
from reproduction.speed.inputs import FILES
from reproduction.speed.loops import LOOPS
from reproduction.speed.measurement import Probe
from reproduction.speed.runs import spec_of

PARTS = ("methods", "growth", "peer", "samples", "million", "loops", "interfaces", "readers")
RELEASE = "3caae87"  # whose time and memory `align` is held against
COMMANDS = ("command", "notebook")
HOMES = {"rpalign": ["dbp15k-zh-en"], "gaea": ["openea-en-fr-15k"], "evidence": ["dbp15k-zh-en", "openea-en-fr-15k"]}
# Only RpAlign's history has test accuracy, so the others' curves are made of whole runs on smaller budgets.
BUDGETS: dict[str, list[dict[str, Any]]] = {
    "rpalign": [{"exact_pairs": 1}],  # self-training as on a large pair, to show what that loses
    "gaea": [{"epochs": epochs} for epochs in (4, 8, 14, 20)],
    "evidence": [{"learned": False}, {"learned": False, "rounds": 4, "most_rounds": 4}],
}
# Narrower, and with fewer repeats of the same work, so that a million a side take minutes.
SHORTENED: dict[str, dict[str, Any]] = {
    "rpalign": {"width": 64, "iterations": 4, "warm_up": 2, "first_share": 50, "share_increase": 50},
    "gaea": {"width": 32, "relation_width": 16, "epochs": 8, "rate": 0.02},
    "evidence": {},
}


def probes(profile: str) -> list[Probe]:
    smoke = profile == "smoke"
    usual, large, largest = (300, 600, 1200) if smoke else (15_000, 100_000, 1_000_000)
    inputs = [300] if smoke else [1000, 100_000]

    def run(part: str, method: str, dataset: str, settings: dict[str, Any]) -> Probe:
        arguments: dict[str, Any] = {"method": method, "dataset": dataset, "profile": profile, "settings": settings}
        function = "runs:run" if part == "methods" else "runs:training"
        return Probe(part, function, arguments, depends_on=spec_of(**arguments).key)

    found = [
        run("methods", method, dataset, settings)
        for method, datasets in HOMES.items()
        for dataset in ([SMOKE_DATASET] if smoke else datasets)
        for settings in [{}, *BUDGETS[method][: 1 if smoke else None]]
    ]
    for method, settings in SHORTENED.items():
        found += [run("growth", method, f"demo-{size}", settings) for size in (usual, large)]
        found += [run("million", method, f"demo-{largest}", settings)]
    found += [Probe("samples", "samples:persons", {"repeats": 1 if smoke else 9}, fresh=False)]
    found += [Probe("samples", "samples:people", {"rows": largest}, fresh=False)]
    found += [Probe("samples", "interfaces:beside_release", {"commit": RELEASE, "repeats": 3}, inputs[-1], fresh=False)]
    found += [Probe("peer", "peer:compare", {"size": usual, "profile": profile, "triples": 256 if smoke else 6144})]
    found += [Probe("loops", "loops:loop", {"name": name, "size": usual, "profile": profile}) for name in LOOPS]
    # A command is a fresh process by itself.
    found += [Probe("interfaces", "interfaces:usage", {"repeats": 1 if smoke else 9}, fresh=False)]
    found += [] if smoke else [Probe("interfaces", "interfaces:first_command", files=inputs[0], fresh=False)]
    for size in inputs:
        found += [Probe("interfaces", "interfaces:call", files=size)]
        found += [Probe("interfaces", f"interfaces:{way}", files=size, fresh=False) for way in COMMANDS]
        found += [Probe("readers", "interfaces:read", {"reader": reader}, size) for reader in FILES]
    found.sort(key=lambda probe: PARTS.index(probe.part))
    # At toy size, starting the processes would take far longer than the work.
    return [replace(probe, fresh=False) for probe in found] if smoke else found
