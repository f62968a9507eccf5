"""The alignment methods, by name. Each is imported when it is first asked for.

`rpalign` and `gaea` are the two papers' methods, `evidence` is our own, and `baselines` has the rest.
"""

from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any

from kgalign.errors import KgalignError, lookup

if TYPE_CHECKING:
    from kgalign.methods.base import Method

METHODS = {
    "rpalign": "rpalign.method.RpAlign",
    "gaea": "gaea.method.Gaea",
    "evidence": "evidence.method.Evidence",
    "gcn": "baselines.gcn_gat.Gcn",
    "gat": "baselines.gcn_gat.Gat",
    "alinet": "baselines.alinet.AliNet",
    "lightea": "baselines.lightea.LightEa",
    "dual-amn": "baselines.dual_amn.DualAmn",
    "mtranse": "baselines.mtranse.MTransE",
    "iptranse": "baselines.iptranse.IpTransE",
    "jape": "baselines.jape.Jape",
    "sea": "baselines.sea.Sea",
    "bootea": "baselines.bootea.BootEa",
    "naea": "baselines.naea.Naea",
    "gcn-align": "baselines.gcn_align.GcnAlign",
    "rsn4ea": "baselines.rsn4ea.Rsn4Ea",
    "hyperka": "baselines.hyperka.HyperKa",
    "ke-gcn": "baselines.ke_gcn.KeGcn",
    "imea": "baselines.imea.Imea",
    "same-name": "baselines.same_name.SameName",
}
"""Each method's name, and where its class lies below this package."""

PROFILES = {
    "standard": "the best that we can make of the method in about a minute",
    "faithful": "the paper's own algorithm, with cheaper arithmetic and a short budget",
    "paper": "the paper's settings and budget",
    "smoke": "seconds, for a generated pair",
}
"""The named sets of settings. A method that does not define one runs under `standard` in its place."""


def method_class(name: str) -> "type[Method]":
    """The class of the method with this name."""
    module, _, attribute = lookup("method", name, METHODS).rpartition(".")
    return getattr(import_module(f"{__name__}.{module}"), attribute)


def chosen_method(method: "str | Method", profile: str, settings: Mapping[str, Any] | None) -> "Method":
    """A named method under a profile and settings, or a user's own object as it is."""
    if isinstance(method, str):
        return method_class(method).configured(profile, **(settings or {}))
    if isinstance(method, type) or not callable(getattr(method, "fit", None)):
        hint = f" Call the class: {method.__name__}()." if isinstance(method, type) else ""
        raise KgalignError(f"A method is a name, or an object with `fit(task)`; got {method!r}.{hint}")
    if settings or profile != "standard":
        raise KgalignError("A Method object carries its own settings: pass it without `profile` and `settings`.")
    return method
