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
    """The rows, the real ones first; their stats; and for each of their cells, the real row that it comes from."""
    n_rows, features = len(weight), np.arange(binned.codes.shape[1])
    sources: list[Ints] = [np.broadcast_to(np.arange(n_rows, dtype=np.int32)[:, None], binned.codes.shape)]
    codes, scores = [binned.codes], [np.mean([teacher.score(binned.codes) for teacher in teachers], axis=0)]
    for copy in range(min(most_copies, _ENOUGH_ROWS // n_rows - 1)):
        teacher = teachers[copy % len(teachers)]
        sources.append(_mix_neighbours(binned, teacher, rng))
        codes.append(binned.codes[sources[-1], features])
        scores.append(teacher.score(codes[-1]))
    real = np.arange(n_rows * len(codes)) < n_rows
    weights = np.tile(weight, len(codes)) * np.where(real, 1.0, _SYNTHETIC_WEIGHT)
    stats = np.column_stack([weights, real, weights[:, None] * np.concatenate(scores)])
    return binned._replace(codes=np.concatenate(codes)), np.ascontiguousarray(stats), np.concatenate(sources)


def _mix_neighbours(binned: Binned, teacher: Teacher, rng: np.random.Generator) -> Ints:
    """For each cell its own row or, now and then, a row that shares its leaf in one of the teacher's trees."""
    place = rng.random(len(binned.codes))
    if teacher.rounds:
        sketch, _ = teacher.rounds[rng.integers(len(teacher.rounds))]
        place += descend(sketch, binned.codes)
    order = np.argsort(place, kind="stable").astype(np.int32)
    neighbour = np.empty_like(order)
    neighbour[order] = np.roll(order, 1)
    swapped, coded = rng.random(binned.codes.shape) < _SWAPPED_SHARE, binned.codes_in >= 0
    swapped[:, binned.codes_in[coded]] = swapped[:, coded]  # an amount and its code move together
    return np.where(swapped, neighbour[:, None], np.arange(len(order), dtype=np.int32)[:, None])
