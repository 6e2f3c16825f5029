"""Counting requests and decisions.

A count is one increment of a plain container. Under `serve --processes`, each process saves its counts in a folder,
and a scrape adds them up. prometheus-client's multiprocess mode would take 7 µs a decision where this takes 0.6, and
would keep a file for every helper process that ever ran.
"""

import json
import os
import threading
from bisect import bisect_left
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import TypeAlias

from whytree.service.kit.database.database import new_id

BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 60.0)
"""Upper bounds of the latency histogram, in seconds."""

FOLDER_VARIABLE = "_WHYTREE_METRICS_FOLDER"
"""How `serve` tells its processes where to save."""

Requests: TypeAlias = dict[tuple[str, str, int], list[float]]
"""By method, route and status: a count for each bucket, one for slower requests, and the total seconds."""
Decisions: TypeAlias = dict[tuple[str, int, str], int]
"""A count by model, version and result."""


def _no_requests() -> list[float]:
    return [0] * (len(BUCKETS) + 2)


_requests: Requests = defaultdict(_no_requests)
_decisions: Decisions = defaultdict(int)
_file_name = f"{new_id()}.json"
_saving = threading.Lock()


def count_request(method: str, route: str, status: int, seconds: float) -> None:
    """Count an answered request, and the time that it took."""
    counts = _requests[method, route, status]
    counts[bisect_left(BUCKETS, seconds)] += 1
    counts[-1] += seconds


def count_decisions(model: str, version: int, result: str, n: int = 1) -> None:
    """Count recorded decisions. `result` must come from a small set, such as the labels: each is a time series."""
    _decisions[model, version, result] += n


def take_decisions() -> Decisions:
    """Give up this process's counts of decisions. A helper does so, to pass them to its server."""
    taken = dict(_decisions)
    _decisions.clear()
    return taken


def add_decisions(counts: Decisions) -> None:
    """Add a helper's counts to this process's."""
    for labels, count in counts.items():
        _decisions[labels] += count


def _snapshot() -> str:
    return json.dumps([list(_requests.copy().items()), list(_decisions.copy().items())])


def save() -> None:
    """Make this process's counts visible to its siblings, if it has any. The file outlives it, as a counter must."""
    if folder := os.environ.get(FOLDER_VARIABLE):
        with _saving, suppress(OSError):
            Path(folder).mkdir(mode=0o700, exist_ok=True)
            draft = Path(folder, _file_name + ".draft")
            draft.write_text(_snapshot())
            draft.replace(Path(folder, _file_name))


def totals() -> tuple[Requests, Decisions]:
    """The counts of every process of this server."""
    # Reading only what is saved keeps a total from falling when the next scrape reaches another process.
    save()
    folder = os.environ.get(FOLDER_VARIABLE)
    snapshots = [path.read_text() for path in Path(folder).glob("*.json")] if folder else [_snapshot()]
    requests: Requests = defaultdict(_no_requests)
    decisions: Decisions = defaultdict(int)
    for saved_requests, saved_decisions in map(json.loads, snapshots):
        for (method, route, status), counts in saved_requests:
            so_far = requests[method, route, status]
            requests[method, route, status] = [sum(pair) for pair in zip(so_far, counts, strict=True)]
        for (model, version, result), count in saved_decisions:
            decisions[model, version, result] += count
    return requests, decisions
