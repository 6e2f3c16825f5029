"""The order that some categories spell, as "< 1 year" and "10+ years" do.

It may be that of a flag of age, of grades, of a ladder such as low to high, or of numbers and ranges. Codes such as
A11, bare numbers and overlapping ranges have none.
"""

from collections.abc import Sequence

from whytree.core.schema.ages import age_flag_order
from whytree.core.schema.grades import grade_order, ladder_order
from whytree.core.schema.spans import spans_of

_MOST_CATEGORIES = 500  # more are codes or free text, and are slow to read


def spelled_order(name: str, categories: Sequence[str]) -> tuple[str, ...]:
    """A column's categories from low to high, without any that stand outside the order. Empty if they have none.

    A false order is worse than a missed one, so there is none in case of doubt.
    """
    if len(categories) > _MOST_CATEGORIES:
        return ()
    return (
        age_flag_order(name, categories)
        or grade_order(name, categories)
        or ladder_order(categories)
        or tuple(spans_of(name, categories))
    )
