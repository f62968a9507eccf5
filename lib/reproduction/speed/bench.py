"""The speed notebook's measurements: reused where they have a record, and made only when asked for."""

import tempfile
from pathlib import Path
from typing import Any

from kgalign.errors import KgalignError, unknown
from kgalign.experiments.study import Study
from kgalign.settings import listed
from reproduction.speed import inputs, interfaces, plan
from reproduction.speed.measurement import Measurement, Probe, take

Measured = list[tuple[Probe, Measurement | None]]


class Bench:
    """`measure` names parts, in the order to take them, or `all`. Under `smoke`, none means all but the peers.

    `samples` is the folder that the part of that name reads.
    """

    def __init__(self, study: Study, measure: Any = (), samples: str = "") -> None:
        self.samples = Path(samples).expanduser().resolve() if samples else None
        self.store = study.store
        self.probes = plan.probes(study.profile)
        names = listed(measure)
        for name in names:
            if name not in (*plan.PARTS, "all"):
                raise unknown("part", name, [*plan.PARTS, "all"])
        if study.smoke and not names:
            names = [part for part in plan.PARTS if part not in ("peer", "samples")]
        self.parts = list(dict.fromkeys(part for name in names for part in (plan.PARTS if name == "all" else [name])))

    def find(self, probe: Probe) -> Measurement | None:
        kept = self.store.find_derived(f"speed/{probe.part}", probe.identity)
        return Measurement(**kept) if kept else None

    def run(self) -> Measured:
        """Each probe with its measurement, or None if it was not run."""
        reused = sum(self.find(probe) is not None for probe in self.probes)
        missing = [probe for part in self.parts for probe in self.probes if probe.part == part and not self.find(probe)]
        if missing:
            self._take_all(missing)
        absent = len(self.probes) - reused - len(missing)
        print(f"Measurements reused: {reused}. Made: {len(missing)}. Not run: {absent}.")
        return [(probe, self.find(probe)) for probe in self.probes]

    def _take_all(self, probes: list[Probe]) -> None:
        if any(map(_reads_samples, probes)) and not (self.samples and self.samples.is_dir()):
            raise KgalignError("Set `samples` to the folder that docs/align-accuracy.md describes.")
        self.store.prepare()
        failures = []
        with tempfile.TemporaryDirectory() as scratch:
            # Compiles the kernels into their cache, and brings the libraries into the system's.
            interfaces.call(str(_pair_in(Path(scratch), inputs.WARM_UP_SIZE)))
            for number, probe in enumerate(probes, 1):
                try:
                    news = f"{self._take(probe, Path(scratch)).seconds:.2f} s"
                except Exception as error:  # one failure must not cost the other measurements
                    news = f"failed: {error}"
                    failures.append(f"{probe} {news}")
                print(f"[{number}/{len(probes)}] {probe}: {news}", flush=True)
        if failures:
            raise KgalignError("\n".join([f"{len(failures)} of {len(probes)} failed; the rest are saved.", *failures]))

    def _take(self, probe: Probe, scratch: Path) -> Measurement:
        folder = _pair_in(scratch, probe.files) if probe.files else None
        if _reads_samples(probe):
            folder = self.samples
        if folder and "reader" in probe.arguments:
            inputs.write_format(probe.arguments["reader"], folder)
        measurement = take(probe, folder)
        self.store.save_derived(f"speed/{probe.part}", probe.identity, measurement.model_dump())
        return measurement


def _reads_samples(probe: Probe) -> bool:
    return probe.function.startswith("samples:")


def _pair_in(scratch: Path, size: int) -> Path:
    folder = scratch / str(size)
    if not folder.exists():
        folder.mkdir()
        inputs.write_pair(size, folder)
    return folder
