"""Editing a scorecard: tables are replaced, added or removed, and all points but hand points are fitted again."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from whytree.core.kit.arrays import Floats
from whytree.core.kit.feedback import InputError, no_progress
from whytree.core.learn.binned.pipeline import unit_weight
from whytree.core.learn.editing.bands import Bands, bands_in, merged, without_thin_bands
from whytree.core.learn.editing.constraints import constrained_by, least_rows_of, with_thinnest_leaf
from whytree.core.learn.editing.hand_points import CardPart, moved_probabilities, with_hand_points
from whytree.core.learn.editing.plain_bands import starting_bands
from whytree.core.learn.editing.table_trees import table_tree
from whytree.core.learn.editing.tables import Table, check_table, read_bands, with_bands
from whytree.core.learn.inputs.data import TrainingData
from whytree.core.learn.inputs.directions import SIGNS
from whytree.core.learn.scorecard.finish import card_of, centred_points, fit_terms, outcomes, term_of, with_figures
from whytree.core.learn.scorecard.newton import Fitting, TreeTerm
from whytree.core.learn.selection.fit import Fit, setting_of
from whytree.core.models.card_document import MOST_NODES
from whytree.core.models.scorecard import Scorecard

Tables = Mapping[str, Table | None]
"""By feature, its table, or None if it is to have none."""


class EditedCard(NamedTuple):
    """A card after an edit, and its hand tables with their bands filled in."""

    fit: Fit
    tables: dict[str, Table | None]


def current_bands(fit: Fit, data: TrainingData, feature: int) -> Bands:
    """The bands that a feature has in a table of its own if none are given: the card's, or else its evidence's."""
    used = feature in fit.model.used_features
    bands = bands_in(fit.model, feature) if used else starting_bands(data, feature)
    is_alone = used and len(fit.model.trees[fit.model.tree_of[feature]].features) == 1
    return without_thin_bands(bands, data, feature, 1 if is_alone else least_rows_of(fit, data))


def edit_card(fit: Fit, data: TrainingData, tables: Tables) -> EditedCard:
    """Give a scorecard these tables. `data` has its training rows, and the warnings are the edit's own.

    The other tables keep their bands. Features that shared a table with an edited one each get a table of their own.
    """
    model = fit.model
    assert isinstance(model, Scorecard)
    data = replace(data, columns=model.columns, monotonic=fit.directions, safeguards=fit.safeguards)
    positions = {column.name: at for at, column in enumerate(model.columns)}
    given = {positions[name]: table and _filled_in(table, fit, data, positions[name]) for name, table in tables.items()}
    data = constrained_by(data, given)
    parts = [part for part in _parts(fit, data, given) if part.tree.n_nodes > 1]
    _check_size(parts)
    fitted, points = _fitted(parts, data, fit)
    if any(part.table and part.feature not in given for part in parts):
        tidied = (
            _without_idle_edges(part, own, fit, data) if part.table and part.feature not in given else part
            for part, own in zip(parts, points, strict=True)
        )
        fitted, points = _fitted([part for part in tidied if part.tree.n_nodes > 1] or parts, data, fit)
    parts = fitted
    card = card_of([part.tree for part in parts], [part.reached for part in parts], points, data, model.card.scale)
    edited = replace(
        fit,
        model=card,
        warnings=list(moved_probabilities(card, parts, data)),
        directions=data.monotonic,
        safeguards=with_thinnest_leaf(data.safeguards, card),
    )
    return EditedCard(edited, {model.columns[at].name: table for at, table in given.items()})


def _check_size(parts: list[CardPart]) -> None:
    if not parts:
        raise InputError("The card would have no table left. Keep one, or add another.", "tables")
    if (n_nodes := sum(part.tree.n_nodes for part in parts)) > MOST_NODES:
        message = f"The card would have {n_nodes:,} splits and rows, and the limit is {MOST_NODES:,}. Merge some bands."
        raise InputError(message, "tables")


def _without_idle_edges(part: CardPart, points: Floats, fit: Fit, data: TrainingData) -> CardPart:
    """Merge the neighbouring bands that earn the same, in the table of a feature that had shared one."""
    assert part.table is not None and part.rows is not None
    column = data.columns[part.feature]
    bands = read_bands(part.table, column, data.X[:, part.feature])
    for band in np.flatnonzero(np.diff(points[part.rows.band_leaves]) == 0)[::-1].tolist():
        bands = merged(bands, band, band + 1)
    return _own_table(with_bands(Table(), column, bands), fit, data, part.feature)


def _filled_in(table: Table, fit: Fit, data: TrainingData, feature: int) -> Table:
    """A table with its bands, once it has been checked."""
    column = data.columns[feature]
    if not table.has_bands:
        table = with_bands(table, column, current_bands(fit, data, feature))
    check_table(table, column, data.X[:, feature])
    return table


def _parts(fit: Fit, data: TrainingData, given: Mapping[int, Table | None]) -> Iterator[CardPart]:
    """The tables of the new card, in the old one's order, and then any that are new."""
    model = fit.model
    assert isinstance(model, Scorecard)
    for tree, nodes in zip(model.arrays, model.trees, strict=True):
        if given.keys().isdisjoint(nodes.features):
            yield CardPart(tree, tree.apply(data.X, threads=1).astype(np.uint16))
            continue
        for feature in dict.fromkeys(each for each in nodes.tested if each >= 0):
            if table := (given[feature] if feature in given else _filled_in(Table(), fit, data, feature)):
                yield _own_table(table, fit, data, feature)
    for feature, table in given.items():
        if table and feature not in model.used_features:
            yield _own_table(table, fit, data, feature)


def _own_table(table: Table, fit: Fit, data: TrainingData, feature: int) -> CardPart:
    values = data.X[:, feature]
    least_rows = least_rows_of(fit, data)
    bands = read_bands(table, data.columns[feature], values)
    apart = table.missing is not None or np.isnan(values).sum() >= least_rows
    rows = table_tree(data, feature, bands, least_rows, missing_apart=bool(apart))
    reached = rows.tree.apply(data.X, threads=1).astype(np.uint16)
    return CardPart(with_figures(rows.tree, reached, data), reached, table, rows)


def _fitted(parts: list[CardPart], data: TrainingData, fit: Fit) -> tuple[list[CardPart], list[Floats]]:
    """Each table's points by node, with the ridge and the slope that training chose.

    All are fitted first. Hand points then take their places, and the other tables are fitted again around them.
    """
    assert fit.model.card is not None
    setting = setting_of(fit, data)
    per_log_odds = setting.slope * fit.model.card.scale.per_log_odds
    terms = [_term(part, data) for part in parts]
    fitting = Fitting(outcomes(data), unit_weight(data), setting.ridge)
    fit_terms(terms, fitting, no_progress)
    points = [centred_points(part.tree, term.value, per_log_odds) for part, term in zip(parts, terms, strict=True)]
    by_hand = [at for at, part in enumerate(parts) if part.is_pointed_by_hand]
    if not by_hand:
        return parts, points
    parts = list(parts)
    log_odds = fitting.log_odds
    for at in by_hand:
        parts[at], points[at] = with_hand_points(parts[at], points[at], data)
        level = np.average(terms[at].value[parts[at].reached] - points[at][parts[at].reached] / per_log_odds)
        log_odds = log_odds + (level + points[at] / per_log_odds - terms[at].value)[parts[at].reached]
    free = [at for at in range(len(parts)) if at not in by_hand]
    fit_terms([terms[at] for at in free], Fitting(fitting.target, fitting.weight, setting.ridge, log_odds), no_progress)
    for at in free:
        points[at] = centred_points(parts[at].tree, terms[at].value, per_log_odds)
    return parts, points


def _term(part: CardPart, data: TrainingData) -> TreeTerm:
    """A table's part in the fit. A direction that was given runs through its bands as they were listed."""
    term = term_of(part.tree, part.reached, data)
    if not (part.table and part.rows and (sign := SIGNS[part.table.direction or "none"])):
        return term
    ascending = np.array(part.rows.band_leaves[::sign], np.int64)
    return term._replace(lower=np.append(term.lower, ascending[:-1]), higher=np.append(term.higher, ascending[1:]))
