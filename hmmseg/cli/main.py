"""The `hmmseg` command: its subcommands, and the exit status of each kind of failure."""

import errno
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

import click

from hmmseg import __version__
from hmmseg.errors import HmmsegError, OptionError, escape_controls
lazy from hmmseg.cli.options import expand_paths

_COMMANDS = {
    "segment": "Split text into words.",
    "keywords": "Print the keywords of each line, or of the whole input.",
    "entities": "Print the people, places and organisations in each line.",
    "count": "Count words, and write a document-term matrix.",
    "select": "Print the lines that are most worth correcting.",
    "train": "Train a model on segmented text.",
    "teacher": "Fine-tune a neural teacher on segmented text.",
    "eval": "Report precision, recall and F1 against a segmented file.",
    "discover": "Find the new words in raw text.",
    "score": "Print each line's log probability and perplexity.",
    "explain": "Show why each gap was or was not cut.",
    "info": "Describe a model.",
}
_SIGINT_STATUS, _SIGPIPE_STATUS = 130, 141  # what a shell reports for these signals
FAILED_SOURCES = "hmmseg.failed_sources"
"""The key in `click.Context.meta` of the set of files that were skipped as unreadable."""


class _LazyGroup(click.Group):
    """Imports only the command that runs."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([*_COMMANDS.items()])

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = import_module(f"hmmseg.cli.{cmd_name}").command
        if sys.platform == "win32":
            expand_paths(command)
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        try:
            return super().resolve_command(ctx, args)
        except click.NoSuchCommand as error:  # click suggests only the commands that are loaded
            raise click.NoSuchCommand(error.command_name, None, _COMMANDS, ctx) from None

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _convert_errors(ctx):  # --help and --version print here
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> None:
        with _convert_errors(ctx):
            super().invoke(ctx)
            sys.stdout.flush()
        if failed_sources := ctx.meta.get(FAILED_SOURCES):
            raise click.ClickException(
                f"{len(failed_sources)} of the files could not be read; the others were processed"
            )


@contextmanager
def _convert_errors(ctx: click.Context) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        ctx.exit(_SIGINT_STATUS)
    except HmmsegError as error:
        failure = click.UsageError if isinstance(error, OptionError) else click.ClickException
        raise failure(escape_controls(str(error))) from None
    except OSError as error:
        is_closed = _is_closed_pipe(error)
        _discard_output()
        if is_closed:
            ctx.exit(_SIGPIPE_STATUS)
        target = str(error.filename or "the output")
        raise click.ClickException(
            escape_controls(f"cannot write {target}: {error.strerror}")
        ) from None
    except MemoryError:
        raise click.ClickException("out of memory; try a smaller input") from None


def _is_closed_pipe(error: OSError) -> bool:
    if error.errno == errno.EINVAL and not error.filename:  # how Windows reports it
        return stat.S_ISFIFO(os.fstat(1).st_mode)
    return isinstance(error, BrokenPipeError)


def _discard_output() -> None:
    """Python would try again at exit to flush what could not be written, and complain."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="hmmseg", message="%(prog)s %(version)s")
def main() -> None:
    """Split Chinese text into words.

    \b
    Examples:
      echo 我们在图书馆学习 | hmmseg segment
      hmmseg train corpus.txt -o mine.npz
      hmmseg eval -m mine.npz gold.txt
    """
