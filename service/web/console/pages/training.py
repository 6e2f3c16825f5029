"""The pages that choose a data set, and train a model on it."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from fastapi import APIRouter, Response

from whytree.core.models.points import Points
from whytree.core.policy.rules import RuleCondition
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
from whytree.service.registry.versions import list_models
from whytree.service.training.plan import plan_training
from whytree.service.training.schemas import TrainRequest
from whytree.service.training.start import start_training
from whytree.service.web.console import sample_form
from whytree.service.web.console.forms import Form, Posted
from whytree.service.web.console.pages.jobs import as_asked, start_once
from whytree.service.web.console.rendering import page
from whytree.service.web.console.typed import read_cutoff
from whytree.service.web.console.visits import AdminVisit, Visit

router = APIRouter(prefix="/console")

_BASIC = ("model", "target", "favorable", "family", "protected", "dataset")
_SAMPLE = ("labels", "class_of.", "values_of", "where", "show", "more")  # how the names of its fields begin
_SINGLE = ("model", "target", "favorable", "family", "task", "approval_rate", "weight", "test_fraction", "seed")
_PARAMS = ("criterion", "max_depth", "max_leaf_nodes", "min_samples_leaf", "categorical_split", "prune")
_FEW_NUMBERS = 20  # a column of more is taken for amounts, unless the task says otherwise
_FEATURE_INFO = ("label", "reason", "reason_low", "reason_high", "reason_code", "missing", "mutable")


@router.get("/train")
def choose_dataset_page(ctx: AppContext, visit: AdminVisit) -> Response:
    """The list of data sets to train on."""
    return page(visit, "train_choose", datasets=list_datasets(ctx, visit.paging()))


@router.get("/datasets/{id}/train")
@heavy("page")
def train_page(ctx: AppContext, visit: AdminVisit, id: Text, like: Text | None = None) -> Response:
    """The form that starts a training. `like` is a job whose settings fill the form."""
    dataset = get_dataset(ctx, id)
    if not like:
        return _train_page(ctx, visit, dataset, visit.query)
    asked = as_asked(get_job(ctx, like))
    labels = asked.pop("labels", None)
    where = [RuleCondition(**condition) for condition in asked.pop("where", [])]
    form = Form.of_request(asked)
    if "params" in asked and not form.filled(*_PARAMS, under="params."):  # a blank form would turn the search on
        form = Form([*form.pairs, ("params.categorical_split", "subset")])
    kept = dict(Form.of_request(_request(form, dataset)).pairs)
    lacking = [name for name in dict(form.pairs) if name not in kept]
    form = Form([*form.pairs, *sample_form.sample_fields(dataset, form.get("target"), labels, where)])
    return _train_page(ctx, visit, dataset, form, lacking)


@router.post("/datasets/{id}/train")
@heavy("check")
def train(ctx: AppContext, visit: AdminVisit, id: Text, form: Posted) -> Response:
    """Start a training, or show the form again with its mistakes. The sample's buttons only show it again."""
    dataset = get_dataset(ctx, id)
    form = sample_form.tidied(form)
    if form.filled("show", "more"):
        return _train_page(ctx, visit, dataset, form)
    started = form.submit(
        read=lambda typed: TrainRequest.model_validate(_request(typed, dataset)),
        act=lambda request: start_once(ctx, visit, request, start_training),
        check=lambda request: plan_training(ctx, request),
        stand_ins={"model": "model"},
    )
    return started or _train_page(ctx, visit, dataset, form)


def _request(form: Form, dataset: Dataset) -> dict[str, Any]:
    """The body of `/train` that the form makes. Options that were left blank are left out."""
    names = [column.name for column in dataset.columns]
    options: dict[str, Any] = {
        "protected": form.all("protected"),
        "exclude": form.all("exclude"),
        "bands": form.read(*names, under="bands."),
        "params": form.read(*_PARAMS, under="params."),
        "tune": form.read("max_leaves", "max_splits", "interactions", under="tune."),
        "points": form.read("base", "odds", "pdo", under="points."),
        "test_from": form.filled("column", "date", under="test_from."),
        "monotonic": form.filled(*names, under="monotonic."),
        "feature_info": {
            name: info for name in names if (info := form.read(*_FEATURE_INFO, under=f"feature_info.{name}."))
        },
    }
    scale = None
    if form.get("family") == "scorecard":
        scale = Points()
        with form.checking():
            scale = Points(**options["points"])
    single = form.read(*_SINGLE) | form.read("cutoff", reader=partial(read_cutoff, scale=scale))
    single |= sample_form.sample_options(form, dataset)
    return {"dataset": dataset.id} | single | {name: given for name, given in options.items() if given}


def _train_page(ctx: Context, visit: Visit, dataset: Dataset, form: Form, lacking: Sequence[str] = ()) -> Response:
    """The form's page. `lacking` names the settings of an earlier job for which the form has no field."""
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
        models=list_models(ctx, Paging(limit=200)).items,
        unfolded=any(name not in _BASIC and not name.startswith(_SAMPLE) for name in touched),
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
