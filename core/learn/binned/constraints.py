"""The steps by which kernels keep directions and safeguards over bins. `learn.shaping.order` has them for whole trees.

A *part* is the bins of one feature that reach a leaf, as (lowest, highest, has_missing, has_typical). The first two are
of the values that are not missing, and are 0 if there are none.
"""

from typing import TypeAlias

from whytree.core.kit.arrays import Ints
from whytree.core.learn.binned.sketch import MISSING_BIN, Binned
from whytree.core.learn.exact.kernels.compiler import inline_step, step

Part: TypeAlias = tuple[int, int, bool, bool]
Rule: TypeAlias = tuple[int, int, int, int]
"""A feature's `sign`, `turn`, `typical` and `cap`, as they bear on one node."""

# How one leaf's output must stand to another's, as bits. With both, they must be equal.
NOT_BELOW = 1
NOT_ABOVE = 2


@inline_step
def _as_bit(sign: int) -> int:
    """How an output must stand to one that it must exceed, given 1, or fall short of, given -1."""
    return NOT_BELOW * (sign > 0) + NOT_ABOVE * (sign < 0)


@inline_step
def _sign_between(sign: int, turn: int, lower_bin: int, higher_bin: int) -> int:
    """The way that the output must go from one bin to a higher one, or 0 if the turn lies between them."""
    if higher_bin <= turn:
        return sign
    return -sign if lower_bin >= turn else 0


@step
def relation_of_parts(binned: Binned, feature: int, one: Part, other: Part) -> int:
    """How one leaf must stand to another from which only this feature sets it apart."""
    low, high, has_missing, has_typical = one
    other_low, other_high, other_has_missing, other_has_typical = other
    sign = binned.sign[feature]
    turn = binned.turn[feature]
    relation = 0
    if low > other_high > 0:
        relation |= _as_bit(_sign_between(sign, turn, other_high, low))
    elif other_low > high > 0:
        relation |= _as_bit(-_sign_between(sign, turn, high, other_low))
    if has_missing and other_has_typical:
        relation |= _as_bit(-binned.cap[feature])
    if has_typical and other_has_missing:
        relation |= _as_bit(binned.cap[feature])
    return relation


@inline_step
def rule_at_node(binned: Binned, feature: int, is_capped: bool) -> Rule:
    """A feature's rule. The cap counts only where the node has both missing values and the typical one."""
    return binned.sign[feature], binned.turn[feature], binned.typical[feature], binned.cap[feature] * is_capped


@inline_step
def may_split(rule: Rule, last_left: int, missing_left: bool, typical_left: bool, rise: float) -> bool:
    """Whether a split keeps its children in order. `rise` has the sign of the right one's mean less the left one's."""
    sign, turn, _, cap = rule
    if last_left != MISSING_BIN and _sign_between(sign, turn, last_left, last_left + 1) * rise < 0:
        return False
    return missing_left == typical_left or (cap if missing_left else -cap) * rise >= 0


@step
def keep_missing_beside_typical(rule: Rule, order: Ints, size: int) -> None:
    """Move the missing bin next to the typical one in an `order` of categories, if it has passed it."""
    _, _, typical, cap = rule
    missing_at = typical_at = -1
    for at in range(size):
        missing_at = at if order[at] == MISSING_BIN else missing_at
        typical_at = at if order[at] == typical else typical_at
    if min(missing_at, typical_at) < 0:
        return
    while cap * (missing_at - typical_at) > 0:
        order[missing_at] = order[missing_at - cap]
        order[missing_at - cap] = MISSING_BIN
        missing_at -= cap
