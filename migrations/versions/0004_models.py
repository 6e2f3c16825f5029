"""Create the tables for models, their versions and their aliases."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def _model_key(table: str) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint(["model"], ["models.name"], name=f"fk_{table}_model")


def upgrade() -> None:
    op.create_table(
        "models",
        sa.Column("name", sa.String),
        sa.Column("latest_version", sa.Integer, nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_models"),
    )
    op.create_table(
        "model_versions",
        sa.Column("model", sa.String),
        sa.Column("version", sa.Integer),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("created_by", sa.String, nullable=False),
        sa.Column("job_id", sa.String),
        sa.Column("slot", sa.Integer, nullable=False),
        sa.Column("dataset_id", sa.String),
        sa.Column("test_dataset_id", sa.String),
        sa.Column("sha256", sa.String, nullable=False),
        sa.Column("summary", sa.JSON, nullable=False),
        sa.Column("held_out", sa.LargeBinary),
        sa.Column("document", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("model", "version", name="pk_model_versions"),
        sa.UniqueConstraint("job_id", "slot", name="uq_model_versions_job_id_slot"),
        _model_key("model_versions"),
        sa.ForeignKeyConstraint(["dataset_id"], ["datasets.id"], name="fk_model_versions_dataset_id"),
        sa.ForeignKeyConstraint(["test_dataset_id"], ["datasets.id"], name="fk_model_versions_test_dataset_id"),
    )
    op.create_index("ix_model_versions_dataset_id", "model_versions", ["dataset_id"])
    op.create_index("ix_model_versions_test_dataset_id", "model_versions", ["test_dataset_id"])
    op.create_table(
        "aliases",
        sa.Column("model", sa.String),
        sa.Column("alias", sa.String),
        sa.Column("version", sa.Integer, nullable=False),
        sa.PrimaryKeyConstraint("model", "alias", name="pk_aliases"),
        _model_key("aliases"),
    )
    op.create_table(
        "alias_changes",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite")),
        sa.Column("model", sa.String, nullable=False),
        sa.Column("alias", sa.String, nullable=False),
        sa.Column("version", sa.Integer),
        sa.Column("previous_version", sa.Integer),
        sa.Column("changed_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("changed_by", sa.String, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_alias_changes"),
        _model_key("alias_changes"),
    )
    op.create_index("ix_alias_changes_model", "alias_changes", ["model"])
