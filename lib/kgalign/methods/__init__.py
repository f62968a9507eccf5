"""The alignment methods by name. Each is imported when it is first asked for."""

from importlib import import_module

from kgalign.errors import lookup
from kgalign.methods.base import Method

METHODS = {
    "rpalign": "rpalign.training.RpAlign",
    "gaea": "gaea.Gaea",
    "evidence": "evidence.method.Evidence",
    "gcn": "plain_encoders.Gcn",
    "gat": "plain_encoders.Gat",
    "alinet": "alinet.AliNet",
}


def method_class(name: str) -> type[Method]:
    module, _, attribute = lookup("method", name, METHODS).rpartition(".")
    return getattr(import_module(f"{__name__}.{module}"), attribute)
