"""The `swipenet` command. Each of its commands imports its own job, which keeps `--help` and `info` quick."""

import sys

import typer

from core.cli import data, results, runs
from core.cli.console import say
from core.errors import EXPECTED_ERRORS, explain

cli = typer.Typer(
    help="Find and fix wrong box labels, and train a detector ensemble that copes with the rest.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for commands in (data, runs, results):
    cli.add_typer(commands.cli)


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]  # for names that the console lacks
    try:
        cli()
    except EXPECTED_ERRORS as error:
        say(f"Error: {explain(error)}")
        sys.exit(1)
