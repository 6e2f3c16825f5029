"""The pages that start audits, list them, and show one."""

from typing import Any

from fastapi import APIRouter, Response
from fastapi.responses import HTMLResponse

from whytree.core.kit import numbers
from whytree.service.alternatives.store import SEARCHES
from whytree.service.audits.group_findings import compared_groups
from whytree.service.audits.report import render_report
from whytree.service.audits.schemas import AuditRequest
from whytree.service.audits.store import AUDITS, check_audit, start_audit
from whytree.service.audits.summary import summarise
from whytree.service.charts.fairness import ratio_chart
from whytree.service.kit.context import AppContext, Context
from whytree.service.kit.http.heavy import heavy
from whytree.service.kit.http.paging import Paging
from whytree.service.kit.http.schemas import Text
from whytree.service.registry.archive import ArchiveQuery
from whytree.service.registry.cache import load_version
from whytree.service.registry.names import ModelName, VersionNumber
from whytree.service.registry.version import Version
from whytree.service.registry.versions import list_models, why_rows_absent
from whytree.service.web.console.forms import DECISIONS, TEST_ROWS, Form, Posted
from whytree.service.web.console.pages.jobs import start_once
from whytree.service.web.console.pages.versions import linked_tree, version_page
from whytree.service.web.console.rendering import attachment, page
from whytree.service.web.console.subjects import datasets_for, spare_columns
from whytree.service.web.console.visits import AuditorVisit, Visit

router = APIRouter(prefix="/console")

_START = "/models/{name}/versions/{number}/audit"
_SPLITS_SHOWN = 6


@router.get("/audits")
def audits_page(ctx: AppContext, visit: AuditorVisit) -> Response:
    """The lists of audits and of searches for alternatives."""
    return page(
        visit,
        "audits",
        audits=AUDITS.page(ctx, ArchiveQuery(**dict(visit.paging()))),
        searches=SEARCHES.page(ctx, ArchiveQuery(**dict(visit.paging("searches")))),
        models=list_models(ctx, Paging(limit=8)),
    )


@router.get(_START)
@heavy("page")
def new_audit_page(ctx: AppContext, visit: AuditorVisit, name: ModelName, number: VersionNumber) -> Response:
    """The form that starts an audit, filled with the version's own protected columns and bands."""
    version = load_version(ctx, name, number)
    defaults: dict[str, Any] = {"protected": version.content.protected, "bands": version.content.bands}
    defaults["dataset"] = DECISIONS if why_rows_absent(ctx, version) else TEST_ROWS
    return _new_audit_page(ctx, visit, version, Form.of_request(defaults))


@router.post(_START)
@heavy("check")
def audit(ctx: AppContext, visit: AuditorVisit, name: ModelName, number: VersionNumber, form: Posted) -> Response:
    """Start an audit, or show the form again with its mistakes."""
    version = load_version(ctx, name, number)
    started = form.submit(
        read=lambda typed: AuditRequest.model_validate({"model": f"{name}@{number}"} | _options(typed)),
        act=lambda request: start_once(ctx, visit, request, start_audit),
        check=lambda request: check_audit(ctx, request),
    )
    return started or _new_audit_page(ctx, visit, version, form)


def _options(form: Form) -> dict[str, Any]:
    protected = form.all("protected")
    groups = {
        "protected": protected,
        "bands": form.read(*protected, under="bands."),
        "reference": form.filled(*protected, under="reference."),
    }
    return groups | form.read("threshold") | form.read("probabilities", reader=_probabilities) | form.population()


def _probabilities(typed: str) -> dict[str, dict[str, str]]:
    """Each attribute's groups with their columns, from lines such as `race: white = p_white, black = p_black`."""
    attributes = {}
    for line in filter(str.strip, typed.splitlines()):
        name, _, groups = line.partition(":")
        pairs = [[side.strip() for side in pair.split("=")] for pair in groups.split(",")]
        if len(pairs) < 2 or not all(len(pair) == 2 and all(pair) for pair in pairs):
            detail = "Write each attribute on a line, with two groups or more: race: white = p_white, black = p_black"
            raise ValueError(detail)
        attributes[name.strip()] = {pair[0]: pair[1] for pair in pairs}
    return attributes


def _new_audit_page(ctx: Context, visit: Visit, version: Version, form: Form) -> Response:
    content = version.content
    datasets = datasets_for(ctx, version)
    return version_page(
        ctx,
        visit,
        version,
        "version_audit",
        form,
        types={name: reading.type for name, reading in content.readings.items() if name != content.target},
        datasets=datasets,
        others=spare_columns(version, datasets),
        audits=AUDITS.page(ctx, ArchiveQuery(model=version.reference, **dict(visit.paging()))),
    )


@router.get("/audits/{id}")
@heavy("page")
def audit_page(ctx: AppContext, visit: AuditorVisit, id: Text) -> Response:
    """The summary and the findings, then one attribute in full, and the splits behind one of its groups' gap."""
    audit = AUDITS.get(ctx, id)
    version = load_version(ctx, audit.model, audit.version)
    summary = summarise(audit)
    by_concern = [*(line.attribute for line in summary.lines), *audit.attributes]
    attribute = visit.chosen("attribute", {each.name: each for each in by_concern}) or by_concern[0]
    traced = [group for group in compared_groups(attribute) if group.gap_by_split]
    group = visit.chosen("group", {each.group: each for each in traced})
    splits = [split for split in group.gap_by_split if split.node is not None][:_SPLITS_SHOWN] if group else []

    def written(gap: float) -> str:
        return numbers.amount(gap) if audit.favorable is None else f"{numbers.points(gap)} points"

    marks = {split.node: written(split.gap) for split in splits}
    return page(
        visit,
        "audit",
        audit=audit,
        summary=summary,
        attribute=attribute,
        chart=ratio_chart(attribute, audit.settings.threshold),
        phone_chart=ratio_chart(attribute, audit.settings.threshold, roomy=False),
        rows_absent=why_rows_absent(ctx, version),
        derived=version.decider.policy.derived,
        traced=traced,
        group=group,
        splits=splits,
        written=written,
        rule_at=version.explainer.rule,
        tree=linked_tree(version, marks=marks) if splits and version.model.family == "tree" else None,
    )


@router.get("/audits/{id}/report")
@heavy("page")
def download_report(ctx: AppContext, visit: AuditorVisit, id: Text) -> Response:
    """An audit's report, as a file."""
    report = render_report(ctx, id)  # which refuses an ID that is no audit's, before it reaches a header
    return HTMLResponse(report, headers=attachment(f"audit-{id}.html"))
