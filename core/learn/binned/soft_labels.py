"""What the student learns from: real rows and synthetic ones, with the teachers' scores in place of labels."""

import numpy as np

from whytree.core.kit.arrays import Floats, Ints
from whytree.core.learn.binned.sketch import Binned, descend
from whytree.core.learn.binned.teacher import Teacher

_ENOUGH_ROWS = 32_000  # near this many real rows, synthetic ones only blur their distribution
_MOST_COPIES = 20
_SWAPPED_SHARE = 0.25
_SYNTHETIC_WEIGHT = 0.5


def soft_labels(
    binned: Binned, weight: Floats, teachers: list[Teacher], rng: np.random.Generator
) -> tuple[Binned, Floats]:
    """The rows and their stats, the real rows first."""
    n_rows = len(weight)
    codes, scores = [binned.codes], [np.mean([teacher.score(binned.codes) for teacher in teachers], axis=0)]
    for copy in range(min(_MOST_COPIES, _ENOUGH_ROWS // n_rows - 1)):
        teacher = teachers[copy % len(teachers)]
        codes.append(_mix_neighbours(binned.codes, teacher, rng))
        scores.append(teacher.score(codes[-1]))
    real = np.arange(n_rows * len(codes)) < n_rows
    weights = np.tile(weight, len(codes)) * np.where(real, 1.0, _SYNTHETIC_WEIGHT)
    stats = np.column_stack([weights, real, weights[:, None] * np.concatenate(scores)])
    return binned._replace(codes=np.concatenate(codes)), np.ascontiguousarray(stats)


def _mix_neighbours(codes: Ints, teacher: Teacher, rng: np.random.Generator) -> Ints:
    """Each row with some values taken from a row that shares its leaf in one of the teacher's trees."""
    place = rng.random(len(codes))
    if teacher.rounds:
        sketch, _ = teacher.rounds[rng.integers(len(teacher.rounds))]
        place += descend(sketch, codes)
    order = np.argsort(place)
    neighbour = np.empty_like(order)
    neighbour[order] = np.roll(order, 1)
    return np.where(rng.random(codes.shape) < _SWAPPED_SHARE, codes[neighbour], codes)
