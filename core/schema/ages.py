"""The columns that hold an applicant's age."""

from whytree.core.schema.columns import Column
from whytree.core.schema.names import words_of


def age_sign(column: Column) -> int:
    """1 if a column holds an applicant's age and its higher values are older, -1 if they are younger, and otherwise 0.

    Categories go by the column's `order`.
    """
    return int(words_of(column.name) == ["age"] and (column.type == "numeric" or bool(column.order)))
