"""Spares each test the storage work that it has no use for. A command that is started cold does it all."""

import os
import secrets

import sqlalchemy as sa
from alembic import command

from collector.workspace.sql import sqlite

CREATE_ENGINE, UPGRADE = sa.create_engine, command.upgrade


class _Compiled(dict):
    """SQLAlchemy's keys start with the dialect object, which every engine has anew. These use its name."""

    def get(self, key):
        return super().get((key[0].name, *key[1:]))

    def __setitem__(self, key, compiled):
        super().__setitem__((key[0].name, *key[1:]), compiled)


_COMPILED, _NEW_DATABASE = _Compiled(), []


def _create_engine(*arguments, **options):
    return CREATE_ENGINE(*arguments, execution_options={"compiled_cache": _COMPILED}, **options)


def _upgrade(settings, revision):
    """The migrations make a process's first SQLite database, and later ones are made from its dump."""
    sql = settings.attributes["connection"]
    raw = sql.connection.driver_connection
    if (
        sql.dialect.name != "sqlite"
        or revision != "head"
        or raw.execute("PRAGMA schema_version").fetchone()[0]
    ):
        UPGRADE(settings, revision)
    elif _NEW_DATABASE:
        for statement in _NEW_DATABASE:
            raw.execute(statement)
        raw.execute("UPDATE collection SET id = ?", [secrets.token_hex(8)])
    else:
        UPGRADE(settings, revision)
        tables = [line for (line,) in raw.execute("SELECT sql FROM sqlite_master ORDER BY rowid") if line]
        _NEW_DATABASE[:] = tables + [line for line in raw.iterdump() if line.startswith("INSERT")]


def lighten_storage():
    sa.create_engine, command.upgrade = _create_engine, _upgrade
    # Waiting for the disk guards only against a power cut: what a killed process wrote is kept anyway.
    sqlite._DURABLE = (*(each for each in sqlite._DURABLE if "synchronous" not in each), "synchronous=OFF")
    os.fsync = lambda _: None
