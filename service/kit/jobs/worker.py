"""The worker process: it takes jobs from DBOS's queues and runs them on threads."""

import logging
import os
import signal
import threading
from collections.abc import Mapping
from typing import NoReturn

from dbos import DBOS, DBOSConfig, DBOSPortableJSONSerializer

from whytree.service.kit.children import exit_now, when_input_closes
from whytree.service.kit.context import Context
from whytree.service.kit.jobs.attempts import Runner
from whytree.service.kit.jobs.heartbeat import Heartbeat
from whytree.service.kit.jobs.kinds import APPLICATION, APPLICATION_VERSION, QUEUES, WORKFLOW
from whytree.service.kit.jobs.queue import queue_client
from whytree.service.kit.jobs.running import Handler
from whytree.service.kit.temporary import sweeping_folders

_SECONDS_BETWEEN_POLLS = 0.2  # of each queue. An idle worker then takes about a fortieth of a core

log = logging.getLogger(__name__)


def work(ctx: Context, handlers: Mapping[str, Handler], worker_id: str, *, supervised: bool) -> NoReturn:
    """Run jobs until told to stop. A `supervised` worker also stops when its standard input closes."""
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    if supervised:
        when_input_closes(stop.set)
    if hasattr(os, "nice"):
        os.nice(ctx.settings.worker_niceness)  # decisions on the same machine come first
    runner = Runner(ctx, handlers)
    heartbeat = Heartbeat(ctx, worker_id)
    with sweeping_folders():
        heartbeat.beat()
        _launch(ctx, worker_id, runner)
        log.info("worker %s started, process %d", worker_id, os.getpid())
        threading.Thread(target=_keep_beating, args=(heartbeat, runner, stop), daemon=True).start()
        stop.wait()
    try:
        runner.hand_back()
        heartbeat.leave()
        log.info("worker %s stopped", worker_id)
    finally:
        exit_now()  # a thread inside a kernel cannot be stopped, and a job is safe to abandon at any point


def _launch(ctx: Context, worker_id: str, runner: Runner) -> None:
    """Start DBOS, which from now on calls `runner` with the ID of each job that this worker takes."""
    config: DBOSConfig = {
        "name": APPLICATION,
        "system_database_url": ctx.db.url,
        "system_database_engine": ctx.db.new_pool(5),
        "dbos_system_schema": ctx.db.queue_schema,
        "application_version": APPLICATION_VERSION,
        "executor_id": worker_id,
        "serializer": DBOSPortableJSONSerializer(),
        "run_migrations": False,
        "log_level": "WARNING",
    }
    DBOS(config=config)

    @DBOS.workflow(name=WORKFLOW, max_recovery_attempts=None)
    def run_job(job_id: str) -> None:
        DBOS.run_step({"name": "run"}, runner.run, job_id)

    for queue in sorted(set(QUEUES.values())):
        limit = ctx.settings.concurrent_jobs
        ctx.part(queue_client).register_queue(
            queue, worker_concurrency=limit, polling_interval_sec=_SECONDS_BETWEEN_POLLS
        )
    DBOS.launch()


def _keep_beating(heartbeat: Heartbeat, runner: Runner, stop: threading.Event) -> None:
    while not stop.wait(heartbeat.interval):
        try:
            heartbeat.beat()
            heartbeat.recover_orphans(runner.delivered)
        except Exception:
            log.exception("the heartbeat failed")
            heartbeat.forget()
