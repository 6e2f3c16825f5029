"""Settings, read from WHYTREE_* variables."""

import re
from collections.abc import Iterable
from typing import Annotated, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from whytree.service.kit.addresses import is_protected
from whytree.service.kit.errors import Invalid, near_spelling
from whytree.service.kit.roles import Role, read_group_roles

MOST_ROWS = 50_000
"""Parsing a batch stops here, whatever the setting."""


def _split(value: object) -> object:
    return value.lower().replace(",", " ").split() if isinstance(value, str) else value


Hosts = Annotated[list[str], NoDecode, BeforeValidator(_split)]
GroupRoles = Annotated[dict[str, list[Role]], NoDecode, BeforeValidator(read_group_roles)]
LogLevel = Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(str.lower)]


class Settings(BaseSettings):
    """Every setting. `max_body_bytes` is read from WHYTREE_MAX_BODY_BYTES, and so on. docs/operations.md has each."""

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

    # Single sign-on
    oidc_issuer: str | None = Field(None, description="The OpenID Connect provider at which people sign in.")
    oidc_client_id: str | None = None
    oidc_client_secret: SecretStr | None = None
    oidc_roles: GroupRoles = Field({}, description="The roles that each of the provider's groups gives.")
    oidc_groups_claim: str = "groups"
    oidc_scopes: str | None = Field(None, description="The scopes to ask for beside `openid`, if not the usual ones.")
    oidc_public_url: str | None = Field(None, description="The console's address, if requests do not show it.")

    # Files
    max_upload_bytes: int = Field(16 * 2**30, ge=1, description="The most bytes in an upload, packed or unpacked.")
    max_workbook_bytes: int = Field(2**30, ge=1, description="The most bytes in a workbook, unpacked.")
    max_dataset_rows: int = Field(100_000_000, ge=1, description="The most rows in a data set.")
    max_dataset_columns: int = Field(5000, ge=1, description="The most columns in a data set.")
    max_cell_length: int = Field(100_000, ge=1, description="The most characters in one cell.")
    max_categories: int = Field(50_000, ge=2, description="The most categories in a column that a model uses.")
    file_memory_bytes: int = Field(3 * 2**30, ge=2**28, description="The memory for parsing or querying one file.")
    concurrent_uploads: int = Field(2, ge=1, description="How many files one process reads at once; others wait.")

    # Decisions
    max_batch_rows: int = Field(
        10_000, ge=1, le=MOST_ROWS, description="The most rows in one request for decisions or outcomes."
    )
    max_answer_bytes: int = Field(2**27, ge=1, description="The most bytes in the answer to a batch.")
    max_waiting_decisions: int = Field(
        20_000, ge=1, description="The most decisions that one process holds unstored. Past it, callers get 503."
    )
    record_timeout_seconds: float = Field(
        10, gt=0, description="How long a decision may wait for the database before its caller gets 503."
    )
    idempotency_days: float = Field(7, gt=0, le=36_500, description="How long an Idempotency-Key is remembered.")

    # Jobs
    concurrent_jobs: PositiveInt = 2
    max_queued_jobs: PositiveInt = 1000
    job_timeout_seconds: PositiveFloat = 6 * 3600
    worker_timeout_seconds: float = Field(20, ge=1)
    worker_niceness: int = Field(10, ge=0, le=19)

    # Versions
    cached_versions: PositiveInt = Field(32, description="Loaded versions that each process keeps in memory.")
    max_import_bytes: PositiveInt = Field(256 * 2**20, description="The largest version file that import takes.")
    max_classes: PositiveInt = Field(256, description="The most labels that a classifier's target may have.")

    @field_validator("database_url")
    @classmethod
    def _supported(cls, url: str) -> str:
        scheme, _, place = url.partition("://")
        in_a_file = scheme == "sqlite" and place.startswith("/") and place not in ("/", "/:memory:")
        if not (in_a_file or (scheme in ("postgresql", "postgres", "postgresql+psycopg") and place)):
            raise ValueError("must look like sqlite:///whytree.db or postgresql://user:password@host/database")
        return url

    @field_validator("oidc_issuer")
    @classmethod
    def _issuer(cls, address: str | None) -> str | None:
        if address and (not is_protected(address) or re.search(r"[?#\s]|/\.well-known/", address)):
            raise ValueError(
                "must look like https://login.example.com/realms/bank, with no /.well-known/ part. "
                "Plain http:// is only for a provider on loopback"
            )
        return address

    @field_validator("oidc_public_url")
    @classmethod
    def _public_url(cls, address: str | None) -> str | None:
        if address and not re.fullmatch(r"https?://[^/?#@\s]+/?", address):
            raise ValueError("must look like https://whytree.example.com, with no path")
        return address and address.rstrip("/")

    @model_validator(mode="after")
    def _whole_sign_on(self) -> Self:
        """Refuse half a setup of sign-on, which would leave the server open, or closed to everyone."""
        needed = ("oidc_issuer", "oidc_client_id", "oidc_client_secret", "oidc_roles")
        missing = [f"WHYTREE_{name.upper()}" for name in needed if not getattr(self, name)]
        if missing and any(name.startswith("oidc_") and getattr(self, name) for name in self.model_fields_set):
            detail = f"Sign-on is only partly set up. Set {' and '.join(missing)}, or unset every WHYTREE_OIDC_*."
            raise Invalid("invalid_input", detail)
        return self


def misspelt_settings(variables: Iterable[str]) -> dict[str, str]:
    """The variables that look like misspelt settings, each with the one that was probably meant.

    They cannot be refused: Kubernetes sets WHYTREE_PORT and more by itself.
    """
    known = [name.upper() for name in Settings.model_fields]
    given = (name.removeprefix("WHYTREE_") for name in variables if name.startswith("WHYTREE_"))
    near = {name: near_spelling(name, known) for name in given if name.upper() not in known}
    return {f"WHYTREE_{name}": f"WHYTREE_{meant}" for name, meant in near.items() if meant}
