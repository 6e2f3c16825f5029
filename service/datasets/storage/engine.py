"""DuckDB, confined to a scratch folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

from whytree.service.kit.settings import Settings


def literal(text: object) -> str:
    """Text as an SQL literal, for the places where DuckDB takes no parameter."""
    return "'" + str(text).replace("'", "''") + "'"


def identifier(name: str) -> str:
    """A column's name, quoted for SQL."""
    return '"' + name.replace('"', '""') + '"'


@dataclass(frozen=True)
class Engine:
    """A connection to DuckDB, and the scratch folder that it may use."""

    connection: duckdb.DuckDBPyConnection
    folder: Path

    def run(self, sql: str, *parameters: object) -> list[tuple[Any, ...]]:
        return self.connection.execute(sql, parameters or None).fetchall()

    def columns(self, sql: str) -> dict[str, list[Any]]:
        """Each column of the result, by name, with None for NULL."""
        return {name: array.tolist() for name, array in self.connection.execute(sql).fetchnumpy().items()}

    def arrays(self, sql: str) -> list[np.ndarray]:
        """Each column of the result. The query must give no NULL."""
        return [np.asarray(array) for array in self.connection.execute(sql).fetchnumpy().values()]


@contextmanager
def open_engine(settings: Settings, folder: Path, *also: Path) -> Iterator[Engine]:
    """An engine that can reach `folder` and the files `also`, and no other path, address or extension."""
    config: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "memory_limit": f"{settings.file_memory_bytes}B",
        "temp_directory": str(folder / "spill"),
    }
    with duckdb.connect(config=config) as connection:
        engine = Engine(connection, folder)
        for setting in (
            "enable_progress_bar = false",
            "parquet_metadata_cache = true",
            "enable_external_file_cache = false",
            f"allowed_directories = [{literal(folder)}]",
            f"allowed_paths = [{', '.join(map(literal, also))}]",
            "enable_external_access = false",
            "lock_configuration = true",
        ):
            engine.run(f"SET {setting}")
        yield engine
