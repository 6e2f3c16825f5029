"""Audits at scale: the group figures beside Fairlearn's, and the whole job's time and memory on a real server.

python -m benchmarks.audit [--rows 1000000]
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from fairlearn.metrics import MetricFrame, false_positive_rate, selection_rate, true_positive_rate

from benchmarks.report import print_machine, print_table
from tests.client import ok, train, upload
from tests.processes import Server
from whytree.core.analysis.fairness.figures import AuditedRows, group_figures
from whytree.core.analysis.fairness.groups import group_rows
from whytree.core.policy.actions import APPROVE
from whytree.core.schema.columns import Column
from whytree.service.demo import synthetic_loans

RATES = {
    "favorable_rate": selection_rate,
    "true_positive_rate": true_positive_rate,
    "false_positive_rate": false_positive_rate,
}
REPEATS = 3


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def beside_fairlearn(rows: int, n_groups: int) -> list[object]:
    """Both start from the same decisions. Ours also gives intervals, p-values, AUC and calibration."""
    rng = np.random.default_rng(0)
    groups = rng.integers(0, n_groups, rows)
    score = np.round(rng.beta(2 + groups / n_groups, 3) * 64) / 64
    outcome, favorable = (rng.random(rows) < score).astype(np.int64), (score >= 0.5).astype(np.int64)

    def ours(size: int) -> Any:
        results = AuditedRows(
            groups[:size], score[:size], APPROVE * favorable[:size], outcome[:size].astype(np.float64)
        )
        return group_figures(results, group_rows(Column("group"), groups[:size].astype(np.float64)))

    def theirs(size: int) -> Any:
        columns = {"y_true": outcome[:size], "y_pred": favorable[:size], "sensitive_features": groups[:size]}
        return MetricFrame(metrics=RATES, **columns).by_group

    ours(1000), theirs(1000)
    (our_seconds, figures), (their_seconds, frame) = (
        min((timed(lambda side=side: side(rows)) for _ in range(REPEATS)), key=lambda run: run[0])  # type: ignore[misc]
        for side in (ours, theirs)
    )
    np.testing.assert_allclose([[getattr(group, name) for name in RATES] for group in figures], frame[list(RATES)])
    return [n_groups, our_seconds, their_seconds, their_seconds / our_seconds]


def audit_seconds(server: Server, model: str, dataset: str) -> float:
    """From the worker's start to the stored audit, so that waiting in the queue does not flatter the ratio."""
    job = ok(server.client.post("/audits", json={"model": model, "dataset": dataset}, params={"wait": 300}))
    assert job["status"] == "succeeded", job
    return (datetime.fromisoformat(job["ended_at"]) - datetime.fromisoformat(job["started_at"])).total_seconds()


def peak_megabytes(server: Server) -> float:
    """The sum of each process's own peak, which is at least their peak together. Linux only."""
    parent = psutil.Process(server.process.pid)
    statuses = (Path(f"/proc/{each.pid}/status").read_text() for each in (parent, *parent.children(recursive=True)))
    return sum(int(status.split("VmHWM:")[1].split()[0]) for status in statuses) * 1024 / 1e6


def whole_audits(rows: int, folder: str) -> list[list[object]]:
    url, sizes = f"sqlite:///{folder}/whytree.db", (rows // 10, rows)
    with Server(url, folder) as server:
        datasets = [upload(server.client, synthetic_loans(size, seed=size)) for size in (2000, *sizes)]
        roles = {"favorable": "repaid", "protected": ["sex", "age"], "bands": {"age": [25, 62]}}
        model = train(server.client, datasets[1], "status", params={"max_leaf_nodes": 64}, **roles)["model"]
    table: list[list[object]] = []
    times: list[float] = []
    with Server(url, folder) as server:  # a new one, whose peak is not that of the uploads
        audit_seconds(server, model, datasets[0]["id"])
        for size, dataset in zip(sizes, datasets[1:], strict=True):
            times.append(min(audit_seconds(server, model, dataset["id"]) for _ in range(REPEATS)))
            table.append([size, times[-1], times[-1] / times[0], round(peak_megabytes(server))])
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    print_machine("fairlearn", "numpy", "scipy")
    print_table(
        f"Group figures for {rows:,} rows, best of {REPEATS} (required: 5 times as fast)",
        ["Groups", "whytree, s", "Fairlearn MetricFrame, s", "Times as fast"],
        [beside_fairlearn(rows, n_groups) for n_groups in (2, 10)],
    )
    with tempfile.TemporaryDirectory() as folder:
        print_table(
            f"The whole audit job by sex, age and both, best of {REPEATS} (required: 13 times at most, under 2 GB)",
            ["Rows", "Seconds", "Times the first", "Peak of server and worker, MB"],
            whole_audits(rows, folder),
        )


if __name__ == "__main__":
    main()
