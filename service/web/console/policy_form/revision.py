"""The form that revises a policy: how a version fills it, and the revision that it asks for."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from whytree.core.analysis.explain.feature_info import FeatureInfo
from whytree.core.schema.formulas import Formula
from whytree.service.building.inputs import own_readings
from whytree.service.policies.schemas import Revision
from whytree.service.registry.version import Version
from whytree.service.web.console.forms import Form
from whytree.service.web.console.policy_form.parts import Parts, changed_sections, fields_of, labels_beside
from whytree.service.web.console.policy_form.thresholds import read_threshold, threshold_text

_WORDING = ("label", "reason", "reason_low", "reason_high", "reason_code", "missing")
_NOTICE = ("heading", "closing")


def filled_from(version: Version) -> Form:
    """The form that holds a version's own policy and wording."""
    decider = version.decider
    content = version.content
    fields = {
        "cutoff": threshold_text(decider, decider.cutoff),
        "refer_from": threshold_text(decider, decider.policy.refer_from),
        "notice": dict(content.notice),
        "feature_info": {name: vars(info) for name, info in content.feature_info.items()},
    }
    return Form([*Form.of_request(fields).pairs, *fields_of(_revisable(version), content.readings)])


def _revisable(version: Version) -> Parts:
    """The parts of a version's policy that the form can change. Without a cutoff there are none."""
    decider = version.decider
    content = version.content
    if decider.cutoff is None:
        return Parts()
    derived = {name: each.text for name, each in decider.policy.derived.items() if name not in version.fixed_formulas}
    labels = labels_beside([*content.inputs, *derived], own_readings(content.readings), content.feature_info)
    return Parts(content.inputs, derived, decider.policy.rules, decider.policy.grades, labels)


def notice_in(form: Form) -> dict[str, str]:
    """The lender's own text in the notice of a refusal."""
    return {name: form.get(f"notice.{name}").replace("\r\n", "\n") for name in _NOTICE}


def revision_in(form: Form, parts: Parts, version: Version) -> Revision:
    """The revision that the form asks for. It never promotes: only the page that compares versions does.

    What was left as it was printed is left out, and so stays exactly as it is. Naming even the same cutoff would undo
    a relabelling.
    """
    decider = version.decider
    request: dict[str, Any] = {"notice": notice_in(form), "feature_info": _wording_in(form, parts, version)}
    if decider.cutoff is not None:
        request |= {section: getattr(parts, section) for section in changed_sections(form, filled_from(version))}
        reader = partial(read_threshold, decider)
        if form.get("cutoff") != threshold_text(decider, decider.cutoff):
            request |= form.read("cutoff", reader=reader)
        if form.get("refer_from") != threshold_text(decider, decider.policy.refer_from):
            request |= {"refer_from": None} | form.read("refer_from", reader=reader)
    return Revision.model_validate(request)


def _wording_in(form: Form, parts: Parts, version: Version) -> dict[str, dict[str, str | None]]:
    """The wording of each column that the revision will have. A blank field clears what the version had."""
    decider = version.decider
    fixed = Parts(derived=_texts(version.fixed_formulas if decider.cutoff is not None else decider.policy.derived))
    wording = {}
    for name in sorted({column.name for column in decider.model.columns} | fixed.columns | parts.columns):
        typed = form.read(*_WORDING, under=f"feature_info.{name}.")
        if name in parts.labels:
            typed["label"] = parts.labels[name]
        if any(typed.values()) or name in version.content.feature_info:
            wording[name] = dict.fromkeys(_WORDING) | typed
    return wording


def _texts(formulas: Mapping[str, Formula]) -> dict[str, str]:
    return {name: formula.text for name, formula in formulas.items()}


def would_give(version: Version, revision: Revision, other: Version) -> bool:
    """Whether revising `version` in this way would only make `other` again."""
    decider = version.decider
    given = {name: getattr(revision, name) for name in revision.model_fields_set}
    policy = replace(decider.policy, **{name: given[name] for name in given.keys() & {"cutoff", "refer_from"}})
    derived = _texts(version.fixed_formulas) | given.get("derived", _texts(policy.derived))
    made = other.decider.policy
    wording = revision.feature_info_over(version.content.feature_info)
    return (
        (policy.cutoff, policy.refer_from) == (made.cutoff, made.refer_from)
        and tuple(given.get("rules", policy.rules)) == made.rules
        and tuple(given.get("grades", policy.grades)) == made.grades
        and given.get("inputs", version.content.inputs) == other.content.inputs
        and derived == _texts(made.derived)
        and revision.notice == other.content.notice
        and all(
            wording.get(column.name, FeatureInfo()) == other.content.feature_info.get(column.name, FeatureInfo())
            for column in other.decider.columns
        )
    )
