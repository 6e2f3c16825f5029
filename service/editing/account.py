"""What an edited version says of how it was made, whether it is stored or only previewed."""

from dataclasses import replace

from whytree.core.analysis.monitoring.drift import DriftBaseline
from whytree.core.analysis.statistics.metrics import Metrics, evaluate
from whytree.service.building.warnings import POLICY_WARNINGS, policy_warnings
from whytree.service.editing.changes import Edited
from whytree.service.kit.access.callers import ANONYMOUS, Caller
from whytree.service.kit.database.database import now
from whytree.service.registry.content import Content, Edit, Method, Scores
from whytree.service.registry.version import Version

_FOUND_AGAIN = (*POLICY_WARNINGS, "codes_compared", "hand_points", "edit_miscalibrated", "alternative_refitted")
_FIGURES_KEPT = ("auc", "ks", "brier", "accuracy", "favorable_rate", "rmse", "mae", "r2")


def record_of(parent: Version, edited: Edited, reason: str, caller: Caller) -> Edit:
    """What the new version keeps of this edit."""
    return Edit(
        edited_from=parent.number,
        edited_by=caller.name,
        edited_at=now(),
        reason=reason.strip(),
        changes=edited.changes,
        before=_figures(parent.content.report.metrics.test),
        after=_figures(edited.test_metrics),
    )


def _figures(metrics: Metrics | None) -> dict[str, float]:
    return {name: figure for name in _FIGURES_KEPT if (figure := getattr(metrics, name, None)) is not None}


def method_after(parent: Version, edited: Edited, record: Edit) -> Method:
    """The account of how the new version was made: its parent's training, and every edit since."""
    report = parent.content.report
    warnings = [warning for warning in report.warnings if warning.code not in _FOUND_AGAIN]
    warnings += edited.fit.warnings
    train = edited.ruled_rows.train
    warnings += policy_warnings(edited.decider, train, None, parent.content.protected)
    inherited = {field: getattr(report, field) for field in Method.model_fields}
    # These describe the parent's own model, or how its cutoff was found.
    for field in ("pruning", "instability", "approval_rate", "alternative_to", "search", "revised_from"):
        del inherited[field]
    own = {
        "directions": edited.directions,
        "safeguards": edited.fit.safeguards,
        "edited_from": parent.number,
        "edits": [*report.edits, record],
        "tables": edited.tables,
        "warnings": warnings,
    }
    return Method(**inherited | own)


def setup_after(content: Content, edited: Edited) -> Content:
    """The parent's setup, in which the directions that count as given are those that the edits left or gave."""
    given = [*content.monotonic, *(name for name, table in edited.tables.items() if table and table.direction)]
    ordered = {column.name for column in edited.fit.model.columns if column.is_ordered}
    monotonic = {name: edited.directions.get(name, "none") for name in given if name in ordered}
    return content.model_copy(update={"monotonic": monotonic})


def unsaved_version(parent: Version, edited: Edited) -> Version:
    """The edited model as a version, with only as much worked out afresh as readiness reads."""
    content = parent.content
    train = edited.ruled_rows.train
    scores = Scores(train=evaluate(edited.decider, train.X, train.y, train.weight), test=edited.test_metrics)
    inputs = {column.name for column in edited.decider.model.columns}
    baselines = zip(parent.model.columns, content.drift.features, strict=True)
    drift = DriftBaseline([baseline for column, baseline in baselines if column.name in inputs])
    method = method_after(parent, edited, record_of(parent, edited, "", ANONYMOUS))
    figures = {"metrics": scores, "favorable_rate": scores.train.favorable_rate}
    report = content.report.model_copy(update=dict(method) | figures)
    content = setup_after(content, edited).model_copy(update={"report": report, "drift": drift})
    return replace(parent, decider=edited.decider, content=content)
