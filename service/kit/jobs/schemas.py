"""A job as the API shows it."""

from datetime import datetime
from typing import Any, Literal, TypeAlias

from pydantic import BaseModel, Field

from whytree.service.kit.http.paging import Paging

JobKind: TypeAlias = Literal["train", "scoring", "audit", "alternatives", "evaluation", "edit"]
JobStatus: TypeAlias = Literal["queued", "running", "succeeded", "failed", "cancelled"]


class JobError(BaseModel):
    code: str = Field(examples=["invalid_input"])
    detail: str = Field(description="The cause and what to do.")
    field: str | None = Field(None, description="The option at fault, if one is.")


class Job(BaseModel):
    id: str = Field(examples=["065b1f0c2d3e4fa1b2c3d4e5f6a7b8c9"])
    kind: JobKind
    status: JobStatus
    progress: float = Field(description="From 0 to 1.", examples=[1.0])
    stage: str | None = Field(description="What a running job is doing, in words.", examples=[None])
    request: dict[str, Any] = Field(examples=[{"model": "loans", "dataset": "demo-loans", "target": "status"}])
    result: dict[str, Any] | None = Field(
        description="Set when the job has succeeded. The route that starts a job describes its result.",
        examples=[{"model": "loans", "version": 2, "warnings": [], "concerns": []}],
    )
    error: JobError | None = Field(description="Set when the job has failed.", examples=[None])
    attempts: int = Field(description="More than 1 if a worker or the database was lost meanwhile.", examples=[1])
    created_by: str = Field(description="The name of the key or the person that started it.", examples=["anonymous"])
    created_at: datetime
    started_at: datetime | None
    ended_at: datetime | None

    @property
    def ended(self) -> bool:
        """Whether the job has succeeded, failed or been cancelled."""
        return self.status not in ("queued", "running")


class JobQuery(Paging):
    kind: JobKind | None = Field(None, description="Only jobs of this kind.")
    status: JobStatus | None = Field(None, description="Only jobs with this status.")
