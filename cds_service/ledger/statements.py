"""Runs SQLAlchemy statements on the driver's own cursor, compiling each only once.

A hook call runs a handful of statements, and SQLAlchemy's execution of one costs several times
what SQLite's does. Nothing is lost, since none of our column types needs converting.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import chain
from typing import Any

from sqlalchemy import ClauseElement, Dialect, Table, insert
from sqlalchemy.engine.interfaces import DBAPICursor
from sqlalchemy.sql.compiler import SQLCompiler

Row = tuple[Any, ...]
_ROWS_AT_ONCE = 24


class Cursor:
    def __init__(self, cursor: DBAPICursor, dialect: Dialect) -> None:
        self._cursor, self._dialect = cursor, dialect

    def close(self) -> None:
        self._cursor.close()

    def control(self, command: str) -> None:
        self._cursor.execute(command)

    def run(self, statement: ClauseElement, **values: object) -> int:
        """The number of rows that it changed. `statement` must be a constant of its module."""
        sql, names, constants = _compile(statement, self._dialect)
        self._cursor.execute(sql, [values[it] if it in values else constants[it] for it in names])
        return self._cursor.rowcount

    def rows(self, statement: ClauseElement, **values: object) -> Sequence[Row]:
        self.run(statement, **values)
        return self._cursor.fetchall()

    def insert(self, table: Table, rows: Sequence[Row]) -> None:
        """Each row has a value for every column, in the table's order."""
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            some = rows[start : start + _ROWS_AT_ONCE]
            sql = _compile_insert(table, len(some), self._dialect)
            self._cursor.execute(sql, list(chain.from_iterable(some)))


@lru_cache(maxsize=256)
def _compile(statement: ClauseElement, dialect: Dialect) -> tuple[str, list[str], dict[str, Any]]:
    compiled = statement.compile(dialect=dialect)
    if not isinstance(compiled, SQLCompiler):
        raise TypeError("Only queries and changes of rows can be run")
    constants = {name: it.value for it, name in compiled.bind_names.items() if not it.required}
    return compiled.string, compiled.positiontup or [], constants


@lru_cache(maxsize=256)
def _compile_insert(table: Table, count: int, dialect: Dialect) -> str:
    blank = dict.fromkeys(table.columns.keys(), 0)
    return insert(table).values([blank] * count).compile(dialect=dialect).string
