"""From a fitted model to a version that can be published."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

from whytree.core.analysis.explain.advice import Guidance
from whytree.core.analysis.explain.just_passing import measure_just_passing
from whytree.core.analysis.explain.wording import Wording, default_wording
from whytree.core.analysis.fairness.profile import fairness_profile
from whytree.core.analysis.monitoring.drift import drift_baseline
from whytree.core.analysis.monitoring.observed import Observed
from whytree.core.analysis.statistics.metrics import evaluate
from whytree.core.analysis.statistics.performance import evaluate_with_intervals
from whytree.core.kit.feedback import Notice
from whytree.core.learn.editing.survey import has_good_and_bad, survey
from whytree.core.learn.inputs.codes import with_codes
from whytree.core.learn.inputs.column_words import column_words
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.learn.inputs.directions import Trend, learn_trends
from whytree.core.learn.inputs.guidance import learn_guidance
from whytree.core.learn.inputs.lenders_wording import unused_reasons
from whytree.core.learn.inputs.part_guidance import through_formulas
from whytree.core.policy.policy import Decider
from whytree.core.schema.columns import ABSENT, plain_number
from whytree.core.schema.reading import Reading
from whytree.service.building.warnings import FIELD_WARNINGS, field_warnings
from whytree.service.populations.rows import VersionRows
from whytree.service.registry.content import Content, Draft, Method, Report, Scores, Setup


def make_draft(
    decider: Decider,
    rows: VersionRows,
    setup: Setup,
    readings: Mapping[str, Reading],
    method: Method,
    same_model: Content | None = None,
) -> Draft:
    """Measure a model on its rows, and gather all else that its version stores.

    The model may use fewer features than `rows` and `setup` have. Another version's `Content` will do as a `Setup`.
    What depends on the model alone is taken from `same_model`, if there is one.
    """
    features = [column.name for column in decider.model.columns]
    inputs = [column.name for column in decider.columns]
    rows = rows.read_by(decider)
    train = rows.train
    trained = evaluate(decider, train.X, train.y, train.weight)
    tested = rows.test and evaluate_with_intervals(decider, rows.test.X, rows.test.y, rows.test.weight)

    advised = train.named([*features, *_amounts_in_policy(decider, train)])
    coded = with_codes(advised, setup.feature_info, but_for=decider.policy.derived)
    trends = {} if train.favorable is None else learn_trends(coded, setup.seed)
    directions = {name: direction for name, direction in method.directions.items() if name in features}
    guidance = _guidance(decider, train, coded, trends, setup, method)
    warnings = [warning for warning in method.warnings if warning.code not in ("reason_unused", *FIELD_WARNINGS)]
    warnings += [*_codes_compared(advised, coded), *unused_reasons(decider, guidance, setup.feature_info)]
    warnings += [*field_warnings(decider, readings), *rows.not_counted(decider)]
    safeguards = method.safeguards and method.safeguards.of(features)
    report = Report(
        **dict(method) | {"directions": directions, "safeguards": safeguards, "warnings": warnings},
        codes={column.name: list(map(plain_number, column.codes)) for column in coded.columns if column.codes},
        trends={name: trend for name, trend in trends.items() if trend.bands and name in features},
        favorable_rate=trained.favorable_rate,
        metrics=Scores(train=trained, test=tested),
        importances=dict(zip(features, decider.model.importances.tolist(), strict=True)),
    )
    roles = {field: getattr(setup, field) for field in Setup.model_fields}
    for field, kept in (("monotonic", features), ("feature_info", inputs)):
        roles[field] = {name: value for name, value in roles[field].items() if name in kept}
    if same_model is None:
        attributes = [rows.attribute(name, "train") for name in setup.protected]
        fairness = fairness_profile(decider.model, train.X, attributes, bands=setup.bands, seed=setup.seed)
        wording = default_wording(decider.model.family)
    else:
        fairness = same_model.fairness
        wording = replace(same_model.wording, method=Wording.method)
    content = Content(
        **roles,
        readings=dict(readings),
        wording=wording,
        guidance=_with_units(guidance, readings),
        fairness=fairness,
        drift=drift_baseline(decider.model, train.X, Observed.of(decider, train.X, train.y, train.weight)),
        report=report,
        evidence=survey(decider, coded.named(features), setup.feature_info) if has_good_and_bad(decider) else None,
    )
    return Draft(decider, content, rows.held_out)


def _amounts_in_policy(decider: Decider, train: TrainingData) -> list[str]:
    """The numbers and dates that bear on a decision though the model lacks them, if the rows have them."""
    beyond = (at for at in decider.used_features if at >= len(decider.model.columns) and train.X[0, at] != ABSENT)
    return [decider.columns[at].name for at in beyond if decider.columns[at].type != "categorical"]


def _guidance(
    decider: Decider,
    train: TrainingData,
    coded: TrainingData,
    trends: Mapping[str, Trend],
    setup: Setup,
    method: Method,
) -> Guidance:
    """What a version's explanations go by. `coded` has the columns of `train` that advice may change."""
    turns = method.safeguards.turns if method.safeguards else ()
    kept = {**dict.fromkeys(turns, "none"), **method.directions}
    guidance = learn_guidance(coded, trends, given_directions(setup, method), setup.feature_info, setup.protected, kept)
    only_in_rules = [column for column in decider.columns if column.name not in guidance.words]
    words = column_words(only_in_rules, setup.feature_info) | guidance.words
    guidance = replace(guidance, words=words)
    if decider.policy.derived:
        with_their_codes = {column.name: column for column in (*train.columns, *coded.columns)}
        data = replace(train, columns=tuple(with_their_codes.values()))
        guidance = through_formulas(guidance, decider, data, trends, setup.feature_info, setup.protected)
    if not decider.model.card:
        return guidance
    measure = partial(measure_just_passing, X=train.X, weight=train.weight)
    just_reaching = {decider.grades[at].name: measure(decider.requiring(at)) for at in decider.grades_given}
    return replace(guidance, just_passing=measure(decider), just_reaching=just_reaching)


def _with_units(guidance: Guidance, readings: Mapping[str, Reading]) -> Guidance:
    """The guidance, with a percent sign for each column in which 41% is read as 41."""
    percentages = [name for name, reading in readings.items() if reading.unit == "%" and not reading.as_shares]
    marked = {name: replace(guidance.words[name], unit="%") for name in percentages if name in guidance.words}
    return replace(guidance, words=guidance.words | marked)


def given_directions(setup: Setup, method: Method) -> Mapping[str, str]:
    """The directions that the lender gave. An estimator's file does not tell those from the ones that it learned."""
    return {} if method.source and method.source.origin == "estimator" else setup.monotonic


def _codes_compared(train: TrainingData, coded: TrainingData) -> Iterator[Notice]:
    """A warning for each feature that has special codes, which the model took for amounts."""
    for used, found in zip(train.columns, coded.columns, strict=True):
        if found.codes and not used.codes:
            codes = ", ".join(str(plain_number(code)) for code in found.codes)
            message = (
                f"{used.name!r} seems to hold codes that are not amounts: {codes}. Advice never proposes them, but a"
                " tree that is grown as told compares them with amounts unless feature_info gives them as codes."
            )
            yield Notice("codes_compared", message, used.name)
