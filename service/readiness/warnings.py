"""The warnings that a version was made with, as concerns."""

import re
from collections.abc import Collection, Iterator, Sequence

from whytree.core.kit.feedback import Notice
from whytree.service.kit.context import Context
from whytree.service.readiness.cures import cures_for
from whytree.service.readiness.faults import concern, quoted
from whytree.service.registry.cache import load_version
from whytree.service.registry.schemas import Concern
from whytree.service.registry.version import Version

_NEED_NO_ACTION = ("looks_protected", "constant_column", "nodes_added")
_CHECKED_AFRESH = ("target_leak", "protected_feature", "protected_rule", "one_decision", "hand_points", "ungraded")
_OF_ROWS = ("missing_target", "task_inferred", "test_rows_left_out", "undated_rows")
# A remedy here replaces any advice of the warning's own that names an option of the API.
_REMEDIES = {
    "approval_rate_missed": "Choose a cutoff from the table of cutoffs.",
    "codes_compared": "Train again with the automatic search, which sets codes apart.",
    "empty_refer_band": "Revise the band, using the table of cutoffs.",
    "edit_miscalibrated": "Choose a split that goes with the feature's direction, or evaluate it on later loans.",
    "identifier": "{Remove}.",
    "many_classes": "If it is a status, train again with its values sorted into good, bad and ignored.",
    "missing_target": "Check that they are no different in kind from the rest, as unfinished loans would be.",
    "no_signal": "Train again with other columns, or more rows.",
    "no_test_rows": "Evaluate it on other rows.",
    "not_measured": "Evaluate it on a data set to see that.",
    "relabelling_dropped": "Audit it again.",
    "target_leak_by_missing": "Check that it is never filled in or cleared after the outcome. If it is, {remove_leak}.",
    "test_rows_left_out": "Check that they are no different in kind from the rest.",
    "tested_on_training_file": "Evaluate it on other rows.",
    "undated_rows": "Give them dates, or remove them, and train again.",
}
_SENTENCE_END = re.compile(r"(?<=[.?]) (?=[A-Z])")
_NAMES_AN_OPTION = re.compile(r"`\w+`|\b(?:refer_from|feature_info)\b|\bin features\b")


def warnings_of(ctx: Context, version: Version) -> list[Notice]:
    """The warnings that bear on a version. One about a column that was left out does not.

    An alternative learned from its baseline's rows, so what was found in those columns holds for it too.
    """
    report = version.content.report
    warnings = list(report.warnings)
    if report.alternative_to is not None and not version.imported:
        baseline = load_version(ctx, version.name, report.alternative_to)
        warnings += [each for each in baseline.content.report.warnings if each.column is not None]
    inputs = {column.name for column in version.decider.columns}
    kept = (each for each in warnings if each.column is None or each.column in inputs or each.code in _OF_ROWS)
    return list({(each.code, each.column or each.message): each for each in kept}.values())


def without_advice(message: str) -> str:
    """A warning without the sentences that tell a program which option to send."""
    first, *others = _SENTENCE_END.split(message)
    return " ".join([first, *(sentence for sentence in others if not _NAMES_AN_OPTION.search(sentence))])


def hand_points(warnings: Sequence[Notice]) -> Iterator[Concern]:
    """One concern for all the tables whose hand points have moved the probabilities."""
    if moved := [warning for warning in warnings if warning.code == "hand_points"]:
        names = [warning.column or "" for warning in moved]
        others = f" The same holds in {quoted(names[1:])}." if names[1:] else ""
        remedy = "If that is meant, choose the cutoff by the outcomes in the table of cutoffs. If not, undo that edit."
        yield concern("hand_points", f"{moved[0].message}{others} {remedy}", names)


def other_warnings(version: Version, warnings: Sequence[Notice], to_go: Collection[str]) -> Iterator[Concern]:
    """A concern for each warning that needs action and is stated nowhere else. Features `to_go` are not mentioned."""
    used = {version.decider.columns[feature].name for feature in version.decider.used_features}
    for warning in warnings:
        column = None if warning.code in _OF_ROWS else warning.column
        if warning.code in (*_NEED_NO_ACTION, *_CHECKED_AFRESH):
            continue
        if column is not None and (column in to_go or column not in used):
            continue
        remedy = cures_for(version).fill(_REMEDIES.get(warning.code, ""))
        text = f"{without_advice(warning.message)} {remedy}" if remedy else warning.message.replace("`", "")
        yield concern(warning.code, text, [] if column is None else [column])
