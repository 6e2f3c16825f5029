"""Measurements that need a process of their own. Each prints one line of JSON."""

import json
import re
import sys
import time
from pathlib import Path


def first_model(criterion: str) -> dict[str, float]:
    """Seconds from before the first import to the first prediction."""
    start = time.perf_counter()
    import numpy as np

    from whytree.core import TreeClassifier, TreeRegressor

    imported = time.perf_counter()
    X = np.random.default_rng(0).normal(size=(1000, 5))
    learner = TreeClassifier() if criterion == "gini" else TreeRegressor().set_params(criterion=criterion)
    learner.fit(X, (X[:, 0] > X[:, 1]).astype(int)).predict(X)
    return {"import": imported - start, "total": time.perf_counter() - start}


def _resident_bytes(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s+(\d+) kB", Path("/proc/self/status").read_text())[0])


def added_memory(path: str, depth: str) -> dict[str, float]:
    """How far a fit raises the process's peak resident size above its size just before. Linux only."""
    import numpy as np

    from whytree.core import TreeClassifier

    learner = TreeClassifier(max_depth=int(depth) or None)
    learner.fit(np.eye(4), [0, 1, 0, 1])
    with np.load(path) as arrays:
        X, y = arrays["X"], arrays["y"]
    before = _resident_bytes("VmRSS")
    learner.fit(X, y)
    return {"added": _resident_bytes("VmHWM") - before}


def default_search(path: str, family: str) -> dict[str, float]:
    """The seconds and megabytes that a family's default search takes, once its kernels are loaded. Linux only."""
    import numpy as np

    from whytree.core import ScorecardClassifier, TreeClassifier

    learner = TreeClassifier(tune="auto", favorable=1) if family == "tree" else ScorecardClassifier(favorable=1)
    with np.load(path) as arrays:
        X, y = arrays["X"], arrays["y"]
    learner.fit(X[:300], y[:300])
    before, start, cpu = _resident_bytes("VmRSS"), time.perf_counter(), time.process_time()
    learner.fit(X, y)
    times, peak = {"seconds": time.perf_counter() - start, "cpu": time.process_time() - cpu}, _resident_bytes("VmHWM")
    return times | {"peak": peak / 1e6, "added": (peak - before) / 1e6}


def few_rows(favorable: str) -> dict[str, float]:
    """The mean seconds and test AUC of the automatic search on 2,000 rows, once its kernels are loaded."""
    import numpy as np
    from sklearn.datasets import make_classification
    from sklearn.metrics import roc_auc_score

    from whytree.core import TreeClassifier

    learner, figures = TreeClassifier(tune="auto", favorable=int(favorable) if favorable else None), []
    for seed in range(5):
        X, y = make_classification(22_000, 21, n_informative=10, flip_y=0.05, random_state=seed)
        if not figures:
            learner.fit(X[:300], y[:300])
        start = time.perf_counter()
        learner.fit(X[:2000], y[:2000])
        figures.append([time.perf_counter() - start, roc_auc_score(y[2000:], learner.predict_proba(X[2000:])[:, 1])])
    return dict(zip(("seconds", "auc"), np.mean(figures, axis=0).tolist(), strict=True))


if __name__ == "__main__":
    measure = {each.__name__: each for each in (first_model, added_memory, default_search, few_rows)}[sys.argv[1]]
    print(json.dumps(measure(*sys.argv[2:])))
