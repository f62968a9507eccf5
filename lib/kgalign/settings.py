"""Frozen, validated settings: the base of methods, protocols and notebook parameters."""

from typing import Annotated, Any, Self

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from kgalign.errors import KgalignError, unknown

Share = Annotated[float, Field(ge=0, le=1)]
ProperShare = Annotated[float, Field(ge=0, lt=1)]


def parsed(value: Any) -> Any:
    """papermill's `-p` hands a list or a mapping over as text."""
    try:
        return yaml.load(value, yaml.BaseLoader) if isinstance(value, str) else value
    except yaml.YAMLError:
        return value


def listed(value: Any) -> list[Any]:
    """A list from a list, `[a, b]`, `a,b` or a single value, without repeats."""
    value = parsed(value) if value != "" else []
    if isinstance(value, str):
        value = [part.strip() for part in value.split(",")]
    values = list(value) if isinstance(value, list | tuple | range) else [value]
    return [item for place, item in enumerate(values) if item not in values[:place]]


def _is_none(value: Any) -> bool:
    return isinstance(value, str) and value.lower() in ("none", "null")


class Settings(BaseModel):
    """Fields are converted from text (`"false"`, `"1e-3"`), as a shell or papermill hands them over."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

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
    def defaults(cls) -> dict[str, Any]:
        """Each setting's default, as a record stores it."""
        return cls.model_construct().model_dump(mode="json")

    def changed(self, **changes: Any) -> Self:
        return type(self)(**{**dict(self), **changes})
