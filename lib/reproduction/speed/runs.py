"""One whole run of a method: training and evaluation."""

from typing import Any

from kgalign.data import registry
from kgalign.experiments.running import train
from kgalign.experiments.spec import RunSpec
from kgalign.methods import method_class


def spec_of(method: str, dataset: str, profile: str, settings: dict[str, Any]) -> RunSpec:
    return RunSpec(method_class(method).configured(profile, **settings), registry.dataset(dataset))


def run(method: str, dataset: str, profile: str, settings: dict[str, Any]) -> dict[str, Any]:
    record = train(spec_of(method, dataset, profile, settings), "cpu").record
    history = [[line["seconds"], line["hits@1"]] for line in record.history if "hits@1" in line]
    return {"seconds": record.seconds, "hits@1": record.metrics["hits@1"], "history": history}
