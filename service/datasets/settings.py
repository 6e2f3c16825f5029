from pydantic import BaseModel


class DatasetSettings(BaseModel):
    pass
