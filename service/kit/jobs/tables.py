"""The tables of jobs, of the data sets that each needs, and of workers' heartbeats."""

from sqlalchemy import JSON, Boolean, Column, Double, ForeignKey, Index, Integer, String, Table

from whytree.service.kit.database.database import Moment, metadata

jobs = Table(
    "jobs",
    metadata,
    Column("id", String, primary_key=True),
    Column("format_version", Integer, nullable=False, default=1),
    Column("kind", String, nullable=False),
    Column("status", String, nullable=False, default="queued"),
    Column("request", JSON, nullable=False),
    Column("key_id", String, nullable=False),
    Column("created_by", String, nullable=False),
    Column("role", String, nullable=False),
    Column("progress", Double, nullable=False, default=0.0),
    Column("stage", String),
    Column("result", JSON),
    Column("error", JSON),
    Column("attempts", Integer, nullable=False, default=0),
    # New for each attempt. A worker that was taken for dead finds its claim gone, and can store nothing.
    Column("claim", String),
    Column("published", Boolean, nullable=False, default=False),
    Column("created_at", Moment, nullable=False),
    Column("started_at", Moment),
    Column("ended_at", Moment),
    Index(None, "status", "kind"),
)

job_datasets = Table(
    "job_datasets",
    metadata,
    Column("dataset_id", String, primary_key=True),
    Column("job_id", String, ForeignKey("jobs.id"), primary_key=True),
)

workers = Table(
    "workers",
    metadata,
    Column("id", String, primary_key=True),
    Column("seen_at", Moment, nullable=False),
)

UNFINISHED = jobs.c.status.in_(("queued", "running"))
