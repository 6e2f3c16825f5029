"""Two versions side by side. This is the only page of the console that replaces the version in production."""

from fastapi import APIRouter, Response
from pydantic import BaseModel

from whytree.service.kit.context import AppContext, Context
from whytree.service.kit.errors import Conflict
from whytree.service.kit.http.heavy import heavy
from whytree.service.kit.http.paging import Paging
from whytree.service.monitoring.comparisons import compare_versions, mean_the_same
from whytree.service.monitoring.schemas import Comparison, ComparisonRequest
from whytree.service.populations.revisions import policy_changes
from whytree.service.promotions.control import point_alias
from whytree.service.readiness.checklist import readiness_of
from whytree.service.registry.cache import load_version, resolve
from whytree.service.registry.names import PRODUCTION, AliasName, ModelName, VersionNumber
from whytree.service.registry.schemas import AliasTarget, ModelDetail
from whytree.service.registry.version import Version
from whytree.service.registry.versions import get_model, get_version, list_models, list_versions, why_rows_absent
from whytree.service.web.console.concerns import blocking_digests, feature_links
from whytree.service.web.console.filters import at
from whytree.service.web.console.forms import DECISIONS, TEST_ROWS, Form, Posted
from whytree.service.web.console.pages.models import earlier_in_production
from whytree.service.web.console.rendering import go_to, page
from whytree.service.web.console.subjects import dataset_of, datasets_for, decisions_by_its_model
from whytree.service.web.console.visits import LATEST_DECISIONS, AdminVisit, AuditorVisit, Visit

router = APIRouter(prefix="/console/models/{name}/versions/{number}/compare")

_OFFERED = 100


class _Move(BaseModel):
    """What the Promote box sends: the alias, the production version compared with, and the concerns acknowledged."""

    alias: AliasName
    reviewed: VersionNumber | None = None
    acknowledged: str = ""


@router.get("")
@heavy("page")
def compare_page(ctx: AppContext, visit: AuditorVisit, name: ModelName, number: VersionNumber) -> Response:
    """A version beside production, or beside the `baseline` in the address: a number, or another model's version."""
    return _compare_page(ctx, visit, load_version(ctx, name, number), visit.query.pairs, Form())


@router.post("")
@heavy("page")
def move_alias(ctx: AppContext, visit: AdminVisit, name: ModelName, number: VersionNumber, form: Posted) -> Response:
    """Point an alias at the version.

    Production moves only from the version that the page compared with, and once all that blocks is acknowledged.
    """
    candidate = load_version(ctx, name, number)

    def move(asked: _Move) -> Response:
        if asked.alias == PRODUCTION:
            _check_acknowledged(ctx, candidate, asked.acknowledged.split())
        only_from = {"previous_version": asked.reviewed} if asked.alias == PRODUCTION else {}
        point_alias(ctx, name, asked.alias, AliasTarget(version=number, **only_from), visit.who)
        return go_to(at("models", name))

    if moved := form.submit(
        lambda typed: _Move.model_validate(typed.filled("alias", "reviewed", "acknowledged")), move
    ):
        return moved
    return _compare_page(ctx, visit, candidate, [], form)


def _check_acknowledged(ctx: Context, candidate: Version, acknowledged: list[str]) -> None:
    """Refuse a promotion with a blocking concern that the page did not show, or that was not acknowledged."""
    if set(blocking_digests(readiness_of(ctx, candidate))) <= set(acknowledged):
        return
    detail = "Nothing was changed. Read the blocking concerns, and tick the box to promote it all the same."
    if acknowledged:
        detail = "Nothing was changed: a blocking concern has arisen since the page was shown. Read the list again."
    raise Conflict("not_acknowledged", detail, "acknowledged")


def _compare_page(ctx: Context, visit: Visit, candidate: Version, asked: list[tuple[str, str]], form: Form) -> Response:
    """The page for the baseline and rows that are `asked` for. `form` is the Promote box, with any mistake."""
    model = get_model(ctx, candidate.name)
    choice = Form(asked)
    baseline = comparison = None
    with form.checking(blame="baseline"):
        baseline = _baseline(ctx, model, choice.get("baseline"))
    obstacle = Form()
    if baseline:
        rows = choice.get("rows") or _default_rows(ctx, baseline, candidate)
        form.fill(baseline=baseline.reference, rows=rows)
        with obstacle.checking():  # a rollback must not depend on there being rows to compare
            comparison = _compared(ctx, baseline, candidate, rows)
    readiness = readiness_of(ctx, candidate)
    return page(
        visit,
        "compare",
        form,
        model=model,
        baseline=get_version(ctx, baseline.name, baseline.number) if baseline else None,
        candidate=get_version(ctx, candidate.name, candidate.number),
        baselines=_baselines(ctx, model, baseline),
        datasets=datasets_for(ctx, baseline, candidate) if baseline else [],
        changes=policy_changes(baseline, candidate) if baseline else [],
        mean_the_same=baseline is None or mean_the_same(baseline, candidate),
        readiness=readiness,
        links=feature_links(ctx, visit, candidate),
        to_acknowledge=" ".join(blocking_digests(readiness)),
        comparison=comparison,
        obstacles=obstacle.errors.values(),
        earlier=earlier_in_production(model),
    )


def _baseline(ctx: Context, model: ModelDetail, named: str) -> Version | None:
    """The version that is named, or else the one in production, if there is one."""
    if named:
        return resolve(ctx, f"{model.name}@{named}" if named.isdecimal() else named)
    return load_version(ctx, model.name, model.aliases[PRODUCTION]) if PRODUCTION in model.aliases else None


def _baselines(ctx: Context, model: ModelDetail, chosen: Version | None) -> dict[str, str]:
    """What a version can be set beside, with the words for each: its model's versions, and every other model."""
    own = list_versions(ctx, model.name, Paging(limit=_OFFERED)).items
    choices = {f"{model.name}@{each.version}": f"Version {each.version}" for each in own}
    for other in list_models(ctx, Paging(limit=_OFFERED)).items:
        number = other.aliases.get(PRODUCTION, other.latest_version)
        words = f"Version {number}" if other.name == model.name else f"{other.name}, version {number}"
        choices[f"{other.name}@{number}"] = words + (", in production" if PRODUCTION in other.aliases else "")
    if chosen:
        choices.setdefault(chosen.reference, f"{chosen.name}, version {chosen.number}")
    return choices


def _default_rows(ctx: Context, baseline: Version, candidate: Version) -> str:
    """The rows to compare on unless others are chosen.

    The baseline's test rows. An imported one has none, so then its decisions, or a data set that suits both.
    """
    metrics = baseline.content.report.metrics
    if metrics.test and not why_rows_absent(ctx, baseline):
        return TEST_ROWS
    suitable = [dataset.id for dataset in datasets_for(ctx, baseline, candidate)]
    own = [dataset.id for version in (baseline, candidate) if (dataset := dataset_of(ctx, version))]
    was_sent = {each.name for each in baseline.decider.sent_columns}
    needs = (each.name for each in candidate.decider.sent_columns if not candidate.content.readings[each.name].declared)
    needs_more = set(needs) - was_sent
    if not needs_more and decisions_by_its_model(ctx, baseline):
        return DECISIONS
    return next((id for id in [*own, *suitable] if id in suitable), DECISIONS)


def _compared(ctx: Context, baseline: Version, candidate: Version, rows: str) -> Comparison:
    request: dict[str, object] = {"baseline": baseline.reference, "candidate": candidate.reference}
    if rows == DECISIONS:
        request |= {"decisions": {}, "limit": LATEST_DECISIONS}
    elif rows != TEST_ROWS:
        request["dataset"] = rows
    return compare_versions(ctx, ComparisonRequest.model_validate(request))
