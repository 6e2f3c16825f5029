"""Faults that any number of features can have, and how they are kept to a short list."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from whytree.service.readiness.cures import Cures
from whytree.service.registry.schemas import Concern
from whytree.service.reports.findings import listed

_MOST_APART = 2


class Fault(NamedTuple):
    """A kind of fault. `of_several` states it for many features at once, and has a place for their `{names}`.

    The `remedy` may name any of the `Cures` in braces.
    """

    code: str
    of_several: str
    remedy: str
    needs_example: bool = False


class Case(NamedTuple):
    """One feature's fault, with the sentence that states it."""

    fault: Fault
    feature: str
    fact: str


def concern(code: str, text: str, features: Sequence[str] = (), *, blocking: bool = False) -> Concern:
    """A concern about these features, or about none in particular."""
    only = features[0] if len(features) == 1 else None
    return Concern(code=code, feature=only, features=list(features), blocking=blocking, text=text)


def quoted(names: Iterable[str]) -> str:
    """Columns' names as a phrase."""
    return listed([repr(name) for name in names])


def concerns_from(cases: Iterable[Case], cures: Cures) -> list[Concern]:
    """A concern for each case, or one for all the cases of a fault that many features have."""
    by_fault: dict[Fault, list[Case]] = {}
    for case in cases:
        by_fault.setdefault(case.fault, []).append(case)
    concerns = []
    for fault, own in by_fault.items():
        remedy = cures.fill(fault.remedy)
        if len(own) <= _MOST_APART:
            concerns += [concern(fault.code, f"{case.fact} {remedy}", [case.feature]) for case in own]
            continue
        names = [case.feature for case in own]
        fact = fault.of_several.format(names=quoted(names))
        if fault.needs_example:
            fact += f" For example, {own[0].fact[0].lower()}{own[0].fact[1:]}"
        concerns.append(concern(fault.code, f"{fact} {remedy}", names))
    return concerns
