"""The pages that list models, show one with its versions and health, and remove an alias."""

from contextlib import suppress
from typing import Any, NamedTuple

from fastapi import APIRouter, Response

from whytree.service.evaluations.health import health_of
from whytree.service.evaluations.schemas import ModelHealth
from whytree.service.kit.context import AppContext, Context
from whytree.service.kit.errors import Unavailable
from whytree.service.kit.http.heavy import heavy
from whytree.service.kit.http.paging import Page, Paging
from whytree.service.registry.aliases import remove_alias
from whytree.service.registry.cache import load_version, resolve
from whytree.service.registry.content import Edit
from whytree.service.registry.names import PRODUCTION, AliasName, ModelName
from whytree.service.registry.schemas import ModelSummary, VersionDetail, VersionSummary
from whytree.service.registry.versions import get_version, list_models, list_versions
from whytree.service.web.console.control import control_view
from whytree.service.web.console.filters import at
from whytree.service.web.console.pages.evaluations import health_card
from whytree.service.web.console.rendering import go_to, page
from whytree.service.web.console.visits import AdminVisit, AuditorVisit

router = APIRouter(prefix="/console/models")


class ModelCard(NamedTuple):
    """What a list shows of a model. The version is that in production, or else the latest."""

    model: ModelSummary
    version: VersionDetail
    health: ModelHealth


def model_cards(ctx: Context, paging: Paging) -> Page[ModelCard]:
    """One page of models, as the home page and the list of models show them."""
    models = list_models(ctx, paging)
    cards = []
    for model in models.items:
        version = get_version(ctx, model.name, model.aliases.get(PRODUCTION, model.latest_version))
        cards.append(ModelCard(model, version, health_of(ctx, model.name)))
    return Page(items=cards, next=models.next)


@router.get("")
@heavy("page")
def models_page(ctx: AppContext, visit: AuditorVisit) -> Response:
    """The list of models."""
    return page(visit, "models", models=model_cards(ctx, visit.paging()))


@router.get("/{name}")
@heavy("page")
def model_page(ctx: AppContext, visit: AuditorVisit, name: ModelName) -> Response:
    """A model's versions, health, control, aliases and history."""
    control = control_view(ctx, visit, name)
    versions = list_versions(ctx, name, visit.paging())
    health: dict[str, Any] = {"standing": None}
    with suppress(Unavailable):  # a damaged version must not hide the way to roll it back
        health = health_card(ctx, name)
    return page(
        visit,
        "model",
        model=control.model,
        control=control,
        versions=versions,
        edit_of=_edits_that_made(ctx, versions.items),
        **health,
    )


def _edits_that_made(ctx: Context, versions: list[VersionSummary]) -> dict[int, Edit]:
    """By number, the edit that made each of these versions, if one did. A damaged version must not hide the list."""
    edits = {}
    for each in versions:
        if each.edited_from and not (each.revised_from or each.imported):
            with suppress(Unavailable):
                edits[each.version] = load_version(ctx, each.model, each.version).content.report.edits[-1]
    return edits


@router.get("/{name}/aliases/{alias}/delete")
def remove_alias_page(ctx: AppContext, visit: AdminVisit, name: ModelName, alias: AliasName) -> Response:
    """The page that asks before an alias is removed."""
    return page(visit, "alias_delete", version=resolve(ctx, f"{name}@{alias}"), alias=alias)


@router.post("/{name}/aliases/{alias}/delete")
def delete_alias(ctx: AppContext, visit: AdminVisit, name: ModelName, alias: AliasName) -> Response:
    """Remove an alias, and go back to its model."""
    remove_alias(ctx, name, alias, visit.who)
    return go_to(at("models", name))
