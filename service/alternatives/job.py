"""The job that searches for alternatives."""

import numpy as np

from whytree.core.fairness.alternatives.brief import Brief, People, Recipe
from whytree.core.fairness.alternatives.search import default_targets, search
from whytree.core.fairness.alternatives.standing import accuracy_change, standing_of
from whytree.core.fairness.alternatives.workshop import params_of
from whytree.core.fairness.groups import group_rows
from whytree.core.fairness.proxies import find_proxies, used_features
from whytree.core.feedback import part_of
from whytree.core.model import Model
from whytree.core.params import rows_for
from whytree.core.select.automatic import MOST_LEAVES
from whytree.core.select.decide import favorable_rate
from whytree.service.alternatives.plan import Plan, plan_search
from whytree.service.alternatives.schemas import (
    Contender,
    Search,
    SearchRequest,
    SearchResult,
    SearchRows,
    SearchSettings,
)
from whytree.service.alternatives.store import SEARCHES
from whytree.service.alternatives.wording import cautions, describe
from whytree.service.audits.population import Source
from whytree.service.context import Context
from whytree.service.db import now
from whytree.service.jobs.running import RunningJob
from whytree.service.models.cache import resolve
from whytree.service.models.content import Method
from whytree.service.models.registry import publish, version_row
from whytree.service.models.version import Version
from whytree.service.training.draft import make_draft
from whytree.service.training.rows import version_rows

_LEAST_LEAVES = 16  # with fewer, the leaves are too coarse to meet a rate and a parity together


def run(ctx: Context, job: RunningJob) -> SearchResult:
    request = SearchRequest.model_validate(job.request)
    version = resolve(ctx, request.model)
    job.progress(0.0, "loading rows")
    plan, rows, baseline = plan_search(ctx, request, version), version_rows(ctx, version), version.model
    assert rows.test is not None  # the plan refuses a version with none
    training, bands = People(rows.train, plan.grouping), plan.grouping.bands
    brief = _brief(request, version, plan, training)
    parity = standing_of(baseline, training, brief).parity
    wanted = request.targets or default_targets(parity or 0.0, request.threshold)
    targets = sorted({target for target in wanted if parity is not None and target > parity})
    found = search(baseline, training, brief, targets, plan.withheld, progress=part_of(job.progress, 0.02, 0.9))

    job.progress(0.9, "measuring")
    ((column, values),) = Source(ctx, version).load(attributes=[request.attribute]).attributes
    test = People(rows.test, group_rows(column, values, bands))

    def contender(model: Model, recipe: Recipe | None) -> Contender:
        return _contender(model, recipe, version, training, test, brief)

    # A candidate keeps the attribute as protected, so that its audits and explanations cover it by default.
    banded = version.content.bands | ({request.attribute: list(bands)} if bands else {})
    setup = version.content.model_copy(update={"protected": plan.withheld, "bands": banded})
    method = Method(params=params_of(brief), alternative_to=version.number, search=job.id)
    drafts = [make_draft(model, rows, setup, setup.readings, method) for _, model in found.alternatives]
    stored = list(map(version_row, drafts))
    before, candidates = contender(baseline, None), [contender(model, recipe) for recipe, model in found.alternatives]
    settings = SearchSettings(**vars(brief), bands=bands and list(bands), targets=targets)
    with job.publishing() as connection:
        for slot, (row, candidate) in enumerate(zip(stored, candidates, strict=True)):
            candidate.version = publish(connection, version.name, row, job.caller, job.id, slot)
        record = Search(
            id=job.id,
            model=version.name,
            version=version.number,
            created_at=now(),
            created_by=job.caller.name,
            attribute=request.attribute,
            reference=brief.reference,
            settings=settings,
            versions=[candidate.version for candidate in candidates],
            rows=SearchRows(training=rows.train.n_rows, validation=found.validation_rows, test=rows.test.n_rows),
            baseline=before,
            candidates=candidates,
            baseline_validation=found.baseline_validation,
            trials=found.trials,
            warnings=list(cautions(plan, settings, before, candidates, [draft.content for draft in drafts])),
        )
        SEARCHES.add(connection, record)
    return SearchResult(search=job.id, baseline=before, candidates=candidates, warnings=record.warnings)


def _brief(request: SearchRequest, version: Version, plan: Plan, training: People) -> Brief:
    model, data = version.model, training.data
    favored, positions = model.predict(data.X) == model.favorable, training.positions_in(plan.groups)
    best_treated = plan.groups[int(np.argmax([favored[positions == at].mean() for at in range(len(plan.groups))]))]
    least_rows = int(np.clip(data.n_rows // 1000, 10, 30))
    return Brief(
        groups=plan.groups,
        reference=plan.reference or best_treated,
        favorable_rate=favorable_rate(model, data) or 0.0,
        rate_tolerance=request.rate_tolerance,
        max_accuracy_loss=request.max_accuracy_loss,
        max_leaves=request.max_leaves or int(np.clip(len(model.tree.leaves), _LEAST_LEAVES, MOST_LEAVES)),
        min_samples_leaf=rows_for(version.content.report.params.min_samples_leaf, data.n_rows, least_rows),
        threshold=request.threshold,
        seed=request.seed,
    )


def _contender(
    model: Model, recipe: Recipe | None, baseline: Version, training: People, test: People, brief: Brief
) -> Contender:
    """It has the baseline's version number until it is published."""
    own = training.only([column.name for column in model.columns])
    (proxies,) = find_proxies(model, own.data.X, [own.grouping], features=used_features(model), seed=brief.seed)
    change, interval = accuracy_change(model, baseline.model, test)
    return Contender(
        **vars(standing_of(model, test, brief)),
        version=baseline.number,
        description=describe(recipe),
        recipe=recipe,
        leaves=len(model.tree.leaves),
        relabelled_leaves=int(model.relabelled.sum()),
        accuracy_change=change,
        accuracy_change_interval=interval,
        proxies=[proxy for proxy in proxies if proxy.is_proxy],
    )
