"""What the student learns from: real rows and synthetic ones, with the teachers' scores in place of labels."""

import numpy as np

from whytree.core.kit.arrays import Floats, Ints
from whytree.core.learn.binned.sketch import Binned, descend
from whytree.core.learn.binned.teacher import Teacher

_ENOUGH_ROWS = 32_000  # near this many real rows, synthetic ones only blur their distribution
_SWAPPED_SHARE = 0.25
_SYNTHETIC_WEIGHT = 0.5


def soft_labels(
    binned: Binned, weight: Floats, teachers: list[Teacher], most_copies: int, rng: np.random.Generator
) -> tuple[Binned, Floats, Ints]:
    """Add synthetic rows to the real ones, and have the teachers score them all.

    Returns the rows, the real ones first; their stats; and for each of their cells, the real row that it comes from.
    """
    n_rows = len(weight)
    features = np.arange(binned.bin_of.shape[1])
    sources: list[Ints] = [np.broadcast_to(np.arange(n_rows, dtype=np.int32)[:, None], binned.bin_of.shape)]
    copies = [binned.bin_of]
    scores = [np.mean([teacher.score(binned.bin_of) for teacher in teachers], axis=0)]
    for copy in range(min(most_copies, _ENOUGH_ROWS // n_rows - 1)):
        teacher = teachers[copy % len(teachers)]
        sources.append(_mix_neighbours(binned, teacher, rng))
        copies.append(binned.bin_of[sources[-1], features])
        scores.append(teacher.score(copies[-1]))
    real = np.arange(n_rows * len(copies)) < n_rows
    weights = np.tile(weight, len(copies)) * np.where(real, 1.0, _SYNTHETIC_WEIGHT)
    stats = np.column_stack([weights, real, weights[:, None] * np.concatenate(scores)])
    return binned._replace(bin_of=np.concatenate(copies)), np.ascontiguousarray(stats), np.concatenate(sources)


def _mix_neighbours(binned: Binned, teacher: Teacher, rng: np.random.Generator) -> Ints:
    """For each cell its own row or, now and then, a row that shares its leaf in one of the teacher's trees."""
    place = rng.random(len(binned.bin_of))
    if teacher.rounds:
        sketch, _ = teacher.rounds[rng.integers(len(teacher.rounds))]
        place += descend(sketch, binned.bin_of)
    order = np.argsort(place, kind="stable").astype(np.int32)
    neighbour = np.empty_like(order)
    neighbour[order] = np.roll(order, 1)
    swapped = rng.random(binned.bin_of.shape) < _SWAPPED_SHARE
    coded = binned.codes_in >= 0
    swapped[:, binned.codes_in[coded]] = swapped[:, coded]  # an amount and its special code move together
    return np.where(swapped, neighbour[:, None], np.arange(len(order), dtype=np.int32)[:, None])
