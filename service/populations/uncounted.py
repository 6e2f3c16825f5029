"""The rules that cannot be counted on a data set, because it lacks an input that they test."""

from collections.abc import Collection, Iterator, Mapping

from whytree.core.kit.arrays import Floats
from whytree.core.kit.feedback import Notice
from whytree.core.policy.policy import Decider
from whytree.core.schema.columns import ABSENT
from whytree.core.schema.reading import Reading
from whytree.service.datasets.matrix import absent_inputs
from whytree.service.datasets.schemas import Dataset


def rules_not_counted(decider: Decider, readings: Mapping[str, Reading], dataset: Dataset) -> Iterator[Notice]:
    """A warning if figures from a data set leave out some of a decider's rules."""
    return _not_counted(decider, absent_inputs(dataset, readings), f"the data set {dataset.name!r} has")


def rules_not_counted_in(decider: Decider, X: Floats) -> Iterator[Notice]:
    """The same for rows that are loaded, from a data set or from recorded decisions. Only some may lack an input."""
    beyond = enumerate(decider.policy.columns, len(decider.model.columns))
    lacking = {column.name: X[:, at] == ABSENT for at, column in beyond if column in decider.sent_columns}
    absent = [name for name, rows in lacking.items() if rows.any()]
    in_all = all(lacking[name].all() for name in absent)
    return _not_counted(decider, absent, "these rows have" if in_all else "some of these rows have")


def _not_counted(decider: Decider, absent: Collection[str], rows_have: str) -> Iterator[Notice]:
    rules = []
    inputs: dict[str, None] = {}
    for bound in decider.rules:
        needed = (decider.columns[at].name for at in sorted({*bound.region, *decider.derivation.behind(bound.region)}))
        if lacking := [name for name in needed if name in absent]:
            rules.append(bound.rule.name)
            inputs |= dict.fromkeys(lacking)
    if rules:
        which = f"rule {rules[0]!r} was" if len(rules) == 1 else f"rules {', '.join(map(repr, rules))} were"
        message = (
            f"The {which} not counted, since {rows_have} no {' or '.join(map(repr, inputs))}."
            " Fewer may be approved than the figures say."
        )
        yield Notice("rules_not_counted", message, next(iter(inputs)))
