"""Frozen, validated settings: the base of methods, protocols, options and notebook parameters.

A setting is described once, in the string below its field. `--help`, the manual's tables and `?` all read that.
"""

import inspect
import textwrap
from dataclasses import dataclass
from typing import Annotated, Any, Self

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from kgalign.errors import KgalignError, unknown

Share = Annotated[float, Field(ge=0, le=1)]
ProperShare = Annotated[float, Field(ge=0, lt=1)]

ADDED = "added after the first release"
"""Marks a field, as `Annotated[int, ADDED]`, whose default keeps the earlier behaviour.

At its default such a field is left out of a run's key, so that checkpoints and kept models are still found.
"""


@dataclass(frozen=True)
class Earlier:
    """Marks an added field whose default is a new behaviour, as `Annotated[bool, Earlier(False)]`.

    `value` gives the earlier behaviour. A record that lacks the field counts as having that value.
    """

    value: Any


def parsed(value: Any) -> Any:
    """The list or mapping that a text spells. papermill's `-p` hands both over as text."""
    try:
        return yaml.load(value, yaml.BaseLoader) if isinstance(value, str) else value
    except yaml.YAMLError:
        return value


def listed(value: Any) -> list[Any]:
    """A list without repeats, from a list, its spelling, or a single value.

    >>> listed("[a, b]"), listed("a,b,a"), listed(3)
    (['a', 'b'], ['a', 'b'], [3])
    """
    value = parsed(value) if value != "" else []
    if isinstance(value, str):
        value = [part.strip() for part in value.split(",")]
    values = list(value) if isinstance(value, list | tuple | range) else [value]
    return [item for place, item in enumerate(values) if item not in values[:place]]


def spelt(value: Any) -> str:
    """A setting's value as `--set` takes it.

    >>> spelt(None), spelt(True), spelt(0.5)
    ('none', 'true', '0.5')
    """
    return f"{value:g}" if isinstance(value, float) else str(value).lower()


def _is_none(value: Any) -> bool:
    return isinstance(value, str) and value.lower() in ("none", "null")


class Settings(BaseModel):
    """Named values that are checked once and never change.

    Fields are converted from text (`"false"`, `"1e-3"`), as a shell or papermill hands them over. An unknown
    name or a bad value raises a `KgalignError` that says what is valid.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    def __init__(self, **values: Any) -> None:
        try:
            super().__init__(**{name: None if _is_none(value) else value for name, value in values.items()})
        except ValidationError as error:
            problem = error.errors()[0]
            field = problem["loc"][0] if problem["loc"] else type(self).__name__
            if problem["type"] == "extra_forbidden":
                raise unknown("setting", field, type(self).model_fields) from None
            raise KgalignError(f"Bad value {problem['input']!r} for '{field}'. {problem['msg']}.") from None

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        if cls.model_fields:
            cls.__doc__ = f"{inspect.cleandoc(cls.__doc__ or '')}\n\n{cls.described()}".strip()

    @classmethod
    def descriptions(cls) -> dict[str, str]:
        """Each setting's description. A subclass that only changes a default keeps the description of its base."""
        found = dict.fromkeys(cls.model_fields, "")
        for base in reversed(cls.__mro__):
            for name, field in getattr(base, "model_fields", {}).items():
                if field.description and name in found:
                    found[name] = " ".join(field.description.split())
        return found

    @classmethod
    def described(cls, heading: str = "Attributes") -> str:
        """A section of a docstring that lists every setting with its default."""
        lines = [f"{heading}:"]
        for name, description in cls.descriptions().items():
            field = cls.model_fields[name]
            default = "" if field.is_required() else f" Default: {field.default!r}."
            entry = f"{name}: {description}{default}"
            lines.append(textwrap.fill(entry, 100, initial_indent=" " * 4, subsequent_indent=" " * 8))
        return "\n".join(lines)

    @classmethod
    def defaults(cls) -> dict[str, Any]:
        """Each setting's default, as a record stores it."""
        return cls.model_construct().model_dump(mode="json")

    @classmethod
    def assumed(cls) -> dict[str, Any]:
        """What each setting counts as in a record that was written before it existed."""
        marks = ((name, mark) for name, field in cls.model_fields.items() for mark in field.metadata)
        return cls.defaults() | {name: mark.value for name, mark in marks if isinstance(mark, Earlier)}

    def identifying(self) -> dict[str, Any]:
        """The settings that go into a run's key: all but the added ones that keep the earlier behaviour."""
        marks = ((name, mark) for name, field in type(self).model_fields.items() for mark in field.metadata)
        added = {name for name, mark in marks if mark == ADDED or isinstance(mark, Earlier)}
        assumed = self.assumed()
        values = self.model_dump(mode="json")
        return {name: value for name, value in values.items() if name not in added or value != assumed[name]}

    def changed(self, **changes: Any) -> Self:
        """A copy with some settings changed, checked like a new one."""
        return type(self)(**{**dict(self), **changes})
