"""From a fitted model to a version that can be published."""

from collections.abc import Mapping

from whytree.core.analysis.explain.wording import Wording
from whytree.core.analysis.fairness.profile import fairness_profile
from whytree.core.analysis.monitoring.drift import drift_baseline
from whytree.core.analysis.statistics.metrics import Metrics, evaluate
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.learn.selection.cutoffs import favorable_rate
from whytree.core.policy.policy import Decider
from whytree.core.schema.reading import Reading
from whytree.service.populations.rows import Rows
from whytree.service.registry.content import Content, Draft, Method, Report, Scores, Setup


def make_draft(decider: Decider, rows: Rows, setup: Setup, readings: Mapping[str, Reading], method: Method) -> Draft:
    """The model may use fewer features than `rows` and `setup` have. Another version's `Content` is a `Setup`."""
    features = [column.name for column in decider.columns]
    rows = rows.only(features)
    train = rows.train

    def scores(data: TrainingData) -> Metrics:
        return evaluate(decider, data.X, data.y, data.weight)

    report = Report(
        **dict(method),
        favorable_rate=favorable_rate(decider, train),
        metrics=Scores(train=scores(train), test=rows.test and scores(rows.test)),
        importances=dict(zip(features, decider.model.importances.tolist(), strict=True)),
    )
    roles = {field: getattr(setup, field) for field in Setup.model_fields}
    for field in ("monotonic", "feature_info"):
        roles[field] = {name: value for name, value in roles[field].items() if name in features}
    attributes = [rows.attribute(name, "train") for name in setup.protected]
    content = Content(
        **roles,
        readings=dict(readings),
        wording=Wording(),
        fairness=fairness_profile(decider.model, train.X, attributes, bands=setup.bands, seed=setup.seed),
        drift=drift_baseline(decider.model, train.X),
        report=report,
    )
    return Draft(decider, content, rows.held_out)
