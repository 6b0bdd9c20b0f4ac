"""What every command takes, and opening the store that it names."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import sessiontree
from sessiontree import Repository, Sync
from sessiontree.cli.terminal import Failure

_DB = "sessiontree.db"


def _remember_db(context: click.Context, _: click.Parameter, path: str | None) -> None:
    if path == "":  # An unset shell variable must not fall through to the user's own store.
        raise click.BadParameter("it is empty")
    if path is not None:
        context.meta[_DB] = path


db_option = click.option(
    "--db",
    type=click.Path(readable=False),
    metavar="FILE",
    expose_value=False,
    callback=_remember_db,
    help="The store. By default $SESSIONTREE_DB, else one in your data folder.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
at_option = click.option("--at", metavar="ENTRY", help="End at this entry instead of the leaf.")


def command(name: str) -> Callable[[Callable[..., Any]], click.Command]:
    """Like `click.command`, with `--db` as the last option."""
    return lambda function: db_option(click.command(name)(function))


def named_store() -> str | None:
    return click.get_current_context().meta.get(_DB) or os.environ.get("SESSIONTREE_DB") or None


def store_path() -> Path:
    if named := named_store():
        return Path(os.path.expanduser(named)).absolute()  # noqa: PTH111 (pathlib's can raise)
    import platformdirs

    return platformdirs.user_data_path("sessiontree", appauthor=False) / "sessions.db"


def viewed_page() -> Path:
    """One file for every `view`, so that copies of conversations do not pile up."""
    import platformdirs

    return platformdirs.user_cache_path("sessiontree", appauthor=False) / "view.html"


def open_to_read() -> Repository[Sync]:
    return sessiontree.open_sync(existing_store(), read_only=True)


def open_to_change() -> Repository[Sync]:
    return sessiontree.open_sync(existing_store(), create=False)


def existing_store() -> Path:
    if not (path := store_path()).exists():
        raise Failure(f"{path} does not exist", "Name a store with --db, or import something.")
    return path
