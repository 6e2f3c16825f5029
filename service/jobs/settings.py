from pydantic import BaseModel, Field, PositiveFloat, PositiveInt


class JobSettings(BaseModel):
    concurrent_jobs: PositiveInt = 2
    max_queued_jobs: PositiveInt = 1000
    job_timeout_seconds: PositiveFloat = 6 * 3600
    worker_timeout_seconds: float = Field(20, ge=1)
    worker_niceness: int = Field(10, ge=0, le=19)
