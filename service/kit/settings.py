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
    """Every setting. `max_body_bytes` is read from WHYTREE_MAX_BODY_BYTES, and so on."""

    model_config = SettingsConfigDict(
        env_prefix="WHYTREE_", env_ignore_empty=True, hide_input_in_errors=True, use_attribute_docstrings=True
    )

    database_url: str = Field("sqlite:///whytree.db", repr=False)
    """For Postgres, `postgresql://user:password@host/database`."""
    listen_without_keys: bool = False
    """Listen beyond loopback though no key exists."""
    allowed_hosts: Hosts = []
    """Names beside `localhost` that a server with no keys answers to, with commas between them."""
    trusted_proxies: Hosts = ["127.0.0.1", "::1"]
    """Addresses or networks whose `X-Forwarded-Proto` is believed."""
    max_body_bytes: PositiveInt = 16 * 2**20
    """Bytes in a request's body, but for uploads and imports."""
    max_concurrent_requests: PositiveInt = 512
    """Requests for decisions in progress in one process, and as many of all others. Waiting for a job is free."""
    concurrent_heavy_requests: PositiveInt = 2
    """Heavy requests of each kind that one process runs at once."""
    max_waiting_heavy_requests: NonNegativeInt = 64
    """Heavy requests of each kind that wait in one process."""
    client_timeout_seconds: PositiveFloat = 60
    """A client that sends under a kilobyte, or reads nothing, for this long is dropped."""
    shutdown_seconds: PositiveInt = 25
    """How long requests in flight may take after SIGTERM."""
    log_level: LogLevel = "info"
    """`warning` drops the line for each request. `debug` adds errors' messages, which can quote an applicant."""

    # Single sign-on
    oidc_issuer: str | None = None
    """The OpenID Connect provider. It closes the server, and needs the next three."""
    oidc_client_id: str | None = None
    """whytree's client at the provider."""
    oidc_client_secret: SecretStr | None = None
    """That client's secret."""
    oidc_roles: GroupRoles = {}
    """The roles of the provider's groups, as `group=role,group=role` or a JSON object."""
    oidc_groups_claim: str = "groups"
    """The claim that holds a person's groups."""
    oidc_scopes: str | None = None
    """Scopes beside `openid`, in place of `profile`, `email` and, if the provider lists it, `groups`."""
    oidc_public_url: str | None = None
    """The scheme and host to which people are sent back, in place of the request's."""

    # Files
    max_upload_bytes: PositiveInt = 16 * 2**30
    """Bytes in an upload, packed or unpacked."""
    max_workbook_bytes: PositiveInt = 2**30
    """Bytes in a workbook, unpacked."""
    max_dataset_rows: PositiveInt = 100_000_000
    """Rows in a data set."""
    max_dataset_columns: PositiveInt = 5000
    """Columns in a data set."""
    max_cell_length: PositiveInt = 100_000
    """Characters in a cell."""
    max_categories: int = Field(50_000, ge=2)
    """Categories in a column that a model uses."""
    file_memory_bytes: int = Field(3 * 2**30, ge=2**28)
    """Memory for parsing or querying one file."""
    concurrent_uploads: PositiveInt = 2
    """Files that one process reads at once."""

    # Decisions
    max_batch_rows: int = Field(10_000, ge=1, le=MOST_ROWS)
    """Rows in one request for decisions or outcomes, up to 50,000."""
    max_answer_bytes: PositiveInt = 2**27
    """Bytes in the answer to a batch."""
    max_waiting_decisions: PositiveInt = 20_000
    """Decisions that one process holds unstored."""
    record_timeout_seconds: PositiveFloat = 10
    """How long a decision may wait for the database before its caller gets 503."""
    idempotency_days: float = Field(7, gt=0, le=36_500)
    """How long an `Idempotency-Key` is remembered."""

    # Jobs
    concurrent_jobs: PositiveInt = 2
    """Jobs that a worker runs at once from each queue."""
    max_queued_jobs: PositiveInt = 1000
    """Jobs that wait for a worker."""
    job_timeout_seconds: PositiveFloat = 6 * 3600
    """Seconds that a job runs."""
    worker_timeout_seconds: float = Field(20, ge=1)
    """The silence after which a worker is taken for dead. Postgres ends a write as silent, after at least 5 seconds."""
    worker_niceness: int = Field(10, ge=0, le=19)
    """How far jobs, uploads and heavy requests lower their priority, from 0 to 19."""

    # Versions
    cached_versions: PositiveInt = 32
    """Loaded versions that each process keeps in memory."""
    max_import_bytes: PositiveInt = 256 * 2**20
    """Bytes in an imported file."""
    max_classes: PositiveInt = 256
    """Labels of a classifier's target."""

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
