"""A next schema revision that only tests have."""

import shutil
from unittest import mock

from sessiontree.storage import migrate

CURRENT = migrate.SCHEMA_VERSION

# It rebuilds a table that others refer to, which is the hardest thing that a revision does.
_NEXT = """
import os, signal
from pathlib import Path

import sqlalchemy as sa
from alembic import op

revision, down_revision = "{next}", "{current}"


def upgrade():
    with Path(__file__).parents[1].joinpath("runs").open("a") as runs:
        runs.write("x")
    op.create_table("colours", sa.Column("name", sa.String))
    with op.batch_alter_table("sessions", recreate="always") as table:
        table.add_column(sa.Column("colour", sa.String))
    {midway}
    op.execute("INSERT INTO colours VALUES ('red')")
"""


def write_next(parent, midway="pass"):
    folder = shutil.copytree(migrate.MIGRATIONS, parent / "migrations")
    source = _NEXT.format(next=CURRENT + 1, current=CURRENT, midway=midway)
    (folder / "versions" / "next.py").write_text(source)
    return folder


def next_release(folder):
    """While this is entered, the package is a release that has the revision."""
    return mock.patch.multiple(migrate, MIGRATIONS=folder, SCHEMA_VERSION=CURRENT + 1)


def runs(folder):
    return len((folder / "runs").read_text())
