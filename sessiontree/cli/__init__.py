"""The `sessiontree` command. It uses the public API only."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

import click

from sessiontree import SessionTreeError
from sessiontree.cli.options import db_option
from sessiontree.cli.terminal import Failure, complain
from sessiontree.errors import ScrubPendingError

_MODULES = {
    "import": "importing",
    "list": "listing",
    "show": "show",
    "tree": "tree",
    "search": "search",
    "view": "exporting",
    "branch": "moving",
    "fork": "moving",
    "truncate": "moving",
    "export": "exporting",
    "delete": "erasing",
    "redact": "erasing",
    "stats": "upkeep",
    "verify": "upkeep",
    "backup": "upkeep",
}
_INTERRUPTED = 130


class _LazyGroup(click.Group):
    """Imports only the command that is run."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        module = import_module(f"sessiontree.cli.commands.{_MODULES[cmd_name]}")
        command: click.Command = getattr(module, f"{cmd_name}_command")
        return command


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@db_option
@click.version_option(package_name="sessiontree")
def cli() -> None:
    """Import, search, fork, export and erase an agent's conversations.

    Name a SESSION by its id, its key, or the short id that `list` prints. Name an ENTRY by its id,
    or the short id that `show` and `tree` print.
    """


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""
    atexit.register(gc.freeze)  # A last collection would take a tenth of a short command's time.
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # It was started with this one closed.
            setattr(sys, name, Path(os.devnull).open(mode))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        return cli.main(arguments, "sessiontree", standalone_mode=False) or 0
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return error.exit_code
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "sessiontree"
        complain(error.format_message(), f"Try '{command} --help'.")
        return error.exit_code
    except click.Abort:
        return _INTERRUPTED
    except ScrubPendingError as error:
        complain(
            f"it is erased from the store, but may still be on disk: {error.__cause__}",
            "The next program that opens the store for writing finishes the job.",
        )
    except Failure as error:
        complain(*error.args)
    except (SessionTreeError, click.ClickException, OSError) as error:
        complain(str(error))
    try:
        sys.stdout.flush()
    except OSError:
        sys.stdout = None  # Otherwise Python tries again as it exits, and prints its own error.
    return 1
