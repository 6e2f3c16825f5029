"""Settings, read from WHYTREE_* variables. Each feature declares its own."""

from pydantic_settings import BaseSettings, SettingsConfigDict

from whytree.service.datasets.settings import DatasetSettings
from whytree.service.decisions.settings import DecisionSettings
from whytree.service.models.settings import ModelSettings


class Settings(DatasetSettings, DecisionSettings, ModelSettings, BaseSettings):
    model_config = SettingsConfigDict(env_prefix="WHYTREE_")

    database_url: str = "sqlite:///whytree.db"
