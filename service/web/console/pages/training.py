"""The pages that choose a data set, and train a model on it."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from fastapi import APIRouter, Response

from whytree.core.models.points import Points
from whytree.core.schema.columns import label_key
from whytree.core.schema.label_map import IGNORE
from whytree.service.datasets.schemas import Dataset
from whytree.service.datasets.storage.store import get_dataset, list_datasets
from whytree.service.kit.context import AppContext, Context
from whytree.service.kit.http.heavy import heavy
from whytree.service.kit.http.paging import Paging
from whytree.service.kit.http.schemas import Text
from whytree.service.kit.jobs.queue import get_job
from whytree.service.populations.rows import load_column
from whytree.service.registry.cache import resolve
from whytree.service.registry.version import Version
from whytree.service.registry.versions import list_models
from whytree.service.training.plan import plan_training, readings_of
from whytree.service.training.schemas import TrainRequest
from whytree.service.training.start import start_training
from whytree.service.web.console import sample_form, train_again
from whytree.service.web.console.forms import Form, Posted
from whytree.service.web.console.pages.jobs import start_once
from whytree.service.web.console.policy_form.layout import layout_of
from whytree.service.web.console.policy_form.parts import PREFIXES, SECTIONS, Parts, parts_in, tidied
from whytree.service.web.console.policy_form.revision import notice_in
from whytree.service.web.console.rendering import page
from whytree.service.web.console.typed import read_cutoff
from whytree.service.web.console.visits import ModellerVisit, Visit

router = APIRouter(prefix="/console")

_BASIC = ("model", "target", "favorable", "family", "protected", "dataset")
_SAMPLE = ("labels", "class_of.", "values_of", "where", "show", "more")  # how the names of its fields begin
_POLICY = (*PREFIXES, "room", "notice.")
_SINGLE = ("model", "target", "favorable", "family", "task", "approval_rate", "weight", "test_fraction", "seed")
_PARAMS = ("criterion", "max_depth", "max_leaf_nodes", "min_samples_leaf", "categorical_split", "prune")
_FEW_NUMBERS = 20  # a column of more is taken for amounts, unless the task says otherwise
_FEATURE_INFO = ("label", "reason", "reason_low", "reason_high", "reason_code", "missing", "mutable")


@router.get("/train")
def choose_dataset_page(ctx: AppContext, visit: ModellerVisit) -> Response:
    """The list of data sets to train on."""
    return page(visit, "train_choose", datasets=list_datasets(ctx, visit.paging()))


@router.get("/datasets/{id}/train")
@heavy("page")
def train_page(
    ctx: AppContext, visit: ModellerVisit, id: Text, like: Text | None = None, version: Text | None = None
) -> Response:
    """The form that starts a training. It is filled from the job `like`, or from a `version` such as loans@2."""
    dataset = get_dataset(ctx, id)
    earlier = resolve(ctx, version) if version else None
    if earlier:
        request = train_again.request_like(earlier, dataset)
    elif like and (job := get_job(ctx, like)).kind == "train":
        request = TrainRequest.model_validate(job.request)
    else:
        return _train_page(ctx, visit, dataset, visit.query)
    settings = train_again.settings_of(request)
    if request.params and not settings.filled(*_PARAMS, under="params."):  # a blank form would turn the search on
        settings.fill(**{"params.categorical_split": "subset"})
    form = Form([*settings.pairs, *train_again.lists_of(request, dataset).pairs])
    trial = Form(form.pairs)  # its mistakes are for when the form is sent
    kept = dict(Form.of_request(_settings(trial, dataset, _parts(trial, dataset))).pairs)
    lost = (name for name in dict(settings.pairs) if name not in kept)
    lacking = list(dict.fromkeys("fixed bins" if name.startswith("tables.") else name for name in lost))
    return _train_page(ctx, visit, dataset, form, lacking, earlier)


@router.post("/datasets/{id}/train")
@heavy("check")
def train(ctx: AppContext, visit: ModellerVisit, id: Text, form: Posted) -> Response:
    """Start a training, or show the form again with its mistakes. Its other buttons only show it again."""
    dataset = get_dataset(ctx, id)
    form = tidied(sample_form.tidied(form))
    if form.filled("show", "more", "room"):
        return _train_page(ctx, visit, dataset, form)
    parts = _parts(form, dataset)
    started = form.submit(
        read=lambda typed: _request(typed, dataset, parts),
        act=lambda request: start_once(ctx, visit, request, start_training),
        check=lambda request: plan_training(ctx, request),
        stand_ins={"model": "model"},
    )
    return started or _train_page(ctx, visit, dataset, form)


def _parts(form: Form, dataset: Dataset) -> Parts:
    """The form's inputs, formulas, rules and grades."""
    has_scores = form.get("family") == "scorecard"
    return parts_in(form, readings_of(dataset), form.get("target"), fixed={}, has_scores=has_scores)


def _request(form: Form, dataset: Dataset, parts: Parts) -> TrainRequest:
    """The training that the form asks for."""
    lists = {section: given for section in SECTIONS if (given := getattr(parts, section))}
    return TrainRequest.model_validate(_settings(form, dataset, parts) | lists)


def _settings(form: Form, dataset: Dataset, parts: Parts) -> dict[str, Any]:
    """The body of `/train` that the form makes, but for the lists in `parts`. Blank options are left out."""
    names = [*dataset.positions, *parts.derived]
    feature_info = {name: form.read(*_FEATURE_INFO, under=f"feature_info.{name}.") for name in names}
    for name in parts.columns & parts.labels.keys():
        feature_info[name] = feature_info.get(name, {}) | {"label": parts.labels[name]}
    options: dict[str, Any] = {
        "protected": form.all("protected"),
        "exclude": [name for name in form.all("exclude") if name in names],
        "bands": form.read(*names, under="bands."),
        "params": form.read(*_PARAMS, under="params."),
        "tune": form.read("max_leaves", "max_splits", "interactions", under="tune."),
        "points": form.read("base", "odds", "pdo", under="points."),
        "test_from": form.filled("column", "date", under="test_from."),
        "monotonic": form.filled(*names, under="monotonic."),
        "feature_info": {name: info for name, info in feature_info.items() if any(info.values())},
        "notice": {name: text for name, text in notice_in(form).items() if text},
    }
    scale = None
    if form.get("family") == "scorecard":
        scale = Points()
        with form.checking():
            scale = Points(**options["points"])
    single = form.read(*_SINGLE) | form.read("cutoff", "refer_from", reader=partial(read_cutoff, scale=scale))
    single |= sample_form.sample_options(form, dataset)
    return {"dataset": dataset.id} | single | {name: given for name, given in options.items() if given}


def _train_page(
    ctx: Context,
    visit: Visit,
    dataset: Dataset,
    form: Form,
    lacking: Sequence[str] = (),
    earlier: Version | None = None,
) -> Response:
    """The form's page. `lacking` names the settings of a job, or of the version `earlier`, that it has no field for."""
    touched = [name for name, value in form.pairs if value] + list(filter(None, form.errors))
    labels = _labels(ctx, dataset, form.get("target"))
    named = sample_form.class_names(form)
    if named:  # the favorable label may be one of these
        labels[form.get("target")] = list(dict.fromkeys([*named, *labels.get(form.get("target"), [])]))
    return page(
        visit,
        "train",
        form,
        dataset=dataset,
        labels=labels,
        values=sample_form.target_values(ctx, dataset, form),
        classes=list(dict.fromkeys(["good", "bad", *named, IGNORE])),
        conditions=len(sample_form.typed_conditions(form)),
        lacking=lacking,
        earlier=earlier,
        layout=layout_of(form, list(dataset.positions), unfolded=["derived"] if form.has("derived[0].name") else []),
        models=list_models(ctx, Paging(limit=200)).items,
        unfolded=any(name not in _BASIC and not name.startswith((*_SAMPLE, *_POLICY)) for name in touched),
    )


def _labels(ctx: Context, dataset: Dataset, target: str) -> dict[str, list[str]]:
    """Every value of each column that could be a classifier's target, the commonest first."""
    labels = {}
    for column in dataset.columns:
        most = ctx.settings.max_classes if column.type == "categorical" or column.name == target else _FEW_NUMBERS
        if column.type == "date" or column.distinct > most:
            continue
        values = [each.value for each in column.commonest]
        if len(values) < column.distinct and dataset.readings[column.name].labels:
            values += dataset.readings[column.name].labels
        elif len(values) < column.distinct:
            loaded, cells = load_column(ctx, dataset.id, column.name)
            values += map(loaded.decode, np.unique(cells).tolist())
        labels[column.name] = list(dict.fromkeys(label_key(value) for value in values if value is not None))
    return labels
