"""The metrics, as Prometheus reads them."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import timedelta
from itertools import accumulate
from operator import attrgetter
from typing import get_args

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from sqlalchemy import func, select

from whytree import __version__
from whytree.service.evaluations.health import HealthRecord, all_records
from whytree.service.evaluations.schemas import EvaluationSummary
from whytree.service.kit.context import Context
from whytree.service.kit.database.database import is_outage, now
from whytree.service.kit.jobs.schemas import JobKind, JobStatus
from whytree.service.kit.jobs.tables import jobs, workers
from whytree.service.kit.telemetry.metrics import BUCKETS, Decisions, Requests, totals

# The gauges of an evaluation: the end of the name, the start of the help text, and the figure.
_EVALUATED: dict[str, tuple[str, Callable[[EvaluationSummary], float | None]]] = {
    "timestamp_seconds": ("The time", lambda each: each.created_at.timestamp()),
    "findings": ("Findings", lambda each: len(each.findings)),
    "rows": ("Rows", attrgetter("count")),
    "outcomes": ("Rows with an outcome", attrgetter("outcome_count")),
    "auc": ("AUC", attrgetter("auc")),
    "gini": ("Gini", attrgetter("gini")),
    "ks": ("KS", attrgetter("ks")),
    "brier": ("The Brier score", attrgetter("brier")),
    "rmse": ("RMSE", attrgetter("rmse")),
    "expected": ("The mean of what the model states", attrgetter("expected")),
    "actual": ("The mean of what happened", attrgetter("actual")),
    "favorable_rate": ("The share approved", attrgetter("favorable_rate")),
    "referral_rate": ("The share referred", attrgetter("referral_rate")),
    "decline_rate": ("The share declined", attrgetter("decline_rate")),
    "psi": ("The stability index of the leaves or scores", attrgetter("psi")),
}


class ServerMetrics(Collector):
    """All that one scrape reports: this server's counts, and the state of the database that all servers share."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx

    def collect(self) -> Iterator[Metric]:
        """Every metric. While the database is away, those that come from it are left out."""
        requests, decisions = totals()
        release = GaugeMetricFamily("whytree_build_info", "The release that is running.", labels=["version"])
        release.add_metric([__version__], 1)
        yield from (release, _request_counts(requests), _latencies(requests), _decision_counts(decisions))
        try:
            shared = list(self._from_database())
        except Exception as error:
            if not is_outage(error):
                raise
            shared = []
        yield GaugeMetricFamily("whytree_database_up", "1 if the database answered this scrape.", int(bool(shared)))
        yield from shared

    def _from_database(self) -> Iterator[Metric]:
        recently = now() - timedelta(seconds=self._ctx.settings.worker_timeout_seconds)
        by_state = select(jobs.c.kind, jobs.c.status, func.count()).group_by(jobs.c.status, jobs.c.kind)
        with self._ctx.db.read() as connection:
            counts = {(kind, status): count for kind, status, count in connection.execute(by_state)}
            living = connection.execute(select(func.count()).where(workers.c.seen_at > recently)).scalar_one()
        family = GaugeMetricFamily("whytree_jobs", "Jobs in the database.", labels=["kind", "status"])
        for kind in get_args(JobKind):
            for status in get_args(JobStatus):
                family.add_metric([kind, status], counts.get((kind, status), 0))
        yield family
        yield GaugeMetricFamily("whytree_workers", "Workers with a recent heartbeat, on all machines.", living)
        yield from _evaluated(list(all_records(self._ctx)))


def _evaluated(records: list[HealthRecord]) -> Iterator[Metric]:
    """The gauges of each version's health. A figure that is null has no sample."""
    labels = ["model", "version"]
    concerns = GaugeMetricFamily("whytree_evaluation_concerns", "Concerns that are still open.", labels=labels)
    for record in records:
        concerns.add_metric([record.latest.model, str(record.version)], len(record.concerns))
    yield concerns
    for name, (about, figure) in _EVALUATED.items():
        family = GaugeMetricFamily(
            f"whytree_evaluation_{name}", f"{about}, in the latest evaluation on later rows.", labels=labels
        )
        for record in records:
            if (value := figure(record.latest)) is not None:
                family.add_metric([record.latest.model, str(record.version)], value)
        yield family


def _request_counts(requests: Requests) -> Metric:
    family = CounterMetricFamily("whytree_requests", "Requests answered.", labels=["method", "route", "status"])
    for (method, route, status), counts in sorted(requests.items()):
        family.add_metric([method, route, str(status)], sum(counts[:-1]))
    return family


def _latencies(requests: Requests) -> Metric:
    by_route = defaultdict(list)
    for (method, route, _), counts in requests.items():
        by_route[method, route].append(counts)
    family = HistogramMetricFamily("whytree_request_duration_seconds", "Time to answer.", labels=["method", "route"])
    for labels, statuses in sorted(by_route.items()):
        *buckets, seconds = map(sum, zip(*statuses, strict=True))
        cumulative = list(zip([*map(str, BUCKETS), "+Inf"], accumulate(buckets), strict=True))
        family.add_metric(labels, cumulative, seconds)
    return family


def _decision_counts(decisions: Decisions) -> Metric:
    family = CounterMetricFamily("whytree_decisions", "Decisions recorded.", labels=["model", "version", "result"])
    for (model, version, result), count in decisions.items():
        family.add_metric([model, str(version), str(result)], count)
    return family
