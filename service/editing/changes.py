"""Making an edit's changes to a version's model, in memory. The job and the console's preview both start here."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from whytree.core.analysis.statistics.metrics import Metrics, evaluate
from whytree.core.kit.feedback import Notice, Progress, no_progress, part_of
from whytree.core.learn.editing.cards import edit_card
from whytree.core.learn.editing.grafting import without_columns
from whytree.core.learn.editing.tables import Table
from whytree.core.learn.editing.training import check_names
from whytree.core.learn.editing.trees import Nodes, NodeSplit, edit_tree
from whytree.core.learn.inputs.directions import directions_by_name, signs_by_position
from whytree.core.learn.selection.cutoffs import with_cutoff
from whytree.core.learn.selection.fit import Fit
from whytree.core.models.model import Model
from whytree.core.policy.policy import Decider
from whytree.core.schema.names import protected_attribute_in
from whytree.core.schema.reading import Reading
from whytree.service.building.rules import under_policy, with_all_labels
from whytree.service.building.tables import read_categories, read_tables
from whytree.service.datasets.storage.store import get_dataset
from whytree.service.editing.schemas import EditRequest
from whytree.service.editing.wording import node_changes, table_changes
from whytree.service.kit.context import Context
from whytree.service.kit.errors import Invalid
from whytree.service.populations.rows import VersionRows, version_rows
from whytree.service.registry.version import Version
from whytree.service.registry.versions import why_rows_absent

_BARRED = ("target_leak", "protected_feature")


@dataclass(frozen=True, eq=False)
class Edited:
    """A version's model after an edit, under the same policy. `fit` has the model before any column was dropped."""

    decider: Decider
    fit: Fit
    tables: dict[str, Table | None]  # all that are the analyst's, from earlier edits too
    changes: list[str]  # in words
    rows: VersionRows
    readings: dict[str, Reading]

    @property
    def directions(self) -> Mapping[str, str]:
        return directions_by_name(self.fit.model.columns, self.fit.directions)

    @cached_property
    def ruled_rows(self) -> VersionRows:
        """The rows in the decider's columns, which include those that only its rules test."""
        return self.rows.read_by(self.decider)

    @cached_property
    def test_metrics(self) -> Metrics | None:
        """The figures on the test rows, without their intervals."""
        test = self.ruled_rows.test
        return None if test is None else evaluate(self.decider, test.X, test.y, test.weight)


def check_editable(ctx: Context, version: Version) -> None:
    """Refuse a version whose training rows are not here, since every edit is fitted to them."""
    if reason := why_rows_absent(ctx, version):
        detail = (
            f"{version.reference} {reason}, and an edit is fitted to its training rows. Upload them, train a new"
            " version, and edit that."
        )
        raise Invalid("rows_absent", detail, "version")


def check_fits_family(version: Version, request: EditRequest) -> None:
    """Refuse an edit that changes nothing, is for the other family, or names no feature of the model."""
    wanted, given, other = ("tables", request.tables, request.rounds)
    if not version.model.card:
        wanted, given, other = ("nodes", request.rounds, request.tables)  # type: ignore[assignment]
    if other or not given:
        detail = f"{version.reference} is a {version.model.family}, so an edit gives its {wanted}, and nothing else."
        raise Invalid("bad_edit", f"{detail} Name at least one.", wanted)
    features = [column.name for column in version.model.columns]
    check_names(list(request.tables), features, "tables")
    check_names([split.feature for nodes in request.rounds for split in nodes.values() if split], features, "nodes")


def fit_of(version: Version) -> Fit:
    """A version's model with the record of its training, as the core edits it."""
    report = version.content.report
    signs = signs_by_position(version.model.columns, version.content.directions)
    return Fit(version.model, report.params, report.selection, directions=signs, safeguards=report.safeguards)


def read_nodes(nodes: Nodes, readings: Mapping[str, Reading]) -> dict[int, NodeSplit | None]:
    """The same splits, with each category read as an applicant's value would be."""

    def read(split: NodeSplit) -> NodeSplit:
        reading = readings[split.feature]
        if split.categories is None or reading.type != "categorical":
            return split
        return replace(split, categories=[*read_categories(split.categories, reading)])

    return {node: split and read(split) for node, split in nodes.items()}


def make_changes(
    ctx: Context, version: Version, request: EditRequest, progress: Progress = no_progress, start: Fit | None = None
) -> Edited:
    """Make the changes that a request asks for. With none, the model stays as it is. Nothing is stored.

    `start` is the version's tree as earlier rounds left it, which spares a preview from growing those again.
    """
    check_editable(ctx, version)
    content = version.content
    progress(0.0, "loading rows")
    readings = with_all_labels(content.readings, get_dataset(ctx, content.dataset))
    rows = version_rows(ctx, version, readings)
    fit = start or fit_of(version)
    tables = dict(content.report.tables)
    changes: list[str] = []
    if request.tables or request.rounds:
        check_fits_family(version, request)
    if request.tables:
        progress(0.3, "fitting points")
        features = {column.name for column in version.model.columns}
        earlier = {name: table for name, table in tables.items() if table and name in features}
        fit, filled_in = edit_card(fit, rows.train, earlier | read_tables(request.tables, readings))
        tables |= filled_in
        changes = table_changes(version.model, fit.model, {name: filled_in[name] for name in request.tables})
    for done, nodes in enumerate(request.rounds):
        nodes = read_nodes(nodes, readings)
        own_progress = part_of(progress, done / len(request.rounds), (done + 1) / len(request.rounds))
        before = fit.model
        fit = edit_tree(fit, rows.train, nodes, content.seed, own_progress)
        changes += node_changes(before, nodes)
    barred = _barred_and_unused(version, fit.model) if changes else []
    changes += [f"{name!r} is no longer an input." for name in barred]
    decider = _under_same_policy(version, without_columns(fit.model, barred), rows, readings)
    if changes and content.report.alternative_to is not None:
        message = "It was fitted to the outcomes again, which may undo what made the alternative fairer. Audit it."
        fit = replace(fit, warnings=[*fit.warnings, Notice("alternative_refitted", message)])
    return Edited(decider, fit, tables, changes, rows, readings)


def _barred_and_unused(version: Version, model: Model) -> list[str]:
    """The features that are no longer used, and that no request should send: leaks and protected attributes."""
    content = version.content
    warned = {warning.column for warning in content.report.warnings if warning.code in _BARRED}
    unused = [column.name for at, column in enumerate(model.columns) if at not in model.used_features]
    barred = [name for name in unused if name in warned or name in content.protected or protected_attribute_in(name)]
    return barred if len(barred) < len(model.columns) and version.decider.favorable is not None else []


def _under_same_policy(version: Version, model: Model, rows: VersionRows, readings: Mapping[str, Reading]) -> Decider:
    policy = version.decider.policy
    costs = version.content.report.costs if policy.cutoff is None else None
    bare = Decider(model, replace(policy, exceptions={})).without_rules()
    decider = with_cutoff(bare, None, cutoff=policy.cutoff and min(policy.cutoff, 1.0), costs=costs)
    return under_policy(decider, policy, readings, version.content.feature_info, rows)
