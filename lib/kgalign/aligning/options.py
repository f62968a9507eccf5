"""The options of `align`. The command's `--help`, the manual's table and `?` all read their descriptions here."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from kgalign.errors import KgalignError, unknown
from kgalign.settings import Settings, Share

SIGNALS = ("structure", "names", "values")


def _several(value: Any) -> Any:
    return () if value is None else (value,) if isinstance(value, str) else value


def _split(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(part.strip() for name in names for part in name.split(",") if part.strip())


def _known_signals(names: tuple[str, ...]) -> tuple[str, ...]:
    for name in set(names) - set(SIGNALS):
        raise unknown("signal", name, SIGNALS)
    return names


def _in_threes(names: tuple[str, ...]) -> tuple[str, ...]:
    if len(names) % 3:
        raise KgalignError(f"Name three columns, the head's, the relation's and the tail's; got {', '.join(names)}.")
    return names


Names = Annotated[tuple[str, ...], BeforeValidator(_several)]


class Options(Settings):
    """How `align` reads its graphs, and which links it gives."""

    id: Annotated[Names, Field(max_length=2)] = ()
    """The column that identifies the records of a table, or `row-number`. Give it twice if the tables differ."""
    columns: Annotated[Names, AfterValidator(_split), AfterValidator(_in_threes)] = ()
    """The columns of a table of triples, as `HEAD,RELATION,TAIL`. Give it twice if the tables differ."""
    attributes: Names = ()
    """A relation whose tails are literal values, in a table of triples. It may be repeated."""
    format: Annotated[Names, Field(max_length=2)] = ()
    """The format of a file whose ending names none or the wrong one, such as `ttl` or `nt.gz`. Given twice, it is
    the source's and then the target's."""
    skip_bad_lines: bool = False
    """Leave out the lines that cannot be read, and count them."""
    classes: Names = ()
    """Link only entities of this type, given by its IRI or the last part of that. It may be repeated."""
    signals: Annotated[Names, AfterValidator(_split), AfterValidator(_known_signals)] = ()
    """Which of `structure,names,values` to use. By default it is all."""
    many_to_one: bool = False
    """Let several sources have one target, as when the source has duplicates."""
    must_agree: Names = ()
    """Never link entities that differ in this column or attribute; `A=B` if the target calls it B.
    It may be repeated."""
    min_confidence: Share = 0.5
    """Links below this confidence are left out."""
    encoder: Annotated[str | None, BeforeValidator(lambda model: model and str(model))] = None
    """A sentence-transformers model, by name or folder, with which names are also compared by meaning."""
    source_base: str = ""
    """Goes before the source's identifiers that are no IRIs, in the output formats that need IRIs."""
    target_base: str = ""
    """The same for the target."""
    device: str = "auto"
    """Where an encoder or a trained method runs: `auto`, `cpu`, `cuda` or `cuda:N`."""
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    """The seed of the random numbers."""

    @property
    def bases(self) -> tuple[str, str]:
        """The source's and the target's."""
        return self.source_base, self.target_base

    def uses(self, family: str) -> bool:
        """Whether one of `SIGNALS` is wanted."""
        return not self.signals or family in self.signals
