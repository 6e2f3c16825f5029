from pydantic import BaseModel, Field, PositiveInt


class ModelSettings(BaseModel):
    cached_versions: PositiveInt = Field(32, description="Loaded versions that each process keeps in memory.")
    max_import_bytes: PositiveInt = Field(256 * 2**20, description="The largest version file that import takes.")
    max_classes: PositiveInt = Field(256, description="The most labels that a classifier's target may have.")
