from pydantic import BaseModel, PositiveInt


class ModelSettings(BaseModel):
    cached_versions: PositiveInt = 32
    max_import_bytes: PositiveInt = 256 * 2**20
