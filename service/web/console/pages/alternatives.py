"""The pages that start a search for fairer alternatives, and show what it found."""

from functools import partial

from fastapi import APIRouter, Response

from whytree.service.alternatives.schemas import SearchRequest
from whytree.service.alternatives.store import SEARCHES, start_search
from whytree.service.alternatives.wording import describe, other_proxies
from whytree.service.audits.store import AUDITS
from whytree.service.charts import populations
from whytree.service.kit.context import AppContext
from whytree.service.kit.http.heavy import heavy
from whytree.service.kit.http.schemas import Text
from whytree.service.registry.cache import load_version
from whytree.service.web.console.control import control_view
from whytree.service.web.console.forms import Posted
from whytree.service.web.console.pages.jobs import start_once
from whytree.service.web.console.rendering import page
from whytree.service.web.console.visits import AuditorVisit, ModellerVisit

router = APIRouter(prefix="/console")


@router.post("/audits/{id}/alternatives")
def search_for_alternatives(ctx: AppContext, visit: ModellerVisit, id: Text, form: Posted) -> Response:
    """Start a search for one of an audit's attributes, with the audit's own bands and threshold."""
    audit = AUDITS.get(ctx, id)
    attribute = form.get("attribute")
    with form.checking():
        request = {
            "model": f"{audit.model}@{audit.version}",
            "attribute": attribute,
            "bands": {name: edges for name, edges in audit.settings.bands.items() if name == attribute},
            "reference": {name: group for name, group in audit.settings.reference.items() if name == attribute},
            "threshold": audit.settings.threshold,
        }
        return start_once(ctx, visit, SearchRequest.model_validate(request), start_search)
    return page(visit, "search_refused", form, audit=audit)


@router.get("/alternatives/{id}")
@heavy("page")
def alternatives_page(ctx: AppContext, visit: AuditorVisit, id: Text) -> Response:
    """A search's candidates, beside its baseline."""
    search = SEARCHES.get(ctx, id)
    numbers = [each.version for each in (search.baseline, *search.candidates)]
    contents = {number: load_version(ctx, search.model, number).content for number in numbers}
    family = load_version(ctx, search.model, search.version).model.family
    chart = populations.alternatives(search.baseline, search.candidates, search.settings.threshold)
    return page(
        visit,
        "alternatives",
        search=search,
        chart=chart,
        control=control_view(ctx, visit, search.model),
        family=family,
        describe=partial(describe, family=family),
        tested={number: content.report.metrics.test for number, content in contents.items()},
        other_proxies={number: other_proxies(content, search.attribute) for number, content in contents.items()},
    )
