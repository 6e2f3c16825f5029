"""The page of a version's policy: what each cutoff would do, and the form that revises it."""

from collections.abc import Sequence
from itertools import pairwise
from math import isclose

from fastapi import APIRouter, Response

from whytree.core.analysis.statistics.cutoffs import CutoffFigures
from whytree.core.kit.feedback import Notice
from whytree.core.policy.policy import Decider
from whytree.core.schema.reading import Reading
from whytree.service.building.inputs import own_readings
from whytree.service.building.policy import check_band
from whytree.service.building.rules import with_all_labels
from whytree.service.building.warnings import FIELD_WARNINGS, POLICY_WARNINGS
from whytree.service.charts import quality
from whytree.service.kit.context import AppContext, Context
from whytree.service.kit.http.heavy import heavy
from whytree.service.kit.http.paging import Paging
from whytree.service.policies.cutoffs import cutoffs_of
from whytree.service.policies.revise import revise
from whytree.service.policies.schemas import Cutoffs, Revision, Stakes
from whytree.service.registry.cache import load_version
from whytree.service.registry.names import ModelName, VersionNumber
from whytree.service.registry.version import Version
from whytree.service.registry.versions import list_versions
from whytree.service.web.console.double_clicks import one_at_a_time
from whytree.service.web.console.filters import at_version
from whytree.service.web.console.forms import Form, Posted
from whytree.service.web.console.pages.versions import version_page
from whytree.service.web.console.policy_form.layout import layout_of
from whytree.service.web.console.policy_form.parts import changed_sections, parts_in, tidied
from whytree.service.web.console.policy_form.revision import filled_from, notice_in, revision_in, would_give
from whytree.service.web.console.rendering import go_to
from whytree.service.web.console.subjects import dataset_of
from whytree.service.web.console.visits import AuditorVisit, ModellerVisit, Visit

router = APIRouter(prefix="/console/models/{name}/versions/{number}/policy")

_LINES_SHOWN = 25
_RECENT_VERSIONS = 20


@router.get("")
@heavy("page")
def policy_page(ctx: AppContext, visit: AuditorVisit, name: ModelName, number: VersionNumber) -> Response:
    """The table of cutoffs, and the form filled with the version's own policy."""
    version = load_version(ctx, name, number)
    asked = visit.query.filled("gain", "loss", "cutoff", "refer_from")
    return _policy_page(ctx, visit, version, Form([*filled_from(version).pairs, *asked.items()]))


@router.post("")
@heavy("page")
def revise_policy(
    ctx: AppContext, visit: ModellerVisit, name: ModelName, number: VersionNumber, form: Posted
) -> Response:
    """Save a revision, or show the page again with a cutoff, the stakes or more blank rows.

    Every button of the page sends the whole form, so none loses what was typed. Only one of them saves.
    """
    version = load_version(ctx, name, number)
    form = tidied(form)
    if used := form.filled("cutoff", "refer_from", under="use."):  # a Use button in the table was pressed
        form.fill(**used)
    if used or form.filled("show", "room"):
        return _policy_page(ctx, visit, version, form)

    def check(revision: Revision) -> None:
        if revision.model_fields_set & {"cutoff", "refer_from"}:
            policy = version.decider.policy
            given = revision.model_dump(exclude_unset=True, include={"cutoff", "refer_from"})
            check_band(given.get("refer_from", policy.refer_from), given.get("cutoff", policy.cutoff))

    fixed = version.fixed_formulas
    has_scores = version.model.card is not None
    parts = parts_in(form, _readings(ctx, version), version.content.target, fixed, has_scores=has_scores)
    made = form.submit(
        read=lambda typed: revision_in(typed, parts, version),
        act=lambda revision: _revise_once(ctx, visit, version, revision),
        check=check,
    )
    if made is None:
        return _policy_page(ctx, visit, version, form)
    return go_to(at_version(name, made, "compare", saved=1))


def _readings(ctx: Context, version: Version) -> dict[str, Reading]:
    """How to read each column of the version's data."""
    readings = own_readings(version.content.readings)
    if version.imported or (dataset := dataset_of(ctx, version)) is None:
        return readings
    return with_all_labels(readings, dataset)


def _revise_once(ctx: Context, visit: Visit, version: Version, revision: Revision) -> int:
    """The number of the new version, or of the one that the same form has already made."""
    with one_at_a_time(version.reference, revision):
        recent = list_versions(ctx, version.name, Paging(limit=_RECENT_VERSIONS)).items
        for number in (each.version for each in recent if each.revised_from == version.number):
            if would_give(version, revision, load_version(ctx, version.name, number)):
                return number
        return revise(ctx, version, revision, visit.who).version


def _figures(ctx: Context, version: Version, form: Form) -> Cutoffs:
    """The tables of cutoffs and grades, with profits if the form has sound stakes."""
    stakes = Stakes()
    with form.checking():
        stakes = Stakes.model_validate(form.read("gain", "loss"))
    if len(form.filled("gain", "loss")) == 1:
        form.refuse("loss" if form.filled("gain") else "gain", "Profit needs both the gain and the loss.")
    return cutoffs_of(ctx, version, Stakes() if form.errors.keys() & {"gain", "loss"} else stakes)


def _thinned(lines: list[CutoffFigures], kept: list[CutoffFigures | None]) -> list[CutoffFigures]:
    """Evenly spaced lines of the table, few enough to read, and those that must be `kept`."""
    step = 1 + max(len(lines) - 1, 0) // _LINES_SHOWN
    # Two leaves can differ in a last digit alone, which is no choice that a person means to make.
    apart = [*lines[:1], *(line for below, line in pairwise(lines) if not isclose(below.cutoff, line.cutoff))]
    wanted = [*apart[::step], *kept]
    return [line for line in lines if line in wanted]


def _warnings(version: Version, figures: Cutoffs) -> list[Notice]:
    """The warnings that a version's policy was made with, and any of another kind that these figures have."""
    kept = [each for each in version.content.report.warnings if each.code in (*POLICY_WARNINGS, *FIELD_WARNINGS)]
    codes = {each.code for each in kept}
    return [*kept, *(each for each in figures.warnings if each.code not in codes)]


def _with_parts(decider: Decider, features: Sequence[int]) -> set[str]:
    """The names of some columns, and of those that they are worked out from."""
    return {decider.columns[at].name for at in (*features, *decider.derivation.behind(features))}


def _policy_page(ctx: Context, visit: Visit, version: Version, form: Form) -> Response:
    decider = version.decider
    obstacle = Form()  # collects the reason why there is no table, if there is one
    figures = Cutoffs(items=[], grades=[], warnings=[])
    if decider.cutoff is not None:
        with obstacle.checking():  # a policy can be revised without rows
            figures = _figures(ctx, version, form)
    lines = figures.items

    def first_from(probability: float | None) -> CutoffFigures | None:
        return None if probability is None else next((line for line in lines if line.cutoff >= probability), None)

    in_force = first_from(decider.cutoff)
    band = first_from(decider.policy.refer_from)
    has_profits = bool(lines) and lines[0].profit is not None
    best = max(lines, key=lambda line: line.profit or 0.0) if has_profits else None
    in_data = [name for name in own_readings(version.content.readings) if name != version.content.target]
    changed = changed_sections(form, filled_from(version))
    return version_page(
        ctx,
        visit,
        version,
        "version_policy",
        form,
        decider=decider,
        warnings=_warnings(version, figures),
        grade_figures=figures.grades,
        obstacles=obstacle.errors.values(),
        lines=_thinned(lines, kept=[in_force, band, best]),
        all_lines=len(lines),
        in_force=in_force,
        band=band if band != in_force else None,
        best=best,
        chart=quality.cutoffs(lines, in_force),
        in_data=in_data,
        by_model=_with_parts(decider, decider.model.used_features),
        by_rules=_with_parts(decider, [feature for bound in decider.rules for feature in bound.region]),
        layout=layout_of(form, [*in_data, *version.fixed_formulas], unfolded=changed),
        notice_changed=notice_in(form) != dict(version.content.notice),
    )
