"""A scorecard's proofs, against every row that its trees can tell apart."""

import itertools
import math
import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from pydantic import TypeAdapter

from tests import engines
from tests.core.random_cards import random_card
from tests.core.random_models import applicants, domains, encode, grid
from whytree.core.analysis.explain.explainer import Explainer
from whytree.core.analysis.explain.wording import Wording
from whytree.core.analysis.export.readable.card import printed_card
from whytree.core.analysis.export.readable.svg import to_svg
from whytree.core.analysis.export.runnable.sql import to_sql
from whytree.core.analysis.fairness.age import check_age
from whytree.core.analysis.fairness.groups import Membership
from whytree.core.analysis.fairness.tracing import GapTracer
from whytree.core.kit.feedback import InputError
from whytree.core.models.points import Points
from whytree.core.policy.document import ModelDocument, fingerprint, from_document, to_document

engine = engines.engine
SEEDS = range(12)


def approvals(decider):
    """By the position of each feature's value in its domain."""
    axes = domains(decider)
    return decider.approves[decider.model.apply(grid(decider, axes))].reshape([len(axis) for axis in axes])


def holding(decider, table, row, free):
    axes = domains(decider)
    return table[tuple(slice(None) if at in free else axes[at].index(value) for at, value in enumerate(row))]


def positions(decider, names):
    return {at for at, column in enumerate(decider.columns) if column.name in names}


def test_the_scale_doubles_the_odds_from_its_base():
    chances = Points(600, 50, 20).probabilities(580, 41)
    assert chances[[0, 20, 40], 1] / chances[[0, 20, 40], 0] == pytest.approx([25, 50, 100], rel=1e-12)


@pytest.mark.parametrize("seed", SEEDS)
def test_points_add_up_to_the_score_which_alone_gives_the_probability(seed):
    decider = random_card(seed, favorable=seed % 2)
    explainer, rows = Explainer(decider), applicants(decider, seed, 30)
    segments, flagged = decider.route(encode(decider, rows))
    for row, segment, flag in zip(rows, segments, flagged, strict=True):
        answer = explainer.explain(row)
        assert answer.score == 490 + sum(part.points for part in answer.parts) == decider.model.score_at(segment)
        assert answer.baseline + sum(answer.contributions.values()) == pytest.approx(answer.score)
        odds = 50 * 2 ** ((answer.score - 600) / 20)
        assert answer.probabilities[decider.favorable_label] == pytest.approx(odds / (1 + odds))
        assert (answer.leaf, answer.needs_review) == (None, flag)
        assert answer.favorable == (answer.score >= decider.cutoff_score and not flag)
        assert [step.tree for step in answer.path] == sorted(step.tree for step in answer.path)


@pytest.mark.parametrize("seed", SEEDS)
def test_reasons_fix_the_decision_and_none_can_be_dropped(seed):
    decider = random_card(seed)
    table, explainer = approvals(decider), Explainer(decider)
    for row in applicants(decider, seed, 40):
        answer = explainer.explain(row)
        held = positions(decider, [reason.feature for reason in answer.reasons])
        free = set(range(5)) - held
        passes = answer.score >= decider.cutoff_score
        assert (holding(decider, table, row, free) == passes).all()
        for feature in held:
            assert (holding(decider, table, row, free | {feature}) != passes).any()


@pytest.mark.parametrize("seed", SEEDS)
def test_the_ways_to_an_approval_are_every_minimal_one_in_order(seed):
    decider = random_card(seed)
    model, rng = decider.model, np.random.default_rng(seed)
    prices = rng.random(5)

    def move(feature, old, wanted):
        allowed = [new for new in encoded[feature] if wanted.contains(new)]
        return (allowed[0], prices[feature] + encoded[feature].index(allowed[0]) / 7) if allowed else None

    encoded = [list(map(column.encode, axis)) for column, axis in zip(decider.columns, domains(decider), strict=True)]
    for row in encode(decider, applicants(decider, seed, 25)).tolist():
        if decider.approves[model.apply(np.array([row]))[0]]:
            continue
        held, ways = [int(rng.integers(5))], []
        for leaves in itertools.product(*(tree.leaves.tolist() for tree in model.trees)):
            if not decider.approves[model.segment_of(leaves)]:
                continue
            moves = [tree.changes_to(leaf, row, move) for tree, leaf in zip(model.trees, leaves, strict=True)]
            if all(moves) and held[0] not in (changed := {feature for _, new in moves for feature in new}):
                ways.append((len(changed), sum(distance for distance, _ in moves), changed))
        expected = []
        for _, distance, changed in sorted(ways, key=lambda way: way[:2]):
            if not any(earlier <= changed for earlier, _ in expected):
                expected.append((changed, pytest.approx(distance)))
        found = list(model.goal(decider.approves).nearest(model.open_to(row), row, held, move))
        assert [(set(change.values), change.distance) for change in found] == expected
        for change in found:
            moved = [change.values.get(feature, value) for feature, value in enumerate(row)]
            assert model.apply(np.array([moved]))[0] == change.segment and decider.approves[change.segment]


@pytest.mark.parametrize("seed", SEEDS)
def test_putting_right_only_the_adverse_factors_can_reach_an_approval(seed):
    decider = random_card(seed)
    table, explainer = approvals(decider), Explainer(decider)
    for row in applicants(decider, seed, 40):
        answer = explainer.explain(row)
        listed = positions(decider, [name for factor in answer.adverse_factors for name in factor.features])
        assert bool(listed) == (answer.score < decider.cutoff_score)
        assert holding(decider, table, row, listed).any()


@pytest.mark.parametrize("seed", SEEDS)
def test_a_counterfactual_gets_the_score_that_it_states(seed):
    decider = random_card(seed)
    explainer = Explainer(decider, wording=Wording(method=1))
    for row in applicants(decider, seed, 30):
        for advice in explainer.explain(row).counterfactuals:
            moved = [advice.changes.get(column.name, value) for column, value in zip(decider.columns, row, strict=True)]
            after = explainer.decide(moved)
            assert (after.favorable, after.score, advice.leaf) == (True, advice.score, None)


def test_of_equally_short_advice_that_which_puts_right_lost_points_comes_first():
    overtaken = 0
    for seed in SEEDS:
        decider = random_card(seed)
        explainer = Explainer(decider, wording=Wording(method=1))
        for answer in map(explainer.explain, applicants(decider, seed, 30)):
            for first, later in itertools.pairwise(answer.counterfactuals):
                ranks = [
                    (len(each.changes), sum(answer.contributions.get(name, 0) > 0 for name in each.changes))
                    for each in (first, later)
                ]
                assert (ranks[0], first.distance) <= (ranks[1], later.distance)
                overtaken += len(first.changes) == len(later.changes) and first.distance > later.distance
    assert overtaken


def test_the_age_check_agrees_with_trying_every_applicant_at_every_age():
    verdicts = set()
    for seed in range(40):
        decider = random_card(seed)
        by_age = approvals(decider)[:5]  # the counts 0 to 4 stand for ages
        holds = not (by_age[:3].any(axis=0) & ~by_age[3:].all(axis=0)).any()
        check = check_age(decider, 0, encode(decider, applicants(decider, seed, 5)), [1, 0.1, 0, 0, 19_000], 3)
        assert check.holds == holds, seed
        verdicts.add(holds)
        if example := check.counterexample:
            for side, favorable in ((example.younger, True), (example.older, False)):
                answer = Explainer(decider).decide([side.age, *example.features.values()])
                assert (answer.favorable, answer.score) == (favorable, side.score)
    assert verdicts == {True, False}


@pytest.mark.parametrize("seed", SEEDS)
def test_a_gap_is_traced_whole_and_only_to_the_tree_in_which_the_groups_differ(seed):
    decider = random_card(seed)
    model, rng = decider.model, np.random.default_rng(seed)
    X = encode(decider, applicants(decider, seed, 600))
    group, reference, differing = np.arange(300), np.arange(300, 600), model.trees[0].features
    for tree in model.trees[1:]:  # the same values in both groups, held by other people
        X[np.ix_(group, tree.features)] = X[np.ix_(rng.permutation(reference), tree.features)]
    X[np.ix_(group[:200], differing)] = X[0, differing]
    approved = decider.approves[model.apply(X)].astype(float)
    by_split, by_feature = GapTracer(model, X, approved).trace(Membership(group), Membership(reference), 3)
    gap = approved[group].mean() - approved[reference].mean()
    assert sum(part.gap for part in by_split) == pytest.approx(gap, abs=1e-12)
    assert sum(part.gap for part in by_feature) == pytest.approx(gap, abs=1e-12)
    assert positions(decider, [part.feature for part in by_feature]) <= set(differing)
    assert {part.tree for part in by_split if part.node is not None} <= {0}


@pytest.mark.parametrize("seed", range(4))
def test_sql_gives_the_score_and_the_decision(engine, seed):
    decider = random_card(seed, favorable=seed % 2)
    rows, types = applicants(decider, seed, 100), {column.name: column.type for column in decider.columns}
    decided = list(map(Explainer(decider).decide, rows))
    assert engines.answers(engine, to_sql(decider, "score"), types, rows) == [each.score for each in decided]
    assert engines.answers(engine, to_sql(decider), types, rows) == [each.prediction for each in decided]


def test_the_picture_holds_every_row_of_the_card():
    decider = random_card(1)
    texts = [each.text for each in ElementTree.fromstring(to_svg(decider)).findall(".//{*}text")]
    shown = [int(text) for text in texts if text[0] in "+-" and text[1:].isdigit()]
    assert shown == [row.points for table in printed_card(decider).tables for row in table.rows if row.points]


def is_in_cell(value, cell):
    """As a person reads the card."""
    if cell == "any":
        return True
    if value is None:
        return cell.endswith("†") or "missing" in cell
    cell = cell.removesuffix(" †").removesuffix(", or missing")
    if cell in ("missing", "provided"):
        return cell == "provided"
    bounds = [float(each) for each in re.findall(r"-?[\d.]+", cell)]
    if cell.startswith("more than"):
        return bounds[0] < value <= (bounds[1] if len(bounds) > 1 else math.inf)
    return value <= bounds[0] if cell.startswith("at most") else bounds[0] <= value <= bounds[-1]


@pytest.mark.parametrize("seed", SEEDS)
def test_the_printed_card_gives_each_applicant_one_row_a_table_and_its_points(seed):
    decider = random_card(seed)
    explainer, tables = Explainer(decider), printed_card(decider).tables
    for row in applicants(decider, seed, 40):
        values = {column.name: value for column, value in zip(decider.columns, row, strict=True)}
        for table in tables:
            part = explainer.decide(row).parts[table.tree]
            numbers = [(at, values[name]) for at, name in enumerate(table.features) if name in ("count", "ratio")]
            fitting = [
                (each.leaf, each.points)
                for each in table.rows
                if all(is_in_cell(value, each.cells[at]) for at, value in numbers)
            ]
            assert (part.leaf, part.points) in fitting
            assert len(fitting) == 1 or len(numbers) < len(table.features)


def stored(decider):
    adapter = TypeAdapter(ModelDocument)
    return adapter.validate_json(adapter.dump_json(to_document(decider)))


def test_a_stored_card_decides_alike_and_its_fingerprint_follows_what_decides():
    decider = random_card(3)
    document, X = stored(decider), grid(decider, domains(decider))
    assert np.array_equal(from_document(document).model.predict(X), decider.model.predict(X))
    assert fingerprint(from_document(document)) == fingerprint(decider)
    changes = [{"base_points": 491}, {"scale": Points(pdo=21)}]
    others = [replace(document, scorecard=replace(document.scorecard, **change)) for change in changes]
    others.append(replace(document, cutoff=math.nextafter(document.cutoff, 1)))
    assert len({fingerprint(from_document(each)) for each in (document, *others)}) == 4


def test_a_damaged_card_is_refused():
    document = stored(random_card(3))
    card = document.scorecard
    damage = {
        "two trees test one feature": {"trees": [card.trees[0]] * 2, "points": [card.points[0]] * 2},
        "one entry a node": {"points": [own[1:] for own in card.points]},
        "a split has points": {"points": [[1] * len(own) for own in card.points]},
        "out of range": {"base_points": 10**30},
        "one entry a score": {"samples": card.samples[1:]},
    }
    for words, change in damage.items():
        with pytest.raises(InputError, match=words):
            from_document(replace(document, scorecard=replace(card, **change)))
    with pytest.raises(InputError, match="cutoff alone"):
        from_document(replace(document, cutoff=None))
