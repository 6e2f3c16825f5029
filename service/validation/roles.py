"""What each column, input and derived field does in a version, in the validation report's words."""

from collections.abc import Iterator
from typing import NamedTuple

from whytree.core.policy.policy import Decider
from whytree.service.registry.version import Version
from whytree.service.reports.findings import listed

_TAKES = {"numeric": "A number", "date": "A date", "categorical": "Any text"}
_NO_ROLE = "No decision depends on it."


class PolicyField(NamedTuple):
    """An input with the values that it takes, or a derived field with its formula."""

    name: str
    definition: str
    role: str


def withheld(version: Version) -> Iterator[tuple[str, str]]:
    """Each column of the training data that is not a feature, with why, and any part that it still plays."""
    content = version.content
    reasons: dict[str | None, str] = dict.fromkeys(content.protected, "Named as protected, and kept for audits.")
    for warning in content.report.warnings:
        if warning.code in ("looks_protected", "identifier"):
            why = warning.message.removeprefix(repr(warning.column)).removesuffix(" Name it in features to use it.")
            reasons[warning.column] = f"It{why}"
    for condition in content.where:
        reasons.setdefault(condition.feature, "Left out at training, where it chooses the sample.")
    if content.test_from is not None:
        reasons[content.test_from.column] = "It divides the training rows from the test rows."
    reasons[content.weight] = "It is each row's weight."
    otherwise = "The imported model does not take it." if content.report.source else "Left out at training."
    learned = {column.name for column in version.model.columns}
    for name, reading in content.readings.items():
        if name != content.target and name not in learned and not (reading.declared or reading.formula):
            yield name, " ".join([reasons.get(name, otherwise), *_uses(version.decider, name)])


def inputs(version: Version) -> Iterator[PolicyField]:
    """The policy's own inputs."""
    for name, reading in version.content.readings.items():
        if reading.declared:
            takes = f"One of {', '.join(reading.labels)}" if reading.only_labels else _TAKES[reading.type]
            yield PolicyField(name, takes, " ".join(_uses(version.decider, name)) or _NO_ROLE)


def derived_fields(version: Version) -> Iterator[PolicyField]:
    """The derived fields, whether they are the model's or only the policy's."""
    for name, formula in version.decider.policy.derived.items():
        yield PolicyField(name, formula.text, " ".join(_uses(version.decider, name)) or _NO_ROLE)


def _uses(decider: Decider, name: str) -> Iterator[str]:
    """A sentence for each way in which the model or a rule uses a column."""
    names = [column.name for column in decider.columns]
    if name not in names:
        return
    feature = names.index(name)
    derived = decider.derivation.derived_from(feature)
    scored = decider.model.used_features
    ruled = {at for bound in decider.rules for at in bound.region}
    if feature in scored:
        yield "The model scores it."
    if through := [names[at] for at in derived if at in scored]:
        yield f"The model scores it through {listed(through)}."
    if feature in ruled:
        yield "A rule of the policy tests it."
    if through := [names[at] for at in derived if at in ruled]:
        yield f"A rule of the policy tests it through {listed(through)}."
    if derived and feature not in decider.used_features:
        yield f"It is a part of {listed([names[at] for at in derived])}, on which no decision depends."
