"""What a reviewer is shown of a decision: what its version decides on, and nothing that may be protected.

What must not sway a model must not sway a person either. A caller can record anything beside the features, under any
name, so this goes by a list of what may be shown.
"""

from dataclasses import replace
from typing import Any

from whytree.core.analysis.explain.results import AdverseFactor, Counterfactual, ExplainedStep, HeldBack
from whytree.core.analysis.fairness.groups import MOST_NUMBERS
from whytree.core.kit.feedback import Notice
from whytree.core.learn.inputs.protected import categories_say_sex
from whytree.core.policy.rules import BoundRule
from whytree.core.schema.names import protected_attribute_in
from whytree.service.answers.schemas import Explanation
from whytree.service.registry.version import Version

_WITHHELD = Notice(
    "protected_withheld", "Part of this decision rests on a protected attribute. A reviewer is not shown that part."
)
_NO_ADVICE = "A reviewer is not shown advice that depends on a protected attribute."
_REVEALING_STRENGTH = 0.95  # a proxy's AUC, at which it all but determines a group


def for_reviewer(version: Version, fields: dict[str, Any]) -> dict[str, Any]:
    """The fields of a recorded decision or explanation, less all that a reviewer may not see."""
    columns = {column.name for column in version.decider.columns}
    hidden = _through_formulas(version, _protected_features(version))
    shown = fields | {
        "features": {name: sent for name, sent in fields["features"].items() if name in columns - hidden},
        # Even a name, such as `is_pregnant`, can tell too much.
        "warnings": [warning for warning in fields["warnings"] if warning.code != "unknown_feature"],
    }
    if not hidden:
        return shown
    redacted = _without(version, shown, hidden)
    if redacted != shown:
        redacted["warnings"] = [*redacted["warnings"], _WITHHELD]
    return redacted


def is_partly_withheld(decision: Explanation) -> bool:
    """Whether `for_reviewer` left out a part of this decision."""
    return any(warning.code == _WITHHELD.code for warning in decision.warnings)


def _protected_features(version: Version) -> set[str]:
    """The columns that the version decides on although they are protected, look so, or give such a column away."""
    content = version.content
    names = [
        *content.protected,
        *(warning.column for warning in content.report.warnings if warning.code == "protected_feature"),
        # Imported versions, and those of earlier releases, have no such warning for a feature that gives one away.
        *(proxy.feature for proxy in content.fairness.proxies if proxy.strength >= _REVEALING_STRENGTH),
    ]
    protected = {name.casefold() for name in names if name}
    return {
        column.name
        for column in version.decider.columns
        if column.name.casefold() in protected
        or protected_attribute_in(column.name)
        or (len(column.categories) <= MOST_NUMBERS and categories_say_sex(map(str, column.categories)))
    }


def _through_formulas(version: Version, protected: set[str]) -> set[str]:
    """The `protected` columns, with those that a formula would give them away by.

    A derived field tells of its parts. One that is protected in itself, as an age from two dates is, could be worked
    out from its parts, so those are withheld unless one already is.
    """
    derivation = version.decider.derivation
    columns = version.decider.columns
    hidden = {at for at, column in enumerate(columns) if column.name in protected}
    for feature in derivation.formulas:
        parts = derivation.parts_of([feature])
        if feature in hidden and hidden.isdisjoint(parts):
            hidden.update(parts)
    hidden |= {feature for feature in derivation.formulas if hidden & derivation.behind([feature])}
    return {columns[at].name for at in hidden}


def _without(version: Version, fields: dict[str, Any], hidden: set[str]) -> dict[str, Any]:
    """`fields` with every step, rule, warning and reason left out that speaks of a `hidden` feature."""

    def tested(bound: BoundRule) -> set[str]:
        return {version.decider.columns[feature].name for feature in bound.region}

    held = [bound for bound in version.decider.rules if bound.rule.name in fields["rules_hit"]]
    telling = {bound.rule.name: bound for bound in held if tested(bound) & hidden}
    referring = (bound.rule.name for bound in held if not bound.declines)  # in the order of their warnings
    kept = {
        "derived": {name: value for name, value in fields["derived"].items() if name not in hidden},
        "path": [step for step in fields["path"] if step.feature not in hidden],
        "rules_hit": [name for name in fields["rules_hit"] if name not in telling],
        "warnings": [
            warning
            for warning in fields["warnings"]
            if warning.column not in hidden and (warning.code != "refer_rule" or next(referring) not in telling)
        ],
    }
    if "reasons" in fields:
        # A declining rule's reason is filed under any of its features, and speaks of them all.
        unsaid = hidden.union(*(tested(bound) for bound in telling.values() if bound.declines))
        kept |= _explanation_without(fields, hidden, unsaid)
    scored_by = {step.feature for step in fields["path"]}.union(fields.get("contributions", ()))
    if scored_by & hidden:
        return _without_arithmetic(fields | kept)
    return fields | kept


def _without_arithmetic(fields: dict[str, Any]) -> dict[str, Any]:
    """`fields` with the score but none of its parts, since the score less the other parts is the hidden one."""
    blanked: dict[str, Any] = {"parts": None if fields["parts"] is None else []}
    if "reasons" in fields:
        blanked |= {
            "baseline": None,
            "contributions": {},
            "equation": None,
            "path": [_without_figures(step) for step in fields["path"]],
            "reasons": [replace(reason, impact=0.0) for reason in fields["reasons"]],
            "adverse_factors": _without_impacts(fields["adverse_factors"]),
        }
        if held_back := fields["held_back"]:
            blanked["held_back"] = replace(held_back, factors=_without_impacts(held_back.factors))
    return fields | blanked


def _without_impacts(factors: list[AdverseFactor]) -> list[AdverseFactor]:
    return [replace(factor, impact=0.0) for factor in factors]


def _without_figures(step: ExplainedStep) -> ExplainedStep:
    return replace(step, samples=None, probabilities=None, prediction=None)


def _explanation_without(fields: dict[str, Any], hidden: set[str], unsaid: set[str]) -> dict[str, Any]:
    kept: dict[str, Any] = {
        "rule": [condition for condition in fields["rule"] if condition.feature not in hidden],
        "reasons": [reason for reason in fields["reasons"] if reason.feature not in unsaid],
        "adverse_factors": [factor for factor in fields["adverse_factors"] if unsaid.isdisjoint(factor.features)],
        "counterfactuals": _advice_without(fields["counterfactuals"], hidden),
        "held_back": fields["held_back"] and _held_back_without(fields["held_back"], hidden),
    }
    if not kept["counterfactuals"] and any(
        kept[name] != fields[name] for name in ("counterfactuals", "adverse_factors")
    ):
        kept["counterfactuals_note"] = _NO_ADVICE
    return kept


def _advice_without(counterfactuals: list[Counterfactual], hidden: set[str]) -> list[Counterfactual]:
    """The advice that moves no `hidden` field. Its text also states each derived field that it moves."""
    return [advice for advice in counterfactuals if hidden.isdisjoint([*advice.changes, *advice.derived])]


def _held_back_without(held_back: HeldBack, hidden: set[str]) -> HeldBack:
    factors = [factor for factor in held_back.factors if hidden.isdisjoint(factor.features)]
    kept = replace(held_back, factors=factors, counterfactuals=_advice_without(held_back.counterfactuals, hidden))
    if kept != held_back and not kept.counterfactuals:
        return replace(kept, counterfactuals_note=_NO_ADVICE)
    return kept
