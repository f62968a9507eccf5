"""Training many runs, one after another or in several processes."""

import os
import signal
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import dataclass
from multiprocessing import active_children, get_context, parent_process
from multiprocessing.queues import SimpleQueue

import torch

from kgalign.experiments.record import Record
from kgalign.experiments.running import train_and_save
from kgalign.experiments.spec import RunSpec
from kgalign.experiments.store import Store

_device: str  # of this worker process


@dataclass(frozen=True)
class Job:
    spec: RunSpec
    store: Store
    keep_model: bool

    def attempt(self, device: str) -> Record | Exception:
        try:
            return train_and_save(self.spec, self.store, device, self.keep_model).record
        except Exception as error:  # one failing run must not stop the others
            return error


def train_all(jobs: Sequence[Job], device: str, processes: int) -> Iterator[tuple[Job, Record | BaseException]]:
    """Each job with its outcome, as it ends. A record is on disk before it is yielded."""
    if processes == 1:
        yield from ((job, job.attempt(device)) for job in jobs)
        return
    context = get_context("spawn")
    devices = context.SimpleQueue()
    gpus = torch.cuda.device_count() if device in ("auto", "cuda") else 0
    for number in range(processes):
        devices.put(f"cuda:{number % gpus}" if gpus else device)
    threads = max(1, torch.get_num_threads() // processes)
    pool = ProcessPoolExecutor(processes, context, _start_worker, (devices, threads))
    try:
        futures = {pool.submit(_work, job): job for job in jobs}
        for future in as_completed(futures):
            yield futures[future], future.exception() or future.result()
    except BaseException:
        for worker in active_children():
            worker.terminate()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker(devices: SimpleQueue, threads: int) -> None:
    global _device
    _device = devices.get()
    torch.set_num_threads(threads)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := parent_process():
        parent.join()
        os._exit(1)


def _work(job: Job) -> Record | Exception:
    return job.attempt(_device)
