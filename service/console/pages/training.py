from typing import Any

from fastapi import APIRouter, Response

from whytree.service.console.filters import at
from whytree.service.console.forms import Form, Posted
from whytree.service.console.rendering import go_to, page
from whytree.service.console.visits import AdminVisit, Visit
from whytree.service.context import AppContext, Context
from whytree.service.datasets.schemas import Dataset
from whytree.service.datasets.store import get_dataset, list_datasets
from whytree.service.jobs.queue import get_job
from whytree.service.models.registry import list_models
from whytree.service.paging import Paging
from whytree.service.schemas import Text
from whytree.service.training.schemas import TrainRequest
from whytree.service.training.start import start_training

router = APIRouter(prefix="/console")

_BASIC = ("model", "target", "favorable", "protected", "dataset")
_SINGLE = ("model", "target", "favorable", "task", "cutoff", "approval_rate", "weight", "test_fraction", "seed")
_PARAMS = ("criterion", "max_depth", "max_leaf_nodes", "min_samples_leaf", "categorical_split", "prune")
_FEATURE_INFO = ("label", "reason", "reason_code", "mutable")


@router.get("/train")
def choose_dataset_page(ctx: AppContext, visit: AdminVisit) -> Response:
    return page(visit, "train_choose", datasets=list_datasets(ctx, visit.paging()))


@router.get("/datasets/{id}/train")
def train_page(ctx: AppContext, visit: AdminVisit, id: Text, like: Text | None = None) -> Response:
    """`like` is a job whose settings fill the form."""
    form = Form.of_request(get_job(ctx, like).request) if like else visit.query
    return _train_page(ctx, visit, get_dataset(ctx, id), form)


@router.post("/datasets/{id}/train")
def train(ctx: AppContext, visit: AdminVisit, id: Text, form: Posted) -> Response:
    dataset = get_dataset(ctx, id)
    with form.checking():
        request = TrainRequest.model_validate(_request(form, dataset))
        return go_to(at("jobs", start_training(ctx, request, visit.who).id))
    return _train_page(ctx, visit, dataset, form)


def _request(form: Form, dataset: Dataset) -> dict[str, Any]:
    names = [column.name for column in dataset.columns]
    options = {
        "protected": form.all("protected"),
        "exclude": form.all("exclude"),
        "bands": form.bands(names),
        "params": form.filled(*_PARAMS, under="params."),
        "tune": form.filled("max_leaves", under="tune."),
        "monotonic": form.filled(*names, under="monotonic."),
        "feature_info": {
            name: info for name in names if (info := form.filled(*_FEATURE_INFO, under=f"feature_info.{name}."))
        },
    }
    return {"dataset": dataset.id} | form.filled(*_SINGLE) | {name: given for name, given in options.items() if given}


def _train_page(ctx: Context, visit: Visit, dataset: Dataset, form: Form) -> Response:
    touched = [name for name, value in form.pairs if value] + list(filter(None, form.errors))
    return page(
        visit,
        "train",
        form,
        dataset=dataset,
        models=list_models(ctx, Paging(limit=200)).items,
        unfolded=any(name not in _BASIC for name in touched),
    )
