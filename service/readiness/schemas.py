"""A version's readiness, and the answer to a promotion."""

from pydantic import BaseModel, Field

from whytree.service.registry.schemas import AliasChange, Concern


class Readiness(BaseModel):
    ready: bool = Field(description="False if any concern is blocking.")
    concerns: list[Concern] = Field(description="The blocking ones first.")


class Promotion(AliasChange):
    concerns: list[Concern] = Field(description="The version's readiness, as it stood just before the change.")
