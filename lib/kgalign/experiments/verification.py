"""`kgalign verify`: do stored records come out again?"""

import random
from collections.abc import Sequence
from pathlib import Path

from kgalign.data import registry
from kgalign.data.protocol import Protocol
from kgalign.errors import KgalignError
from kgalign.experiments.checkout import require_checkout
from kgalign.experiments.noise import seed_noise
from kgalign.experiments.record import Record
from kgalign.experiments.running import train
from kgalign.experiments.spec import RunSpec, settings_of
from kgalign.methods import method_class

DEVIATIONS = 3  # of the difference between two runs
LEAST_NOISE = 0.002  # where no run was repeated, or the repeats happen to agree


def verify(methods: Sequence[str], sample: int, seed: int | None, folder: Path | None, device: str) -> bool:
    """Whether all sampled records agree with a fresh run in every metric. It writes nothing."""
    folder = folder or require_checkout("kgalign verify") / "results"
    wanted = [method_class(name).name for name in methods]
    records = [Record.read(path) for path in sorted(folder.glob("runs/*/*.json"))]
    records = [record for record in records if not wanted or record.method in wanted]
    if not records:
        raise KgalignError(f"{folder / 'runs'} holds no record to verify.")
    agreed = []
    for record in random.Random(seed).sample(records, min(sample, len(records))):
        spec = spec_of(record)
        fresh = train(spec, device).metrics
        family = [other for other in records if other.method == record.method]
        allowed = {name: DEVIATIONS * 2**0.5 * max(seed_noise(family, name).deviation, LEAST_NOISE) for name in fresh}
        agreed.append(all(abs(fresh[name] - record.metrics[name]) <= allowed[name] for name in fresh))
        figures = (f"{name} {record.metrics[name]:.3f} → {fresh[name]:.3f} (±{allowed[name]:.3f})" for name in fresh)
        print(f"{'agrees' if agreed[-1] else 'DIFFERS'}: {spec}: {', '.join(figures)}", flush=True)
    print(f"{sum(agreed)} of {len(agreed)} records agree within seed noise.")
    return all(agreed)


def spec_of(record: Record) -> RunSpec:
    """The run that a record is of."""
    method = method_class(record.method)(**settings_of(record))
    return RunSpec(method, registry.dataset(record.dataset), Protocol(**record.protocol), record.seed)
