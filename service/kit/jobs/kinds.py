"""The kinds of job, and the names under which DBOS stores them."""

APPLICATION = "whytree"
WORKFLOW = "run_job"
# DBOS runs a workflow only under the version that queued it. A workflow here holds nothing but a job's ID, so
# every release can run every other's, and this never changes.
APPLICATION_VERSION = "1"


# The queue of each kind. Searches can take hours, so audits, scorings and edits do not wait behind them.
QUEUES = {
    "train": "searches",
    "alternatives": "searches",
    "edit": "reports",
    "scoring": "reports",
    "audit": "reports",
    "evaluation": "reports",
}
