"""How a version's model differs from that of the version in production, or with none what it is, in words."""

from collections.abc import Iterator
from dataclasses import asdict
from os.path import commonprefix

from whytree.core.analysis.explain.feature_info import FeatureInfo
from whytree.core.analysis.export.readable.card import CardTable, printed_card
from whytree.core.analysis.export.readable.policy_text import field_lines, grade_lines
from whytree.core.kit.numbers import card_points, percent
from whytree.core.models.model import Model
from whytree.service.registry.version import Version
from whytree.service.reports.rules import action_text, conditions_text

_LONGEST_QUOTE = 400
_LEAD_IN = 60
_FIELDS = {
    "reason_code": "reason code",
    "reason_low": "reason for a low value",
    "reason_high": "reason for a high value",
    "missing": "meaning of a missing value",
    "codes": "list of codes",
    "mutable": "advice setting “mutable”",
    "direction": "direction of advice",
    "min": "lowest advised value",
    "max": "highest advised value",
}


def model_changes(before: Version, after: Version) -> list[str]:
    """What differs in the two models, and then in the words that applicants are told. Their policies are left out."""
    if before.model_fingerprint == after.model_fingerprint:
        changes = ["The model is the same: every applicant gets the same score."]
    else:
        changes = [*_of_making(before, after), *_of_features(before, after), *_of_size(before.model, after.model)]
        changes += _of_points(before, after)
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


def _of_points(before: Version, after: Version) -> list[str]:
    """The rows whose points differ, in each table that both scorecards have with the same bands. Large moves first."""
    if not (before.model.card and after.model.card):
        return []
    earlier = {_bands(table): table for table in printed_card(before.decider).tables}
    lines = []
    for table in printed_card(after.decider).tables:
        was = earlier.get(_bands(table), table)
        moved = [(old, new) for old, new in zip(was.rows, table.rows, strict=True) if old.points != new.points]
        if moved:
            rows = (
                f"from {card_points(old.points)} to {card_points(new.points)} ({' and '.join(new.cells)})"
                for old, new in moved
            )
            largest = max(abs(new.points - old.points) for old, new in moved)
            lines.append((largest, f"The points for {_names(table.features)} go {'; '.join(rows)}."))
    return [line for _, line in sorted(lines, reverse=True)]


def _bands(table: CardTable) -> tuple[tuple[str, ...], ...]:
    """A table without its points."""
    return tuple(table.features), *(tuple(row.cells) for row in table.rows)


def _of_wording(before: Version, after: Version) -> Iterator[str]:
    """The old and the new of all that applicants are told, and of the limits on advice."""
    for column in after.decider.columns:
        old = before.content.feature_info.get(column.name, FeatureInfo())
        new = after.content.feature_info.get(column.name, FeatureInfo())
        for field, value in asdict(new).items():
            yield from _reworded(f"The {_FIELDS.get(field, field)} of {column.name!r}", getattr(old, field), value)
    earlier = {rule.name: rule for rule in before.decider.policy.rules}
    for rule in after.decider.policy.rules:
        was = earlier.get(rule.name)
        yield from _reworded(f"The reason of the rule {rule.name!r}", was and was.reason, rule.reason)
        yield from _reworded(f"The reason code of the rule {rule.name!r}", was and was.reason_code, rule.reason_code)
    yield from _reworded("The notice's heading", before.content.notice.heading, after.content.notice.heading)
    yield from _reworded("The notice's closing text", before.content.notice.closing, after.content.notice.closing)


def _reworded(subject: str, old: object, new: object) -> Iterator[str]:
    """A sentence with both texts, if they differ. Long ones are quoted from just before their first difference."""
    was, now = ("" if value is None else str(value) for value in (old, new))
    if was != now:
        is_long = max(len(was), len(now)) > _LONGEST_QUOTE
        start = max(len(commonprefix([was, now])) - _LEAD_IN, 0) if is_long else 0  # noqa: RUF071 (these are no paths)
        yield f"{subject} is {_quote(now, start)}, and was {_quote(was, start)}."


def _quote(text: str, start: int) -> str:
    end = start + _LONGEST_QUOTE
    return f"“{'…' if start else ''}{text[start:end]}{'…' if text[end:] else ''}”" if text else "not set"


def _names(names: list[str]) -> str:
    return ", ".join(map(repr, names))
