"""The API's shapes for the feed of reviews."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from whytree.core.policy.grades import TermValue
from whytree.service.kit.http.schemas import Body, Text

LONGEST_WAIT = 60


class ChangeQuery(Body):
    """The query of `GET /decisions/changes`."""

    after: Text | None = Field(None, description="The `next` of an earlier answer. Without it, from the first review.")
    wait: float = Field(0, ge=0, le=LONGEST_WAIT, description="Seconds to wait for a review, if there is none yet.")
    limit: int = Field(50, ge=1, le=1000, description="The most items in the answer.")


class DecisionChange(BaseModel):
    """One review or correction, and how it left its decision."""

    decision_id: str
    reference: str | None
    final_action: Literal["approve", "decline"] | None = Field(
        description="By this review, which a later item may correct. Null only if the record has been altered."
    )
    final_grade: str | None = Field(description="In an approval, the grade that the score reaches, or else the lowest.")
    final_terms: dict[str, TermValue] | None = Field(description="That grade's terms.")
    reviewed_at: datetime | None = Field(description="With `decision_id`, it names the review. Null if it was altered.")


class DecisionChanges(BaseModel):
    """A page of the feed."""

    items: list[DecisionChange] = Field(description="Oldest first. Empty only if there is nothing more for now.")
    next: str = Field(description="The cursor to send as `after`. Keep it even if `items` is empty.")
