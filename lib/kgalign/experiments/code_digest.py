"""A hash of a user's own method, so that its records are reused until its code changes, and no longer."""

import dis
import inspect
import os
import re
import sys
import sysconfig
from collections.abc import Iterator
from functools import cached_property, partial
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import joblib

LIBRARIES = (sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"), str(Path(__file__).parents[1]) + os.sep)
BOOKKEEPING = re.compile("_abc|__(pydantic|dataclass|dict|weakref|doc|signature|firstline|spec|loader|builtins|cached)")


def code_digest(method: object) -> str | None:
    """Twelve digits that change with anything that the method can reach, or None if some of that cannot be hashed.

    It follows the method's settings and classes, their functions, and the variables, functions and modules that those
    name. A text that is the path of a file or folder also brings its time of change. Installed libraries count by name.
    """
    try:
        return joblib.hash(_described(method, {}))[:12]
    except Exception:  # a value that cannot be pickled, such as an open connection
        return None


def _described(value: Any, seen: dict[int, Any]) -> Any:
    """`value` as nested lists of things that hash the same in any process."""
    if isinstance(value, str | Path):
        return [str(value), _changes(value)]
    if isinstance(value, int | float | None):
        return value
    if isinstance(value, set | frozenset):  # their order differs between processes
        return sorted(joblib.hash(_described(item, seen)) for item in value)
    if isinstance(value, tuple):
        return [_described(item, seen) for item in value]
    if id(value) in seen:
        return "met before"
    seen[id(value)] = value  # kept alive, so that its id is not given out again
    if isinstance(value, ModuleType | type) and not _is_own(value):
        return [getattr(value, "__module__", ""), value.__name__]
    parts = _parts(value)
    return value if parts is None else [_described(part, seen) for part in parts]


def _parts(value: Any) -> list[Any] | None:
    """What a value is made of, or None for plain data."""
    match value:
        case list():
            return value
        case dict():
            return list(value.items())
        case CodeType():
            return [value.co_code.hex(), value.co_names, value.co_consts]
        case FunctionType():
            closure = [cell.cell_contents for cell in value.__closure__ or ()]
            if not _is_own_file(value.__code__.co_filename):  # a library's decorator may hold the user's function
                return [value.__module__, value.__qualname__, getattr(value, "__wrapped__", None)]
            return [value.__code__, value.__defaults__, value.__kwdefaults__, closure, *_named_by(value)]
        case ModuleType() | type():
            members = {name: part for name, part in vars(value).items() if not BOOKKEEPING.match(name)}
            return [getattr(value, "__bases__", ()), members]
        case property():
            return [value.fget]
        case partial() | cached_property():
            return [value.func, getattr(value, "args", ()), getattr(value, "keywords", {})]
    if inspect.ismethod(value):
        return [value.__func__, value.__self__]
    if wrapped := getattr(value, "__wrapped__", None):  # a class method, or a cached function
        return [wrapped]
    if _is_own(type(value)):
        return [type(value), vars(value), getattr(value, "__pydantic_private__", None)]
    return [value.detach().cpu().numpy()] if hasattr(value, "detach") else None  # a pickled tensor holds its address


def _named_by(function: FunctionType) -> Iterator[Any]:
    """The global variables that a function reads, and the modules that it imports."""
    codes = [function.__code__]
    for code in codes:
        codes += [inner for inner in code.co_consts if isinstance(inner, CodeType)]
        for step in dis.get_instructions(code):
            if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                yield function.__globals__.get(step.argval)
            elif step.opname == "IMPORT_NAME":
                yield __import__(step.argval, function.__globals__, fromlist=["*"])


def _is_own(thing: ModuleType | type) -> bool:
    module = thing if isinstance(thing, ModuleType) else sys.modules.get(thing.__module__)
    if module is None or module.__name__ == "__main__":
        return True
    return bool(file := getattr(module, "__file__", None)) and _is_own_file(str(file))


def _is_own_file(path: str) -> bool:
    return not (path.startswith((*LIBRARIES, "<frozen")) or "site-packages" in path)


def _changes(path: str | Path) -> list[int]:
    """When the file with this path last changed or, for a folder, each file in it."""
    if not (str(path).strip("./") and os.path.exists(path)):  # noqa: PTH110, since Path raises on a long text
        return []
    files = sorted(Path(path).iterdir()) if Path(path).is_dir() else [Path(path)]
    return [file.stat().st_mtime_ns for file in files if file.is_file()]
