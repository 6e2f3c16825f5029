"""The page on which a scorecard's tables or a tree's nodes are edited by hand."""

from fastapi import APIRouter, Response

from whytree.service.editing.changes import check_editable
from whytree.service.kit.context import AppContext
from whytree.service.kit.http.heavy import heavy
from whytree.service.registry.cache import load_version
from whytree.service.registry.names import ModelName, VersionNumber
from whytree.service.registry.versions import why_rows_absent
from whytree.service.web.console.forms import Posted
from whytree.service.web.console.pages import editing_cards, editing_trees
from whytree.service.web.console.pages.versions import version_page
from whytree.service.web.console.visits import ModellerVisit

router = APIRouter(prefix="/console/models/{name}/versions/{number}/edit")


@router.get("")
@heavy("page")
def editor_page(ctx: AppContext, visit: ModellerVisit, name: ModelName, number: VersionNumber) -> Response:
    """The editor, with no edits yet."""
    version = load_version(ctx, name, number)
    if why := why_rows_absent(ctx, version):
        return version_page(ctx, visit, version, "editor_without_rows", why=why)
    screen = editing_cards if version.model.card else editing_trees
    return screen.show(ctx, visit, version)


@router.post("")
@heavy("page")
def edit(ctx: AppContext, visit: ModellerVisit, name: ModelName, number: VersionNumber, form: Posted) -> Response:
    """Take one step in the editor. Every button sends the whole form, and only one of them saves."""
    version = load_version(ctx, name, number)
    check_editable(ctx, version)
    screen = editing_cards if version.model.card else editing_trees
    return screen.act(ctx, visit, version, form)
