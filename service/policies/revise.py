"""A new version with the same model, under another policy or wording."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from whytree.core.analysis.explain.feature_info import FeatureInfo, check_feature_info, code_meanings
from whytree.core.analysis.statistics.metrics import Metrics
from whytree.core.analysis.statistics.shares import ACTION_RATES
from whytree.core.kit.feedback import Notice
from whytree.core.learn.inputs.guidance_without_rows import revised_guidance, within_limits
from whytree.core.learn.inputs.lenders_wording import unused_reasons
from whytree.core.learn.selection.cutoffs import favorable_rate, with_cutoff
from whytree.core.policy.document import fingerprint
from whytree.core.policy.grades import check_grades
from whytree.core.policy.policy import Decider, Policy
from whytree.core.schema.reading import Reading
from whytree.service.building.draft import given_directions, make_draft
from whytree.service.building.labels import by_label, class_reading
from whytree.service.building.orders import check_orders_kept, read_orders
from whytree.service.building.policy import check_approves_someone, check_band, check_has_cutoff
from whytree.service.building.rules import read_rules, under_policy
from whytree.service.building.warnings import (
    FIELD_WARNINGS,
    POLICY_WARNINGS,
    field_warnings,
    policy_warnings,
)
from whytree.service.datasets.matrix import check_has_columns
from whytree.service.datasets.storage.store import get_dataset
from whytree.service.kit.access.callers import Caller
from whytree.service.kit.access.events import record_event
from whytree.service.kit.context import Context
from whytree.service.kit.errors import Invalid, NotFound
from whytree.service.policies.readings import revised_readings
from whytree.service.policies.schemas import Revision
from whytree.service.populations.rows import VersionRows, rows_for_import, version_rows
from whytree.service.readiness.checklist import readiness_of
from whytree.service.registry.content import Content, Draft, Method, Scores
from whytree.service.registry.lookup import version_fields
from whytree.service.registry.publishing import Publisher, publish, published, version_row
from whytree.service.registry.schemas import Published
from whytree.service.registry.tables import model_versions
from whytree.service.registry.version import Version, unpublished
from whytree.service.registry.versions import why_rows_absent

_FOUND_AGAIN = (*POLICY_WARNINGS, *FIELD_WARNINGS, "codes_compared", "reason_unused")


def revise(ctx: Context, version: Version, request: Revision, caller: Caller) -> Published:
    """Store a version's model under the policy and wording of `request`, as the next version."""
    draft = _draft(ctx, version, request)
    row = version_row(draft)
    name = version.name
    concerns = readiness_of(ctx, replace(unpublished(name, draft), imported=version.imported)).concerns
    with ctx.db.write() as connection:
        kept = model_versions.c["dataset_id", "test_dataset_id", "held_out"]
        row |= version_fields(connection, name, version.number, *kept)._asdict()
        number = publish(connection, name, row, Publisher(caller), promote=request.promote)
        detail = {"from": version.number, "given": sorted(request.model_fields_set)}
        record_event(connection, caller, "version_revised", f"{name}@{number}", detail)
        answer = published(connection, name, number, draft, concerns)
    ctx.forget_aliases()
    return answer


def _draft(ctx: Context, version: Version, request: Revision) -> Draft:
    """The revised version, measured again if its rows are here. What the request leaves out is kept."""
    before = version.decider
    content = version.content
    request = request.in_probabilities(before.model.card and before.model.card.scale)
    check_has_cutoff(request, before.classes, before.favorable)
    absent = why_rows_absent(ctx, version)
    readings = revised_readings(ctx, version, request, has_rows=not absent)
    policy = _policy_asked_for(version, request, readings)
    feature_info = read_orders(request.feature_info_over(content.feature_info), readings)
    rows = _imported_with(ctx, version, readings) if absent else version_rows(ctx, version, readings)
    _check_codes(before, feature_info)
    check_orders_kept(before.model.columns, feature_info)

    decider = under_policy(before, policy, readings, feature_info, rows)
    names = {column.name for column in decider.columns}
    feature_info = {name: info for name, info in feature_info.items() if name in names or name in request.feature_info}
    check_feature_info(decider.columns, feature_info, content.protected)
    if rows and content.test_dataset:
        check_has_columns(get_dataset(ctx, content.test_dataset), decider.columns, readings)
    decider, method = _decided(version, decider, request, rows)

    notice = content.notice.model_copy(update=request.notice.model_dump(exclude_unset=True))
    inputs = request.inputs if "inputs" in request.model_fields_set else content.inputs
    changed = {"feature_info": feature_info, "notice": notice, "readings": readings, "inputs": inputs}
    content = content.model_copy(update=changed)
    if rows:
        draft = make_draft(decider, rows, content, readings, method, same_model=version.content)
        return replace(draft, held_out=None) if version.imported else draft
    cause = f"{version.reference} {absent}"
    return Draft(decider, _unmeasured(version, decider, content, method, cause), held_out=None)


def _policy_asked_for(version: Version, request: Revision, readings: Mapping[str, Reading]) -> Policy:
    """The rules, refer band and grades of the request, or the version's own where it is silent."""
    kept = version.decider.policy
    given = request.model_fields_set
    rules = request.rules if "rules" in given else kept.rules
    if given & {"rules", "inputs", "derived"}:
        rules = read_rules(rules, readings, version.content.target)
    grades = request.grades if "grades" in given else kept.grades
    check_grades(grades, has_scores=version.model.card is not None)
    refer_from = request.refer_from if "refer_from" in given else kept.refer_from
    return Policy(refer_from=refer_from, rules=tuple(rules), grades=tuple(grades))


def _imported_with(ctx: Context, version: Version, readings: Mapping[str, Reading]) -> VersionRows | None:
    """The rows that gave another tool's model its figures, if it had any and they are still on this server."""
    content = version.content
    if content.report.source and content.dataset:
        with suppress(NotFound):
            return rows_for_import(ctx, content, readings, version.decider)
    return None


def _check_codes(decider: Decider, feature_info: Mapping[str, FeatureInfo]) -> None:
    """Refuse a change to a feature's special codes.

    They steer rows through the model, so only their meanings can change.
    """
    for column in decider.model.columns:
        info = feature_info.get(column.name)
        if info and info.codes is not None:
            check_feature_info([column], {column.name: FeatureInfo(codes=info.codes)}, ())
            if sorted(code_meanings(info)) != list(column.codes):
                known = ", ".join(f"{code:g}" for code in column.codes) or "none"
                detail = (
                    f"The model was trained with these codes for {column.name!r}: {known}. Train anew to change them."
                )
                raise Invalid("codes_fixed", detail, f"feature_info.{column.name}.codes")


def _decided(version: Version, decider: Decider, request: Revision, rows: VersionRows | None) -> tuple[Decider, Method]:
    """The decider with the cutoff that is asked for, if one is, and the account of how it was made."""
    content = version.content
    data = rows.read_by(decider).train if rows else None
    method = {field: getattr(content.report, field) for field in Method.model_fields} | {"revised_from": version.number}
    warnings = [warning for warning in content.report.warnings if warning.code not in _FOUND_AGAIN]
    if (request.cutoff, request.costs, request.approval_rate) != (None, None, None):
        if request.approval_rate is not None and data is None and (decider.rules or content.weight):
            detail = "With rules or weights, approval_rate needs the training rows, which are not here. Give a cutoff."
            raise Invalid("rows_absent", detail, "approval_rate")
        if request.approval_rate is not None and not decider.model.samples.any():
            detail = "approval_rate needs counts of rows, and this model was imported with none. Give a cutoff."
            raise Invalid("rows_absent", detail, "approval_rate")
        reading = class_reading(content, content.readings)
        costs = request.costs and by_label(request.costs, decider.classes, reading, "costs")
        if decider.cutoff is not None and decider.relabelled:
            message = "The new cutoff decides every leaf, so those that were relabelled for fairness no longer are."
            warnings.append(Notice("relabelling_dropped", message))
        decider = with_cutoff(decider, data, cutoff=request.cutoff, costs=costs, approval_rate=request.approval_rate)
        if request.approval_rate is not None:
            check_approves_someone(decider, data, request.approval_rate)
        method |= {"costs": costs, "approval_rate": request.approval_rate, "default_cutoff": False, "instability": None}
    if decider.cutoff != version.decider.cutoff or "refer_from" in request.model_fields_set:
        card = decider.model.card if request.speaks_in_scores else None
        check_band(decider.policy.refer_from, decider.cutoff, card and card.scale)
    warnings += policy_warnings(decider, data, request.approval_rate, content.protected)
    return decider, Method(**method | {"warnings": warnings})


def _unmeasured(version: Version, decider: Decider, content: Content, method: Method, cause: str) -> Content:
    """The content of a revision whose rows are gone. The figures that depend on changed decisions become unknown."""
    warnings = [*method.warnings, *field_warnings(decider, content.readings)]
    report = content.report.model_copy(update=dict(method) | {"warnings": warnings})
    predicts_alike = fingerprint(_unbanded(decider)) == fingerprint(_unbanded(version.decider))
    has_refer_rule = not all(each.declines for each in decider.rules)
    counts_referred = version.decider.policy.favorable_when_referred and has_refer_rule
    if counts_referred or fingerprint(_ungraded(decider)) != fingerprint(_ungraded(version.decider)):
        unknown = [*ACTION_RATES] if predicts_alike else [*ACTION_RATES, "accuracy", "confusion_matrix"]
        train = _without(report.metrics.train, unknown)
        test = report.metrics.test and _without(report.metrics.test, unknown)
        message = f"{cause}, so whom the new policy approves, refers and declines was not measured."
        report = report.model_copy(
            update={
                "metrics": Scores(train=train, test=test),
                "favorable_rate": None if decider.rules or content.weight else favorable_rate(decider),
                "warnings": [*report.warnings, Notice("not_measured", message)],
            }
        )
    info = content.feature_info
    if content.wording.method < 3:
        guidance = within_limits(content.guidance, decider.columns, info)
    else:
        guidance = revised_guidance(content.guidance, version.decider, decider, given_directions(content, method), info)
        report = report.model_copy(update={"warnings": [*report.warnings, *unused_reasons(decider, guidance, info)]})
    return content.model_copy(update={"report": report, "guidance": guidance})


def _without(metrics: Metrics, unknown: list[str]) -> Metrics:
    """The same metrics, with some figures and their intervals made null."""
    nulls: dict[str, Any] = {name: None for name in vars(metrics) if name.removesuffix("_interval") in unknown}
    return replace(metrics, **nulls)


def _unbanded(decider: Decider) -> Decider:
    return Decider(decider.model, replace(decider.policy, refer_from=None, grades=()))


def _ungraded(decider: Decider) -> Decider:
    return Decider(decider.model, replace(decider.policy, grades=()))
