"""A version's pages, one for each tab, and a page for each node of its tree."""

from functools import partial
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Query, Response

from whytree.core.columns import label_key
from whytree.core.explain.equation import equation_of
from whytree.core.explain.paths import favorable_at, prediction_at, probabilities_at
from whytree.core.explain.phrases import Phrases
from whytree.core.export.captions import ESTIMATE_NOTE, is_estimated
from whytree.core.grow import FeatureSplit, quoted, split_made
from whytree.service.charts import populations, quality
from whytree.service.charts.splits import decision_regions, fitted_curve, threshold_gains
from whytree.service.console.filters import at_version
from whytree.service.console.forms import Form
from whytree.service.console.rendering import attachment, page
from whytree.service.console.subjects import sample_of, subject_of
from whytree.service.console.tree_view import tree_view
from whytree.service.console.visits import LATEST_DECISIONS, AuditorVisit, Visit
from whytree.service.context import AppContext, Context
from whytree.service.errors import NotFound
from whytree.service.heavy import hand_over
from whytree.service.models.cache import load_version
from whytree.service.models.inspection import TEXT_FORMATS, check_node, splits_at
from whytree.service.models.names import PRODUCTION, ModelName, VersionNumber
from whytree.service.models.registry import get_model, get_version
from whytree.service.models.schemas import TreeFormat
from whytree.service.models.transfer import export_version
from whytree.service.models.version import Version
from whytree.service.monitoring.drift import version_drift
from whytree.service.monitoring.schemas import DriftQuery
from whytree.service.training.rows import version_rows

router = APIRouter(prefix="/console/models/{name}/versions/{number}")

_RULES_A_PAGE = 64
_SPLITS_SHOWN = 30


def version_page(
    ctx: Context, visit: Visit, version: Version, template: str, form: Form | None = None, **values: Any
) -> Response:
    """A page under the version's heading and tabs."""
    live = PRODUCTION in get_model(ctx, version.name).aliases
    return page(visit, template, form, version=get_version(ctx, version.name, version.number), live=live, **values)


def linked_tree(version: Version, **options: Any) -> str:
    """The tree, with each node a link to its page."""
    return tree_view(version.model, link=partial(at_version, version.name, version.number, "nodes"), **options)


def node_figures(version: Version, node: int) -> dict[str, Any]:
    model, phrases = version.model, Phrases(version.content.wording, version.content.feature_info)
    return {
        "id": node,
        "rule": version.explainer.rule(node),
        "samples": int(model.tree.samples[node]),
        "share": model.tree.samples[node] / model.tree.samples[0],
        "counts": dict(zip(map(label_key, model.classes), model.tree.counts[node].tolist(), strict=True)),
        "prediction": prediction_at(model, node),
        "probabilities": probabilities_at(model, node),
        "favorable": favorable_at(model, node),
        "relabelled": model.relabelled[node],
        "equation": equation_of(model, node, phrases) if model.tree.is_leaf[node] else None,
    }


@router.get("")
def tree_page(ctx: AppContext, visit: AuditorVisit, name: ModelName, number: VersionNumber) -> Response:
    hand_over("page")
    version = load_version(ctx, name, number)
    return version_page(ctx, visit, version, "version_tree", tree=linked_tree(version))


@router.get("/rules")
def rules_page(
    ctx: AppContext, visit: AuditorVisit, name: ModelName, number: VersionNumber, start: Annotated[int, Query(ge=0)] = 0
) -> Response:
    hand_over("page")
    version = load_version(ctx, name, number)
    tree, end = version.model.tree, start + _RULES_A_PAGE
    largest_first = tree.leaves[np.argsort(-tree.samples[tree.leaves], kind="stable")].tolist()
    if start >= len(largest_first):
        raise NotFound("unknown_rule", f"There is no rule {start + 1:,}. This tree has {len(largest_first):,}.")
    leaves = [node_figures(version, leaf) for leaf in largest_first[start:end]]
    following = end if end < len(largest_first) else None
    return version_page(ctx, visit, version, "version_rules", leaves=leaves, start=start, following=following)


@router.get("/quality")
def quality_page(ctx: AppContext, visit: AuditorVisit, name: ModelName, number: VersionNumber) -> Response:
    hand_over("page")
    version = load_version(ctx, name, number)
    subject, report = subject_of(version), version.content.report
    sample = None if version.model.classes else sample_of(ctx, version)
    charts = {
        "What the tree relies on": quality.importances(report.importances),
        "Confusion matrix": quality.confusion_matrix(subject),
        "ROC curve": quality.roc(subject),
        "Calibration": quality.calibration(subject),
        "Predicted against actual": quality.predicted_against_actual(subject, sample),
        "Validation curve": quality.validation_curve(report.selection),
    }
    return version_page(ctx, visit, version, "version_quality", charts=charts)


@router.get("/regions")
def regions_page(ctx: AppContext, visit: AuditorVisit, name: ModelName, number: VersionNumber) -> Response:
    hand_over("page")
    version = load_version(ctx, name, number)
    subject, sample, importances = subject_of(version), sample_of(ctx, version), version.content.report.importances
    names = sorted((column.name for column in version.model.columns), key=lambda name: -importances.get(name, 0.0))
    first, second, *_ = [*names, ""]
    x, y = visit.query.get("x", first), visit.query.get("y", second)
    form, regions, curve = Form([("x", x), ("y", y)]), None, None
    with form.checking():
        regions = decision_regions(subject, sample, x, y) if y else None
        curve = fitted_curve(subject, sample, x)
    return version_page(ctx, visit, version, "version_regions", form, regions=regions, curve=curve)


@router.get("/drift")
def drift_page(ctx: AppContext, visit: AuditorVisit, name: ModelName, number: VersionNumber) -> Response:
    hand_over("page")
    form, drift, overview, chosen, detail = visit.query, None, None, None, None
    with form.checking():
        drift = version_drift(
            ctx, name, number, DriftQuery.model_validate(form.filled("from", "to") | {"limit": LATEST_DECISIONS})
        )
    if drift and drift.population.rows:
        chosen = visit.chosen("feature", {each.feature: each for each in drift.features}) or drift.features[0]
        overview, detail = populations.drift(drift.features), populations.feature_drift(chosen)
    version = load_version(ctx, name, number)
    return version_page(
        ctx, visit, version, "version_drift", drift=drift, overview=overview, chosen=chosen, detail=detail
    )


@router.get("/details")
def details_page(ctx: AppContext, visit: AuditorVisit, name: ModelName, number: VersionNumber) -> Response:
    version = load_version(ctx, name, number)
    params = Form.of_request(vars(version.content.report.params)).pairs
    return version_page(ctx, visit, version, "version_details", params=params)


@router.get("/download/{format}")
def download_version(
    ctx: AppContext, visit: AuditorVisit, name: ModelName, number: VersionNumber, format: TreeFormat
) -> Response:
    hand_over("page")
    headers = attachment(f"{name}-{number}.{'txt' if format == 'text' else format}")
    if format == "json":
        return Response(export_version(ctx, name, number), headers=headers, media_type="application/json")
    write, media_type = TEXT_FORMATS[format]
    return Response(write(load_version(ctx, name, number).model), headers=headers, media_type=media_type)


@router.get("/nodes/{node}")
def node_page(ctx: AppContext, visit: AuditorVisit, name: ModelName, number: VersionNumber, node: int) -> Response:
    hand_over("page")
    version = load_version(ctx, name, number)
    check_node(version, node)
    model, tree = version.model, version.model.tree
    tested = None if tree.is_leaf[node] else model.columns[tree.feature[node]].name
    made = quoted([split_made(tree, model.columns, node)], model.columns)[0] if tested else None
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
        children=[node_figures(version, child) for child in tree.children(node)[:_SPLITS_SHOWN]],
        ancestors=tree.path_to(node)[:-1],
        impurity=tree.impurity[node],
        gain=tree.gain[node],
        estimate_note=ESTIMATE_NOTE if is_estimated(model) else None,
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
