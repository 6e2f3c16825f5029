from contextlib import suppress

from fastapi import APIRouter, Response
from pydantic import BaseModel

from whytree.service.alternatives.store import SEARCHES
from whytree.service.kit.context import AppContext, Context
from whytree.service.kit.errors import NotFound
from whytree.service.kit.http.heavy import hand_over
from whytree.service.kit.http.paging import Page, Paging
from whytree.service.monitoring.comparisons import compare_versions
from whytree.service.monitoring.schemas import ComparisonRequest
from whytree.service.registry.aliases import remove_alias, set_alias
from whytree.service.registry.cache import resolve
from whytree.service.registry.names import PRODUCTION, AliasName, ModelName, VersionNumber
from whytree.service.registry.schemas import AliasTarget, ModelDetail, ModelSummary, VersionDetail
from whytree.service.registry.versions import get_model, get_version, list_models, list_versions
from whytree.service.web.console.filters import at
from whytree.service.web.console.forms import Form, Posted
from whytree.service.web.console.pages.evaluations import health_of
from whytree.service.web.console.rendering import go_to, page
from whytree.service.web.console.visits import LATEST_DECISIONS, AdminVisit, AuditorVisit, Visit

router = APIRouter(prefix="/console/models")


class _Move(BaseModel):
    alias: AliasName
    reviewed: VersionNumber | None = None


def models_with_production(ctx: Context, paging: Paging) -> Page[tuple[ModelSummary, VersionDetail]]:
    models = list_models(ctx, paging)
    pairs = [
        (model, get_version(ctx, model.name, model.aliases.get(PRODUCTION, model.latest_version)))
        for model in models.items
    ]
    return Page(items=pairs, next=models.next)


@router.get("")
def models_page(ctx: AppContext, visit: AuditorVisit) -> Response:
    return page(visit, "models", models=models_with_production(ctx, visit.paging()))


@router.get("/{name}")
def model_page(ctx: AppContext, visit: AuditorVisit, name: ModelName) -> Response:
    model, versions = get_model(ctx, name), list_versions(ctx, name, visit.paging())
    return page(
        visit, "model", model=model, versions=versions, earlier=_earlier_in_production(model), **health_of(ctx, model)
    )


@router.get("/{name}/versions/{number}/compare")
def compare_page(
    ctx: AppContext, visit: AuditorVisit, name: ModelName, number: VersionNumber, baseline: VersionNumber | None = None
) -> Response:
    """A version beside production, or beside `baseline`. An admin confirms a promotion or a rollback here."""
    hand_over("page")
    return _compare_page(ctx, visit, name, number, baseline, Form())


@router.post("/{name}/versions/{number}/compare")
def move_alias(ctx: AppContext, visit: AdminVisit, name: ModelName, number: VersionNumber, form: Posted) -> Response:
    """Production moves only from the version that the page compared with."""
    with form.checking():
        move = _Move.model_validate(form.filled("alias", "reviewed"))
        only_from = {"previous_version": move.reviewed} if move.alias == PRODUCTION else {}
        set_alias(ctx, name, move.alias, AliasTarget(version=number, **only_from), visit.who)
        return go_to(at("models", name))
    hand_over("page")  # the refused move changed nothing, so it may be tried again
    return _compare_page(ctx, visit, name, number, None, form)


def _compare_page(ctx: Context, visit: Visit, name: str, number: int, against: int | None, form: Form) -> Response:
    model = get_model(ctx, name)
    against = model.aliases.get(PRODUCTION) if against is None else against
    baseline = None if against is None else get_version(ctx, name, against)
    candidate = get_version(ctx, name, number)
    request: dict[str, object] = {"baseline": f"{name}@{against}", "candidate": f"{name}@{number}"}
    if visit.query.get("rows") == "decisions":
        request |= {"decisions": {}, "limit": LATEST_DECISIONS}
    obstacle = Form()
    comparison = search = None
    with obstacle.checking():  # a rollback must not depend on there being rows to compare
        comparison = compare_versions(ctx, ComparisonRequest.model_validate(request)) if baseline else None
    with suppress(NotFound):  # an imported candidate's search stayed behind
        search = SEARCHES.get(ctx, candidate.search) if candidate.search else None
    return page(
        visit,
        "compare",
        form,
        model=model,
        baseline=baseline,
        candidate=candidate,
        search=search,
        comparison=comparison,
        obstacles=obstacle.errors.values(),
        earlier=_earlier_in_production(model),
    )


def _earlier_in_production(model: ModelDetail) -> set[int]:
    """The versions to which a promotion would be a rollback."""
    once_live = {change.version for change in model.history if change.alias == PRODUCTION}
    return {number for number in once_live if number and number < model.aliases[PRODUCTION]}


@router.get("/{name}/aliases/{alias}/delete")
def remove_alias_page(ctx: AppContext, visit: AdminVisit, name: ModelName, alias: AliasName) -> Response:
    return page(visit, "alias_delete", version=resolve(ctx, f"{name}@{alias}"), alias=alias)


@router.post("/{name}/aliases/{alias}/delete")
def delete_alias(ctx: AppContext, visit: AdminVisit, name: ModelName, alias: AliasName) -> Response:
    remove_alias(ctx, name, alias, visit.who)
    return go_to(at("models", name))
