"""Training many runs on this machine, one after another or in several processes."""

import os
import signal
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from multiprocessing import active_children, get_context, parent_process
from typing import Protocol

import torch

from kgalign.errors import KgalignError
from kgalign.experiments.record import Record
from kgalign.experiments.running import train_and_save
from kgalign.experiments.spec import RunSpec
from kgalign.experiments.store import Store
from kgalign.methods.devices import resolve_device

ATTEMPTS = 2  # of a run whose process dies: it may be the run that kills it
Outcome = Record | str  # or what went wrong


@dataclass(frozen=True)
class Job:
    """A run to train, and the store for its record."""

    spec: RunSpec
    store: Store
    keep_model: bool

    def attempt(self, device: str) -> Outcome:
        """The record, or a message that says what went wrong."""
        try:
            return train_and_save(self.spec, self.store, device, self.keep_model).record
        except Exception as error:  # one failing run must not stop the others
            return str(error) if isinstance(error, KgalignError) else f"{type(error).__name__}: {error}"


class Workers(Protocol):
    """Somewhere to train many runs: `Processes`, or a `cluster.Cluster`."""

    @property
    def count(self) -> int:
        """How many runs train at once."""

    def train(self, jobs: Sequence[Job], device: str) -> Iterator[tuple[Job, Outcome]]:
        """Each job once, with its outcome, as it ends. A record is in the job's store before it is yielded."""


@dataclass(frozen=True)
class Processes:
    """`Workers` on this machine. They divide its threads, or its GPUs, among them."""

    count: int

    def train(self, jobs: Sequence[Job], device: str) -> Iterator[tuple[Job, Outcome]]:
        """Each job with its outcome, as it ends."""
        resolve_device(device)
        if self.count == 1:
            yield from ((job, job.attempt(device)) for job in jobs)
            return
        gpus = torch.cuda.device_count() if device in ("auto", "cuda") else 0
        threads = max(1, torch.get_num_threads() // self.count)
        workers = [_Worker(f"cuda:{number % gpus}" if gpus else device, threads) for number in range(self.count)]
        try:
            yield from _share_out(jobs, workers)
        except BaseException:
            for process in active_children():
                process.terminate()
            raise
        finally:
            for worker in workers:
                worker.pool.shutdown()


class _Worker:
    """A pool of one process, since the death of any process breaks its whole pool."""

    def __init__(self, device: str, threads: int) -> None:
        self.device = device
        self.threads = threads
        self.pool = self._new_pool()

    def _new_pool(self) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(1, get_context("spawn"), _set_up, (self.threads,))

    def submit(self, job: Job) -> Future[Outcome]:
        try:
            return self.pool.submit(job.attempt, self.device)
        except BrokenProcessPool:
            self.pool = self._new_pool()
            return self.submit(job)


def _share_out(jobs: Sequence[Job], workers: Sequence[_Worker]) -> Iterator[tuple[Job, Outcome]]:
    waiting = deque((job, 1) for job in jobs)
    idle = deque(workers)
    running: dict[Future[Outcome], tuple[_Worker, Job, int]] = {}
    while waiting or running:
        while waiting and idle:
            worker = idle.popleft()
            (job, attempt) = waiting.popleft()
            running[worker.submit(job)] = worker, job, attempt
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            worker, job, attempt = running.pop(future)
            idle.append(worker)
            if not isinstance(future.exception(), BrokenProcessPool):
                yield job, future.result()
            elif attempt < ATTEMPTS:
                print(f"The process that trained {job.spec} died. The run will be tried again.", flush=True)
                waiting.append((job, attempt + 1))
            else:
                yield job, f"Its process died {attempt} times. If memory ran out, try fewer --jobs."


def _set_up(threads: int) -> None:
    torch.set_num_threads(threads)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := parent_process():
        parent.join()
        os._exit(1)
