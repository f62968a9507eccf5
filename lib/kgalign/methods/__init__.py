"""The alignment methods by name. Each is imported when it is first asked for."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

from kgalign.errors import KgalignError, lookup
from kgalign.methods.base import Method

METHODS = {
    "rpalign": "rpalign.training.RpAlign",
    "gaea": "gaea.Gaea",
    "evidence": "evidence.method.Evidence",
    "gcn": "plain_encoders.Gcn",
    "gat": "plain_encoders.Gat",
    "alinet": "alinet.AliNet",
    "lightea": "lightea.LightEa",
    "dual-amn": "dual_amn.DualAmn",
    "mtranse": "translation.mtranse.MTransE",
    "iptranse": "translation.iptranse.IpTransE",
    "jape": "translation.jape.Jape",
    "sea": "translation.sea.Sea",
    "bootea": "translation.bootea.BootEa",
    "gcn-align": "gcn_align.GcnAlign",
    "rsn4ea": "rsn4ea.Rsn4Ea",
    "hyperka": "hyperka.HyperKa",
    "ke-gcn": "ke_gcn.KeGcn",
    "imea": "imea.training.Imea",
}


def method_class(name: str) -> type[Method]:
    module, _, attribute = lookup("method", name, METHODS).rpartition(".")
    return getattr(import_module(f"{__name__}.{module}"), attribute)


def chosen_method(method: str | Method, profile: str, settings: Mapping[str, Any] | None) -> Method:
    """A named method under a profile and settings, or a user's own object as it is."""
    if isinstance(method, str):
        return method_class(method).configured(profile, **(settings or {}))
    if settings or profile != "standard":
        raise KgalignError("A Method object carries its own settings: pass it without `profile` and `settings`.")
    return method
