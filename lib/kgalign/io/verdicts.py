"""Further columns of a link file that say whether a row is a match: a label, a relation or a rank."""

import re

import pandas as pd

from kgalign.errors import KgalignError
from kgalign.io.graphs import bare_name
from kgalign.io.tables import plain_name

EQUIVALENT = r"=|==|≡|<>|sameas|exactmatch|equivalent(class|property|to)?|equivalence|exact|equal"
RELATED = r"[<>%⊂⊃⊆⊇?]|<=|>=|(broad|narrow|close|related)(match|er)?|sub(class|property)of|subsume[sd]|seealso"
YES = rf"1|true|t|yes|y|match(ed)?|same|accept(ed)?|correct|right|positive|confirmed|approved|{EQUIVALENT}"
NO = (
    r"0|-1|false|f|no|n|(non?|not|mis|un)match(ed)?|different(from)?|distinct|reject(ed)?|incorrect|wrong|negative"
    r"|!=|≠|disjoint(with)?"
)
UNDECIDED = rf"|maybe|unsure|unknown|undecided|pending|skip(ped)?|{RELATED}"

VERDICT_NAME = (
    r"(is|gold|true)?(label|match(ed|ing)?|same|correct|duplicate|valid|accepted|link(ed)?)"
    r"|gold|y|class|verdict|decision|judge?ment|status|relation(ship|type)?|predicate(id)?"
)
SCORE_NAME = r".*(score|confidence|measure|similarity|probability|prob|weight|sim)"


def _word(cell: str) -> str:
    """`1.0` as `1`, `skos:exactMatch` as `exactmatch`, and a symbol as it is."""
    if re.fullmatch(r"-?\d+([.,]0*)?", cell):
        return re.split("[.,]", cell)[0]
    return bare_name(cell) or cell


def _are(words: pd.Series, pattern: str) -> pd.Series:
    return words.isin([word for word in words.unique() if re.fullmatch(pattern, word)])


def is_relation_column(column: pd.Series) -> bool:
    """Whether every cell names a relation between two entities, such as `=` or `skos:broadMatch`."""
    return column.nunique() < 20 and bool(_are(column.map(_word), f"{EQUIVALENT}|{RELATED}").all())


def stated(columns: pd.DataFrame, origin: str, negative: bool) -> pd.Series:
    """Which rows state a match or, if `negative`, that their pair is no match.

    Where no column gives a verdict, every row states what the file was given for.

    Args:
        columns: The columns other than the two entities', under their names, which are empty without a header.
        origin: For messages.
        negative: Whether the file was given as a list of rejected pairs.
    """
    matches = pd.Series(True, columns.index)
    denied = None
    for name, column in columns.items():
        plain = plain_name(str(name))
        if plain == "rank":
            matches &= pd.to_numeric(column.str.replace(",", "."), errors="coerce") == 1
        elif plain == "predicatemodifier":
            matches &= column == ""
            denied = column != "" if (column != "").any() else denied
        elif (words := _verdicts(str(name), column, origin)) is not None:
            matches &= _are(words, YES)
            denied = denied if is_relation_column(column) else _are(words, NO)
    if negative:
        return pd.Series(True, columns.index) if denied is None else denied
    return matches


def _verdicts(name: str, column: pd.Series, origin: str) -> pd.Series | None:
    """The column as plain words if it gives verdicts, None if it does not, and an error if that is unclear."""
    plain = plain_name(name)
    if column.nunique() > 30 or not (column != "").any():
        return None
    words = column.map({cell: _word(cell) for cell in column.unique()})
    is_known = _are(words, f"{YES}|{NO}|{UNDECIDED}")
    is_named = re.fullmatch(VERDICT_NAME, plain) is not None
    if re.fullmatch("relation|predicate(id)?", plain) or (is_known.all() and (is_named or not name)):
        return words
    if is_known.all() and re.fullmatch(SCORE_NAME, plain):
        return words if _are(words, YES).any() and (words != "").all() else None
    if is_named and (is_known & (words != "")).any() and not column.str.fullmatch(r"0?[.,]\d+").any():
        line = is_known.idxmin()
        raise KgalignError(
            f"{origin}, line {line}: column '{name}' holds '{column[line]}', which says neither match nor no match. "
            "Use 1 and 0, or true and false, or remove the column."
        )
    if is_known.all() and _are(words, YES).any() and not _are(words, f"{YES}|").all():
        raise KgalignError(
            f"{origin}: column '{name}' holds {', '.join(column.unique()[:4])}, and may say which rows are matches. "
            "If it does, name it 'match'. If not, remove it."
        )
    return None
