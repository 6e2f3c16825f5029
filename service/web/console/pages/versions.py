"""A version's pages, one for each tab that has no module of its own."""

from functools import partial
from typing import Any

from fastapi import APIRouter, Response
from markupsafe import Markup

from whytree.core.analysis.export.readable.card import printed_card
from whytree.core.analysis.export.runnable.sql import sql_outputs
from whytree.core.schema.formulas import parts_behind
from whytree.service.charts import populations, quality
from whytree.service.charts.splits import decision_regions, fitted_curve
from whytree.service.kit.context import AppContext, Context
from whytree.service.kit.errors import suggestion
from whytree.service.kit.http.heavy import heavy
from whytree.service.monitoring.drift import version_drift
from whytree.service.monitoring.schemas import DriftQuery
from whytree.service.readiness.checklist import readiness_of
from whytree.service.registry.cache import load_version
from whytree.service.registry.exports import FORMATS, check_output, written
from whytree.service.registry.names import ModelName, VersionNumber
from whytree.service.registry.schemas import TreeFormat
from whytree.service.registry.transfer import export_version
from whytree.service.registry.version import Version
from whytree.service.registry.versions import get_version
from whytree.service.web.console.concerns import feature_links
from whytree.service.web.console.control import control_view
from whytree.service.web.console.filters import at_version
from whytree.service.web.console.forms import Form
from whytree.service.web.console.messages import for_a_card
from whytree.service.web.console.rendering import attachment, page
from whytree.service.web.console.subjects import sample_of, subject_of
from whytree.service.web.console.tree_view import tree_view
from whytree.service.web.console.visits import LATEST_DECISIONS, AuditorVisit, Visit

router = APIRouter(prefix="/console/models/{name}/versions/{number}")


def version_page(
    ctx: Context, visit: Visit, version: Version, template: str, form: Form | None = None, **values: Any
) -> Response:
    """A page under the version's heading and tabs."""
    control = control_view(ctx, visit, version.name)
    detail = get_version(ctx, version.name, version.number)
    model = {
        "model_features": [column.name for column in version.model.columns],
        "fixed_formulas": {name: formula.text for name, formula in version.fixed_formulas.items()},
    }
    return page(visit, template, form, version=detail, control=control, **model, **values)


def linked_tree(version: Version, **options: Any) -> str:
    """The tree, with each node a link to its page."""
    return tree_view(version.decider, link=partial(at_version, version.name, version.number, "nodes"), **options)


def tree_with_path(version: Version, leaf: int | None) -> str | None:
    """The tree with the way to a leaf lit. None for a scorecard's decision, which has no one leaf."""
    return None if leaf is None else linked_tree(version, path=version.model.trees[0].path_to(leaf))


@router.get("")
@heavy("page")
def tree_page(ctx: AppContext, visit: AuditorVisit, name: ModelName, number: VersionNumber) -> Response:
    """The version's readiness, and its tree or its card of points."""
    version = load_version(ctx, name, number)
    concerns: dict[str, Any] = {"readiness": readiness_of(ctx, version), "links": feature_links(ctx, visit, version)}
    if version.model.card:
        card = printed_card(version.decider, version.content.feature_info, version.content.readings)
        return version_page(ctx, visit, version, "version_scorecard", card=card, **concerns)
    return version_page(ctx, visit, version, "version_tree", tree=linked_tree(version), **concerns)


@router.get("/quality")
@heavy("page")
def quality_page(ctx: AppContext, visit: AuditorVisit, name: ModelName, number: VersionNumber) -> Response:
    """The version's scores and their charts, and how it was chosen."""
    version = load_version(ctx, name, number)
    subject = subject_of(version)
    report = version.content.report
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
    """Charts of what the model gives over two features, which start as the two that it relies on most."""
    version = load_version(ctx, name, number)
    if not version.content.drift.features:
        return version_page(ctx, visit, version, "version_without_rows", tab="regions")
    subject = subject_of(version)
    sample = sample_of(ctx, version)
    importances = version.content.report.importances
    names = sorted((column.name for column in version.model.columns), key=lambda name: -importances.get(name, 0.0))
    x = visit.query.get("x", names[0])
    y = visit.query.get("y", names[1] if len(names) > 1 else "")
    form = Form([("x", x), ("y", y)])
    regions = curve = None
    for field, feature in form.pairs:
        if feature not in names and (feature or field == "x"):
            form.refuse(field, f"The model has no feature {feature[:80]!r}. {suggestion(feature, names)}")
    if form.errors:
        return version_page(ctx, visit, version, "version_regions", form, regions=None, curve=None, tied=[])
    with form.checking(blame="y"):
        regions = decision_regions(subject, sample, x, y) if y else None
        curve = fitted_curve(subject, sample, x)
    formulas = version.decider.model_formulas
    parts = {name: set(parts_behind(name, formulas)) & set(names) for name in names}
    tied = [name for name in names if parts[name] and {x, y} & {name, *parts[name]}]
    return version_page(ctx, visit, version, "version_regions", form, regions=regions, curve=curve, tied=tied)


@router.get("/drift")
@heavy("page")
def drift_page(ctx: AppContext, visit: AuditorVisit, name: ModelName, number: VersionNumber) -> Response:
    """How far recorded decisions have moved from the training rows, with one feature in full."""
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
        overview = populations.drift(drift.features)
        detail = populations.feature_drift(chosen)
    return version_page(
        ctx, visit, version, "version_drift", drift=drift, overview=overview, chosen=chosen, detail=detail
    )


@router.get("/details")
@heavy("page")
def details_page(ctx: AppContext, visit: AuditorVisit, name: ModelName, number: VersionNumber) -> Response:
    """The version's origin, parameters, features and downloads."""
    version = load_version(ctx, name, number)
    report = version.content.report
    given = vars(report.params)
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
    output: str | None = None,
) -> Response:
    """The version as a file: its whole export for `json`, or else its model in that format."""
    check_output(format, output)
    if format == "json":
        headers = attachment(f"{name}-{number}.json")
        return Response(export_version(ctx, name, number), headers=headers, media_type="application/json")
    stem = f"{name}-{number}-{output}" if output else f"{name}-{number}"
    headers = attachment(f"{stem}.{FORMATS[format].extension}")
    content = written(load_version(ctx, name, number), format, output)
    return Response(content, headers=headers, media_type=FORMATS[format].media_type)
