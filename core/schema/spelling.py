"""Spelling out a column's name in words that an applicant can read: `annual_inc` is "annual income"."""

import re
from collections.abc import Iterator
from itertools import groupby

from whytree.core.schema.abbreviations import ABBREVIATIONS, ACRONYMS, PHRASES, WORDS

_PIECE = re.compile(r"\d+(?:st|nd|rd|th)(?![a-z])|\d+|[^\W\d_]+(?:['’]s\b)?|%")
_SHORTEST_PART = 3
_LONGEST_JOINED = 40
_LONGEST_CRYPTIC = 2  # letters, as in X12
# In other languages these are words, or stand for others.
_ONLY_IN_ENGLISH = {"il", "med", "ex", "mo", "cat", "dur", "val", "hi", "wo", "bal", "mort", "ann", "inst"}
_FOREIGN = {"de", "del", "la", "el", "en", "por", "con", "di", "des", "du", "der", "und", "im", "pro", "meses"}


def spelled_out(name: str) -> str:
    """A name as words, with its abbreviations written out. One that is already prose, or says nothing, is kept."""
    pieces = pieces_of(name)
    is_english = _FOREIGN.isdisjoint(piece.lower() for piece in pieces)
    words = [word for piece in pieces for word in _written_out(piece, shouted=name.isupper(), english=is_english)]
    text = " ".join(words)
    is_prose = " " in name.strip() and "_" not in name and text.lower() == " ".join(pieces).lower()
    if is_prose or sum(map(str.isalpha, text)) <= _LONGEST_CRYPTIC or not _is_only_punctuated(name):
        return name
    for pattern, replacement in PHRASES if is_english else ():
        text = re.sub(rf"\b(?:{pattern})\b", replacement, text)
    return " ".join(text.split())


def pieces_of(name: str) -> list[str]:
    """The words and numbers that a name joins, as they are written."""
    return [piece for run in _PIECE.findall(name) for piece in _split_at_capitals(run)]


def _is_only_punctuated(name: str) -> bool:
    """Whether nothing that a name says would be lost with its marks, as "<" would be, or a script's vowel signs."""
    return re.fullmatch(r"[\w\s.:,%()\[\]'’-]*", name) is not None


def _split_at_capitals(run: str) -> Iterator[str]:
    """Split `TradesWHighUse` into Trades, W, High and Use."""
    carried = ""
    groups = [(is_upper, "".join(letters)) for is_upper, letters in groupby(run, str.isupper)]
    for position, (is_upper, letters) in enumerate(groups, 1):
        if is_upper and position < len(groups):
            if len(letters) > 1:
                yield letters[:-1]
            carried = letters[-1]
        else:
            yield carried + letters
            carried = ""


def _written_out(piece: str, *, shouted: bool, english: bool) -> list[str]:
    """The words for one piece of a name. If the whole name is `shouted`, capitals alone do not make an acronym."""
    word = piece.lower()
    if word == "%":
        return ["percent"]
    if word in ACRONYMS:
        return [word.upper()]
    if not english and word in _ONLY_IN_ENGLISH:
        return [word]
    if parts := _known_parts(word):
        return [ABBREVIATIONS.get(part, part) for part in parts]
    has_no_vowel = word.isascii() and set(word).isdisjoint("aeiouy")
    is_acronym = len(piece) > 1 and piece.isupper() and (has_no_vowel or not shouted)
    return [piece if is_acronym else word]


def _known_parts(word: str) -> list[str]:
    """A word cut into known words and abbreviations, the longest first. Empty if it cannot be."""
    if word in WORDS or word in ABBREVIATIONS:
        return [word]
    if len(word) > _LONGEST_JOINED:
        return []
    for cut in range(len(word) - _SHORTEST_PART, _SHORTEST_PART - 1, -1):
        first = word[:cut]
        if (first in WORDS or first in ABBREVIATIONS) and (rest := _known_parts(word[cut:])):
            parts = [first, *rest]
            if not WORDS.isdisjoint(parts):  # abbreviations alone spell too many real words, such as "mincat"
                return parts
    return []
