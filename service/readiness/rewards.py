"""Concerns about what the model itself rewards, which is read from the model and not from how it was made.

The thresholds are these. Those of the search itself are in `core.analysis.soundness`.

- `rewards_wrong_end`: nine tenths of the rows follow one direction, and the rest can score better against it.
- `missing_pays`, `unknown_pays`: a blank, or a category such as "unknown", can score better than the typical value
  without being referred. A blank is exempt if a third of the rows had it, or if `feature_info.missing` gives it a
  meaning.
- `missing_scores_best`: some training rows lack the feature, no value scores better than a blank, and the blank has
  no stated meaning.
- `unexpected_direction`: the score goes against the direction that the name suggests, and `monotonic` did not ask
  for that.
- `thin_leaves`: a leaf has under 30 training rows. In a smaller file the least is 1% of the rows, and never under 5.
- `safeguards_cost`: directions and safeguards cost over 0.01 of AUC.
- `too_large_to_check`: the search stopped at 500,000 steps, or the model has over 5,000 leaves.

Shares of rows and the median come from the version's baseline for drift, which has about ten bins for a feature. A
model that was imported with no data set has none, so its ends are not checked, and its typical value is one that
takes the largest branch.
"""

import math
from collections.abc import Iterator

from whytree.core.analysis.explain.feature_info import FeatureInfo
from whytree.core.analysis.soundness.evidence import enough_rows, thin_leaves
from whytree.core.analysis.soundness.rewards import RewardCheck, Rewards, UndueReward
from whytree.core.kit.numbers import amount, counted, index, size, whole_percent
from whytree.core.learn.inputs.directions import SIGNS
from whytree.core.learn.inputs.guarding import safe_rows
from whytree.core.schema.columns import Column
from whytree.core.schema.expectations import expected_sign, is_bad_record
from whytree.core.schema.unstated import is_unstated
from whytree.service.readiness.cures import cures_for
from whytree.service.readiness.faults import Case, Fault, concern, quoted
from whytree.service.readiness.formulas import parts_that_empty
from whytree.service.registry.schemas import Concern
from whytree.service.registry.version import Version

_OFTEN_LACKED = 1 / 3
_NOTABLE_COST = 0.01  # of AUC

_WRONG_END = Fault(
    "rewards_wrong_end",
    "It rewards the wrong end of {names}.",
    "An applicant could gain by declaring such a value. {Direct}.",
    needs_example=True,
)
_BLANK_PAYS = Fault(
    "missing_pays",
    "Leaving an answer blank can pay, for {names}.",
    "If a blank has a meaning of its own, revise the version to state it. Otherwise {place_blank}.",
    needs_example=True,
)
_ZERO_PAYS = Fault(
    "zero_pays",
    "Declaring 0 can pay, since it makes {names} missing.",
    "Add a rule that refers or declines where that field is missing.",
    needs_example=True,
)
_BLANK_PART_PAYS = Fault(
    "missing_pays",
    "Leaving a part blank can pay, since it makes {names} missing.",
    "Add a rule that refers or declines where that field is missing, or {place_blank}.",
    needs_example=True,
)
_UNKNOWN_PAYS = Fault(
    "unknown_pays",
    "An answer that says nothing can pay, for {names}.",
    "If applicants can choose that answer, refer it by a rule, or have it read as missing and train again.",
    needs_example=True,
)
_BLANK_IS_BEST = Fault(
    "missing_scores_best",
    "No answer scores better than a blank, for {names}.",
    "If applicants can hide a poor answer that way, {guard_blank}. Otherwise state what a blank means.",
)
_BAD_RECORD_PAYS = Fault(
    "bad_record_pays",
    "An answer that reads as a bad record can pay, for {names}.",
    "The past may show only those who were approved in spite of it. Edit the model, or train again without the column.",
    needs_example=True,
)
_UNEXPECTED = Fault(
    "unexpected_direction",
    "The score goes against what the names suggest, for {names}.",
    "If you cannot defend it, {direct}.",
    needs_example=True,
)
_IRREGULAR = Fault(
    "irregular",
    "The score goes both up and down, with no single turn, along {names}.",
    "That is hard to explain, and may be chance. {Direct}.",
)
_TURNS = Fault(
    "turns",
    "The score turns once along each of {names}.",
    "Where you cannot explain a turn, {direct}.",
)
_GRAVEST_FIRST = (
    _WRONG_END,
    _ZERO_PAYS,
    _BLANK_PAYS,
    _BLANK_PART_PAYS,
    _UNKNOWN_PAYS,
    _BAD_RECORD_PAYS,
    _UNEXPECTED,
    _BLANK_IS_BEST,
    _IRREGULAR,
    _TURNS,
)


def reward_cases(version: Version, check: RewardCheck) -> list[Case]:
    """Each fault in a feature's shape, and each answer that pays unduly, the gravest first."""
    cases = [case for each in check.features for case in (*_of_shape(version, each), *_of_answers(version, each))]
    return sorted(cases, key=lambda case: _GRAVEST_FIRST.index(case.fault))


def _value(column: Column, encoded: float | None) -> str:
    assert encoded is not None
    return f"“{column.decode(encoded)}”" if column.categories or column.type == "date" else amount(encoded)


def _of_shape(version: Version, rewards: Rewards) -> Iterator[Case]:
    column = version.model.columns[rewards.feature]
    name = column.name
    if rewards.wrong_end:
        usual, side, other = ("more", "at most", "higher") if rewards.wrong_end == "low" else ("less", "over", "lower")
        fact = (
            f"For nine tenths of the rows, {usual} of {name!r} is better, yet a value of {side}"
            f" {_value(column, rewards.wrong_at)} can score better than a {other} one."
        )
        yield Case(_WRONG_END, name, fact)
    elif rewards.shape == "irregular":
        yield Case(_IRREGULAR, name, f"The score goes both up and down along {name!r}, with no single turn.")
    elif rewards.shape in ("peak", "valley"):
        yield Case(_TURNS, name, _turn(column, rewards))
    elif SIGNS.get(rewards.shape, 0) * expected_sign(name) < 0 and name not in version.content.monotonic:
        more = "higher" if rewards.shape == "increasing" else "lower"
        yield Case(_UNEXPECTED, name, f"A {more} {name!r} scores better, though its name suggests the opposite.")


def _turn(column: Column, rewards: Rewards) -> str:
    """Where a feature's score turns, in words."""
    start = _value(column, rewards.turns_at)
    end = _value(column, rewards.turned_at)
    span = f"around {start}" if start == end else f"above {start} and up to {end}"
    extreme, other = ("highest", "lower") if rewards.shape == "peak" else ("lowest", "higher")
    return f"The score is {extreme} for a {column.name!r} {span}, and {other} on both sides."


def _of_answers(version: Version, rewards: Rewards) -> Iterator[Case]:
    """The faults of a blank, of a category that says nothing, and of one that says a bad record."""
    column = version.model.columns[rewards.feature]
    name = column.name

    def advantage(reward: UndueReward) -> str:
        return f"can score {_gain(version, reward.gain)} than the typical {_value(column, rewards.typical)}"

    paying = sorted((each for each in rewards.undue if each.gain), key=lambda each: -each.gain)
    for fault, is_of_kind in ((_UNKNOWN_PAYS, is_unstated), (_BAD_RECORD_PAYS, is_bad_record)):
        if best := next((each for each in paying if each.category and is_of_kind(each.category)), None):
            yield Case(fault, name, f"For {name!r}, “{best.category}” {advantage(best)}.")
    blank = next((each for each in rewards.undue if each.category is None), None)
    if name in version.decider.policy.derived:
        yield from _of_emptying(version, rewards, blank)
        return
    if blank is None or version.content.feature_info.get(name, FeatureInfo()).missing:
        return
    if blank.gain and (blank.share or 0.0) < _OFTEN_LACKED:
        yield Case(_BLANK_PAYS, name, f"Leaving {name!r} blank {advantage(blank)}.")
    elif blank.is_best and blank.share:
        fact = f"No value of {name!r} scores better than a blank, which {whole_percent(blank.share)} of rows had."
        yield Case(_BLANK_IS_BEST, name, fact)


def _of_emptying(version: Version, rewards: Rewards, blank: UndueReward | None) -> Iterator[Case]:
    """The faults of a derived feature that goes missing when a part is 0 or blank.

    A blank may fairly score as the typical value does. A divisor of 0 is the worst of answers, and must gain nothing.
    """
    decider = version.decider
    column = version.model.columns[rewards.feature]
    name = column.name
    if rewards.missing_gain and (parts := list(parts_that_empty(decider, rewards.feature, 0.0))):
        fact = (
            f"A 0 in {' or '.join(map(repr, parts))} makes {name!r} missing, which is not referred, and can score"
            f" {_gain(version, rewards.missing_gain)} than the value that it hides."
        )
        yield Case(_ZERO_PAYS, name, fact)
    has_meaning = version.content.feature_info.get(name, FeatureInfo()).missing
    if blank is None or has_meaning or not (parts := list(parts_that_empty(decider, rewards.feature, math.nan))):
        return
    emptied = f"Leaving {' or '.join(map(repr, parts))} blank makes {name!r} missing"
    if blank.gain and (blank.share or 0.0) < _OFTEN_LACKED:
        gain = f"{_gain(version, blank.gain)} than the typical {_value(column, rewards.typical)}"
        yield Case(_BLANK_PART_PAYS, name, f"{emptied}, which can score {gain}.")
    elif blank.is_best and blank.share:
        yield Case(_BLANK_IS_BEST, name, f"{emptied}, and no value scores better than that.")


def _gain(version: Version, gain: float) -> str:
    if version.model.card:
        return f"up to {counted(round(gain), 'point')} more"
    return "better" if version.decider.relabelled else f"up to {size(gain)} percentage points more"


def too_large(version: Version, check: RewardCheck) -> Iterator[Concern]:
    """A concern if some features could not be checked."""
    if names := [version.model.columns[feature].name for feature in check.unchecked]:
        text = (
            f"With {version.model.n_leaves:,} leaves, it is too large to check what it rewards in {quoted(names)}, and"
            " too large for a person to read. Train a smaller one."
        )
        yield concern("too_large_to_check", text, names)


def thin_evidence(version: Version) -> Iterator[Concern]:
    """One concern for all the leaves that rest on a handful of rows."""
    model = version.model
    report = version.content.report
    least = enough_rows(model)
    if report.safeguards is not None:
        # A change by hand lowers the safeguard to its own thinnest leaf, which must not excuse that leaf.
        is_by_hand = bool(report.edits or report.tables)
        least = min(least, safe_rows(model.trees[0][0].samples) if is_by_hand else report.safeguards.least_rows)
    if thin := thin_leaves(model, least):
        names = list(dict.fromkeys(model.columns[leaf.feature].name for leaf in thin))
        parts = "rows of its tables" if model.card else "leaves"
        text = (
            f"{len(thin):,} of the {model.n_leaves:,} {parts} {'rests' if len(thin) == 1 else 'rest'} on fewer than"
            f" {least} training rows, the thinnest on {thin[0].rows}, so the figures there may be chance."
            f" {cures_for(version).thicken.capitalize()}."
        )
        yield concern("thin_leaves", text, names if model.card else [])


def cost_of_safeguards(version: Version) -> Iterator[Concern]:
    """A concern if the directions and safeguards gave up much accuracy."""
    safeguards = version.content.report.safeguards
    if safeguards is not None and (safeguards.auc_cost or 0.0) > _NOTABLE_COST:
        text = (
            f"Its directions and safeguards cost {index(safeguards.auc_cost)} of AUC in validation, since the past"
            " rewards something that they forbid. To see what, train once without safeguards, and read that version's"
            " concerns."
        )
        yield concern("safeguards_cost", text)
