"""Two versions side by side. This is the only page of the console that replaces the version in production."""

from fastapi import APIRouter, Response
from pydantic import BaseModel

from whytree.service.kit.context import AppContext, Context
from whytree.service.kit.http.heavy import heavy
from whytree.service.kit.http.paging import Paging
from whytree.service.kit.http.schemas import GivenReason
from whytree.service.monitoring.comparisons import compare_versions, mean_the_same
from whytree.service.monitoring.schemas import Comparison, ComparisonRequest
from whytree.service.populations.revisions import policy_changes
from whytree.service.promotions.control import point_alias
from whytree.service.promotions.proposals import propose
from whytree.service.promotions.schemas import ProposalRequest
from whytree.service.readiness.checklist import readiness_of
from whytree.service.registry.cache import load_version, resolve
from whytree.service.registry.names import PRODUCTION, AliasName, ModelName, VersionNumber
from whytree.service.registry.schemas import AliasTarget, ModelDetail
from whytree.service.registry.version import Version
from whytree.service.registry.versions import get_version, list_models, list_versions, why_rows_absent
from whytree.service.web.console.concerns import blocking_digests, feature_links, require_acknowledged
from whytree.service.web.console.control import control_view
from whytree.service.web.console.filters import at
from whytree.service.web.console.forms import DECISIONS, TEST_ROWS, Form, Posted
from whytree.service.web.console.rendering import go_to, page
from whytree.service.web.console.subjects import dataset_of, datasets_for, decisions_by_its_model
from whytree.service.web.console.visits import LATEST_DECISIONS, ApproverVisit, AuditorVisit, ModellerVisit, Visit

router = APIRouter(prefix="/console/models/{name}/versions/{number}")

_OFFERED = 100
_NO_ROWS = "none"  # the choice of rows with which a rollback's page opens, so that it waits for no comparison
_NOT_COMPARED = "To see whose action would change, choose rows and press Compare."


class _Shown(BaseModel):
    """The production version that the page showed."""

    reviewed: VersionNumber | None = None


class _Move(_Shown):
    """What the box sends to move an alias."""

    alias: AliasName
    reason: GivenReason | None = None
    acknowledged: str = ""


@router.get("/compare")
@heavy("page")
def compare_page(ctx: AppContext, visit: AuditorVisit, name: ModelName, number: VersionNumber) -> Response:
    """A version beside production, or beside the `baseline` in the address: a number, or another model's version."""
    return _compare_page(ctx, visit, load_version(ctx, name, number), visit.query.pairs, Form())


@router.post("/compare")
@heavy("page")
def move_alias(ctx: AppContext, visit: ApproverVisit, name: ModelName, number: VersionNumber, form: Posted) -> Response:
    """Point an alias at the version. An approver can only roll back, and so can anyone under control.

    Production moves only from the version that the page showed, and once all that blocks is acknowledged.
    """
    candidate = load_version(ctx, name, number)

    def read(typed: Form) -> _Move:
        return _Move.model_validate(typed.filled("alias", "reviewed", "acknowledged", "reason"))

    def check(asked: _Move) -> None:
        if asked.alias == PRODUCTION:
            require_acknowledged(readiness_of(ctx, candidate).concerns, asked.acknowledged, "promote")

    def move(asked: _Move) -> Response:
        check(asked)
        only_from = {"previous_version": asked.reviewed} if asked.alias == PRODUCTION else {}
        point_alias(ctx, name, asked.alias, AliasTarget(version=number, reason=asked.reason, **only_from), visit.who)
        return go_to(at("models", name))

    if moved := form.submit(read, move, check):
        return moved
    is_rollback = control_view(ctx, visit, name).way_for(number) == "roll_back"
    return _compare_page(ctx, visit, candidate, [("rows", _NO_ROWS)] if is_rollback else [], form)


@router.post("/propose")
@heavy("scan")
def propose_version(
    ctx: AppContext, visit: ModellerVisit, name: ModelName, number: VersionNumber, form: Posted
) -> Response:
    """Propose the version, against the production version and on the rows that the page showed."""
    candidate = load_version(ctx, name, number)
    rows = form.get("compared_on")
    reason = form.get("reason").strip()

    def read(typed: Form) -> ProposalRequest:
        reviewed = _Shown.model_validate(typed.filled("reviewed")).reviewed
        asked = {"version": number, "previous_version": reviewed, "reason": reason}
        return ProposalRequest.model_validate(asked | _chosen_rows(rows))

    if made := form.submit(read, lambda request: propose(ctx, name, request, visit.who)):
        return go_to(at("promotions", made.id))
    waiting = control_view(ctx, visit, name).waiting.get(number)
    if waiting and (waiting.proposed_by_id, waiting.reason) == (visit.who.key_id, reason):  # a double click
        return go_to(at("promotions", waiting.id))
    return _compare_page(ctx, visit, candidate, [("rows", rows)], form)


def _compare_page(ctx: Context, visit: Visit, candidate: Version, asked: list[tuple[str, str]], form: Form) -> Response:
    """The page for the baseline and rows that are `asked` for. `form` is the box, with any mistake."""
    control = control_view(ctx, visit, candidate.name)
    model = control.model
    choice = Form(asked)
    baseline = comparison = None
    with form.checking(blame="baseline"):
        baseline = _baseline(ctx, model, choice.get("baseline"))
    obstacle = Form()
    if baseline:
        rows = choice.get("rows") or _default_rows(ctx, baseline, candidate)
        form.fill(baseline=baseline.reference, rows=rows)
        if rows == _NO_ROWS:
            obstacle.refuse(None, _NOT_COMPARED)
        else:
            with obstacle.checking():  # a promotion must not depend on there being rows to compare
                comparison = _compared(ctx, baseline, candidate, rows)
    readiness = readiness_of(ctx, candidate)
    return page(
        visit,
        "compare",
        form,
        control=control,
        is_production_unreadable=bool(control.production) and not (baseline or choice.get("baseline")),
        baseline=get_version(ctx, baseline.name, baseline.number) if baseline else None,
        candidate=get_version(ctx, candidate.name, candidate.number),
        baselines=_baselines(ctx, model, baseline),
        datasets=datasets_for(ctx, baseline, candidate) if baseline else [],
        changes=policy_changes(baseline, candidate) if baseline else [],
        mean_the_same=baseline is None or mean_the_same(baseline, candidate),
        readiness=readiness,
        links=feature_links(ctx, visit, candidate),
        to_acknowledge=" ".join(blocking_digests(readiness.concerns)),
        comparison=comparison,
        obstacles=obstacle.errors.values(),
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


def _chosen_rows(rows: str) -> dict[str, object]:
    """A choice in the menu of rows, as a request's options. Test rows are the default, and need none."""
    if rows == DECISIONS:
        return {"decisions": {}}
    return {} if rows in ("", TEST_ROWS) else {"dataset": rows}


def _compared(ctx: Context, baseline: Version, candidate: Version, rows: str) -> Comparison:
    request = {"baseline": baseline.reference, "candidate": candidate.reference, "limit": LATEST_DECISIONS}
    return compare_versions(ctx, ComparisonRequest.model_validate(request | _chosen_rows(rows)))
