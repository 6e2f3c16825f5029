from pydantic import BaseModel


class DecisionSettings(BaseModel):
    pass
