"""A decision's terms and derived fields, each under a name of its own, for tables and tensors that cannot nest."""

from collections.abc import Iterable
from typing import NamedTuple

from whytree.core.policy.grades import is_amount
from whytree.core.policy.policy import Decider
from whytree.core.schema.columns import label_key


class FlatTerm(NamedTuple):
    """One term of the grades. `by_grade` has it for each grade that offers it: as a number, or else as text."""

    is_number: bool
    by_grade: dict[str, int | float | str]


def flat_terms(decider: Decider) -> dict[str, FlatTerm]:
    """Every term that some grade has, under a name such as `term_apr`."""
    names = dict.fromkeys(name for grade in decider.grades for name in grade.terms)
    terms = {}
    for flat_name, name in _prefixed("term_", names).items():
        offered = {grade.name: grade.terms[name] for grade in decider.grades if name in grade.terms}
        is_number = all(map(is_amount, offered.values()))
        by_grade = {grade: term if is_number else label_key(term) for grade, term in offered.items()}
        terms[flat_name] = FlatTerm(is_number, by_grade)
    return terms


def flat_derived(decider: Decider) -> dict[str, int]:
    """Each derived field's position among the decider's columns, under a name such as `derived_loan_to_income`."""
    positions = {column.name: at for at, column in enumerate(decider.columns)}
    return {flat_name: positions[name] for flat_name, name in _prefixed("derived_", decider.policy.derived).items()}


def _prefixed(prefix: str, names: Iterable[str]) -> dict[str, str]:
    """Some names, each under itself with a prefix. Underscores after it set apart those that differ only in case."""
    found = {}
    taken = set()
    for name in names:
        flat_name = prefix + name
        while flat_name.casefold() in taken:
            flat_name += "_"
        taken.add(flat_name.casefold())
        found[flat_name] = name
    return found
