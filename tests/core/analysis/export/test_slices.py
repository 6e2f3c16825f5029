import numpy as np
import pytest

from tests.core.random_models import applicants, chain, encode, random_model, stump
from whytree.core.analysis.export.readable.slices import Scale, in_order_of_prediction, scale_of, slice_of, values_in
from whytree.core.analysis.monitoring.drift import drift_baseline
from whytree.core.schema.columns import Column


def scales_for(decider, X, features):
    baselines = drift_baseline(decider, X).features
    return {at: scale_of(decider.columns[at], baselines[at], X[:, at]) for at in features}


@pytest.mark.parametrize("features", [(0, 1), (2, 0), (3, 2), (4,), (2,)])
@pytest.mark.parametrize("seed", range(8))
def test_every_point_lies_in_the_one_cell_whose_leaf_it_reaches(seed, features):
    decider, rng = random_model(seed, depth=7), np.random.default_rng(seed)
    X = encode(decider, applicants(decider, seed, 200))
    row = X[seed]
    scales = in_order_of_prediction(decider, row, scales_for(decider, X, features))
    cut = slice_of(decider.model, row, scales)
    for _ in range(60):
        point, moved = [rng.uniform(scale.low, scale.high) for scale in scales.values()], X[rng.integers(200)].copy()
        moved[cut.held] = row[cut.held]  # and the features that are not said to be held may be anything
        moved[list(features)] = [scale.value_at(at) for scale, at in zip(scales.values(), point, strict=True)]
        holding = [
            cell.segment
            for cell in cut.cells
            if all(low < at <= high for (low, high), at in zip(cell.spans, point, strict=True))
        ]
        assert holding == [decider.model.tree.walk(moved.tolist())[0][-1]]


def test_linear_leaves_give_the_models_own_predictions():
    decider = random_model(0, classes=(), linear=True, depth=4)
    X = encode(decider, applicants(decider, 0, 200))
    scales = scales_for(decider, X, [0])
    cells = slice_of(decider.model, X[0], scales).cells
    rows = np.tile(X[0], (len(cells), 1))
    rows[:, 0] = [0.75 * low + 0.25 * high for ((low, high),) in (cell.spans for cell in cells)]
    assert values_in(decider.model, X[0], scales, cells, 0.25)[:, 0] == pytest.approx(decider.predict(rows))


def test_a_tree_too_fine_to_draw_is_merged_and_still_covers_the_scale():
    decider = chain(300)
    scales = scales_for(decider, np.arange(301.0)[:, None], [0])
    cells = slice_of(decider.model, np.zeros(1), scales, most_nodes=20).cells
    assert len(cells) == 20
    assert sum(high - low for ((low, high),) in (cell.spans for cell in cells)) == scales[0].high - scales[0].low


def test_a_border_between_whole_numbers_passes_through_neither():
    column = Column("late", whole=True, low=0, high=5)
    cells = slice_of(stump(column, 1.0).model, np.zeros(1), {0: Scale(column, -0.5, 5.5)}).cells
    assert [cell.spans for cell in cells] == [((-0.5, 1.5),), ((1.5, 5.5),)]
