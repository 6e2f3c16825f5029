"""The pages that start an evaluation and show one, and the card of a model's health."""

from collections.abc import Mapping
from typing import Any

from fastapi import APIRouter, Response
from fastapi.responses import HTMLResponse
from markupsafe import Markup

from whytree.core.schema.reading import Reading
from whytree.service.charts import health, populations
from whytree.service.evaluations.findings import event_of
from whytree.service.evaluations.health import health_of
from whytree.service.evaluations.schemas import Evaluation, EvaluationRequest
from whytree.service.evaluations.store import EVALUATIONS, check_evaluation, start_evaluation
from whytree.service.kit.context import AppContext, Context
from whytree.service.kit.http.heavy import heavy
from whytree.service.kit.http.schemas import Text
from whytree.service.ledger.reading.dates import dates_sent
from whytree.service.registry.archive import ArchiveQuery
from whytree.service.registry.cache import load_version
from whytree.service.registry.names import ModelName, VersionNumber
from whytree.service.registry.version import Version
from whytree.service.validation.report import render_report
from whytree.service.web.console.forms import DECISIONS, TEST_ROWS, Form, Posted
from whytree.service.web.console.pages.jobs import start_once
from whytree.service.web.console.pages.versions import version_page
from whytree.service.web.console.rendering import attachment, page
from whytree.service.web.console.subjects import datasets_for, decisions_by_its_model, spare_columns
from whytree.service.web.console.visits import AuditorVisit, Visit

router = APIRouter(prefix="/console")

_START = "/models/{name}/versions/{number}/evaluate"
_RECENT = 8
_ENOUGH_DECISIONS = 100  # with fewer, a later data set says more


def health_card(ctx: Context, name: str) -> dict[str, Any]:
    """What a model's page shows of production's health, and its recent evaluations."""
    standing = health_of(ctx, name)
    chart = None
    if standing.evaluation:
        latest = EVALUATIONS.get(ctx, standing.evaluation.id)
        chart = _over_time(latest, event_of(load_version(ctx, name, latest.version).decider))
    recent = EVALUATIONS.page(ctx, ArchiveQuery(model=name, limit=_RECENT)).items
    return {"standing": standing, "over_time": chart, "evaluations": recent}


@router.get(_START)
@heavy("page")
def new_evaluation_page(ctx: AppContext, visit: AuditorVisit, name: ModelName, number: VersionNumber) -> Response:
    """The form that starts an evaluation, over the version's past ones."""
    version = load_version(ctx, name, number)
    return _new_evaluation_page(ctx, visit, version, _defaults(ctx, version))


@router.post(_START)
@heavy("check")
def evaluate(ctx: AppContext, visit: AuditorVisit, name: ModelName, number: VersionNumber, form: Posted) -> Response:
    """Start an evaluation, or show the form again with its mistakes."""
    version = load_version(ctx, name, number)

    def check(request: EvaluationRequest) -> None:
        if "dataset" not in form.errors:  # or it would be of the test rows, which nobody chose
            check_evaluation(ctx, request)

    if not form.get("dataset"):
        form.refuse("dataset", "Choose the rows to evaluate it on.")
    if form.get("by.every") and not form.get("by.column") and form.get("dataset") != DECISIONS:
        form.refuse("by.column", "Choose a column of dates, or evaluate the rows all together.")
    started = form.submit(
        read=lambda typed: _request(typed, version),
        act=lambda request: start_once(ctx, visit, request, start_evaluation),
        check=check,
    )
    return started or _new_evaluation_page(ctx, visit, version, form)


def _request(form: Form, version: Version) -> EvaluationRequest:
    """The request that the form makes.

    With no period chosen, the rows are taken all together, whatever column of dates is chosen.
    """
    request = {"model": version.reference} | form.population()
    if form.get("by.every") and (form.get("by.column") or "decisions" in request):
        request["by"] = form.filled("every", "column", under="by.")
    return EvaluationRequest.model_validate(request)


def _defaults(ctx: Context, version: Version) -> Form:
    """The form as it starts: on rows from after training, since only those show that a model has stopped working."""
    content = version.content
    seen = (content.dataset_sha256, content.test_dataset_sha256)
    later = next((each for each in datasets_for(ctx, version) if each.sha256 not in seen), None)
    decided = decisions_by_its_model(ctx, version)
    if decided >= _ENOUGH_DECISIONS or (decided and later is None):
        return Form([("dataset", DECISIONS), ("by.every", "month")])
    if later is None:
        return Form()
    dates = _dates(later.readings)
    by_month = [("by.every", "month"), ("by.column", dates[0])] if len(dates) == 1 else []
    return Form([("dataset", later.id), *by_month])


def _dates(readings: Mapping[str, Reading]) -> list[str]:
    return [name for name, reading in readings.items() if reading.type == "date"]


def _new_evaluation_page(ctx: Context, visit: Visit, version: Version, form: Form) -> Response:
    datasets = datasets_for(ctx, version)
    dates = {each.id: _dates(each.readings) for each in datasets}
    dates[DECISIONS] = dates_sent(ctx, version)
    dates[TEST_ROWS] = _dates(version.content.readings)
    own = ArchiveQuery(model=version.reference, **dict(visit.paging()))
    return version_page(
        ctx,
        visit,
        version,
        "version_evaluate",
        form,
        datasets=datasets,
        dates=dates,
        others=spare_columns(version, datasets),
        evaluations=EVALUATIONS.page(ctx, own),
    )


@router.get("/evaluations/{id}")
@heavy("page")
def evaluation_page(ctx: AppContext, visit: AuditorVisit, id: Text) -> Response:
    """An evaluation's findings, figures and charts."""
    evaluation = EVALUATIONS.get(ctx, id)
    event = event_of(load_version(ctx, evaluation.model, evaluation.version).decider)
    return page(
        visit,
        "evaluation",
        evaluation=evaluation,
        event=event,
        over_time=_over_time(evaluation, event),
        calibration=health.calibration(evaluation.calibration, event),
        drift=populations.drift(evaluation.drift.features),
    )


@router.get("/evaluations/{id}/report")
@heavy("page")
def download_validation_report(ctx: AppContext, visit: AuditorVisit, id: Text) -> Response:
    """An evaluation's report, as a file."""
    report = render_report(ctx, id)  # which refuses an ID that is no evaluation's, before it reaches a header
    return HTMLResponse(report, headers=attachment(f"validation-{id}.html"))


def _over_time(evaluation: Evaluation, event: str | None) -> Markup | None:
    """The chart by period in two forms, of which the style sheet shows one. None if there is nothing to draw."""
    wide = health.over_time(evaluation.periods, event)
    if wide is None:
        return None
    narrow = health.over_time(evaluation.periods, event, roomy=False)
    return Markup('<div class="wide-only">{}</div><div class="phone-only">{}</div>').format(wide, narrow)
