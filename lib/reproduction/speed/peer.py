"""PyKEEN's RotatE beside RpAlign's training: in one process, on the same triples, at the same width and negatives."""

import time
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch

from kgalign.data.graph import Task
from kgalign.errors import KgalignError
from kgalign.host import reused_memory
from kgalign.methods import method_class
from kgalign.nn.precision import mixed_precision
from reproduction.speed.loops import generated_task, triples_per_second


def compare(size: int, profile: str, triples: int) -> dict[str, Any]:
    """Triples a second. The peer is timed on `triples` at each of three batch sizes, so that its best can count."""
    if not find_spec("pykeen"):
        raise KgalignError("The peer needs PyKEEN: install kgalign with the extra `benchmark`.")
    started = time.perf_counter()
    task = generated_task(size)
    method: Any = method_class("rpalign").configured(profile)
    negatives = method.chunk - 1 + method.uniform_negatives
    ours = triples_per_second(method, task, max(1, 100 * triples // method.batch))
    with reused_memory(), mixed_precision(method.short_products):  # the switches that ours runs under
        batches = [max(1, method.batch // divisor) for divisor in (1, 4, 16)]
        theirs = {str(batch): _pykeen(method, task, negatives, batch, triples) for batch in batches}
    settings = {"width": method.width, "negatives": negatives, "batch": method.batch, "version": version("pykeen")}
    return {"seconds": time.perf_counter() - started, "ours": ours, "theirs": theirs, **settings}


def _pykeen(method: Any, task: Task, negatives: int, batch: int, triples: int) -> float:
    from pykeen.losses import NSSALoss
    from pykeen.models import RotatE
    from pykeen.training import SLCWATrainingLoop
    from pykeen.training.callbacks import TrainingCallback
    from pykeen.triples import CoreTriplesFactory

    ends: list[float] = []

    class Clock(TrainingCallback):
        def post_batch(self, epoch: int, batch: Any, **options: Any) -> None:
            ends.append(time.perf_counter())

    # The clock starts after the first batch, which leaves out set-up and warm-up. The tables keep their full size.
    steps = max(1, triples // batch)
    drawn = np.random.default_rng(0).choice(task.joint_triples(), (steps + 1) * batch)
    factory = CoreTriplesFactory(torch.from_numpy(drawn), task.entity_count, task.relation_count)
    loss = NSSALoss(margin=method.margin, adversarial_temperature=method.temperature)
    model = RotatE(triples_factory=factory, embedding_dim=method.width, loss=loss, random_seed=0)
    SLCWATrainingLoop(
        model=model,
        triples_factory=factory,
        optimizer=torch.optim.Adam(model.get_grad_params(), fused=True),
        negative_sampler="basic",
        negative_sampler_kwargs={"num_negs_per_pos": negatives, "filtered": method.filtered},
        automatic_memory_optimization=False,
    ).train(factory, batch_size=batch, use_tqdm=False, pin_memory=False, callbacks=Clock())
    return (len(ends) - 1) * batch / (ends[-1] - ends[0])
