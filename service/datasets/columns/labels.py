"""Categories that are spelt in several ways: those that are surely one are merged, and the doubtful are named."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable

from whytree.core.schema.reading import folded_label, shown
from whytree.service.datasets.columns.naming import NamedColumn
from whytree.service.datasets.formats.staging import Intake

_MOST_LISTED = 5
# What varies with typing, and not with meaning. A sign or a point among digits is kept, since A- is not A.
_TYPING = re.compile(r"""[\s_'"`‘’“”*:?\u0300-\u036f]|(?<=[^\W\d])[-.,](?=\s*[^\W\d])""")


def merged_labels(intake: Intake, column: NamedColumn, written: Counter[str]) -> Counter[str]:
    """Counts by label, where spellings that a `Reading` takes for one are counted under the commonest."""
    spellings = _grouped(written, str if column.match_case else folded_label)
    if merged := [variants for variants in spellings.values() if len(variants) > 1]:
        listed = [f"{', '.join(map(shown, variants[1:4]))} as {shown(variants[0])}" for variants in merged]
        message = (
            f"In {column.name!r}, labels that differ only in letter case, width or a closing stop were read as one:"
            f" {_some(listed)}. To keep them apart, give `match_case`."
        )
        intake.warn("labels_merged", message, column.name)
    truths = spellings.keys() <= {"true", "false"}  # TRUE from a spreadsheet and True from Python are JSON's true
    return Counter(
        {
            key if truths else variants[0]: sum(written[label] for label in variants)
            for key, variants in spellings.items()
        }
    )


def warn_of_like_labels(intake: Intake, column: NamedColumn, counts: Counter[str]) -> None:
    """Name the labels that were kept apart, though they differ only in spaces, punctuation or accents."""
    groups = [] if column.match_case else _grouped(counts, _letters_of).values()
    listed = [
        " and ".join(f"{shown(label)} ({counts[label]:,})" for label in labels[:4])
        for labels in groups
        if len(labels) > 1
    ]
    if listed:
        message = (
            f"In {column.name!r}, these labels look alike, but were kept apart: {_some(listed)}. If they mean the same,"
            " spell them one way."
        )
        intake.warn("labels_alike", message, column.name)


def _letters_of(label: str) -> str:
    return _TYPING.sub("", unicodedata.normalize("NFD", folded_label(label))) or label


def _grouped(counts: Counter[str], key_of: Callable[[str], str]) -> dict[str, list[str]]:
    """The labels by their key, commonest first."""
    groups: dict[str, list[str]] = {}
    for label in sorted(counts, key=lambda label: (-counts[label], label.swapcase())):
        groups.setdefault(key_of(label), []).append(label)
    return groups


def _some(items: list[str]) -> str:
    more = f"; and {len(items) - _MOST_LISTED:,} more" if len(items) > _MOST_LISTED else ""
    return "; ".join(items[:_MOST_LISTED]) + more
