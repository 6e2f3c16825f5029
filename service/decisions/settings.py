from pydantic import BaseModel, Field

MOST_ROWS = 50_000
"""Parsing a batch stops here, whatever the setting."""


class DecisionSettings(BaseModel):
    max_batch_rows: int = Field(
        10_000, ge=1, le=MOST_ROWS, description="The most rows in one request for decisions or outcomes."
    )
    max_answer_bytes: int = Field(2**27, ge=1, description="The most bytes in the answer to a batch.")
    max_waiting_decisions: int = Field(
        20_000, ge=1, description="The most decisions that one process holds unstored. Past it, callers get 503."
    )
    record_timeout_seconds: float = Field(
        10, gt=0, description="How long a decision may wait for the database before its caller gets 503."
    )
    idempotency_days: float = Field(7, gt=0, le=36_500, description="How long an Idempotency-Key is remembered.")
