"""Spares each test the SQL work that a real command does only once."""

import sqlalchemy as sa


class _Compiled(dict):
    """SQLAlchemy's keys start with the dialect object, which every engine has anew. These use its name."""

    def get(self, key):
        return super().get((key[0].name, *key[1:]))

    def __setitem__(self, key, compiled):
        super().__setitem__((key[0].name, *key[1:]), compiled)


def share_sql_work():
    compiled, create_engine = _Compiled(), sa.create_engine

    def sharing(*arguments, **options):
        return create_engine(*arguments, execution_options={"compiled_cache": compiled}, **options)

    sa.create_engine = sharing
