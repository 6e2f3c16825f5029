"""Settings, read from WHYTREE_* variables. Each feature declares its own."""

from collections.abc import Iterable
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from whytree.service.datasets.settings import DatasetSettings
from whytree.service.decisions.settings import DecisionSettings
from whytree.service.errors import near_spelling
from whytree.service.jobs.settings import JobSettings
from whytree.service.models.settings import ModelSettings


def _split(value: object) -> object:
    return value.lower().replace(",", " ").split() if isinstance(value, str) else value


Hosts = Annotated[list[str], NoDecode, BeforeValidator(_split)]
LogLevel = Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(str.lower)]


class Settings(DatasetSettings, DecisionSettings, JobSettings, ModelSettings, BaseSettings):
    model_config = SettingsConfigDict(env_prefix="WHYTREE_", env_ignore_empty=True, hide_input_in_errors=True)

    database_url: str = Field("sqlite:///whytree.db", repr=False)
    listen_without_keys: bool = False
    allowed_hosts: Hosts = []
    trusted_proxies: Hosts = ["127.0.0.1", "::1"]
    max_body_bytes: PositiveInt = 16 * 2**20
    max_concurrent_requests: PositiveInt = 512
    concurrent_heavy_requests: PositiveInt = 2
    max_waiting_heavy_requests: NonNegativeInt = 64
    client_timeout_seconds: PositiveFloat = 60
    shutdown_seconds: PositiveInt = 25
    log_level: LogLevel = "info"

    @field_validator("database_url")
    @classmethod
    def _supported(cls, url: str) -> str:
        scheme, _, place = url.partition("://")
        in_a_file = scheme == "sqlite" and place.startswith("/") and place not in ("/", "/:memory:")
        if not (in_a_file or (scheme in ("postgresql", "postgres", "postgresql+psycopg") and place)):
            raise ValueError("must look like sqlite:///whytree.db or postgresql://user:password@host/database")
        return url


def misspelt_settings(variables: Iterable[str]) -> dict[str, str]:
    """What each was probably meant to be. They cannot be refused: Kubernetes sets WHYTREE_PORT and more by itself."""
    known = [name.upper() for name in Settings.model_fields]
    given = (name.removeprefix("WHYTREE_") for name in variables if name.startswith("WHYTREE_"))
    near = {name: near_spelling(name, known) for name in given if name.upper() not in known}
    return {f"WHYTREE_{name}": f"WHYTREE_{meant}" for name, meant in near.items() if meant}
