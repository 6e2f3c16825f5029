"""A version's readiness."""

from pydantic import BaseModel, Field

from whytree.service.registry.schemas import Concern


class Readiness(BaseModel):
    ready: bool = Field(description="False if any concern is blocking.")
    concerns: list[Concern] = Field(
        description="The blocking ones first. Where three or more columns share a fault, one concern lists them in "
        "`features`. Once the remedy for a column is to remove it, nothing more is said of it."
    )
