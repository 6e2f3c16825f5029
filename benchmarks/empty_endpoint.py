"""The yardstick for serving: FastAPI parsing the body of a /predict, and doing nothing with it."""

from fastapi import FastAPI
from pydantic import BaseModel

app = FastAPI()


class Request(BaseModel):
    model: str
    applicant_id: str | None = None
    record: bool = True
    features: dict[str, bool | int | float | str | None]


class Answer(BaseModel):
    model: str


@app.post("/predict")
async def predict(request: Request) -> Answer:
    return Answer(model=request.model)
