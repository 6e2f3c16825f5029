"""Evaluations: their time beside scikit-learn's metrics, the job on a long log, and how often findings are right.

python -m benchmarks.evaluation speed [--rows 1000000]
python -m benchmarks.evaluation log [--rows 1000000] [--released CHECKOUT] [--folder FOLDER] [--block 1000]
python -m benchmarks.evaluation scoring [--rows 1000000]
python -m benchmarks.evaluation findings [--rows 12000] [--data FOLDER]
"""

import argparse
import signal
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn import metrics as peer
from sklearn.calibration import calibration_curve

from benchmarks.audit import timed
from benchmarks.report import print_machine, print_table
from benchmarks.whole_jobs import WholeJobs
from tests.simulated import FIRST_DAY, Simulation, bureau_rows
from whytree.core import ScorecardClassifier, TreeClassifier
from whytree.core.analysis.monitoring.observed import Observed

REPEATS, TRIALS = 3, 200
PUBLIC = {
    "taiwan_default.csv": ("default_payment_next_month", 0),
    "lendingclub_3a_subset.csv": ("loan_status", "Fully Paid"),
}


def simulations(frame: pd.DataFrame, y: np.ndarray, rows: int) -> Iterator[tuple[str, Simulation]]:
    for family, estimator in (("Tree", TreeClassifier(tune="auto")), ("Scorecard", ScorecardClassifier())):
        yield (
            family,
            Simulation.of(estimator.set_params(favorable=1, approval_rate=0.7, random_state=0), frame, y, rows),
        )


def beside_scikit_learn(simulation: Simulation, rows: int) -> list[object]:
    """Theirs is given the scores. Ours decides the rows too, and adds intervals, drift and the search for findings."""
    rng = np.random.default_rng(0)
    chosen = rng.integers(0, len(simulation.y), rows)
    X, y, days = np.asfortranarray(simulation.X[chosen]), simulation.y[chosen], FIRST_DAY + rng.integers(0, 365, rows)
    score = Observed.of(simulation.decider, X, y).stated

    def ours() -> list[Any]:
        figures, _ = simulation.evaluate(X, y, days.astype(np.float64))
        return [(each.auc, each.ks, each.brier, each.log_loss) for each in (figures.overall, *figures.periods)]

    def theirs() -> list[Any]:
        months, found = days.astype("datetime64[D]").astype("datetime64[M]"), []
        for some in (slice(None), *(months == month for month in np.unique(months))):
            pair = y[some], score[some]
            false, true, _ = peer.roc_curve(*pair)
            found.append(
                (peer.auc(false, true), np.abs(true - false).max(), peer.brier_score_loss(*pair), peer.log_loss(*pair))
            )
        calibration_curve(y, score, n_bins=10)
        return found

    (our_seconds, figures), (their_seconds, expected) = (
        min((timed(side) for _ in range(REPEATS)), key=lambda run: run[0]) for side in (ours, theirs)
    )
    np.testing.assert_allclose(figures, expected)
    return [our_seconds, their_seconds, our_seconds / their_seconds]


def speed(rows: int) -> None:
    print_table(
        f"{rows:,} rows of 9 features, overall and in 12 months, best of {REPEATS} (required: a ratio of 1 at most)",
        ["Model", "whytree, s", "scikit-learn, s", "Ratio"],
        [[family, *beside_scikit_learn(each, rows)] for family, each in simulations(*bureau_rows(50_000), 8000)],
    )


def how_often(simulation: Simulation, rows: int) -> list[str]:
    rng, counts = np.random.default_rng(0), np.zeros(4)
    model = simulation.decider.model
    feature = model.used_features[int(np.argsort(model.importances[model.used_features])[-2])]
    name, edge = model.columns[feature].name, np.nanquantile(simulation.X[:, feature], 0.8)
    for _ in range(TRIALS):
        X, y, days = simulation.year(rng, rows)
        booked = np.where(simulation.decider.predict(X) == 1, y, np.nan)
        _, planted = simulation.evaluate(X, simulation.decayed(rng, y, days, X[:, feature] > edge, 0.25), days)
        named = any(each.code == "calibration" and name in each.title for each in planted[:1])
        alarms = (bool(simulation.evaluate(X, outcomes, days)[1]) for outcomes in (y, booked))
        counts += *alarms, named, named and "since 2025-09" in planted[0].title
    return [f"{count / TRIALS:.1%}" for count in counts]


def findings(rows: int, data: Path | None) -> None:
    sources = {"Synthetic bureau file": bureau_rows(400_000)}
    for file, (target, good) in PUBLIC.items() if data else ():
        frame = pd.read_csv(Path(data or "", file)).sample(frac=1, random_state=0)
        numbers = frame.select_dtypes("number").drop(columns=[target, "ID"], errors="ignore")
        sources[file] = numbers.astype(float), (frame[target] == good).to_numpy(int)
    print_table(
        f"{TRIALS} years of {rows:,} rows. The decay turns a quarter of the good loans bad from September, among "
        "the top fifth by the model's second feature",
        ["Data", "Model", "Stable: any finding", "The same, approved only", "Decay: feature named", "And its month"],
        [
            [name, family, *how_often(each, rows)]
            for name, pair in sources.items()
            for family, each in simulations(*pair, 8000)
        ],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["speed", "log", "scoring", "findings"])
    parser.add_argument("--rows", type=int)
    parser.add_argument("--data", type=Path, help="the folder of the public data sets")
    parser.add_argument("--released", type=Path, help="a checkout of an earlier release, to take turns with")
    parser.add_argument("--folder", type=Path, help="where filled logs are kept, to be used again")
    parser.add_argument("--block", type=int, default=1000, help="the decisions in each block of the log")
    parser.add_argument("--rounds", type=int, default=1)
    arguments = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # unwinds, so that no server outlives the run
    print_machine("scikit-learn", "numpy", "scipy")
    if arguments.part == "findings":
        findings(arguments.rows or 12_000, arguments.data)
    elif arguments.part == "speed":
        speed(arguments.rows or 1_000_000)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            folder = (arguments.folder or Path(scratch)).resolve()
            folder.mkdir(exist_ok=True)
            jobs = WholeJobs(folder, arguments.released, arguments.rounds)
            rows = arguments.rows or 1_000_000
            if arguments.part == "log":
                jobs.on_the_log(rows, arguments.block)
            else:
                jobs.scorings(rows)


if __name__ == "__main__":
    main()
