"""The launches that searches have finished, in a database that survives a kill."""

from __future__ import annotations

import contextlib
import json
import os
import sqlite3
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ascdsl.tuning.results import Config, TuningError
from ascdsl_backends.cache import cache_folder

VERSION = 1
_LAUNCHES_PER_CONFIG = 1000


class TuningStore:
    """A launch is found by its key. Its config only narrows down what a worker is sent."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self.database = database

    def known(self, config: Config) -> dict[str, Any]:
        rows = self.database.execute(
            "SELECT key, outcome FROM launches WHERE config = ? ORDER BY rowid DESC LIMIT ?",
            (_name(config), _LAUNCHES_PER_CONFIG),
        )
        return {key: json.loads(outcome) for key, outcome in rows}

    def add(self, config: Config, launches: Mapping[str, Any]) -> None:
        rows = [(_name(config), key, json.dumps(outcome)) for key, outcome in launches.items()]
        with self.database:
            self.database.executemany("INSERT OR REPLACE INTO launches VALUES (?, ?, ?)", rows)


def _name(config: Config) -> str:
    return repr(sorted(config.items(), key=lambda item: item[0]))


@contextlib.contextmanager
def opened(where: str | os.PathLike[str] | bool) -> Iterator[TuningStore]:
    """True is the user's own store, and False one that lasts for this search only."""
    path = cache_folder() / "tuning.sqlite" if where is True else where or ":memory:"
    try:
        if path != ":memory:":
            Path(path).parent.mkdir(parents=True, exist_ok=True)
        with contextlib.closing(sqlite3.connect(path, timeout=30)) as database:
            _prepare(database)
            yield TuningStore(database)
    except (sqlite3.Error, PermissionError, NotADirectoryError, FileExistsError) as error:
        raise TuningError(f"cannot keep trials in {path}: {error}; choose another store") from None


def _prepare(database: sqlite3.Connection) -> None:
    ((version,),) = database.execute("PRAGMA user_version")
    if version > VERSION:
        raise sqlite3.DatabaseError(f"it has version {version}, which needs a newer ascdsl")
    database.execute(
        "CREATE TABLE IF NOT EXISTS launches (config, key, outcome, PRIMARY KEY (config, key))"
    )
    database.execute(f"PRAGMA user_version = {VERSION}")
