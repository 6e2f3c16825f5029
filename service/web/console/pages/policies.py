"""A version's policy: what each cutoff would do, and the form that revises it."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import count, takewhile
from typing import Any

from fastapi import APIRouter, Response

from whytree.core.policy.rules import MOST_CONDITIONS, MOST_RULES
from whytree.core.schema.columns import label_key, plain_number
from whytree.service.charts import quality
from whytree.service.kit.context import AppContext, Context
from whytree.service.kit.http.heavy import hand_over
from whytree.service.policies.cutoffs import cutoffs_of
from whytree.service.policies.revise import revise
from whytree.service.policies.schemas import Revision, Stakes
from whytree.service.populations.policy import POLICY_WARNINGS
from whytree.service.registry.cache import load_version
from whytree.service.registry.names import ModelName, VersionNumber
from whytree.service.registry.version import Version
from whytree.service.web.console.filters import at_version
from whytree.service.web.console.forms import Form, Posted
from whytree.service.web.console.pages.versions import version_page
from whytree.service.web.console.rendering import go_to
from whytree.service.web.console.visits import AdminVisit, AuditorVisit, Visit

router = APIRouter(prefix="/console/models/{name}/versions/{number}/policy")

_RULE = ("name", "action", "reason", "reason_code")
_WORDING = ("label", "reason", "reason_code")
_LINES_SHOWN = 25


@router.get("")
def policy_page(ctx: AppContext, visit: AuditorVisit, name: ModelName, number: VersionNumber) -> Response:
    hand_over("page")
    version = load_version(ctx, name, number)
    return _policy_page(ctx, visit, version, Form([*_as_typed(version), *visit.query.filled("cutoff").items()]))


@router.post("")
def revise_policy(ctx: AppContext, visit: AdminVisit, name: ModelName, number: VersionNumber, form: Posted) -> Response:
    hand_over("page")
    version = load_version(ctx, name, number)
    # Without the blank rules and conditions, a mistake's place in the request is its place in the form.
    rules = list(_typed_rules(form))
    form = Form([*(pair for pair in form.pairs if not pair[0].startswith("rules[")), *_rule_fields(rules)])
    if not form.get("more"):
        with form.checking():
            made = revise(ctx, version, Revision.model_validate(_request(form, rules, version)), visit.who)
            return go_to(at_version(name, made.version, "policy"))
    return _policy_page(ctx, visit, version, form)


def _policy_page(ctx: Context, visit: Visit, version: Version, form: Form) -> Response:
    stakes, lines, cutoff = visit.query, [], version.decider.cutoff
    if cutoff is not None:
        with stakes.checking():
            lines = cutoffs_of(ctx, version, Stakes.model_validate(stakes.filled("gain", "loss"))).items
    in_force = next((line for line in lines if line.cutoff >= (cutoff or 0)), None)
    best = max(lines, key=lambda line: line.profit or 0.0) if lines and lines[0].profit is not None else None
    shown = {line.cutoff for line in (*lines[:: 1 + (len(lines) - 1) // _LINES_SHOWN or 1], in_force, best) if line}
    sizes = [min(len(rule["when"]) + 1, MOST_CONDITIONS) for rule in _typed_rules(form)]
    return version_page(
        ctx,
        visit,
        version,
        "version_policy",
        form,
        warnings=[warning for warning in version.content.report.warnings if warning.code in POLICY_WARNINGS],
        stakes=stakes,
        lines=[line for line in lines if line.cutoff in shown],
        all_lines=len(lines),
        in_force=in_force,
        best=best,
        chart=quality.cutoffs(lines, in_force),
        rule_sizes=[*sizes, 2][:MOST_RULES],
        testable=[name for name in version.content.readings if name != version.content.target],
    )


def _as_typed(version: Version) -> list[tuple[str, str]]:
    policy, content = version.decider.policy, version.content
    rules = [
        vars(rule) | {"when": [vars(each) | {"operand": _lines(each.operand)} for each in rule.when]}
        for rule in policy.rules
    ]
    wording = {name: vars(info) for name, info in content.feature_info.items()}
    rest = {"cutoff": policy.cutoff, "refer_from": policy.refer_from, "notice": dict(content.notice)}
    return [*Form.of_request(rest | {"feature_info": wording}).pairs, *_rule_fields(rules)]


def _lines(operand: Any) -> str:
    return "" if operand is None else "\n".join(map(label_key, operand if isinstance(operand, list) else [operand]))


def _rule_fields(rules: list[dict[str, Any]]) -> Iterator[tuple[str, str]]:
    for at, rule in enumerate(rules):
        yield from ((f"rules[{at}].{field}", rule.get(field) or "") for field in _RULE)
        for place, condition in enumerate(rule["when"]):
            for field in ("feature", "operator", "operand"):
                yield f"rules[{at}].when[{place}].{field}", condition.get(field, "")


def _typed_rules(form: Form) -> Iterator[dict[str, Any]]:
    """A condition with no column is none, and so is a rule that is ticked for removal or has nothing typed."""

    def prefixes(pattern: str, field: str) -> Iterator[str]:
        return takewhile(lambda prefix: bool(form.all(prefix + field)), map(pattern.format, count()))

    for rule in prefixes("rules[{}].", "action"):
        conditions = (
            form.filled("feature", "operator", "operand", under=each)
            for each in prefixes(rule + "when[{}].", "operator")
        )
        when, fields = [each for each in conditions if "feature" in each], form.filled(*_RULE, under=rule)
        if (when or len(fields) > 1) and not form.get(f"{rule}remove"):
            yield fields | {"when": when}


def _request(form: Form, rules: list[dict[str, Any]], version: Version) -> dict[str, Any]:
    content, cutoff = version.content, version.decider.cutoff
    request: dict[str, Any] = {
        "promote": bool(form.get("promote")),
        "notice": {field: form.get(f"notice.{field}").replace("\r\n", "\n") for field in ("heading", "closing")},
        "feature_info": {
            column.name: dict.fromkeys(_WORDING) | typed
            for column in version.decider.columns
            if (typed := form.filled(*_WORDING, under=f"feature_info.{column.name}."))
            or column.name in content.feature_info
        },
    }
    if cutoff is not None:
        kinds = {name: reading.type for name, reading in content.readings.items()}
        request["rules"] = [
            {"name": "", **rule, "when": [_condition(each, kinds) for each in rule["when"]]} for rule in rules
        ]
        tested = {each["feature"] for rule in rules for each in rule["when"]}
        for column in version.decider.policy.columns:
            if column.name not in tested:
                request["feature_info"].pop(column.name, None)
        request["refer_from"] = form.filled("refer_from").get("refer_from")
        if form.get("cutoff") != label_key(cutoff):  # naming even the same cutoff would undo any relabelling
            request |= form.filled("cutoff")
    return request


def _condition(typed: Mapping[str, str], kinds: Mapping[str, str]) -> dict[str, Any]:
    def value(text: str) -> str | int | float:
        if kinds.get(typed["feature"]) == "numeric":
            with suppress(ValueError):
                return plain_number(float(text))
        return text

    values = [value(line) for line in typed.get("operand", "").splitlines() if line.strip()]
    one = len(values) == 1 and typed["operator"] not in ("in", "not_in")
    return {**typed, "operand": values[0] if one else values or None}
