"""The rules that cannot be counted on a data set, because it lacks an input that they test."""

from collections.abc import Iterator, Mapping

from whytree.core.kit.feedback import Notice
from whytree.core.policy.policy import Decider
from whytree.core.schema.reading import Reading
from whytree.service.datasets.matrix import absent_inputs
from whytree.service.datasets.schemas import Dataset


def rules_not_counted(decider: Decider, readings: Mapping[str, Reading], dataset: Dataset) -> Iterator[Notice]:
    """A warning if figures from a data set leave out some of a decider's rules."""
    absent = absent_inputs(dataset, readings)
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
            f"The {which} not counted, since the data set {dataset.name!r} has no {' or '.join(map(repr, inputs))}."
            " Fewer may be approved than its figures say."
        )
        yield Notice("rules_not_counted", message, next(iter(inputs)))
