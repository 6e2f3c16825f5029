"""The validation report. Readiness, the audit, sign-offs and history are as they stand when it is drawn."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np

from whytree.core.analysis.explain.explainer import Explainer
from whytree.core.analysis.export.readable.captions import Captions
from whytree.core.analysis.export.readable.card import printed_card
from whytree.core.learn.inputs.params import Params
from whytree.core.policy.policy import Decider
from whytree.service.charts import health
from whytree.service.evaluations.findings import event_of
from whytree.service.evaluations.health import has_later_rows
from whytree.service.evaluations.store import EVALUATIONS
from whytree.service.evidence.characteristics import characteristics_of
from whytree.service.evidence.schemas import Characteristics
from whytree.service.kit.context import Context
from whytree.service.kit.database.database import now
from whytree.service.kit.errors import Conflict, Invalid
from whytree.service.ledger.control.sign_offs import sign_off_of
from whytree.service.ledger.control.steps import ControlStep, steps_of
from whytree.service.readiness.checklist import readiness_of
from whytree.service.readiness.oversight import latest_audit
from whytree.service.registry.cache import load_version
from whytree.service.registry.version import Version
from whytree.service.registry.versions import get_model
from whytree.service.reports.control import step_text
from whytree.service.reports.frame import render
from whytree.service.reports.rules import action_text, conditions_text, start_text, terms_text
from whytree.service.validation.roles import derived_fields, inputs, withheld

_MOST_LEAVES = 1024


class _Leaf(NamedTuple):
    node: int
    rule: str
    samples: int
    probability: float | None  # of the favorable class, or else of the one predicted
    answer: str


def render_report(ctx: Context, id: str) -> str:
    """One evaluation's validation report, as a self-contained HTML file."""
    evaluation = EVALUATIONS.get(ctx, id)
    version = load_version(ctx, evaluation.model, evaluation.version)
    decider = version.decider
    report = version.content.report
    model = get_model(ctx, version.name)
    with ctx.db.read() as connection:
        steps = steps_of(connection, version.name)
    event = event_of(decider)
    return render(
        "whytree.service.validation",
        evaluation=evaluation,
        version=version,
        event=event,
        later_rows=evaluation.later_rows is not False and has_later_rows(evaluation.population, version),
        drawn_at=now(),
        over_time=health.over_time(evaluation.periods, event),
        calibration=health.calibration(evaluation.calibration, event),
        evidence=_evidence(ctx, version),
        params=_changed(report.params),
        withheld=list(withheld(version)),
        inputs=list(inputs(version)),
        derived=list(derived_fields(version)),
        card=printed_card(decider, readings=version.content.readings) if decider.model.card else None,
        leaves=[] if decider.model.card else list(_leaves(decider)),
        action_text=action_text,
        conditions_text=conditions_text,
        start_text=start_text,
        terms_text=terms_text,
        readiness=readiness_of(ctx, version),
        audit=latest_audit(ctx, version),
        approvals=model.approvals,
        sign_off=sign_off_of(steps, version.number),
        steps=[step for step in steps if _is_about(step, version.number)],
        step_text=step_text,
        history=[each for each in reversed(model.history) if version.number in (each.version, each.previous_version)],
    )


def _is_about(step: ControlStep, number: int) -> bool:
    """Whether a step is among a version's sign-offs. So is a rollback away from it."""
    if step.action == "promoted":  # the last approval says it, and so does the history
        return False
    return step.version == number or (step.action == "rolled_back" and step.previous_version == number)


def _evidence(ctx: Context, version: Version) -> Characteristics | None:
    """The version's characteristics, unless it can have none."""
    try:
        return characteristics_of(ctx, version)
    except (Invalid, Conflict):
        return None


def _changed(params: Params) -> dict[str, Any]:
    defaults = asdict(Params())
    return {name: value for name, value in asdict(params).items() if value != defaults[name]}


def _leaves(decider: Decider) -> Iterator[_Leaf]:
    """A tree's largest leaves, from left to right."""
    model = decider.model
    (tree,) = model.trees
    explainer = Explainer(decider)
    captions = Captions(decider)
    largest = model.segments[np.argsort(-model.samples[model.segments], kind="stable")[:_MOST_LEAVES]].tolist()
    for leaf in sorted(largest, key=tree.path_to):
        probability = None
        if decider.classes:
            shown = decider.decisions[leaf] if decider.favorable is None else decider.favorable
            probability = float(model.values[leaf, shown])
        answer = captions.equation(leaf) or captions.prediction(leaf)
        if decider.refers[leaf]:
            answer += ", referred"
        if leaf in decider.relabelled:
            answer += ", relabelled"
        yield _Leaf(leaf, explainer.rule_text(leaf, complete=True), tree[leaf].samples, probability, answer)
