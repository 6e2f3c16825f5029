"""The database's schema, as Alembic revisions."""

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from dbos import DBOS
from sqlalchemy import func, select

from whytree.service.db import Database
from whytree.service.errors import Conflict

_LOCK = int.from_bytes(b"whytree")


def upgrade(db: Database) -> None:
    """Apply the missing revisions in one transaction, under a lock that makes other processes wait their turn."""
    config = Config()
    config.set_main_option("script_location", "whytree.migrations:")
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    with db.write() as connection:
        if not db.is_sqlite:
            connection.execute(select(func.pg_advisory_xact_lock(_LOCK)))
        current = MigrationContext.configure(connection).get_current_revision()
        if current is not None and current not in known:
            raise Conflict(
                "newer_database",
                f"The database is at revision {current}, which a later release of whytree made. Install that release.",
            )
        config.attributes["connection"] = connection
        command.upgrade(config, "head")
    DBOS.migrate(db.url)
