"""From a fitted model to a version that can be published."""

from collections.abc import Mapping

from whytree.core.data import TrainingData
from whytree.core.explain.wording import Wording
from whytree.core.fairness.drift import drift_baseline
from whytree.core.fairness.profile import fairness_profile
from whytree.core.metrics import Metrics, evaluate
from whytree.core.model import Model
from whytree.core.select.decide import favorable_rate
from whytree.service.datasets.reading import Reading
from whytree.service.models.content import Content, Draft, Method, Report, Scores, Setup
from whytree.service.training.rows import Rows


def make_draft(model: Model, rows: Rows, setup: Setup, readings: Mapping[str, Reading], method: Method) -> Draft:
    """The model may use fewer features than `rows` and `setup` have. Another version's `Content` is a `Setup`."""
    features = [column.name for column in model.columns]
    rows = rows.only(features)
    train = rows.train

    def scores(data: TrainingData) -> Metrics:
        return evaluate(model, data.X, data.y, data.weight)

    report = Report(
        **dict(method),
        favorable_rate=favorable_rate(model, train),
        metrics=Scores(train=scores(train), test=rows.test and scores(rows.test)),
        importances=dict(zip(features, model.tree.importances(len(features)).tolist(), strict=True)),
    )
    roles = {field: getattr(setup, field) for field in Setup.model_fields}
    for field in ("monotonic", "feature_info"):
        roles[field] = {name: value for name, value in roles[field].items() if name in features}
    attributes = [rows.attribute(name, "train") for name in setup.protected]
    content = Content(
        **roles,
        readings=dict(readings),
        wording=Wording(),
        fairness=fairness_profile(model, train.X, attributes, bands=setup.bands, seed=setup.seed),
        drift=drift_baseline(model, train.X),
        report=report,
    )
    return Draft(model, content, rows.held_out)
