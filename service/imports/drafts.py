"""A model from another tool, with all else that a version has."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from whytree.core.analysis.explain.feature_info import with_labels
from whytree.core.analysis.explain.wording import Wording, default_wording
from whytree.core.analysis.fairness.profile import FairnessProfile
from whytree.core.analysis.monitoring.drift import DriftBaseline
from whytree.core.analysis.statistics.metrics import Metrics
from whytree.core.imports.figures import kept_directions, with_figures
from whytree.core.imports.imported import Imported, with_favorable
from whytree.core.kit.feedback import Notice
from whytree.core.learn.inputs.guidance_without_rows import unlearned_guidance
from whytree.core.learn.inputs.params import Params
from whytree.core.learn.selection.cutoffs import favorable_rate
from whytree.core.policy.policy import Decider
from whytree.core.schema.columns import plain_number
from whytree.core.schema.names import protected_attribute_in
from whytree.core.schema.reading import Reading
from whytree.service.building.draft import make_draft
from whytree.service.building.labels import find_label
from whytree.service.datasets.matrix import check_categories
from whytree.service.datasets.schemas import Dataset
from whytree.service.datasets.storage.store import get_dataset
from whytree.service.imports.readings import readings_of, target_name
from whytree.service.imports.schemas import ImportOptions
from whytree.service.kit.context import Context
from whytree.service.kit.errors import Invalid, suggestion
from whytree.service.populations.rows import rows_for_import
from whytree.service.registry.content import Content, Draft, Method, Report, Scores, Setup, Source

_NO_PREDICTION = (
    "The imported model gives no prediction at node {{node}} {}, so the largest branch was followed. "
    "Review this decision."
)
_FOR_PMML = Wording(
    shortest_bounds=True,
    unseen="a value that the model does not list",
    unseen_step="{name} has a value that the model does not list at this point",
    unseen_missing_step="{name} is missing, for which the model has no branch, so the most common one was taken",
    unseen_warning=_NO_PREDICTION.format("for this value of {name}"),
    unseen_missing_warning=_NO_PREDICTION.format("without {name}"),
)
_NO_ADVICE = (
    "No advice can be given, since this model was imported with no data set to show which changes are sensible. "
    "The nearest approval would take a change in {names}."
)
_NO_ROWS = Notice(
    "no_dataset",
    "With no data set, this version gives no advice, and has no measured accuracy and no baseline for drift. It knows"
    " only such ranges and directions as its file gives. To have them all, import it again and name a dataset.",
)
_NO_COUNTS = Notice(
    "no_counts",
    "The file does not count its rows, so nothing says how much each step of a path weighs. Explanations have no"
    " baseline or contributions, and list their reasons in the order of the features. Name a dataset to have them.",
)


def draft_of(ctx: Context, imported: Imported, sha256: str, options: ImportOptions) -> Draft:
    """The version that another tool's model becomes, measured on a data set if `options` names one."""
    dataset = None if options.dataset is None else get_dataset(ctx, options.dataset)
    target = target_name(imported, options.target, dataset)
    readings = readings_of(imported, target, dataset)
    _check_protected(ctx, options.protected, target, dataset)
    if options.favorable is not None:
        imported = _favoring(imported, options.favorable, readings[target])
    setup = Setup(
        dataset=dataset.id if dataset else "",
        dataset_name=dataset.name if dataset else "",
        dataset_sha256=dataset.sha256 if dataset else "",
        test_dataset=None,
        test_dataset_sha256=None,
        test_fraction=0,
        seed=0,
        target=target,
        weight=None,
        protected=list(dict.fromkeys(options.protected)),
        bands={},
        monotonic={**imported.directions},
        feature_info=with_labels({}, dataset.labels if dataset else {}),
    )
    method = Method(
        params=Params(),
        source=Source(origin=imported.origin, application=imported.application, sha256=sha256),
        directions=imported.directions,
        warnings=[*imported.warnings, *_protected_features(imported.decider, setup.protected)],
    )
    wording = _FOR_PMML if imported.origin == "pmml" else default_wording(imported.decider.model.family)
    if dataset is None and not imported.decider.model.samples.any():
        wording = _with_first_branches(wording)
        method = method.model_copy(update={"warnings": [*method.warnings, _NO_COUNTS]})
    if dataset is None:
        return _without_rows(imported.decider, setup, readings, method, replace(wording, no_advice=_NO_ADVICE))
    draft = _with_rows(ctx, imported, setup, readings, method)
    return Draft(draft.decider, draft.content.model_copy(update={"wording": wording}), held_out=None)


def _with_first_branches(wording: Wording) -> Wording:
    """The wording for a tree with no rows, in which no branch is the largest."""
    return replace(
        wording,
        unseen_missing_step=wording.unseen_missing_step.replace("most common", "first"),
        unseen_warning=wording.unseen_warning.replace("largest", "first"),
        unseen_missing_warning=wording.unseen_missing_warning.replace("largest", "first"),
    )


def _favoring(imported: Imported, label: str, reading: Reading) -> Imported:
    """The same model, with `label` as its favorable one."""
    decider = imported.decider
    if not decider.classes:
        raise Invalid(
            "bad_favorable", "favorable is for classification, and this model predicts a number.", "favorable"
        )
    favorable = find_label(label, decider.classes, reading, "favorable")
    if decider.favorable not in (None, favorable):
        detail = (
            f"The estimator was fitted with {decider.favorable_label!r} as its favorable label. Fit it with this one."
        )
        raise Invalid("bad_favorable", detail, "favorable")
    if decider.favorable is not None:
        return imported
    # With no favorable label, an estimator's directions are those of the second class.
    opposite = {
        name: "decreasing" if way == "increasing" else "increasing" for name, way in imported.directions.items()
    }
    directions = imported.directions if favorable else opposite
    return replace(imported, decider=with_favorable(decider, favorable), directions=directions)  # type: ignore[arg-type]


def _check_protected(ctx: Context, names: list[str], target: str, dataset: Dataset | None) -> None:
    for name in names:
        if dataset is None:
            raise Invalid("dataset_needed", "protected names columns of a data set. Give dataset too.", "protected")
        if name not in dataset.positions or name == target:
            advice = suggestion(name, dataset.positions.keys() - {target})
            raise Invalid("unknown_column", f"{name!r} is no column that can be protected. {advice}", "protected")
        check_categories(ctx, dataset, [name])


def _protected_features(decider: Decider, protected: list[str]) -> Iterator[Notice]:
    """A warning for each protected feature.

    Training would have withheld it, but an imported model cannot be changed.
    """
    for feature in decider.model.used_features if decider.favorable is not None else ():
        name = decider.columns[feature].name
        if (attribute := protected_attribute_in(name)) or name in protected:
            why = f"has a name that says {attribute}" if attribute else "is protected"
            yield Notice("protected_feature", f"{name!r} {why}, and the model splits on it.", name)


def _with_rows(
    ctx: Context, imported: Imported, setup: Setup, readings: Mapping[str, Reading], method: Method
) -> Draft:
    rows = rows_for_import(ctx, setup, readings, imported.decider)
    if not rows.train.n_rows:
        raise Invalid("empty_target", f"No row of the data set has a {setup.target!r}.", "dataset")
    if left_out := len(rows.held_out) - rows.train.n_rows:
        message = f"Rows left out because their {setup.target!r} is missing: {left_out:,}."
        method = method.model_copy(
            update={"warnings": [*method.warnings, Notice("missing_target", message, setup.target)]}
        )
    decider = with_figures(imported, rows.train)
    draft = make_draft(decider, rows, setup, readings, method)
    kept = kept_directions(decider, rows.train, draft.content.guidance.signs) | imported.directions
    report = draft.content.report.model_copy(update={"directions": kept})
    return replace(draft, content=draft.content.model_copy(update={"report": report}))


def _without_rows(
    decider: Decider, setup: Setup, readings: dict[str, Reading], method: Method, wording: Wording
) -> Draft:
    columns = decider.model.columns
    importances = zip(columns, decider.model.importances.tolist(), strict=True) if decider.model.samples.any() else ()
    report = Report(
        **dict(method) | {"warnings": [*method.warnings, _NO_ROWS]},
        favorable_rate=favorable_rate(decider),
        metrics=Scores(train=Metrics(rows=0), test=None),
        importances={column.name: share for column, share in importances},
        codes={column.name: list(map(plain_number, column.codes)) for column in columns if column.codes},
    )
    content = Content(
        **dict(setup),
        guidance=unlearned_guidance(decider, method.directions),
        readings=readings,
        wording=wording,
        fairness=FairnessProfile(),
        drift=DriftBaseline([]),
        report=report,
    )
    return Draft(decider, content, held_out=None)
