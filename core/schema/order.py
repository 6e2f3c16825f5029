"""The order that some categories spell, as "< 1 year" and "10+ years" do."""

import re
from collections.abc import Sequence

_NUMBER = re.compile(r"\d+(?:\.\d+)?")


def spelled_order(name: str, categories: Sequence[str]) -> tuple[str, ...]:
    """A column's categories from low to high, without any that stand outside the order. Empty if they have none."""
    ranks = {
        category: (float(number[0]), (">" in category) - ("<" in category))
        for category in categories
        if (number := _NUMBER.search(category)) and not category.endswith("xx")
    }
    if len(ranks) < max(2, len(categories) - 2) or len(set(ranks.values())) < len(ranks):
        return ()
    return tuple(sorted(ranks, key=ranks.__getitem__))
