"""One spelling for names and values, so that the two graphs' can be compared. It never merges what differs."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from decimal import Decimal
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from anyascii import anyascii

from kgalign.io.arrow import flags

LONGEST = 600  # characters of a text that are compared
MISSING = {"n/a", "#n/a", "null", "nan", "\\n"}
TYPED = re.compile(r'"(.*)"(?:\^\^\S+|@[\w-]+)\s*\.?', re.DOTALL)
# A word keeps a point or a slash between digits (3/4, 10.1.11.2), and a sign at its end (C++, C#, A-).
WORD = re.compile(r"[a-z0-9]+(?:(?<=\d)[./]\d[a-z0-9]*)*(?:[+#]+(?![a-z0-9])|(?<!\w{3})-(?![\w-]))?")
NUMBER = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d{1,2})?")
GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(?:[, '_]\d{3})+(?:\.\d+)?")
CONTINENTAL = re.compile(r"[+-]?(?:[1-9]\d{0,2}(?:[. ]\d{3})+|\d+)(?:,\d+)?")
TELEPHONE = re.compile(r"(?!\d+(?:\.\d+){3}$)[\s()+./-]*(?:\d[\s()./-]*){7,}")
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
NOT_PLAIN = "|".join(
    [
        r"^(eur|gbp|usd)?[\d e]*(eur|gbp|usd)?$",  # a number
        rf"({'|'.join(MONTHS)}).*\d{{4}}|\d{{4}}.*({'|'.join(MONTHS)})",  # a date with its month's name
        r"^\D*(\d{4}\D+\d\d?\D+\d\d?|\d\d?\D+\d\d?\D+\d{4})\D*$",  # or without
        r"^(null|nan)$|\d \d|^ | $|  ",
    ]
)
"""What may give lower-case letters, digits and spaces another reading than themselves."""
DASHED_DIGITS = r"^(\d{4}-\d\d-\d\d|\d{3}-\d{3}-\d{4})$"
NAMESPACE = re.compile(r".*[/#](?=.)|[\w.-]+:(?=\S)")
DIGITS = re.compile(r"\d+")


def as_written(text: str) -> str:
    """The text without letter case, and without the quotes and type of an RDF literal."""
    text = match[1] if text.startswith('"') and (match := TYPED.fullmatch(text)) else text
    return unicodedata.normalize("NFKC", text[:LONGEST]).strip().casefold()


def readings(text: str) -> list[str]:
    """What a value may stand for, in ASCII words. `01/02/2024` and `1.234` have two readings, and `n/a` none.

    >>> readings("Café C++"), readings("1,000.50"), readings("01/02/2024"), readings("A−")
    (['cafe c++'], ['1000.5'], ['20240102', '20240201'], ['a-'])
    """
    text = as_written(text)
    text = text if text.isascii() else anyascii(text).lower()
    if text in MISSING:
        return []
    if text.isalpha():
        return [text]
    if len(text) < 40 and re.search(r"\d", text):
        if found := _numbers(text) or _dates(text):
            return sorted(found)
        if TELEPHONE.fullmatch(text):
            return [re.sub(r"\D", "", text).lstrip("0") or "0"]
    return [" ".join(words)] if (words := WORD.findall(text)) else []


def plain_readings(texts: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """The one reading of each text of a common form, all at once; and which texts have such a form.

    Those are whole numbers, ISO dates, telephone numbers with dashes, and words of ASCII letters and digits. The others
    are left to `readings`.
    """
    lower = pc.ascii_lower(texts)
    lengths = pc.binary_length(lower).to_numpy()
    is_digits = flags(pc.ascii_is_decimal(lower))
    is_words = flags(pc.ascii_is_alpha(lower)) & (lengths > 4)
    others = np.flatnonzero(~is_digits & ~is_words)
    rest = lower.take(others) if len(others) < len(texts) else lower
    is_spaced = flags(pc.match_substring_regex(rest, "^[a-z0-9 ]+$"))
    is_words[others[is_spaced]] = ~flags(pc.match_substring_regex(rest.filter(is_spaced), NOT_PLAIN))
    is_digits[others[~is_spaced]] = flags(pc.match_substring_regex(rest.filter(~is_spaced), DASHED_DIGITS))

    is_digits &= lengths < 40
    if is_digits.any():
        digits = pc.ascii_ltrim(pc.replace_substring(lower.filter(is_digits), "-", ""), "0")
        lower = pc.replace_with_mask(lower, pa.array(is_digits), pc.ascii_lpad(digits, 1, "0"))
    return lower, is_digits | (is_words & (lengths <= LONGEST))


def _numbers(text: str) -> set[str]:
    if text.isdigit():
        return {text.lstrip("0") or "0"}
    text = re.sub(r"^(?:\$|eur|gbp|usd) ?| ?(?:\$|eur|gbp|usd)$", "", text)
    found = [text] if NUMBER.fullmatch(text) else []
    if GROUPED.fullmatch(text):
        found.append(re.sub("[, '_]", "", text))
    if CONTINENTAL.fullmatch(text):
        found.append(re.sub("[. ]", "", text).replace(",", "."))
    return {re.sub(r"\.0*$|(\.\d*?[1-9])0+$", r"\1", f"{Decimal(reading):f}") for reading in found}


def _dates(text: str) -> set[str]:
    """As eight digits, which is also how a date written as a number reads."""
    day_part = re.sub(r"(?:[t ]\d\d?:\d\d[\d:.]*)?(?:z|[+-]\d\d:\d\d)?$", "", text) if len(text) > 10 else text
    parts = re.findall(r"\d+|[a-z]{3,}", day_part)
    if len(parts) != 3 or re.search(r"[^\w\s,./-]", day_part):
        return set()
    words = [part for part in parts if part.isalpha()]
    if len(words) == 1 and words[0][:3] in MONTHS:
        year, day = sorted((part for part in parts if not part.isalpha()), key=len, reverse=True)
        orders = [(year, str(MONTHS.index(words[0][:3]) + 1), day)]
    else:
        first, second, third = parts
        orders = [(first, second, third), (third, second, first), (third, first, second)]
    found = set()
    for year, month, day in orders:
        if len(year) == 4 and len(month) <= 2 and len(day) <= 2:
            with suppress(ValueError):
                found.add(date(int(year), int(month), int(day)).isoformat().replace("-", "").lstrip("0"))
    return found


def own_parts(identifiers: Sequence[str]) -> list[str]:
    """Each identifier less the namespace that it shares with others. A name may itself hold a slash: AC/DC."""
    spaces = [match[0] if (match := NAMESPACE.match(name)) else "" for name in identifiers]
    counts = Counter(spaces)
    common = [space for space, count in counts.items() if space and count >= max(3, len(spaces) / 100)]
    common.sort(key=len, reverse=True)
    shared = {space: next(filter(space.startswith, common), space if "://" in space else "") for space in counts}
    return [unquote(name[len(shared[space]) :]) for name, space in zip(identifiers, spaces, strict=True)]


def are_serial(names: Sequence[str]) -> list[bool]:
    """Which names are serial numbers or codes: many differ in their digits alone, or they are hashes.

    >>> are_serial(["Q1", "Q22", "Q3", "Apollo 11", "9f3a7c1"])
    [True, True, True, False, True]
    """
    patterns = [DIGITS.sub("0", name) for name in names]
    counts = Counter(patterns)
    many = max(3, len(names) / 100)
    is_serial = {
        pattern: ("0" in pattern and count >= many) or re.search(r"0[a-zA-Z]+0[a-zA-Z]+0", pattern) is not None
        for pattern, count in counts.items()
    }
    return [is_serial[pattern] for pattern in patterns]


def spaced(part: str) -> str:
    """`New_York` and `NewYork` as `New York`."""
    return re.sub(r"_|(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})", " ", part)
