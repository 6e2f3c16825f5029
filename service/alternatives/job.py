"""The job that searches for alternatives."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from whytree.core.analysis.fairness.groups import group_rows
from whytree.core.analysis.fairness.proxies import find_proxies
from whytree.core.kit.feedback import part_of
from whytree.core.learn.alternatives.inputs import GroupedData, Recipe, SearchLimits
from whytree.core.learn.alternatives.learner import params_of
from whytree.core.learn.alternatives.search import default_targets, search
from whytree.core.learn.alternatives.standing import accuracy_change, standing_of
from whytree.core.learn.inputs.params import rows_for
from whytree.core.learn.selection.automatic import MOST_LEAVES
from whytree.core.learn.selection.cutoffs import favorable_rate
from whytree.core.policy.actions import APPROVE
from whytree.core.policy.policy import Decider
from whytree.core.schema.formulas import parts_behind
from whytree.core.schema.names import names_place
from whytree.core.schema.reading import Reading
from whytree.service.alternatives.plan import SearchPlan, plan_search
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
from whytree.service.building.draft import make_draft
from whytree.service.building.rules import under_policy
from whytree.service.kit.context import Context
from whytree.service.kit.database.database import now
from whytree.service.kit.jobs.running import RunningJob
from whytree.service.populations.rows import version_rows
from whytree.service.populations.sources import PopulationSource
from whytree.service.registry.cache import resolve
from whytree.service.registry.content import Method
from whytree.service.registry.publishing import Publisher, publish, version_row
from whytree.service.registry.version import Version

_LEAST_LEAVES = 16  # with fewer, the leaves are too coarse to meet a rate and a parity together


def run(ctx: Context, job: RunningJob) -> SearchResult:
    """Search for fairer models than a baseline, store the best as versions, and store a record of the search."""
    request = SearchRequest.model_validate(job.request)
    version = resolve(ctx, request.model)
    job.progress(0.0, "loading rows")
    plan = plan_search(ctx, request, version)
    rows = version_rows(ctx, version)
    # The search varies the model alone. Its finds are then put under the baseline's rules, and measured so.
    policy = version.decider.policy
    baseline = version.decider.without_rules()
    assert rows.test is not None  # the plan refuses a version with none
    safeguards = version.content.report.safeguards
    training = GroupedData(replace(rows.train, safeguards=safeguards), plan.grouping)
    bands = plan.grouping.bands
    limits = _limits(request, version, baseline, plan, training)
    parity = standing_of(baseline, training, limits).parity
    wanted = request.targets or default_targets(parity or 0.0, request.threshold)
    targets = sorted({target for target in wanted if parity is not None and target > parity})
    barred = [*plan.withheld, *_unused_places(version.decider)]
    searching = part_of(job.progress, 0.02, 0.9)
    found = search(baseline, training, limits, targets, barred, formulas=policy.derived, progress=searching)

    job.progress(0.9, "measuring")
    ((column, values),) = PopulationSource(ctx, version).load(attributes=[request.attribute]).attributes
    test = GroupedData(rows.read_by(version.decider).test or rows.test, group_rows(column, values, bands))
    content = version.content
    readings = _readings_without(version, plan.withheld)
    finds = [
        (recipe, under_policy(decider, policy, readings, content.feature_info, rows))
        for recipe, decider in found.alternatives
    ]

    def contender(decider: Decider, recipe: Recipe | None) -> Contender:
        return _contender(decider, recipe, version, training, test, limits)

    # A candidate keeps the attribute as protected, so that its audits and explanations cover it by default.
    banded = version.content.bands | ({request.attribute: list(bands)} if bands else {})
    setup = version.content.model_copy(update={"protected": plan.withheld, "bands": banded})
    method = Method(
        params=params_of(limits),
        directions=version.content.directions,
        safeguards=safeguards and replace(safeguards, auc_cost=None),
        alternative_to=version.number,
        search=job.id,
    )
    drafts = [make_draft(decider, rows, setup, readings, method) for _, decider in finds]
    stored = list(map(version_row, drafts))
    before = contender(version.decider, None)
    candidates = [contender(decider, recipe) for recipe, decider in finds]
    settings = SearchSettings(**vars(limits), bands=bands and list(bands), targets=targets)
    with job.publishing() as connection:
        for slot, (row, candidate) in enumerate(zip(stored, candidates, strict=True)):
            candidate.version = publish(connection, version.name, row, Publisher(job.caller, job.id, slot))
        record = Search(
            id=job.id,
            model=version.name,
            version=version.number,
            created_at=now(),
            created_by=job.caller.name,
            attribute=request.attribute,
            reference=limits.reference,
            settings=settings,
            versions=[candidate.version for candidate in candidates],
            rows=SearchRows(training=rows.train.n_rows, validation=found.validation_rows, test=rows.test.n_rows),
            baseline=before,
            candidates=candidates,
            baseline_validation=found.baseline_validation,
            trials=found.trials,
            warnings=list(cautions(plan, settings, before, candidates, drafts)),
        )
        SEARCHES.add(connection, record)
    return SearchResult(search=job.id, baseline=before, candidates=candidates, warnings=record.warnings)


def _readings_without(version: Version, withheld: Collection[str]) -> dict[str, Reading]:
    """The version's readings, less the derived fields that would need a withheld column sent.

    Rules keep theirs, and so does the sample.
    """
    formulas = version.decider.policy.derived
    ruled = {condition.feature for rule in version.decider.policy.rules for condition in rule.when}
    ruled |= {condition.feature for condition in version.content.where}
    ruled |= {part for name in ruled for part in parts_behind(name, formulas)}
    return {
        name: reading
        for name, reading in version.content.readings.items()
        if name in ruled or set(parts_behind(name, formulas)).isdisjoint(withheld)
    }


def _unused_places(baseline: Decider) -> list[str]:
    """The features that describe a place and that the baseline does without. A fairer model must not take one up."""
    model = baseline.model
    used = {*model.used_features, *baseline.derivation.behind(model.used_features)}
    unused = (column.name for at, column in enumerate(baseline.columns) if at not in used)
    return list(filter(names_place, unused))


def _limits(
    request: SearchRequest, version: Version, decider: Decider, plan: SearchPlan, training: GroupedData
) -> SearchLimits:
    """What every candidate must keep to: the request's limits, with defaults taken from the baseline."""
    data = training.data
    favored = decider.actions(data.X) == APPROVE
    positions = training.positions_in(plan.groups)
    best_treated = plan.groups[int(np.argmax([favored[positions == at].mean() for at in range(len(plan.groups))]))]
    least_rows = int(np.clip(data.n_rows // 1000, 10, 30))
    size = decider.model.n_splits + 1 if decider.model.card else decider.model.n_leaves
    return SearchLimits(
        groups=plan.groups,
        reference=plan.reference or best_treated,
        favorable_rate=favorable_rate(decider, data) or 0.0,
        rate_tolerance=request.rate_tolerance,
        max_accuracy_loss=request.max_accuracy_loss,
        max_leaves=request.max_leaves or int(np.clip(size, _LEAST_LEAVES, MOST_LEAVES)),
        min_samples_leaf=rows_for(version.content.report.params.min_samples_leaf, data.n_rows, least_rows),
        threshold=request.threshold,
        seed=request.seed,
    )


def _contender(
    decider: Decider,
    recipe: Recipe | None,
    baseline: Version,
    training: GroupedData,
    test: GroupedData,
    limits: SearchLimits,
) -> Contender:
    """One model's figures on the test rows. It has the baseline's version number until it is published."""
    own = training.only([column.name for column in decider.model.columns])
    (proxies,) = find_proxies(
        decider.model, own.data.X, [own.grouping], features=decider.model.used_features, seed=limits.seed
    )
    change, interval = accuracy_change(decider, baseline.decider, test)
    return Contender(
        **vars(standing_of(decider, test, limits)),
        version=baseline.number,
        description=describe(recipe, decider.model.family),
        recipe=recipe,
        leaves=decider.model.n_leaves,
        relabelled_leaves=len(decider.relabelled),
        accuracy_change=change,
        accuracy_change_interval=interval,
        proxies=[proxy for proxy in proxies if proxy.is_proxy],
    )
