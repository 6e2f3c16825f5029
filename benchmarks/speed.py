"""How fast a tree is fitted and applied, beside scikit-learn, YDF and LightGBM on the same cores.

    python -m benchmarks.speed [--data FOLDER] [--small] [--chart FILE]

Every time is the whole of `fit` or `predict`, checks and sorting included, after compilation. Each learner repeats
for the same number of seconds, or runs once if it takes longer, and its best run counts.
"""

import argparse
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from matplotlib.figure import Figure

from benchmarks import speed_profile, workloads
from benchmarks.report import cores, print_machine, print_table
from benchmarks.workloads import DEPTH, Workload, fit_lightgbm, fit_sklearn, fit_whytree, timed, ydf_fitter

_COLORS = {"scikit-learn": "#2563a8", "YDF CART": "#d9822b", "LightGBM, one tree": "#23806b"}


@dataclass(frozen=True)
class Race:
    """Seconds for the same work."""

    work: str
    peer: str
    theirs: float
    ours: float
    required: float
    note: str = ""

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours


def _print_races(title: str, races: Sequence[Race]) -> None:
    header = ["Work", "Against", "Theirs, s", "whytree, s", "Times as fast", "Required", "Holds", "Training fit"]
    holds = {True: "yes", False: "NO"}
    rows = [
        [r.work, r.peer, r.theirs, r.ours, r.ratio, r.required, holds[r.ratio >= r.required], r.note] for r in races
    ]
    print_table(title, header, rows)


def _against_sklearn(load: Workload, budget: float) -> tuple[Race, Any, Any]:
    """The race and both models. Its note shows that the two trees fit their rows equally well."""
    fit_whytree(replace(load, X=load.X[:100], y=load.y[:100])).predict(load.X[:100])  # compiles
    ours, our_model = timed(lambda: fit_whytree(load), budget)
    theirs, their_model = timed(lambda: fit_sklearn(load), budget)
    scores = (model.score(load.X, load.y) for model in (their_model, our_model))
    note = "{} {:.4f} theirs, {:.4f} ours".format("R²" if load.y.dtype.kind == "f" else "accuracy", *scores)
    return Race(load.name, "scikit-learn", theirs, ours, load.required, note), our_model, their_model


def _main_races(main: Workload, budget: float) -> tuple[list[Race], list[Race]]:
    fits, predictions = [], []
    for name, depth in ((f"depth {DEPTH}", DEPTH), ("fully grown", None)):
        load = replace(main, name=f"{main.name}, {name}", depth=depth, required=20)
        race, *models = _against_sklearn(load, budget)
        fits += [race, Race(load.name, "YDF CART", timed(ydf_fitter(load), budget)[0], race.ours, 5)]
        if depth:
            theirs = timed(lambda: fit_lightgbm(main), budget)[0]
            fits.append(Race(load.name, "LightGBM, one tree", theirs, race.ours, 1))
        for method in ("predict", "predict_proba"):
            ours, theirs = (_time_method(model, method, main, budget) for model in models)
            predictions.append(Race(f"{method}, {name}", "scikit-learn", theirs, ours, 5))
    return fits, predictions


def _time_method(model: Any, method: str, load: Workload, budget: float) -> float:
    return timed(lambda: getattr(model, method)(load.X), budget / 2)[0]


def draw(races: Iterable[Race], path: Path) -> None:
    races = list(races)
    figure = Figure(figsize=(9, 1.3 + 0.3 * len(races)), dpi=130, layout="constrained")
    axes = figure.subplots()
    for peer, color in _COLORS.items():
        places = [place for place, race in enumerate(races) if race.peer == peer]
        bars = axes.barh(places, [races[place].ratio - 1 for place in places], 0.7, left=1, color=color, label=peer)
        axes.bar_label(bars, [f"{races[place].ratio:.1f}x" for place in places], padding=4, fontsize=9)
    axes.set_yticks(range(len(races)), [race.work for race in races], fontsize=9)
    axes.set_xscale("log")
    axes.set_xticks(ticks := [1, 2, 5, 10, 20, 50, 100], [f"{tick}x" for tick in ticks])
    ratios = [race.ratio for race in races]
    axes.set(xlim=(min(1, *ratios), 1.5 * max(ratios)), ylim=(len(races) - 0.4, -0.6), axisbelow=True)
    axes.minorticks_off()
    axes.grid(axis="x", color="#e4e8ee")
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_xlabel(f"The peer's time divided by whytree's. Depth {DEPTH} unless stated, {cores()} cores")
    figure.suptitle("How many times as fast whytree fits a tree", fontweight="bold")
    figure.legend(loc="outside lower center", ncols=len(_COLORS), frameon=False)
    figure.savefig(path)


def run(data: Path | None, small: bool = False, chart: Path | None = None) -> None:
    """`data` is the folder of public data. `small` only proves that the benchmark runs: its ratios mean little."""
    print_machine("numpy", "numba", "scikit-learn", "ydf", "lightgbm")
    main, budget = (workloads.synthetic(20_000), 0.05) if small else (workloads.synthetic(1_000_000), 2.0)
    fits, predictions = _main_races(main, budget)
    _print_races("Fitting", fits)
    loads = chain(workloads.other_shapes(main), workloads.public_shapes(data) if data else ())
    shapes = [_against_sklearn(load, budget)[0] for load in loads]
    _print_races(f"Fitting other shapes, depth {DEPTH}", shapes)
    if credit := [race.ratio for race in shapes if race.work in workloads.CREDIT_TARGETS]:
        print(f"On the credit files, the geometric mean is {geometric_mean(credit):.1f}. The target is 20.\n")
    _print_races(f"Batch prediction, {main.name}", predictions)
    if chart:
        draw(fits + shapes, chart)
    speed_profile.print_memory(main)
    speed_profile.print_scaling(main, budget / 2)
    speed_profile.print_phases(main, budget / 2)
    if not small:
        speed_profile.print_first_model()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, help="the folder of public data; without it, only synthetic rows are used")
    parser.add_argument("--small", action="store_true", help="20,000 rows, and no timing of the compiler")
    parser.add_argument("--chart", type=Path, help="where to write a PNG of the ratios")
    run(**vars(parser.parse_args()))
