"""Training many runs on a Dask cluster. Records and models travel back to the caller, so no disk is shared."""

import pickle
import socket
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import torch

from kgalign.data import registry
from kgalign.errors import KgalignError
from kgalign.experiments.record import Record
from kgalign.experiments.spec import RunSpec
from kgalign.experiments.store import Store
from kgalign.experiments.workers import Job, Outcome
from kgalign.files import replacing

if TYPE_CHECKING:  # Dask is an extra, so it is imported on use
    import distributed

# Torch's random numbers, and the meter's time and memory, belong to the whole process.
_ONE_RUN_AT_A_TIME = threading.Lock()


@contextmanager
def connect(address: str) -> Iterator["Cluster"]:
    """The workers of the Dask scheduler at this address."""
    try:
        import distributed
    except ImportError:
        raise KgalignError(
            "--scheduler needs Dask, which the extra `cluster` brings. Run: pip install distributed"
        ) from None
    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise KgalignError(
            f"Cannot reach a Dask scheduler at '{address}'. Give the address that `dask scheduler` prints, "
            f"such as tcp://HOST:8786. The cause: {error}"
        ) from None
    with client:
        yield Cluster(client)


@dataclass(frozen=True)
class Cluster:
    """`Workers` that are those of a Dask cluster."""

    client: "distributed.Client"

    @property
    def count(self) -> int:
        """How many runs train at once."""
        return len(self.client.nthreads())

    def train(self, jobs: Sequence[Job], device: str) -> Iterator[tuple[Job, Outcome]]:
        """Each job with its outcome, as it ends."""
        import distributed

        print(f"Workers on the cluster: {self.count or 'none yet, so the runs wait for one'}.", flush=True)
        # As bytes, so that the scheduler needs no kgalign, and a worker that lacks it fails the run and lives on.
        calls = [pickle.dumps(partial(_train_on_worker, job, device)) for job in jobs]
        futures = self.client.map(lambda call: pickle.loads(call)(), calls, key="kgalign", pure=False)
        job_of = dict(zip(futures, jobs, strict=True))
        for future in distributed.as_completed(futures, loop=self.client.loop):
            yield job_of[future], _collect(future, job_of[future])


def _collect(future: "distributed.Future", job: Job) -> Outcome:
    import distributed

    try:
        outcome, model = future.result()
    except CancelledError:
        raise KgalignError(
            "The Dask scheduler went away or restarted. The records so far are kept; run the command again to go on."
        ) from None
    except distributed.KilledWorker as error:
        return f"{error.allowed_failures + 1} workers died while training it. They may need more memory."
    except (ImportError, AttributeError) as error:
        return f"A worker could not load it ({error}). Install the same kgalign on every worker."
    except Exception as error:  # one failing run must not stop the others
        return f"{type(error).__name__}: {error}"
    finally:
        future.release()  # or else Dask would train it again if its worker died later
    if model:
        with replacing(job.store.model_path(job.spec)) as scratch:
            scratch.write_bytes(model)
    if isinstance(outcome, Record):
        job.store.save(job.spec, outcome)
    return outcome


def _train_on_worker(job: Job, device: str) -> tuple[Outcome, bytes | None]:
    """The outcome and, if it is to be kept, the model's file."""
    import distributed

    if problem := _difference(job.spec):
        return f"The worker on {socket.gethostname()} {problem}", None
    worker = distributed.get_worker()
    with _ONE_RUN_AT_A_TIME, TemporaryDirectory(dir=worker.local_directory) as folder:
        torch.set_num_threads(max(torch.get_num_threads(), worker.state.nthreads))
        store = Store(Path(folder))
        outcome = replace(job, store=store).attempt(device)
        model = store.model_path(job.spec)
        return outcome, model.read_bytes() if model.exists() else None


def _difference(spec: RunSpec) -> str | None:
    """What would make this worker's run another than the one that the caller files it as."""
    if replace(spec).key != spec.key:  # the latter was computed by the caller
        return f"has another revision of {spec.method_name}. Install the same kgalign on every worker."
    if folder := spec.dataset.folder:
        if not folder.is_dir():
            return f"lacks the folder {folder}. Copy it to that path on every worker."
        if registry.dataset(folder).fingerprint != spec.dataset.fingerprint:
            return f"has other files in {folder} than the caller. Copy it to that path on every worker."
    return None
