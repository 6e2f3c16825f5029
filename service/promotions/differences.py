"""How a version's model differs from that of the version in production, or with none what it is, in words."""

from collections.abc import Iterator

from whytree.core.analysis.export.readable.policy_text import field_lines, grade_lines
from whytree.core.kit.numbers import percent
from whytree.core.models.model import Model
from whytree.service.registry.version import Version
from whytree.service.reports.rules import action_text, conditions_text


def model_changes(before: Version, after: Version) -> list[str]:
    """What differs in the two models, and then in the words that applicants are told. Their policies are left out."""
    if before.model_fingerprint == after.model_fingerprint:
        changes = ["The model is the same: every applicant gets the same score."]
    else:
        changes = [*_of_making(before, after), *_of_features(before, after), *_of_size(before.model, after.model)]
    return [*changes, *_of_wording(before, after)]


def description(version: Version) -> list[str]:
    """A version by itself, for when there is none to set it beside: its model, its figures and its policy."""
    decider = version.decider
    content = version.content
    lines = [f"It is {_size(version.model)}, on {_names(_scored(version)) or 'no feature'}."]
    if content.dataset:
        lines.append(f"Its figures are from the data set {content.dataset_name!r}.")
    test = content.report.metrics.test
    if test and test.auc is not None:
        lines.append(f"On {test.rows:,} test rows its AUC is {test.auc:.3f}.")
    if test and test.referral_rate is not None:
        shares = map(percent, (test.favorable_rate, test.referral_rate, test.decline_rate))
        lines.append("It approves {}, refers {} and declines {} of them.".format(*shares))
    lines += field_lines(decider, content.readings)
    for rule in decider.policy.rules:
        lines.append(f"The rule “{rule.name}”: where {conditions_text(rule)}, {action_text(rule)}.")
    return [*lines, *grade_lines(decider)]


def _scored(version: Version) -> list[str]:
    return [version.model.columns[at].name for at in version.model.used_features]


def _of_making(before: Version, after: Version) -> Iterator[str]:
    """Where the new model came from, with any edits by hand that the old one lacks."""
    report = after.content.report
    edits = [edit for edit in report.edits if edit not in before.content.report.edits]
    is_edit_of_before = any(edit.edited_from == before.number for edit in edits)
    if report.source:
        yield "The model was imported from another tool's file."
    elif after.imported:
        yield "The model was imported as a file, so this server cannot vouch for its own account of how it was made."
    elif after.content.dataset_sha256 != before.content.dataset_sha256:
        was = f", where production's learned from {before.content.dataset_name!r}" * bool(before.content.dataset)
        yield f"The model learned from another data set, {after.content.dataset_name!r}{was}."
    elif not is_edit_of_before:
        yield "It is another model, of the same data set."
    if report.alternative_to is not None:
        yield f"A search for fairer alternatives to version {report.alternative_to} found it."
    for edit in edits:
        yield f"{edit.edited_by} edited version {edit.edited_from} by hand (“{edit.reason}”): {' '.join(edit.changes)}"


def _of_features(before: Version, after: Version) -> Iterator[str]:
    old = _scored(before)
    new = _scored(after)
    if added := [name for name in new if name not in old]:
        yield f"The score now depends on {_names(added)}."
    if dropped := [name for name in old if name not in new]:
        yield f"The score no longer depends on {_names(dropped)}."


def _of_size(old: Model, new: Model) -> Iterator[str]:
    if _size(old) != _size(new):
        yield f"It is {_size(new)}, where production is {_size(old)}."


def _size(model: Model) -> str:
    if model.card:
        return f"a scorecard (tables: {len(model.trees):,}; rows: {model.n_leaves:,})"
    return f"a tree (leaves: {model.n_leaves:,}; depth: {model.depth:,})"


def _of_wording(before: Version, after: Version) -> Iterator[str]:
    old = before.content.feature_info
    new = after.content.feature_info
    if reworded := [column.name for column in after.decider.columns if old.get(column.name) != new.get(column.name)]:
        yield f"The wording, or the limits on advice, differ for {_names(reworded)}."
    told = {rule.name: (rule.reason, rule.reason_code) for rule in before.decider.policy.rules}
    for rule in after.decider.policy.rules:
        if told.get(rule.name, (rule.reason, rule.reason_code)) != (rule.reason, rule.reason_code):
            yield f"The reason or code of the rule {rule.name!r} differs" + (
                f": “{rule.reason}”" if rule.reason else "."
            )
    if before.content.notice != after.content.notice:
        yield "The notice's heading or closing text differs."


def _names(names: list[str]) -> str:
    return ", ".join(map(repr, names))
