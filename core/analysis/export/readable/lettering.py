"""Fitting text to a width with no font at hand, by generous estimates of a Helvetica-like face."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import reduce
from operator import and_
from textwrap import wrap

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|.")
_MOST_NAMED = 100  # more than an edge's lines can hold
_EMS = {
    **dict.fromkeys(" !'(),./:;I[\\]fijlrt|·-", 0.33),
    **dict.fromkeys("0123456789abcdeghknopqsuvxyz_#$", 0.56),
    **dict.fromkeys("%@MWmw…", 0.95),
}


def width_of(text: str, size: float, *, bold: bool = False) -> float:
    """The width of a text, in the same units as the `size` of its type."""
    ems = sum(_EMS.get(char) or (1.05 if unicodedata.east_asian_width(char) in "WF" else 0.72) for char in text)
    return ems * size * (1.07 if bold else 1.0)


def wrapped_to(text: str, width: float, size: float, *, bold: bool = False) -> list[str]:
    """A text in lines that each fit a width."""
    characters = int(width / size * 2.4)
    while True:
        lines = wrap(text, characters, break_on_hyphens=False)
        if characters == 1 or all(width_of(line, size, bold=bold) <= width for line in lines):
            return lines
        characters -= 1


def clipped(text: str, most: int) -> str:
    """A text of at most `most` characters. It is cut in the middle, since names that differ often do so at the end."""
    if len(text) <= most:
        return text
    tail = (most - 1) // 3
    return f"{text[: most - 1 - tail]}…{text[len(text) - tail :]}"


def told_apart(names: Sequence[str], most: int) -> list[str]:
    """Some names, clipped so that they still differ. If need be, the long ones first lose the words that they share."""
    short = {name: clipped(name, most) for name in names}
    if len(set(short.values())) < len(short):
        short |= _without_shared_words([name for name in short if len(name) > most], most)
    for alike in _alike(short):
        short |= _without_shared_words(alike, most)
    for alike in _alike(short):
        short |= {name: f"{clipped(name, most - 4)} ({rank})" for rank, name in enumerate(alike, 1)}
    return [short[name] for name in names]


def _alike(short: Mapping[str, str]) -> list[list[str]]:
    by_text = defaultdict(list)
    for name, text in short.items():
        by_text[text].append(name)
    return [names for names in by_text.values() if len(names) > 1]


def _without_shared_words(names: Sequence[str], most: int) -> dict[str, str]:
    words = {name: _WORD.findall(name) for name in names}
    shared = reduce(and_, map(Counter, words.values()))
    short = {}
    for name, own in words.items():
        left = shared.copy()
        kept = []
        for word in own:
            kept.append("…" if left[word] > 0 and word.isalnum() else word)
            left[word] -= 1
        short[name] = clipped(re.sub(r"[\W_]*…[\W_]*", "…", "".join(kept)), most)
    return short


def leading_terms(equation: str, most: int) -> str:
    """The start of an equation, cut between two terms so that no coefficient is cut."""
    if len(equation) <= most:
        return equation
    ends = [sign.end() for sign in re.finditer(" [-+] ", equation[:most])]
    return f"{equation[: ends[-1] if ends else most]}…"


def branch_lines(options: Sequence[str], is_list: bool, most_characters: int = 26, most_lines: int = 3) -> list[str]:
    """An edge's label, from `Captions.branch`. A long list ends in a count of the rest; a threshold is never cut."""
    if not is_list:
        return [f"or {option}" if position else option for position, option in enumerate(options)]
    lines: list[list[str]] = []
    for name in told_apart(options[:_MOST_NAMED], most_characters):
        if lines and len(", ".join([*lines[-1], name])) <= most_characters:
            lines[-1].append(name)
        elif len(lines) < most_lines:
            lines.append([name])
        else:
            while lines[-1] and len(", ".join(lines[-1])) > most_characters - len("and 99 more"):
                lines[-1].pop()
            lines[-1].append(f"and {len(options) - sum(map(len, lines)):,} more")
            break
    return [", ".join(line) + ("," if line is not lines[-1] else "") for line in lines]
