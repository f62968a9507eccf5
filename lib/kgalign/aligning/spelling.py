"""One spelling for names and values, so that the two graphs' can be compared."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from decimal import Decimal
from urllib.parse import unquote

from anyascii import anyascii

EXACT = "="  # starts a number or a date, which match only when equal
LONGEST = 300  # characters of a text that are compared
TYPED = re.compile(r'"(.*)"(?:\^\^\S+|@[\w-]+)\s*\.?', re.DOTALL)
NUMBER = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d{1,3})?")
GROUPED = {
    ",": re.compile(r"[+-]?[1-9]\d{0,2}(?:[, '_]\d{3})+(?:\.\d+)?"),
    ".": re.compile(r"[+-]?(?:[1-9]\d{0,2}(?:[. ]\d{3})+|\d+)(?:,\d+)?"),
}
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")


def plain_text(text: str) -> str:
    """Lower-case ASCII words."""
    text = match[1] if (match := TYPED.fullmatch(text)) else text
    return " ".join(re.findall("[a-z0-9]+", anyascii(text[:LONGEST]).lower()))


def spellings(text: str) -> set[str]:
    """What a value may stand for. `01/02/2024` and `1.234` have two readings, and both are offered."""
    text = (match[1] if (match := TYPED.fullmatch(text)) else text).strip().lower()
    if len(text) < 40 and any(character.isdigit() for character in text):
        if readings := _dates(text) | _numbers(text):
            return {EXACT + reading for reading in readings}
        if re.fullmatch(r"[\d\s()+./-]+", text):  # a telephone number or a code, however it is punctuated
            return {EXACT + re.sub(r"\D", "", text).lstrip("0")}
    return {plain_text(text)} - {""}


def _numbers(text: str) -> set[str]:
    readings = [text] if NUMBER.fullmatch(text) else []
    if GROUPED[","].fullmatch(text):
        readings.append(re.sub("[, '_]", "", text))
    if GROUPED["."].fullmatch(text):
        readings.append(re.sub("[. ]", "", text).replace(",", "."))
    return {f"{Decimal(reading).normalize():f}" for reading in readings}


def _dates(text: str) -> set[str]:
    """As eight digits, which is also how a date written as a number reads."""
    day_part = re.sub(r"(?:[t ]\d\d?:\d\d[\d:.]*)?(?:z|[+-]\d\d:\d\d)?$", "", text)
    parts = re.findall(r"\d+|[a-z]{3,}", day_part)
    if len(parts) != 3 or re.search(r"[^\w\s,./-]", day_part):
        return set()
    words = [part for part in parts if part.isalpha()]
    if words and words[0][:3] in MONTHS and len(words) == 1:
        year, day = sorted((part for part in parts if not part.isalpha()), key=len, reverse=True)
        orders = [(year, str(MONTHS.index(words[0][:3]) + 1), day)]
    else:
        first, second, third = parts
        orders = [(first, second, third), (third, second, first), (third, first, second)]
    found = set()
    for year, month, day in orders:
        with suppress(ValueError):
            if len(year) == 4 and len(month) <= 2 >= len(day):
                found.add(date(int(year), int(month), int(day)).isoformat().replace("-", "").lstrip("0"))
    return found


def own_parts(identifiers: Sequence[str]) -> list[str]:
    """Each identifier less the namespace that it shares with others. A name may itself hold a slash: AC/DC."""
    spaces = [match[0] if (match := re.match(r".*[/#]|[\w.-]+:(?=\S)", name)) else "" for name in identifiers]
    counts = Counter(spaces)
    common = sorted((s for s, n in counts.items() if s and n >= max(3, len(spaces) / 100)), key=len, reverse=True)
    shared = {
        space: next((c for c in common if space.startswith(c)), space if "://" in space else "") for space in counts
    }
    return [unquote(name[len(shared[space]) :]) for name, space in zip(identifiers, spaces, strict=True)]


def are_serial(names: Sequence[str]) -> list[bool]:
    """Which plain names are serial numbers or codes: many differ in their digits alone, or they are hashes."""
    patterns = [re.sub(r"\d+", "#", name) for name in names]
    counts, many = Counter(patterns), max(3, len(names) / 100)
    return [("#" in p and counts[p] >= many) or re.search(r"#[a-z]+#[a-z]+#", p) is not None for p in patterns]


def spaced(part: str) -> str:
    """`New_York` and `NewYork` as `New York`."""
    return re.sub(r"_|(?<=[a-z]{2})(?=[A-Z][a-z])", " ", part)
