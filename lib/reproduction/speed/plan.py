"""What the benchmark measures, the most important first."""

from dataclasses import replace
from typing import Any

from kgalign.experiments.study import SMOKE_DATASET
from reproduction.speed.inputs import FILES
from reproduction.speed.loops import LOOPS
from reproduction.speed.measurement import Probe
from reproduction.speed.runs import spec_of

PARTS = ("methods", "growth", "peer", "million", "loops", "hundred-thousand", "interfaces", "readers")
COMMANDS = ("command", "notebook")
HOMES = {"rpalign": ["dbp15k-zh-en"], "gaea": ["openea-en-fr-15k"], "evidence": ["dbp15k-zh-en", "openea-en-fr-15k"]}
# Only RpAlign's history has test accuracy, so the others' curves are made of whole runs on smaller budgets.
BUDGETS: dict[str, list[dict[str, Any]]] = {
    "rpalign": [],
    "gaea": [{"epochs": epochs} for epochs in (4, 8, 14, 20)],
    "evidence": [{"rounds": 4, "most_rounds": 4}],
}
# Fewer repeats of the same work, so that 100,000 a side take minutes. RpAlign still ends at N = 100%.
SHORTENED: dict[str, dict[str, Any]] = {
    "rpalign": {"iterations": 6, "warm_up": 2, "first_share": 25, "share_increase": 25},
    "gaea": {"epochs": 12},
}


def probes(profile: str) -> list[Probe]:
    smoke = profile == "smoke"
    sizes = (300, 600, 900, 1200) if smoke else (15_000, 100_000, 150_000, 1_000_000)
    (usual, large, larger, largest) = sizes
    inputs = [300] if smoke else [1000, 100_000]

    def run(part: str, method: str, dataset: str, settings: dict[str, Any]) -> Probe:
        arguments: dict[str, Any] = {"method": method, "dataset": dataset, "profile": profile, "settings": settings}
        return Probe(part, "runs:run", arguments, depends_on=spec_of(**arguments).key)

    found = [
        run("methods", method, dataset, settings)
        for method, datasets in HOMES.items()
        for dataset in ([SMOKE_DATASET] if smoke else datasets)
        for settings in [{}, *BUDGETS[method][: 1 if smoke else None]]
    ]
    found += [run("growth", "evidence", f"demo-{size}", {}) for size in (usual, larger)]
    found += [run("million", "evidence", f"demo-{largest}", {})]
    for method, settings in SHORTENED.items():
        found += [run("growth", method, f"demo-{usual}", settings)]
        found += [run("hundred-thousand", method, f"demo-{large}", settings)]
    found += [Probe("peer", "peer:compare", {"size": usual, "profile": profile, "triples": 256 if smoke else 6144})]
    found += [Probe("loops", "loops:loop", {"name": name, "size": usual, "profile": profile}) for name in LOOPS]
    # A command is a fresh process by itself.
    found += [Probe("interfaces", "interfaces:usage", {"repeats": 1 if smoke else 9}, fresh=False)]
    for size in inputs:
        found += [Probe("interfaces", "interfaces:call", files=size)]
        found += [Probe("interfaces", f"interfaces:{way}", files=size, fresh=False) for way in COMMANDS]
        found += [Probe("readers", "interfaces:read", {"reader": reader}, size) for reader in FILES]
    found.sort(key=lambda probe: PARTS.index(probe.part))
    # At toy size, starting the processes would take far longer than the work.
    return [replace(probe, fresh=False) for probe in found] if smoke else found
