"""The kinds of job, and the names under which DBOS stores them."""

from typing import NamedTuple

APPLICATION = "whytree"
WORKFLOW = "run_job"
# DBOS runs a workflow only under the version that queued it. A workflow here holds nothing but a job's ID, so
# every release can run every other's, and this never changes.
APPLICATION_VERSION = "1"


class Kind(NamedTuple):
    module: str  # defines run(ctx, job) -> BaseModel
    queue: str


# Searches can take hours. They have a queue of their own, so that audits and scorings do not wait behind them.
KINDS = {
    "train": Kind("whytree.service.training.job", "searches"),
    "alternatives": Kind("whytree.service.alternatives.job", "searches"),
    "scoring": Kind("whytree.service.scorings.job", "reports"),
    "audit": Kind("whytree.service.audits.job", "reports"),
}
