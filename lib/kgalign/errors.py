"""The errors that users can act on. The command prints them without a traceback."""

from collections.abc import Iterable, Mapping
from typing import TypeVar

T = TypeVar("T")


class KgalignError(Exception):
    """Something the user can put right: a name, a setting, a file, a device."""

    def _render_traceback_(self) -> list[str]:
        # IPython's hook, so that a notebook shows the message alone.
        return [f"{type(self).__name__}: {self}"]


class DivergedError(KgalignError):
    """Training or scoring produced NaN or infinity."""


class Interrupted(KeyboardInterrupt):
    """The user stopped a run."""

    def _render_traceback_(self) -> list[str]:
        return ["Interrupted. What was saved is kept: run the cell again to go on."]


def unknown(kind: str, name: object, valid: Iterable[object]) -> KgalignError:
    """The error for a name that is not among the valid ones.

    >>> print(unknown("pool", "some", ["test", "all"]))
    Unknown pool 'some'. Valid: test, all.
    """
    return KgalignError(f"Unknown {kind} '{name}'. Valid: {', '.join(map(str, valid))}.")


def lookup(kind: str, name: str, options: Mapping[str, T]) -> T:
    """`options[name]`, or the error that lists the valid names."""
    if name not in options:
        raise unknown(kind, name, options)
    return options[name]
