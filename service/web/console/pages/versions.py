"""A version's pages, one for each tab, and a page for each node of its tree."""

from functools import partial
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Query, Response
from markupsafe import Markup

from whytree.core.analysis.export.readable.captions import ESTIMATE_NOTE, is_estimated
from whytree.core.analysis.export.readable.card import printed_card
from whytree.core.analysis.export.runnable.sql import SqlOutput, sql_outputs
from whytree.core.learn.exact import FeatureSplit, quoted, split_made
from whytree.core.policy.actions import ACTIONS, Action
from whytree.core.policy.policy import Decider
from whytree.core.schema.columns import label_key
from whytree.service.charts import populations, quality
from whytree.service.charts.splits import decision_regions, fitted_curve, threshold_gains
from whytree.service.kit.context import AppContext, Context
from whytree.service.kit.errors import NotFound, suggestion
from whytree.service.kit.http.heavy import heavy
from whytree.service.monitoring.drift import version_drift
from whytree.service.monitoring.schemas import DriftQuery
from whytree.service.populations.rows import version_rows
from whytree.service.registry.cache import load_version
from whytree.service.registry.exports import FORMATS, check_node, check_output, written
from whytree.service.registry.names import PRODUCTION, ModelName, VersionNumber
from whytree.service.registry.schemas import TreeFormat
from whytree.service.registry.transfer import export_version
from whytree.service.registry.version import Version
from whytree.service.registry.versions import get_model, get_version
from whytree.service.training.splits import splits_at
from whytree.service.web.console.filters import at_version
from whytree.service.web.console.forms import Form
from whytree.service.web.console.messages import for_a_card
from whytree.service.web.console.rendering import attachment, go_to, page
from whytree.service.web.console.subjects import sample_of, subject_of
from whytree.service.web.console.tree_view import tree_view
from whytree.service.web.console.visits import LATEST_DECISIONS, AuditorVisit, Visit

router = APIRouter(prefix="/console/models/{name}/versions/{number}")

_RULES_A_PAGE = 64
_SPLITS_SHOWN = 30


def version_page(
    ctx: Context, visit: Visit, version: Version, template: str, form: Form | None = None, **values: Any
) -> Response:
    """A page under the version's heading and tabs."""
    live = PRODUCTION in get_model(ctx, version.name).aliases
    detail = get_version(ctx, version.name, version.number)
    return page(visit, template, form, version=detail, live=live, **values)


def linked_tree(version: Version, **options: Any) -> str:
    """The tree, with each node a link to its page."""
    return tree_view(version.decider, link=partial(at_version, version.name, version.number, "nodes"), **options)


def tree_with_path(version: Version, leaf: int | None) -> str | None:
    """None for a scorecard's decision, which has no one leaf."""
    return None if leaf is None else linked_tree(version, path=version.model.trees[0].path_to(leaf))


def _action_below(decider: Decider, node: int) -> Action | None:
    """The action that every leaf at or under the node gives. None if they differ, or there is no favorable label."""
    if decider.favorable is None:
        return None
    tree = decider.model.trees[0]
    actions = set[Action]()
    waiting = [node]
    while waiting and len(actions) < 2:
        current = waiting.pop()
        waiting.extend(tree[current].children)
        if tree[current].is_leaf:
            actions.add(ACTIONS[decider.segment_actions[current]])
    return actions.pop() if len(actions) == 1 else None


def node_figures(version: Version, node: int) -> dict[str, Any]:
    decider, model, tree = version.decider, version.model, version.model.trees[0]
    return {
        "id": node,
        "rule": version.explainer.rule(node),
        "is_counted": tree[0].samples > 0,  # an imported tree may have no rows, and then only its leaves have figures
        "has_answer": tree[0].samples > 0 or tree[node].is_leaf,
        "samples": tree[node].samples,
        "share": tree[node].samples / max(tree[0].samples, 1),
        "counts": dict(zip(map(label_key, model.classes), tree[node].counts, strict=True)),
        "prediction": decider.prediction_at(node),
        "probabilities": decider.probabilities_at(node),
        "action": _action_below(decider, node),
        "relabelled": node in decider.relabelled,
        "unanswered": bool(decider.unanswered[node]),
        "equation": version.explainer.equation(node) if tree[node].is_leaf else None,
    }


@router.get("")
@heavy("page")
def tree_page(ctx: AppContext, visit: AuditorVisit, name: ModelName, number: VersionNumber) -> Response:
    version = load_version(ctx, name, number)
    if version.model.card:
        card = printed_card(version.decider, version.content.feature_info)
        return version_page(ctx, visit, version, "version_scorecard", card=card)
    return version_page(ctx, visit, version, "version_tree", tree=linked_tree(version))


@router.get("/rules")
@heavy("page")
def rules_page(
    ctx: AppContext, visit: AuditorVisit, name: ModelName, number: VersionNumber, start: Annotated[int, Query(ge=0)] = 0
) -> Response:
    version = load_version(ctx, name, number)
    model, end = version.model, start + _RULES_A_PAGE
    if model.card:  # its tables are its rules
        return go_to(at_version(name, number))
    largest_first = model.segments[np.argsort(-model.samples[model.segments], kind="stable")].tolist()
    if start >= len(largest_first):
        raise NotFound("unknown_rule", f"There is no rule {start + 1:,}. This tree has {len(largest_first):,}.")
    leaves = [node_figures(version, leaf) for leaf in largest_first[start:end]]
    following = end if end < len(largest_first) else None
    return version_page(ctx, visit, version, "version_rules", leaves=leaves, start=start, following=following)


@router.get("/quality")
@heavy("page")
def quality_page(ctx: AppContext, visit: AuditorVisit, name: ModelName, number: VersionNumber) -> Response:
    version = load_version(ctx, name, number)
    subject, report = subject_of(version), version.content.report
    sample = None if version.model.classes else sample_of(ctx, version)
    charts = {
        f"What the {version.model.family} relies on": quality.importances(report.importances),
        "Confusion matrix": quality.confusion_matrix(subject),
        "ROC curve": quality.roc(subject),
        "Calibration": quality.calibration(subject),
        "Predicted against actual": quality.predicted_against_actual(subject, sample),
        "Validation curve": quality.validation_curve(report.selection),
    }
    if version.model.card and (curve := charts["Validation curve"]):
        charts["Validation curve"] = Markup(for_a_card(curve))
    return version_page(ctx, visit, version, "version_quality", charts=charts)


@router.get("/regions")
@heavy("page")
def regions_page(ctx: AppContext, visit: AuditorVisit, name: ModelName, number: VersionNumber) -> Response:
    version = load_version(ctx, name, number)
    if not version.content.drift.features:
        return version_page(ctx, visit, version, "version_without_rows", tab="regions")
    subject, sample, importances = subject_of(version), sample_of(ctx, version), version.content.report.importances
    names = sorted((column.name for column in version.model.columns), key=lambda name: -importances.get(name, 0.0))
    first, second, *_ = [*names, ""]
    x, y = visit.query.get("x", first), visit.query.get("y", second)
    form, regions, curve = Form([("x", x), ("y", y)]), None, None
    for field, feature in form.pairs:
        if feature not in names and (feature or field == "x"):
            form.refuse(field, f"The model has no feature {feature[:80]!r}. {suggestion(feature, names)}")
    if form.errors:
        return version_page(ctx, visit, version, "version_regions", form, regions=None, curve=None)
    with form.checking(blame="y"):
        regions = decision_regions(subject, sample, x, y) if y else None
        curve = fitted_curve(subject, sample, x)
    return version_page(ctx, visit, version, "version_regions", form, regions=regions, curve=curve)


@router.get("/drift")
@heavy("page")
def drift_page(ctx: AppContext, visit: AuditorVisit, name: ModelName, number: VersionNumber) -> Response:
    version = load_version(ctx, name, number)
    if not version.content.drift.features:
        return version_page(ctx, visit, version, "version_without_rows", tab="drift")
    drift = visit.query.submit(
        read=lambda typed: DriftQuery.model_validate(typed.period() | {"limit": LATEST_DECISIONS}),
        act=lambda query: version_drift(ctx, name, number, query),
    )
    overview = chosen = detail = None
    if drift and drift.population.rows:
        chosen = visit.chosen("feature", {each.feature: each for each in drift.features}) or drift.features[0]
        overview, detail = populations.drift(drift.features), populations.feature_drift(chosen)
    return version_page(
        ctx, visit, version, "version_drift", drift=drift, overview=overview, chosen=chosen, detail=detail
    )


@router.get("/details")
@heavy("page")
def details_page(ctx: AppContext, visit: AuditorVisit, name: ModelName, number: VersionNumber) -> Response:
    version = load_version(ctx, name, number)
    report, given = version.content.report, vars(version.content.report.params)
    if version.model.card and report.selection:
        given = next((each.params for each in report.selection.candidates if each.chosen), given)
    params = Form.of_request(given).pairs
    return version_page(ctx, visit, version, "version_details", params=params, outputs=sql_outputs(version.decider))


@router.get("/download/{format}")
@heavy("page")
def download_version(
    ctx: AppContext,
    visit: AuditorVisit,
    name: ModelName,
    number: VersionNumber,
    format: TreeFormat,
    output: SqlOutput | None = None,
) -> Response:
    check_output(format, output)
    if format == "json":
        headers = attachment(f"{name}-{number}.json")
        return Response(export_version(ctx, name, number), headers=headers, media_type="application/json")
    headers = attachment(f"{name}-{number}{f'-{output}' if output else ''}.{FORMATS[format].extension}")
    content = written(load_version(ctx, name, number), format, output)
    return Response(content, headers=headers, media_type=FORMATS[format].media_type)


@router.get("/nodes/{node}")
@heavy("page")
def node_page(ctx: AppContext, visit: AuditorVisit, name: ModelName, number: VersionNumber, node: int) -> Response:
    version = load_version(ctx, name, number)
    if version.model.card:  # its tables are its nodes
        return go_to(at_version(name, number))
    check_node(version, node)
    model, tree = version.model, version.model.trees[0]
    tested = None if tree[node].is_leaf else model.columns[tree[node].feature].name
    made = quoted([split_made(model, node)], model.columns)[0] if tested else None
    obstacle, splits, feature, gains = Form(), [], None, None
    with obstacle.checking():  # an imported version has no rows to split again
        others = [split for split in splits_at(ctx, version, node).items if not (made and _parts_alike(split, made))]
        splits = sorted([*filter(None, [made]), *others[:_SPLITS_SHOWN]], key=lambda split: -split.gain)
        ordered = [split.feature for split in splits if split.threshold is not None]
        feature = visit.query.get("feature") or (tested if tested in ordered else next(iter(ordered), None))
        if feature:
            gains = threshold_gains(
                model, version_rows(ctx, version).train, version.content.report.params, node, feature
            )
    return version_page(
        ctx,
        visit,
        version,
        "node",
        node=node_figures(version, node),
        children=[node_figures(version, child) for child in tree[node].children[:_SPLITS_SHOWN]],
        ancestors=tree.path_to(node)[:-1],
        impurity=tree[node].impurity,
        gain=tree[node].gain,
        estimate_note=ESTIMATE_NOTE if is_estimated(version.decider) else None,
        tested=tested,
        splits=splits,
        made=made,
        feature=feature,
        gains=gains,
        obstacles=obstacle.errors.values(),
        tree=linked_tree(version, root=node, current=node, compact=True) if tested else None,
    )


def _parts_alike(one: FeatureSplit, other: FeatureSplit) -> bool:
    """Whether they part the rows in the same way, as two thresholds between the same two values do."""
    same_sizes = sorted(one.samples or []) == sorted(other.samples or [])
    return one.feature == other.feature and same_sizes and bool(np.isclose(one.gain, other.gain, atol=0))
