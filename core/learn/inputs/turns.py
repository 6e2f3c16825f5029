"""The shape that the safeguards give a number with no clear direction: one direction, or a single turn.

A peak is safe, since both of its ends score worse. A valley rewards both ends, so each must be borne out by more than
the outermost tenth of the rows.
"""

import numpy as np

from whytree.core.kit.arrays import Floats
from whytree.core.learn.inputs.effects import BandEffects, Shape
from whytree.core.learn.inputs.safeguards import Turn

_TURN_PRICE = 15.0  # in chi-squared: the best of twenty places to turn seldom gains this much from noise
_END_SHARE = 0.12  # a tenth, with room for other rows of the same population
_ZEROS_SHARE = 1 / 3  # fewer zeros than this are an end too: anybody can declare nothing


def without_ends(effects: BandEffects) -> slice:
    """The bands that are left without the outermost tenth of the rows at each end."""
    shares = effects.rows[effects.present] / effects.rows[effects.present].sum()
    first = int((np.cumsum(shares) <= _END_SHARE).sum())
    if not effects.edges[0].any() and shares[0] < _ZEROS_SHARE:
        first = max(first, 1)
    return slice(first, len(shares) - int((np.cumsum(shares[::-1]) <= _END_SHARE).sum()))


def _without_wrong_end(effects: BandEffects, sign: int) -> slice:
    """The bands that are left without the end that this direction scores worst."""
    inner = without_ends(effects)
    return slice(inner.start, len(effects.edges)) if sign > 0 else slice(0, inner.stop)


def best_shape(effects: BandEffects, values: Floats, required: int) -> tuple[int, Turn | None]:
    """Choose a feature's sign, or else a sign of 0 and its turn. It has two bands or more.

    `required` is a direction that most of its rows are known to follow, or 0. Only the other half of them may then
    turn away from it, and what the wrong end says is not heard.
    """
    bands = _without_wrong_end(effects, required) if required else slice(0, len(effects.edges))
    shape = effects.together.part(bands)
    sign = required or min((1, -1), key=shape.misfit)
    options: list[tuple[float, int, Turn | None]] = [(shape.misfit(sign), sign, None)]
    places = range(1, len(shape.effect) - 1)
    if required:
        places = places[len(places) // 2 :] if required > 0 else places[: (len(places) + 1) // 2]
    if places:
        misfit, place = _best_turn(shape, 1, places)
        options.append((misfit + _TURN_PRICE, 0, Turn(_middle(effects, bands.start + place, values), peak=True)))
    if not required and (valley := _valley(effects, values)):
        options.append((_best_turn(shape, -1, places)[0] + _TURN_PRICE, 0, valley))
    _, sign, turn = min(options, key=lambda option: option[0])
    return sign, turn


def _best_turn(shape: Shape, first_sign: int, places: range) -> tuple[float, int]:
    """The least misfit of a shape that turns in one of some bands, and that band."""
    return min(
        (shape.part(slice(band + 1)).misfit(first_sign) + shape.part(slice(band, None)).misfit(-first_sign), band)
        for band in places
    )


def _middle(effects: BandEffects, band: int, values: Floats) -> float:
    low, high = effects.edges[band]
    return float(np.quantile(values[(values >= low) & (values <= high)], 0.5, method="lower"))


def _valley(effects: BandEffects, values: Floats) -> Turn | None:
    """The best valley, if the rows show one even without those at its two ends."""
    bands = without_ends(effects)
    inner = effects.together.part(bands)
    if len(inner.effect) < 3:
        return None
    misfit, place = _best_turn(inner, -1, range(1, len(inner.effect) - 1))
    if misfit + _TURN_PRICE > min(inner.misfit(1), inner.misfit(-1)):
        return None
    present = values[~np.isnan(values)]
    low = float(np.quantile(present, _END_SHARE, method="higher"))
    high = float(np.quantile(present, 1 - _END_SHARE, method="lower"))
    at = _middle(effects, bands.start + place, values)
    return Turn(at, peak=False, low=low, high=high) if low < at < high else None
