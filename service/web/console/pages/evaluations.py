from typing import Any

from fastapi import APIRouter, Response
from fastapi.responses import HTMLResponse

from whytree.service.charts import health, populations
from whytree.service.datasets.store import list_datasets
from whytree.service.evaluations.findings import event_of
from whytree.service.evaluations.report import render_report
from whytree.service.evaluations.schemas import EvaluationRequest
from whytree.service.evaluations.store import EVALUATIONS, start_evaluation
from whytree.service.kit.context import AppContext, Context
from whytree.service.kit.http.heavy import hand_over
from whytree.service.kit.http.paging import Paging
from whytree.service.kit.http.schemas import Text
from whytree.service.registry.archive import ArchiveQuery
from whytree.service.registry.cache import load_version
from whytree.service.registry.names import PRODUCTION, ModelName, VersionNumber
from whytree.service.registry.schemas import ModelDetail
from whytree.service.registry.version import Version
from whytree.service.web.console.forms import Form, Posted
from whytree.service.web.console.pages.jobs import start_once
from whytree.service.web.console.pages.versions import version_page
from whytree.service.web.console.rendering import attachment, page
from whytree.service.web.console.visits import AuditorVisit, Visit

router = APIRouter(prefix="/console")

_START = "/models/{name}/versions/{number}/evaluate"
_RECENT = 8


def health_of(ctx: Context, model: ModelDetail) -> dict[str, Any]:
    """For a model's page: its recent evaluations, and the latest of the version in production, or else of any."""
    recent = EVALUATIONS.page(ctx, ArchiveQuery(model=model.name, limit=_RECENT)).items
    live = ArchiveQuery(model=f"{model.name}@{model.aliases.get(PRODUCTION, model.latest_version)}", limit=1)
    if not (found := EVALUATIONS.page(ctx, live).items or recent):
        return {"evaluations": [], "latest": None}
    hand_over("page")
    latest = EVALUATIONS.get(ctx, found[0].id)
    event = event_of(load_version(ctx, latest.model, latest.version).decider)
    return {"evaluations": recent, "latest": latest, "over_time": health.over_time(latest.periods, event)}


@router.get(_START)
def new_evaluation_page(ctx: AppContext, visit: AuditorVisit, name: ModelName, number: VersionNumber) -> Response:
    return _new_evaluation_page(ctx, visit, load_version(ctx, name, number), Form())


@router.post(_START)
def evaluate(ctx: AppContext, visit: AuditorVisit, name: ModelName, number: VersionNumber, form: Posted) -> Response:
    version = load_version(ctx, name, number)
    with form.checking():
        by = form.filled("every", "column", under="by.")
        options = form.population() | ({"by": {"every": "month"} | by} if by else {})
        request = EvaluationRequest.model_validate({"model": f"{name}@{number}"} | options)
        return start_once(ctx, visit, request, start_evaluation)
    return _new_evaluation_page(ctx, visit, version, form)


def _new_evaluation_page(ctx: Context, visit: Visit, version: Version, form: Form) -> Response:
    datasets = list_datasets(ctx, Paging(limit=100)).items
    own = ArchiveQuery(model=f"{version.name}@{version.number}", **dict(visit.paging()))
    return version_page(
        ctx,
        visit,
        version,
        "version_evaluate",
        form,
        datasets=datasets,
        dates=[name for name, reading in version.content.readings.items() if reading.type == "date"],
        evaluations=EVALUATIONS.page(ctx, own),
    )


@router.get("/evaluations/{id}")
def evaluation_page(ctx: AppContext, visit: AuditorVisit, id: Text) -> Response:
    hand_over("page")
    evaluation = EVALUATIONS.get(ctx, id)
    event = event_of(load_version(ctx, evaluation.model, evaluation.version).decider)
    return page(
        visit,
        "evaluation",
        evaluation=evaluation,
        event=event,
        over_time=health.over_time(evaluation.periods, event),
        calibration=health.calibration(evaluation.calibration, event),
        drift=populations.drift(evaluation.drift.features),
    )


@router.get("/evaluations/{id}/report")
def download_validation_report(ctx: AppContext, visit: AuditorVisit, id: Text) -> Response:
    hand_over("page")
    report = render_report(ctx, id)  # which refuses an ID that is no evaluation's, before it reaches a header
    return HTMLResponse(report, headers=attachment(f"validation-{id}.html"))
