"""Running a user's own SQLModel statement, with no way for it to write."""

import sqlite3
from typing import Any

from sessiontree.errors import InvalidInputError
from sessiontree.storage.connection import Connection
from sessiontree.storage.migrate import lend_to_sqlalchemy

_READING = {
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
}


def run(db: Connection, statement: Any) -> list[Any]:
    import sqlalchemy.exc
    import sqlmodel

    with lend_to_sqlalchemy(db) as connection, sqlmodel.Session(connection) as session:
        db.set_authorizer(
            lambda action, *_: sqlite3.SQLITE_OK if action in _READING else sqlite3.SQLITE_DENY
        )
        try:
            return list(session.exec(statement).all())
        except sqlalchemy.exc.SQLAlchemyError as error:
            cause = getattr(error, "orig", error)
            raise InvalidInputError(f"the read-only query failed: {cause}") from error
        finally:
            db.set_authorizer(None)
