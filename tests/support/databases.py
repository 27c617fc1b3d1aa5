"""Spares each test the SQL work that a real command does only once."""

import secrets

import sqlalchemy as sa
from alembic import command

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


def share_sql_work():
    sa.create_engine, command.upgrade = _create_engine, _upgrade
