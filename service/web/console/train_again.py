"""How an earlier training, or a version, fills the training form."""

import math
from typing import Any

from whytree.core.models.points import Points
from whytree.core.schema.reading import Reading
from whytree.service.datasets.schemas import Dataset
from whytree.service.registry.version import Version
from whytree.service.training.schemas import DEFAULT_TEST_FRACTION, TrainRequest
from whytree.service.web.console.forms import Form
from whytree.service.web.console.policy_form.parts import SECTIONS, Parts, fields_of, labels_beside
from whytree.service.web.console.sample_form import sample_fields

_AS_THEY_ARE = ("target", "labels", "where", "weight", "protected", "bands", "monotonic", "feature_info", "notice")
_TESTING = ("test_dataset", "test_from", "seed")
_SCORES = {"cutoff_score": "cutoff", "refer_score": "refer_from"}  # one field takes a chance or a score
_ANY_NUMBER = Reading(type="numeric")


def request_like(version: Version, dataset: Dataset) -> TrainRequest:
    """The training that has a version's rows, columns and present policy. A search's own limits are not stored."""
    decider = version.decider
    content = version.content
    report = content.report
    features = [column.name for column in decider.model.columns]
    in_other_roles = {content.target, content.weight, content.test_from and content.test_from.column}
    left_out = {*dataset.positions, *decider.policy.derived} - {*features, *in_other_roles, *content.protected}
    request: dict[str, Any] = {name: getattr(content, name) for name in (*_AS_THEY_ARE, *_TESTING)}
    request |= {
        "model": version.name,
        "dataset": dataset.id,
        "task": decider.task,
        "family": decider.model.family,
        "favorable": decider.favorable_label,
        "features": features if set(features) & set(content.protected) else None,
        "exclude": sorted(left_out),
        "params": None if report.selection or decider.model.card else report.params,
        "points": decider.model.card and decider.model.card.scale,
        "tables": report.tables,
        "test_fraction": None if content.test_fraction == DEFAULT_TEST_FRACTION else content.test_fraction,
        "inputs": content.inputs,
        "derived": {name: formula.text for name, formula in decider.policy.derived.items()},
        "rules": list(decider.policy.rules),
        "grades": list(decider.policy.grades),
    }
    return TrainRequest.model_validate(request | _thresholds(version))


def _thresholds(version: Version) -> dict[str, float | None]:
    """A version's cutoff and refer band, as a training takes them. A cutoff that training chose is chosen again."""
    decider = version.decider
    report = version.content.report
    by_score = decider.model.card is not None
    band = {"refer_score": decider.refer_score} if by_score else {"refer_from": decider.policy.refer_from}
    if report.default_cutoff or decider.cutoff is None:
        return {**band}
    if report.approval_rate is not None:
        return {**band, "approval_rate": report.approval_rate}
    return {**band, "cutoff_score": decider.cutoff_score} if by_score else {**band, "cutoff": decider.cutoff}


def settings_of(request: TrainRequest) -> Form:
    """The fields that hold a request's settings, but for its sample and the lists of its policy."""
    asked = request.model_dump(mode="json", exclude_defaults=True, exclude={"labels", "where", *SECTIONS})
    if request.family == "scorecard":
        for name in asked.keys() & _SCORES.values():
            asked[name] = _as_score(asked[name], request.points or Points())
    return Form.of_request({_SCORES.get(name, name): value for name, value in asked.items()})


def _as_score(probability: float, scale: Points) -> int | float | str:
    """The score that has exactly this probability, or else the probability in a form that no score has."""
    if probability in (0, 1):
        return f"{probability:.0%}"
    score = round(scale.score_of(math.log(probability / (1 - probability))))
    return score if scale.probabilities(score, 1).item(0, 1) == probability else probability


def lists_of(request: TrainRequest, dataset: Dataset) -> Form:
    """The fields that hold a request's sample, and its inputs, formulas, rules and grades."""
    labels = labels_beside([*request.inputs, *request.derived], dataset.readings, request.feature_info)
    parts = Parts(request.inputs, request.derived, request.rules, request.grades, labels)
    readings = dict.fromkeys(parts.columns, _ANY_NUMBER) | dataset.readings
    return Form([*sample_fields(dataset, request), *fields_of(parts, readings)])
