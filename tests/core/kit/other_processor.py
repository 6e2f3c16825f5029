"""Prints the fingerprints of some trained models, and a hash of their explanations.

With --move-last-digits, each function whose result depends on the processor is first made wrong in its last digit.
"""

import hashlib
import json
import math
import sys
from dataclasses import replace

import numba
import numpy as np
from scipy import optimize, special

FUNCTIONS = {
    np: ["exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "logaddexp", "power", "sin", "cos", "tanh", "dot"],
    special: ["expit", "logit", "entr", "rel_entr", "xlogy", "betainc", "chdtrc", "ndtr"],
    math: ["exp", "log", "log2", "log10", "pow"],
}


def moved(result):
    """Each number goes up or down by one last digit, or stays, by its own bits. Whole numbers are exact anywhere."""
    numbers = np.asarray(result, np.float64)
    steps = (numbers.view(np.int64) % 3 - 1) * (np.isfinite(numbers) & (numbers != np.rint(numbers)))
    return (numbers.view(np.int64) + steps).view(np.float64)[()]


def only_for_whytree(function, change):
    def stand_in(*arguments, **options):
        result = function(*arguments, **options)
        return change(result) if sys._getframe(1).f_globals["__name__"].startswith("whytree") else result

    return stand_in


def move_last_digits():
    numba.njit(lambda: 0)()  # Numba looks up the real functions when it first compiles
    for module, names in FUNCTIONS.items():
        for name in names:
            setattr(module, name, only_for_whytree(getattr(module, name), moved))
    optimize.nnls = only_for_whytree(optimize.nnls, lambda result: (moved(result[0]), result[1]))


def main():
    from tests.core.bureau import as_data, typed
    from tests.synthetic import bureau_file
    from whytree.core.analysis.explain.explainer import Explainer
    from whytree.core.analysis.fairness.groups import group_rows
    from whytree.core.kit.feedback import no_progress
    from whytree.core.learn.alternatives.inputs import GroupedData, Recipe, SearchLimits
    from whytree.core.learn.alternatives.learner import AlternativeLearner
    from whytree.core.learn.alternatives.search import search
    from whytree.core.learn.inputs.directions import with_directions
    from whytree.core.learn.inputs.params import Params
    from whytree.core.learn.selection.cutoffs import decide
    from whytree.core.learn.selection.fit import Tune, fit_model
    from whytree.core.policy.document import fingerprint
    from whytree.core.schema.columns import describe_column

    frame = bureau_file(1500)
    data = as_data(frame)
    weighted = replace(data, weight=1 + np.arange(data.n_rows) % 7 / 3)
    three = replace(data, y=(frame.inquiries % 3).to_numpy(np.int32), classes=(0, 1, 2), favorable=None)
    number = replace(data, y=frame.average_balance.to_numpy() + frame.age.to_numpy(), classes=(), favorable=None)
    small = Tune(folds=2, max_leaves=24)
    fits = {
        "tree": (data, fit_model(data, None, small)),
        "weighted": (weighted, fit_model(weighted, None, small)),
        "scorecard": (data, fit_model(data, None, Tune(folds=2, max_splits=16), family="scorecard")),
        "classes": (three, fit_model(three, None, Tune(folds=2, max_leaves=6))),
        "regression": (number, fit_model(number, None, Tune(folds=2, max_leaves=6))),
        "exact": (weighted, fit_model(weighted, Params("entropy", max_depth=6), None)),
    }
    deciders = {name: decide(fit.model, rows) for name, (rows, fit) in fits.items()}

    group = (frame.utilization + 3 * (frame.index % 20) > 75).to_numpy(np.float64)
    grouping = group_rows(describe_column("group", "numeric", group, ()), group)
    population = GroupedData(with_directions(data), grouping)
    limits = SearchLimits(["0", "1"], "0", 0.6, 0.02, 0.2, 12, 10, 0.8, 0)
    for family in ("tree", "scorecard"):
        alternatives = search(deciders[family], population, limits, [0.8], []).alternatives
        assert alternatives
        deciders |= {f"{family} {recipe}": decider for recipe, decider in alternatives}

    learner = AlternativeLearner(population, limits, 1, no_progress)
    deciders["penalized"] = learner.make(Recipe("penalized", [], 0.8), no_progress)

    def explained(decider):
        rows = data.named(column.name for column in decider.columns).X[:30]
        explainer = Explainer(decider)
        text = repr([explainer.explain(typed(decider.model, row)) for row in rows])
        return hashlib.sha256(text.encode()).hexdigest()

    print(json.dumps({name: [fingerprint(each), explained(each)] for name, each in deciders.items()}))


if __name__ == "__main__":
    if "--move-last-digits" in sys.argv:
        move_last_digits()
    main()
