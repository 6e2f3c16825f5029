from fastapi import APIRouter, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel

from whytree.service.console.drawing import apart
from whytree.service.console.filters import at
from whytree.service.console.forms import Form, Posted
from whytree.service.console.rendering import go_to, page
from whytree.service.console.visits import LATEST_DECISIONS, AdminVisit, AuditorVisit, Visit
from whytree.service.context import AppContext, Context
from whytree.service.models import registry
from whytree.service.models.aliases import set_alias
from whytree.service.models.names import PRODUCTION, AliasName, ModelName, VersionNumber
from whytree.service.models.schemas import AliasTarget, ModelSummary, VersionDetail
from whytree.service.monitoring.comparisons import compare_versions
from whytree.service.monitoring.schemas import ComparisonRequest
from whytree.service.paging import Page, Paging

router = APIRouter(prefix="/console/models")


class _Move(BaseModel):
    alias: AliasName


def models_with_production(ctx: Context, paging: Paging) -> Page[tuple[ModelSummary, VersionDetail]]:
    models = registry.list_models(ctx, paging)
    pairs = [(model, registry.get_version(ctx, model.name, model.aliases[PRODUCTION])) for model in models.items]
    return Page(items=pairs, next=models.next)


@router.get("")
def models_page(ctx: AppContext, visit: AuditorVisit) -> Response:
    return page(visit, "models", models=models_with_production(ctx, visit.paging()))


@router.get("/{name}")
def model_page(ctx: AppContext, visit: AuditorVisit, name: ModelName) -> Response:
    versions = registry.list_versions(ctx, name, visit.paging())
    return page(visit, "model", model=registry.get_model(ctx, name), versions=versions)


@router.get("/{name}/versions/{number}/compare")
async def compare_page(
    ctx: AppContext, visit: AuditorVisit, name: ModelName, number: VersionNumber, baseline: VersionNumber | None = None
) -> Response:
    """A version beside production, or beside `baseline`. An admin confirms a promotion or a rollback here."""
    return await apart(ctx, _compare_page, visit, name, number, baseline, Form())


@router.post("/{name}/versions/{number}/compare")
async def move_alias(
    ctx: AppContext, visit: AdminVisit, name: ModelName, number: VersionNumber, form: Posted
) -> Response:
    with form.checking():
        alias = _Move.model_validate(form.filled("alias")).alias
        await run_in_threadpool(set_alias, ctx, name, alias, AliasTarget(version=number), visit.who)
        return go_to(at("models", name))
    return await apart(ctx, _compare_page, visit, name, number, None, form)


def _compare_page(ctx: Context, visit: Visit, name: str, number: int, against: int | None, form: Form) -> Response:
    model = registry.get_model(ctx, name)
    baseline = registry.get_version(ctx, name, against or model.aliases[PRODUCTION])
    candidate = registry.get_version(ctx, name, number)
    request: dict[str, object] = {"baseline": f"{name}@{baseline.version}", "candidate": f"{name}@{number}"}
    if visit.query.get("rows") == "decisions":
        request |= {"decisions": {}, "limit": LATEST_DECISIONS}
    comparison, obstacle = None, Form()
    with obstacle.checking():  # a rollback must not depend on there being rows to compare
        comparison = compare_versions(ctx, ComparisonRequest.model_validate(request))
    return page(
        visit,
        "compare",
        form,
        model=model,
        baseline=baseline,
        candidate=candidate,
        comparison=comparison,
        obstacles=obstacle.errors.values(),
    )
